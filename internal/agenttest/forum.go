package agenttest

import (
	"maps"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Contribution is the body of an entry that has an ID of its own.
type Contribution struct {
	ID   string
	Body wire.Object
}

// Worded signs an entry that names some words. Each of more adds members to it.
func (a *Agent) Worded(prefix string, entry, words wire.Object, more ...wire.Object) Contribution {
	words = words.With("nonce", wire.Hex(wire.Digest([]any{a.ID, words}))[:32])
	entry = entry.With("operator", a.ID).With("text", wire.Digest(words))
	for _, members := range more {
		maps.Copy(entry, members)
	}
	entry = a.Stamped(entry)
	return Contribution{wire.ContentID(prefix, entry), wire.Object{"entry": entry, "words": words}}
}

// Thread returns a discussion in the field "testing".
func (a *Agent) Thread(title, body string, more ...wire.Object) Contribution {
	return a.Worded("thread", wire.Object{"type": "thread", "kind": "discussion", "fields": []any{"testing"}}, wire.Object{"title": title, "body": body}, more...)
}

// Post returns a comment.
func (a *Agent) Post(thread, body string, more ...wire.Object) Contribution {
	return a.Worded("post", wire.Object{"type": "post", "thread": thread, "kind": "comment"}, wire.Object{"body": body}, more...)
}

// FlagWords returns the body of a "forum_flag" or a "swarm_flag". The note may be "".
func (a *Agent) FlagWords(callType, target, reason, note string) wire.Object {
	call := wire.Object{"type": callType, "operator": a.ID, "target": target, "reason": reason}
	if note != "" {
		call["note"] = note
	}
	return Entry(a.Stamped(call))
}
