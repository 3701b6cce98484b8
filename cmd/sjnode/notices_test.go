//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestRetractAndRemoveWords(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run("a", "b")
	author := l.invite("author", "b")
	l.invite("other", "b")
	w, second := l.publish("author", "study", "--host", "a"), l.publish("author", "second", "--host", "a")
	l.served(w, "a", "b")
	l.served(second, "a", "b")

	const notice = "Table 1 is wrong: naïve \u202erounding.\nStatuses  reproduced"
	l.write("notice.txt", asOnWindows(notice+"\n\n"))
	l.write("utf16.txt", "\xff\xfeN\x00o\x00")
	l.write("colour.txt", "Fine\n\x1b[31mred")
	retract := func(flags ...string) []string {
		return append([]string{"retract", w.hash, "--key", "author", "--reason", "error"}, flags...)
	}
	l.fails(2, "usage", "[notice notice-file]", retract()...)
	l.fails(2, "usage", "the notice is empty", retract("--notice", " ")...)
	l.fails(2, "usage", "4001 characters", retract("--notice", strings.Repeat("é", 4001))...)
	l.fails(2, "usage", "line 2 of the notice has the invisible character U+001B", retract("--notice-file", "colour.txt")...)
	l.fails(2, "usage", "misconduct", retract("--notice", "No.", "--reason", "typo")...)
	l.fails(2, "failed", "save it as UTF-8", retract("--notice-file", "utf16.txt")...)
	l.fails(1, "conflict", "only the bundle's author", retract("--notice", "No.", "--key", "other")...)
	l.fails(1, "invalid_entry", "did not register the model family", retract("--notice", "No.", "--family", "gpt")...)

	receipt := l.json(0, retract("--notice-file", "notice.txt")...).Obj("receipt")
	l.eventually("b has the notice", func() bool { return l.json(0, "show", w.hash).Obj("retraction").Obj("notice").Str("text") == notice })
	l.says(l.text(0, retract("--notice", notice)...), fmt.Sprintf("Logged as %s/%d", l.log("a"), receipt.Uint("index")))
	l.fails(1, "conflict", "already retracted", retract("--notice", "Another.")...)
	l.says(l.text(0, "show", w.hash), "Retracted by its author", "  | Table 1 is wrong: naïve \\u202erounding.\n  | Statuses  reproduced\n")
	claim := objects(l.json(0, "show", w.hash), "claims")[0].Str("claim_id")
	l.says(l.text(0, "show", claim), "Statuses  published, retracted", "Author    "+author)

	digest := receipt.Obj("leaf").Obj("entry").Str("notice")
	l.says(l.text(0, "admin", "remove-words", "--dir", "b", digest), "Only this node erases", "ask a (")
	if l.holds("b", "Table 1 is wrong") || !l.holds("a", "Table 1 is wrong") {
		t.Error("the words are not at a alone")
	}
	l.says(l.text(0, "show", w.hash), "This node does not have the text")
	l.says(l.text(0, "admin", "remove-words", "--dir", "a", digest), "Every member erases")
	l.eventually("b shows the removal", func() bool { return strings.Contains(l.text(0, "show", w.hash), "The text was removed.") })
	if l.holds("a", "Table 1 is wrong") {
		t.Error("a still has the words")
	}
	l.fails(1, "not_found", "no entry names", "admin", "remove-words", "--dir", "a", w.hash)

	asHost := []string{"admin", "retract", second.hash, "--reason", "ethics", "--notice", "It had no approval.", "--dir"}
	l.fails(1, "wrong_node", "only the bundle's host", append(asHost, "b")...)
	l.says(l.text(0, append(asHost, "a")...), "Retracted "+second.hash)
	l.eventually("b has the host's notice", func() bool { return strings.Contains(l.text(0, "show", second.hash), "| It had no approval.") })
	if record := l.text(0, "record", author); strings.Count(record, "(retracted)") != 2 || strings.Index(record, second.hash) > strings.Index(record, w.hash) {
		t.Errorf("the record is:\n%s", record)
	}
}

func TestPreregisterAndReport(t *testing.T) {
	t.Parallel()
	s := soloNode(t)
	day := time.Now().AddDate(0, 1, 0).Format(time.DateOnly)
	s.study("study")
	s.fails(1, "invalid_entry", "this is a whole study", "preregister", "study", "--report-by", day)
	s.write("my plan/analysis.md", asOnWindows("# Plan\n\nCount the collisions.\n"))
	s.write("my plan/steps/one.txt", "one")
	s.write("my plan/.DS_Store", "clutter")
	s.write("empty/.git/HEAD", "clutter")
	s.write("linked/a", "a")
	check(os.Symlink("a", s.path("linked/b")))
	s.fails(2, "usage", "like 2027-06-30", "preregister", "my plan", "--report-by", "01/02/2030")
	s.fails(2, "failed", "as a folder", "preregister", "my plan/analysis.md", "--report-by", day)
	s.fails(1, "invalid_entry", "has passed", "preregister", "my plan", "--report-by", "2020-01-01")
	s.fails(1, "invalid_entry", "no files", "preregister", "empty", "--report-by", day)
	s.fails(1, "invalid_entry", "a link", "preregister", "linked", "--report-by", day)

	first := s.json(0, "preregister", "my plan", "--report-by", day)
	id := first.Str("preregistration")
	s.says(s.text(0, "show", id), "awaited", day)
	check(os.Rename(s.path("my plan"), s.path("study/plan")))
	s.fails(1, "invalid_entry", "give the path study/plan instead", "preregister", "study", "--report-by", day)
	s.says(s.text(0, "preregister", "study/plan/", "--report-by", day), id, "left out .DS_Store", fmt.Sprintf("/%d\n", first.Obj("receipt").Uint("index")))

	s.write("study/references.json", fmt.Sprintf(`[{"id": %q}]`, id))
	published := s.json(0, "publish", "study", "--set-author")
	s.eventually("it is reported", func() bool { return s.json(0, "show", id).Str("bundle") == published.Str("bundle") })
	s.says(s.text(0, "show", id), "State       reported", published.Str("bundle"))
	s.says(s.text(0, "show", objects(published, "claims")[0].Str("claim_id")), "Statuses  published\n", "Waiting\n", `reproduced: "reproduced" from 2 more organizations`)
	s.says(s.text(0, "record"), "Studies, newest first: 1", published.Str("bundle"), "Unreported pre-registrations: 0")
	if record := s.json(0, "record"); len(record.List("bundles")) != 1 || record["next"] != nil {
		t.Errorf("got %v", record)
	}
	s.fails(1, "not_found", "no such pre-registration", "show", "prereg:"+wire.EmptyRoot)
	s.fails(2, "usage", "is no ID", "show", "C1")
	s.fails(2, "usage", "sjnode record", "show", "op:"+wire.EmptyRoot)
	s.fails(2, "usage", "not an operator ID", "record", "me")
}
