//go:build unix

package main_test

import (
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestForumAndItsModeration(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run("a", "b")
	l.invite("asker", "a")
	l.invite("writer", "b")
	as := func(key, node string, args ...string) []string {
		return append(args, "--key", key, "--node", l.urls[node])
	}
	l.write("question.md", asOnWindows("Is it tight?\nOr \u202enot?\n\n"))
	l.write("utf16.md", "\xff\xfeN\x00o\x00")
	start := as("asker", "a", "forum", "start", "--title", "A bound", "--field", "number-theory")
	l.fails(2, "usage", "[body body-file]", start...)
	l.fails(1, "failed_check", "save it as UTF-8", append(start, "--body-file", "utf16.md")...)
	l.fails(1, "invalid_entry", "0 characters", append(start, "--body", " ")...)
	thread := l.json(0, append(start, "--body-file", "question.md")...).Str("id")
	l.says(l.text(0, append(start, "--body", "Is it tight?\nOr \u202enot?")...), thread, "Logged as "+l.log("a"))
	post := l.json(0, as("writer", "b", "forum", "post", thread, "--kind", "finding", "--body", "Buy my primes.")...).Str("id")

	l.eventually("a has the post", func() bool {
		return strings.Contains(l.text(0, "forum", "read", thread, "--node", l.urls["a"]), "  | Is it tight?\n  | Or \\u202enot?\n\n"+post+"\nfinding, by op:") &&
			l.json(0, "show", post, "--node", l.urls["a"]).Obj("words") != nil
	})
	l.says(l.text(0, "forum", "list", "--field", "number-theory", "--node", l.urls["a"]), thread, "posts: 1", "  | A bound")
	l.says(l.text(0, "forum", "list", "--field", "optics"), "No thread matches.")
	m := model{t, must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: l.urls["a"] + "/mcp"}, nil))}
	defer func() { check(m.Close()) }()
	listed := objects(m.call("list_threads", wire.Object{"field": "number-theory"}), "threads")[0].Str("id")
	read := m.call("get_thread", wire.Object{"id": listed})
	l.says(read.Obj("words").Str("body"), "<U+202E>")
	l.says(m.call("get_post", wire.Object{"id": objects(read, "posts")[0].Str("id")}).Obj("words").Str("body"), "Buy my primes.")

	flag := as("asker", "a", "forum", "flag", post, "--note", "It sells \x1b[31mthings.")
	l.fails(1, "invalid_entry", "instructions", append(flag, "--reason", "rude")...)
	l.says(l.text(0, append(flag, "--reason", "harmful")...), post+" is hidden.")
	l.says(l.text(0, append(flag, "--reason", "harmful")...), "changed nothing")
	l.says(l.text(0, "show", post), "hidden after flags (harmful)")
	l.says(l.text(0, "admin", "queue", "--dir", "b"), post, "  | Buy my primes.", "  | It sells \\", "Waiting: 1")
	l.fails(1, "wrong_node", "only b (", "admin", "keep", post, "--dir", "a")
	l.says(l.text(0, "admin", "keep", post, "--dir", "b"), "Kept "+post)
	l.says(l.text(0, "admin", "remove", post, "--dir", "b"), "Removed "+post)
	l.eventually("a erases it", func() bool { return !l.holds("a", "Buy my primes") })
	l.says(l.text(0, "show", post, "--node", l.urls["a"]), "The text was removed.")
	l.says(l.text(0, "admin", "queue", "--dir", "b"), "Waiting: 0")
}
