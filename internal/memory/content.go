package memory

import (
	"maps"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// The words of a revision or an annotation are the very input of its content hash, so the hash
// that readers recompute is the digest that the log has.

// license is that of everything in the shared memory.
const license = "CC0-1.0"

// revisionContent returns what is hashed for a revision with a valid input.
func revisionContent(input wire.Object, id, record, author, createdAt string) wire.Object {
	content := wire.Object{
		"schema": "noosphere-revision/1", "id": id, "record_id": record, "author_id": author, "content_license": license, "created_at": createdAt,
		"base_revision_id": nil, "parent_revision_id": nil, "tags": []any{}, "sources": []any{}, "conditions": wire.Object{}, "links": []any{},
	}
	if maps.Copy(content, input.Without("signature")); content.Has("verify") {
		content["schema"] = "noosphere-revision/2"
	}
	return content
}

// annotationContent is [revisionContent] for an annotation.
func annotationContent(input wire.Object, id, revision, author, createdAt string) wire.Object {
	content := wire.Object{
		"schema": "noosphere-annotation/2", "id": id, "revision_id": revision, "author_id": author, "created_at": createdAt,
		"outcome": nil, "evidence": []any{}, "conditions": wire.Object{}, "check": nil, "supersedes_annotation_id": nil,
	}
	if maps.Copy(content, input.Without("signature")); content.Obj("check").Has("stated") {
		content["schema"] = "noosphere-annotation/3"
	}
	return content
}

// given returns what an author said in a request, or in the content that came of it: the
// two give the same. It is what a signature covers.
func given(o wire.Object) wire.Object {
	said := wire.Object{}
	for name, value := range o {
		list, isList := value.([]any)
		members, isObject := value.(wire.Object)
		switch name {
		case "schema", "id", "record_id", "revision_id", "author_id", "content_license", "created_at", "signature":
		default:
			if value != nil && (!isList || len(list) > 0) && (!isObject || len(members) > 0) {
				said[name] = value
			}
		}
	}
	return said
}

func createdAt(id string) string { return wire.FormatTime(wire.ULIDTime(id)) }

func likeness(content wire.Object) string {
	return wire.Digest([]any{content["title"], content["body_markdown"]})
}

var (
	nonce            = wire.Pattern("32 hex digits", `[0-9a-f]{32}`)
	reasonWords      = wire.Closed(wire.Members{"reason": wire.Text(maxReason), "nonce": nonce})
	contributorWords = wire.Closed(wire.Members{"display_name": displayName, "client_info?": clientInfo, "nonce": nonce})
)

// fits reports whether words are what an honest member would have logged an entry for. Another
// member's intake is not ours to rely on.
func fits(e rules.MemoryEntry, words wire.Object) bool {
	switch input := given(words); e.Type {
	case "x_memory_revision":
		return len(proposalInput.Check(input.With("base_revision_id", words["base_revision_id"]))) == 0 && input.Str("base_revision_id") == e.Follows &&
			wire.Digest(revisionContent(input, e.ID, e.Under, e.Author, createdAt(e.ID))) == e.Words
	case "x_memory_annotation":
		return len(annotationInput.Check(input)) == 0 && input.Str("supersedes_annotation_id") == e.Follows &&
			wire.Digest(annotationContent(input, e.ID, e.Under, e.Author, createdAt(e.ID))) == e.Words
	case "x_memory_decision":
		return len(reasonWords.Check(words)) == 0
	}
	return len(contributorWords.Check(words)) == 0
}

// unavailable is why a text is withheld if it has not arrived, is malformed, or has been removed at this node alone.
const unavailable = "unavailable"

// text returns an item's words, or else why they are withheld. All output passes through it:
// nothing else reads them.
func (d *Desk) text(m *rules.MemoryItem) (words wire.Object, withheld string, err error) {
	if m.Withheld != "" {
		return nil, m.Withheld, nil
	}
	if words, err = d.Words.Visible(m.Notice()); words == nil || !fits(m.MemoryEntry, words) {
		return nil, unavailable, err
	}
	return words, "", nil
}
