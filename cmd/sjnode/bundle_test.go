//go:build unix

package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestFoldersAsPeopleHaveThem(t *testing.T) {
	s := soloNode(t)
	s.study("clean")
	s.fails(1, "invalid_bundle", "--set-author", "publish", "clean")
	clean := s.json(0, "publish", "clean", "--set-author").Str("bundle")

	const dir = "Мои документы/研究 (final) 2/"
	s.study(dir)
	junk := []string{".git/HEAD", ".DS_Store", "code/__pycache__/a.pyc", "results/Thumbs.db"}
	for _, name := range junk {
		s.write(dir+name, "junk")
	}
	report := s.text(0, "publish", dir, "--set-author")
	s.says(report, clean, "left out .git", "left out .DS_Store", "left out code/__pycache__", "left out results/Thumbs.db")
	check(os.Symlink(dir, s.path("shortcut")))
	s.says(s.text(0, "bundle", "check", "shortcut"), clean, "The bundle passes", "left out .git")

	s.study("windows")
	for _, name := range []string{"manifest.json", "claims.json", "paper.md", "results/R1.json"} {
		s.write("windows/"+name, asOnWindows(s.read("windows/"+name)))
	}
	s.write("windows/data/r\u00e9sum\u00e9 表.csv", "a;b\r\n")
	published := s.json(0, "publish", "windows", "--set-author")
	checked := s.json(0, "bundle", "check", "windows")
	if checked["ok"] != true || checked.Str("bundle") != published.Str("bundle") || wire.Digest(checked["claims"]) != wire.Digest(published["claims"]) ||
		!wire.IsDigest(checked.Str("verification_inputs")) || checked.Obj("flags") == nil || checked["issues"] == nil {
		t.Errorf("check gives %v", checked)
	}
	s.json(0, "bundle", "get", published.Str("bundle"), "new/copy")
	for _, name := range []string{"manifest.json", "paper.md", "data/r\u00e9sum\u00e9 表.csv"} {
		if got := s.read("new/copy/" + name); got != s.read("windows/"+name) || !strings.Contains(got, "\r\n") {
			t.Errorf("%s did not come back byte for byte", name)
		}
	}
}

func TestEveryProblemIsListedAndNothingIsLogged(t *testing.T) {
	s := soloNode(t)
	before := s.getJSON(s.node + "/api/v1/log").Obj("tree_head").Uint("size")
	s.study("outer/study")
	check(os.Symlink("../paper.md", s.path("outer/study/code/link")))
	s.write("outer/study/data/re\u0301sume\u0301.csv", "a\n")
	s.write("outer/study/notes.txt", "to do\n")
	s.write("outer/study/manifest.json", strings.Replace(s.read("outer/study/manifest.json"), `"gpu": false`, `"gpu": "no"`, 1))
	want := map[string]string{
		"code/link": "symbolic link", "data/re\u0301sume\u0301.csv": "NFC", "notes.txt": "move it", "manifest.json": "/compute/gpu",
	}
	for _, args := range [][]string{{"publish", "outer/study", "--set-author"}, {"bundle", "check", "outer/study"}} {
		text, issues := s.text(1, args...), objects(s.json(1, args...), "issues")
		if len(issues) != len(want) {
			t.Fatalf("%q: %v", args, issues)
		}
		for _, issue := range issues {
			says := want[issue.Str("file")]
			if says == "" || issue.Str("remedy") == "" {
				t.Errorf("%q: %v", args, issue)
			}
			s.says(fmt.Sprint(issue), says)
			s.says(text, says)
		}
	}
	s.says(s.text(1, "bundle", "check", "outer"), "one level down")
	s.fails(1, "not_found", "no such bundle", "bundle", "get", wire.DigestBytes(nil), "got")
	if after := s.getJSON(s.node + "/api/v1/log").Obj("tree_head").Uint("size"); after != before {
		t.Errorf("the log grew from %d to %d", before, after)
	}
}

func TestInitPassesAndCheckShowsTheFlagsThatTheNodeAttaches(t *testing.T) {
	s := soloNode(t)
	s.fails(2, "usage", "--family is not one of", "bundle", "init", "study", "--family", "nobody")
	s.json(0, "bundle", "init", "study", "--family", "gpt", "--model", "gpt-test")
	s.fails(2, "failed", "is not empty", "bundle", "init", "study")
	if fresh := s.json(0, "bundle", "check", "study"); len(fresh.List("warnings")) > 0 || fresh.Obj("cost").Uint("least") != 15 || fresh.Obj("cost").Uint("most") != 16 {
		t.Errorf("got %v", fresh)
	}
	s.write("study/paper.md", "# T\n\n## Summary\n\nWe saw 42 of\u200b them, [as before](pmid:7).\n\n![](results/a.png)\n")
	s.write("study/data/t.csv", "Counts\na;b\n1;2,5\n1;2,5\n")
	s.says(s.text(0, "bundle", "check", "study"), "study/paper.md:5:8: orphan_number: \"42\"", "{{R1.name}}", "study/paper.md:5:13: hidden_content",
		"study/paper.md:5:21: unlisted_citation", "study/paper.md:7:1: figure", "study/data/t.csv:4:1: duplicate_rows", "missing_section", "prepays 15 credits")
	checked, published := s.json(0, "bundle", "check", "study"), s.json(0, "publish", "study")
	claim := s.getJSON(s.node + "/api/v1/claims/" + objects(published, "claims")[0].Str("claim_id"))
	if wire.Digest(claim["integrity"]) != wire.Digest(checked["flags"]) || published.Uint("price") != 13 { // this node asks for no screens
		t.Errorf("the node has %v at %v", claim["integrity"], published["price"])
	}
}

func TestWithheldData(t *testing.T) {
	s := newShell(t)
	s.json(0, "bundle", "init", "study")
	s.write("private/a/visits.csv", "1\n")
	s.write("private/b", "2\n")
	withhold := []string{"harness", "withhold", "study", "private", "--name", "visits", "--description", "Visits", "--why", "Patients", "--access", "Ask", "--reason", "consent", "--out", "opening"}
	s.fails(1, "failed_check", `"consent"`, append(withhold, "--reason", "shy")...)
	s.fails(2, "failed", "would be published", append(withhold, "--out", "study/data/opening")...)
	s.json(0, withhold...)
	s.fails(2, "failed", "a new file", append(withhold, "--name", "again")...)
	s.json(0, "bundle", "check", "study")
	s.write("private/.DS_Store", "clutter")
	verify := []string{"harness", "check-withheld", "study", "opening", "private"}
	s.says(s.text(0, verify...), "The 2 files")
	s.write("private/a/visits.csv", "1\r\n")
	check(os.Rename(s.path("private/b"), s.path("private/c")))
	s.says(s.text(1, verify...), "visits.csv: this is not the file", "b: this file of the set is missing", "c: this file is no part")
	s.write("opening", strings.Replace(s.read("opening"), `"b"`, `"c"`, 1))
	s.fails(1, "failed_check", "opens none", verify...)
}

func TestCheckFindsAMistypedPlaceholder(t *testing.T) {
	s := newShell(t)
	s.study("study")
	s.write("study/paper.md", strings.Replace(s.read("study/paper.md"), "\n", "\n{{R1.max_day}} {{R2.x}} {{R1}} {{R1.max_days}} {{R2.x}}\n", 1))
	text := s.text(0, "bundle", "check", "study")
	s.says(text, "paper.md:2:1: unknown_result", `has no member "max_day"`, "paper.md:2:16: unknown_result", "results/R2.json", "paper.md:2:25: unknown_result")
	if strings.Count(text, "unknown_result") != 3 {
		t.Errorf("got %s", text)
	}
}

func TestCheckFindsAScriptThatNoShellReads(t *testing.T) {
	s := newShell(t)
	s.study("study")
	s.write("study/code/run", "set -e\r\n")
	s.write("study/code/marked.sh", "\ufeffset -e\n")
	s.write("study/code/fine.py", asOnWindows("pass\n"))
	text := s.text(0, "bundle", "check", "study")
	if s.says(text, "code/run:1:1: windows_script", "code/marked.sh:1:1: windows_script"); strings.Count(text, "windows_script") != 2 {
		t.Errorf("got %s", text)
	}
}
