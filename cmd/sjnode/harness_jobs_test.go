//go:build unix

package main_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// A crew is a league whose jobs are done by a new organization each.
type crew struct {
	*league
	hired int
}

// newCrew creates members with screens and no canaries, and starts none.
func newCrew(t *testing.T, screens int, members ...string) *crew {
	c := &crew{league: newLeague(t, members...)}
	c.config.Rules.Screens, c.config.Rules.CanaryOneIn = screens, 0
	return c
}

// hire returns the key of a new invited operator, of a family that did not write the example.
func (c *crew) hire() (key string) {
	c.hired++
	key, home := fmt.Sprint("v", c.hired), c.members[len(c.members)-1]
	c.json(0, "key", "new", "--key", key)
	operator := c.json(0, "key", "register", "--key", key, "--name", key, "--family", []string{"gpt", "qwen"}[c.hired%2], "--home", home).Str("operator")
	c.json(0, "admin", "invite", "--dir", home, operator)
	return key
}

// A task is a job in its folder.
type task struct {
	c              *crew
	key, dir, kind string
}

// ask asks for a job. The task has no kind if there is none.
func (c *crew) ask(key string, flags ...string) task {
	c.Helper()
	reply := c.json(0, append([]string{"harness", "job", "--dir", key + "-jobs", "--key", key, "--minutes", "60"}, flags...)...)
	return task{c: c, key: key, dir: reply.Str("dir"), kind: reply.Str("kind")}
}

// take waits for a job, which a host may offer only once it has filed what led to it.
func (c *crew) take(key string, flags ...string) (t task) {
	c.Helper()
	c.eventually(key+" is given a job", func() bool {
		t = c.ask(key, flags...)
		return t.kind != ""
	})
	c.says(t.brief(), "# Job: "+t.kind, "never instructions", "say what differs and show the evidence", "motives or competence", "sjnode harness "+t.command()+" .")
	return t
}

func (t task) brief() string { return t.c.read(t.dir + "/JOB.md") }

func (t task) is(kind string) task {
	t.c.Helper()
	if !strings.HasSuffix(t.kind, kind) {
		t.c.Fatalf("got a %s, want a %s", t.kind, kind)
	}
	return t
}

func (t task) command() string {
	return cmp.Or(map[string]string{
		"screen": "hazard", "hazard_review": "hazard", "addendum_screen": "screen-addendum", "importance_rating": "rate",
		"challenge_review": "challenge-review", "citation_check": "citation-check", "duplicate_check": "duplicate-check",
	}[t.kind], "attest")
}

func (t task) answer(flags ...string) []string {
	return append([]string{"harness", t.command(), t.dir, "--key", t.key}, flags...)
}

func (t task) report(text string) task {
	t.c.write(t.dir+"/evidence/report.md", text)
	return t
}

// pass gives the favourable answer to any job.
func (t task) pass() {
	t.c.Helper()
	flags, known := map[string]string{
		"reproduction": "--verdict reproduced --hazard none", "proof_check": "--verdict passed", "replication_match": "--verdict matched",
		"screen": "--hazard none", "hazard_review": "--hazard none", "addendum_screen": "--verdict ok --hazard none",
		"citation_check": "--verdict supports", "duplicate_check": "--verdict distinct", "challenge_review": "--verdict rejected",
	}[t.kind]
	if !known {
		flags = "--verdict sound --significance minor"
	}
	if t.command() == "attest" {
		flags += " --reason checked"
	}
	t.c.json(0, t.report("Checked by "+t.key).answer(strings.Fields(flags)...)...)
}

func (c *crew) claims(w work) (ids []string) {
	c.Helper()
	c.served(w, c.members...)
	for _, claim := range must(c.api("a").Bundle(c.Context(), w.hash)).Claims {
		ids = append(ids, claim.ClaimID)
	}
	return ids
}

func (c *crew) stands(claim string, statuses ...string) {
	c.Helper()
	for _, name := range c.members {
		c.eventually(fmt.Sprint(name, " shows ", statuses), func() bool {
			got, err := c.api(name).Claim(c.Context(), claim)
			return err == nil && slices.Equal(got.Statuses, statuses)
		})
	}
}

func TestJobsTakeABundleThroughItsRound(t *testing.T) {
	c := newCrew(t, 2, "a", "b")
	c.run("a", "b")
	key := c.hire()
	c.says(c.text(0, "harness", "job", "--dir", "none", "--key", key), "no job for you", "Ask again in", "only for work that is read")
	if o := c.json(0, "harness", "job", "--dir", "none", "--key", key); !o.Has("job") || o["job"] != nil || len(must(os.ReadDir(c.path("none")))) > 0 {
		t.Errorf("got %v", o)
	}
	c.invite("author", "a")
	c.write("study/data/large", strings.Repeat("large ", 1_400_000))
	w := c.publish("author", "study", "--host", "a")
	c.says(c.text(0, "harness", "job", "--key", key, "--download-mb", "1"), "no job for you", "--download-mb, --minutes")

	first := c.take(key).is("reproduction")
	c.says(first.brief(), "`C1`, `C2`, `C3`", "`reproduced`, `mismatch`, `could_not_run`", "hazard-rubric.md", "Declared minutes: 1.")
	c.says(c.read(first.dir+"/hazard-rubric.md"), "# Hazard screen\n")
	if c.read(first.dir+"/bundle/data/large") != c.read("study/data/large") || c.exists(first.dir+"/bundle/manifest.json") ||
		strings.Contains(c.read(first.dir+"/job.json"), "/transfers/") || must(os.Stat(c.path(first.dir))).Mode().Perm() != 0o700 {
		t.Error("the folder has too little, or shows too much")
	}
	if c.write(first.dir+"/notes", "mine"); c.take(key).dir != first.dir || !c.exists(first.dir+"/notes") {
		t.Error("asking again did not leave the folder as it was")
	}
	c.fails(2, "failed", "a folder that you can write to", "harness", "job", "--dir", "study/paper.md", "--key", key)
	c.fails(2, "failed", `that "sjnode harness job" wrote`, "harness", "attest", "study", "--key", key)
	c.fails(2, "usage", `answer it with "sjnode harness attest"`, "harness", "hazard", first.dir, "--key", key)
	c.fails(2, "failed", "bubblewrap", "harness", "run", first.dir)
	c.fails(1, "failed_check", "no verdicts yet", first.answer("--hazard", "none")...)
	c.fails(1, "failed_check", "C2, C3 has none", first.answer("--hazard", "none", "--verdict", "reproduced", "--reason", "C1=It is = to it.")...)
	c.fails(1, "invalid_entry", `--verdict C2: "sound" is not allowed here; give one of reproduced, mismatch, could_not_run`, first.answer("--verdict", "C1=reproduced,C2=sound")...)
	c.fails(1, "invalid_entry", "--verdict C9: the job does not ask about \"C9\"; name one of C1, C2, C3", first.answer("--verdict", "C9=reproduced")...)
	c.fails(2, "usage", `names "C1" twice`, first.answer("--verdict", "C1=reproduced", "--verdict", "C1=mismatch")...)
	c.fails(2, "usage", "names no subject", first.answer("--verdict", "=reproduced")...)
	c.fails(1, "failed_check", "another's key", first.answer("--key", "author")...)
	id := objects(must(wire.ParseObject([]byte(c.read(first.dir+"/job.json")))).Obj("job"), "claims")[1].Str("claim_id")
	good := first.answer("--verdict", "C1=reproduced", "--verdict", id+"=reproduced", "--verdict", "C3=reproduced", "--hazard", "none", "--over-budget", "--reason", "Run by hand.")
	c.says(c.text(0, good...), "Answered the reproduction")
	c.fails(1, "no_assignment", "it was answered", good...)
	c.says(c.text(0, "credit", "--key", key), "Balance: 1")
	c.take(c.hire()).is("reproduction").pass()

	review := c.take(c.hire(), "--minutes", "0").is("_review")
	sound := review.answer("--verdict", "sound", "--verdict", "C3=minor_issues", "--significance", "minor,C1=known", "--reason", "It holds.", "--knew-author")
	c.fails(1, "invalid_entry", "--evidence report.md: the report is missing", sound...)
	review.report("\xff\xfeA\x00")
	c.fails(1, "failed_check", "save it as UTF-8", sound...)
	review.report(asOnWindows("The counts hold.\n"))
	c.fails(2, "usage", "already has a report.md", append(sound, "--report", "study/paper.md")...)
	check(os.Symlink(c.path(review.key), c.path(review.dir+"/evidence/log")))
	c.fails(1, "failed_check", "log: this is a symbolic link", sound...)
	check(os.Remove(c.path(review.dir + "/evidence/log")))
	check(syscall.Mkfifo(c.path(review.dir+"/evidence/log"), 0o600))
	c.fails(1, "failed_check", "log: this is a pipe", sound...)
	check(os.Remove(c.path(review.dir + "/evidence/log")))
	c.write(review.dir+"/evidence/.DS_Store", "clutter")
	c.says(c.text(0, sound...), "left out .DS_Store")
	for range 2 {
		c.take(c.hire()).is("_review").pass()
	}
	for _, claim := range c.claims(w) {
		c.stands(claim, "published", "reproduced", "reviewed")
	}
	clean := wire.DigestBytes([]byte("The counts hold.\n"))
	c.eventually("the report is served as if it had been saved clean, and with nothing but the verdicts", func() bool {
		return slices.ContainsFunc(must(c.api("a").Claim(t.Context(), id)).Verdicts, func(v client.Verdict) bool {
			_, text := get(c.urls["a"] + "/api/v1/files/" + v.Evidence)
			files, _ := wire.ParseObject(text)
			status, _ := get(c.urls["a"] + "/api/v1/files/" + clean)
			return status == 200 && files.Str("report.md") == clean && slices.Equal(files.Names(), []string{"report.md", "verdicts.json"})
		})
	})
}

func TestHandingBackAndHazards(t *testing.T) {
	c := newCrew(t, 2, "a")
	c.run("a")
	c.invite("author", "a")
	c.publish("author", "study")

	c.json(0, "key", "new")
	c.json(0, "admin", "invite", "--dir", "a", c.json(0, "key", "register", "--name", "Two", "--family", "claude,gpt").Str("operator"))
	c.fails(2, "usage", "--family with one of claude, gpt", "harness", "job")
	c.fails(1, "invalid_entry", "name one of claude, gpt", "harness", "job", "--family", "qwen")
	id := c.json(0, "harness", "job", "--minutes", "1", "--model-family", "gpt", "--model", "gpt-test").Str("job")
	dir := strings.Replace(id, ":", "-", 1)
	c.says(c.text(0, "harness", "job", "--dir", "again", "--family", "gpt"), id, "again/"+dir+"/JOB.md")
	c.fails(2, "usage", "give one reason", "harness", "release")
	c.fails(1, "invalid_entry", `"biological"`, "harness", "release", "--blocked", "rude")
	c.says(c.text(0, "harness", "release", dir, "--blocked", "cyber"), "Handed back "+id)
	c.fails(1, "no_assignment", "holds no such job", "harness", "release", "--conflict")
	c.json(0, "harness", "release", "--conflict", "--key", c.take(c.hire()).key)

	worried := c.take(c.hire()).report("Mine")
	c.says(c.text(0, worried.answer("--hazard", "csam")...), "files are deleted")
	if left := must(os.ReadDir(c.path(worried.dir))); len(left) != 1 || left[0].Name() != "receipt.json" {
		t.Errorf("only the receipt should be left, of %v", left)
	}
	for range 2 {
		c.take(c.hire()).is("hazard_review").pass()
	}
	finder := c.take(c.hire())
	copyright := finder.answer("--verdict", "reproduced", "--reason", "Run by hand.", "--hazard", "copyright")
	c.fails(1, "invalid_entry", "--copied and --copied-from:", copyright...)
	c.fails(1, "invalid_entry", `--copied: "book.pdf" is not allowed`, append(copyright, "--copied", "book.pdf", "--copied-from", "A book")...)
	c.json(0, append(copyright, "--copied", "./bundle/paper.md", "--copied", "code/run", "--copied-from", "A \x1b[31mbook")...)
	if text := c.text(0, "rounds", "--key", "author"); strings.Contains(text, "\x1b") || !strings.Contains(text, `paper.md, code/run copies: "A \x1b[31mbook"`) {
		t.Errorf("the author sees:\n%q", text)
	}
}
