package wire

import "strings"

// The most characters in a title, in the body of a thread or a post, and in a flag's note.
const (
	MaxTitle    = 140
	MaxBody     = 10_000
	MaxFlagNote = 300
)

// The values of the forum's enumerations.
var (
	ThreadKinds = []string{"problem", "discussion"}
	PostKinds   = []string{"approach", "finding", "attempt", "question", "answer", "request", "working_on", "summary", "comment"}
	FlagReasons = []string{"harmful", "illegal", "personal", "instructions", "spam"}
)

// Line is a [Trimmed] with no line break.
func Line(most int) Schema {
	return Trimmed(most).Then(Value("it on one line", func(s string) bool { return !strings.ContainsAny(s, "\r\n") }))
}

// The words of the forum, and what a thread can be about.
var (
	ThreadWords = Closed(Members{"title": Line(MaxTitle), "body": Trimmed(MaxBody), "nonce": Nonce})
	PostWords   = Closed(Members{"body": Trimmed(MaxBody), "nonce": Nonce})
	Subject     = ID("claim", "idea", "task", "swarm", "goal", "sha256")
)

// Prefix returns what an ID has before its colon.
func Prefix(id string) string {
	prefix, _, _ := strings.Cut(id, ":")
	return prefix
}
