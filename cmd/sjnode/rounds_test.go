//go:build unix

package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// earn gives an operator credit that it can spend: a grant, and the two jobs that release it.
func (l *league) earn(key string) {
	l.Helper()
	l.json(0, "admin", "grant", "--dir", "a", l.json(0, "identity", "show", "--key", key).Str("operator"), "100")
	l.invite("patron", "a")
	for _, dir := range []string{"chore 1", "chore 2"} {
		l.study(dir)
		l.write(dir+"/code/mark", dir)
		l.write(dir+"/manifest.json", strings.ReplaceAll(l.read(dir+"/manifest.json"), "claude", "gemini"))
		l.json(0, "publish", dir, "--set-author", "--key", "patron", "--host", "a")
		(&crew{league: l}).take(key).pass()
	}
	l.eventually("the grant can be spent", func() bool { return l.json(0, "credit", "--key", key).Uint("balance") > 100 })
}

// drain does every job that there is, and counts them by kind.
func (c *crew) drain() map[string]int {
	c.Helper()
	done := map[string]int{}
	for t := c.next("--software", "lean4"); t.kind != ""; t = c.next("--software", "lean4") {
		t.pass()
		done[t.kind]++
	}
	return done
}

// next has a newcomer ask for a job, and if it gets none, one of the other family: some reviews are closed to one.
func (c *crew) next(flags ...string) task {
	c.Helper()
	if t := c.ask(c.hire(), flags...); t.kind != "" {
		return t
	}
	return c.ask(c.hire(), flags...)
}

func TestAnAuthorWatchesAndVoids(t *testing.T) {
	c := newCrew(t, 2, "a", "b", "c")
	c.config.Rules.SeedBundles = 1
	c.run("a", "b", "c")
	operator := c.register()
	c.fails(1, "no_identity", "no identity", "rounds")
	c.json(0, "admin", "invite", "--dir", "c", operator)
	c.says(c.text(0, "rounds"), "No member that answered has a bundle")
	c.says(c.text(0, "credit", "prices"), "methods_review", "A challenge costs 6", "invited operators: 1")

	c.study("first")
	c.says(c.text(0, "publish", "first", "--set-author", "--host", "a"), "of which you paid 0", "seed", "sjnode rounds sha256:")
	first := c.json(0, "bundle", "check", "first").Str("bundle")
	second := c.publish(".config/sciencejournal/operator.key", "second", "--host", "b").hash
	c.study("third")
	c.write("third/code/mark", "third")
	c.fails(1, "insufficient_credit", "with the salt", "publish", "third", "--set-author", "--host", "a")
	if o := c.json(0, "credit", "prices", "--node", c.urls["a"]); o["seed_bundles"] != 0.0 {
		t.Errorf("got %v", o)
	}
	c.says(c.text(0, "rounds"), first, "sealed at a", second, "sealed at b", "reproduction", "waiting:", "other than claude")
	if rounds := objects(c.json(0, "rounds", first), "rounds"); len(rounds) != 1 || rounds[0].Str("host_name") != "a" {
		t.Errorf("got %v", rounds)
	}
	c.fails(2, "usage", "not a bundle hash", "rounds", "first")
	c.fails(1, "not_found", "no member has this bundle", "void", first, "--key", c.hire())

	receipt := objects(c.json(0, "void", first), "receipts")[0]
	c.says(c.text(0, "void", first), "Voided", fmt.Sprint(c.log("a"), "/", receipt.Uint("index")))
	c.says(c.text(0, "rounds", first), "withdrawn (voided)", "0 is still set aside")

	c.running["b"].signal(syscall.SIGTERM).exits(0)
	c.says(c.text(0, "rounds"), first, "b was not reached")
	c.fails(2, "failed", "b: no answer", "void", second)
}

func TestChallengesFlagsAndAddenda(t *testing.T) {
	c := newCrew(t, 0, "a", "b")
	c.run("a", "b")
	c.invite("author", "a")
	w := c.publish("author", "study", "--host", "a")
	claims, challenger := c.claims(w), c.hire()
	c.fails(1, "conflict", "has opened", "void", w.hash, "--key", "author")

	challenge := []string{"challenge", claims[0], "--key", challenger, "--ground", "counterexample", "--evidence", "evidence"}
	c.fails(2, "failed", "cannot open evidence", challenge...)
	c.write("evidence/counts.csv", "d,n\r\n365,22\r\n")
	c.fails(1, "invalid_entry", "--evidence report.md: the report is missing", challenge...)
	c.write("evidence/report.md", "It is 22.\nSee counts.csv.\n")
	c.fails(1, "invalid_entry", `"counterexample", "data"`, append(challenge, "--ground", "taste")...)
	c.fails(2, "usage", "not a claim ID", "challenge", "C1", "--ground", "data", "--evidence", "evidence")
	c.fails(1, "insufficient_credit", "credit", challenge...)
	c.earn(challenger)
	c.drain()
	index := c.json(0, challenge...).Obj("receipt").Uint("index")
	c.write("evidence/report.md", asOnWindows("It is 22.\nSee counts.csv."))
	c.write("evidence/.DS_Store", "clutter")
	c.says(c.text(0, challenge...), fmt.Sprint(c.log("b"), "/", index, "\n"))
	c.stands(claims[0], "published", "contested")
	for _, state := range []string{"open", "upheld"} {
		seat := c.take(c.hire()).is("challenge_review").report("It is indeed.")
		c.says(seat.brief(), claims[0], `"counterexample"`)
		c.says(c.read(seat.dir+"/challenge/counts.csv"), "365,22\r\n")
		c.says(c.text(0, seat.answer("--verdict", "upheld")...), "The challenge is now: "+state)
	}
	c.stands(claims[0], "published", "refuted")

	// The challenger has credit, and so can add to a study of its own.
	own := c.publish(challenger, "own", "--host", "a")
	c.claims(own)
	c.drain()
	addendum := []string{"addendum", own.hash, "note.md", "--key", challenger}
	c.fails(2, "failed", "no such file", addendum...)
	c.write("note.md", "caf\xe9")
	c.fails(1, "failed_check", "not UTF-8", addendum...)
	c.write("note.md", strings.Repeat("é", 10_001))
	c.fails(1, "invalid_entry", "10001 characters", addendum...)
	c.write("note.md", "Leap years\nare left out.\n")
	index = c.json(0, addendum...).Obj("receipt").Uint("index")
	c.write("note.md", asOnWindows(c.read("note.md")))
	c.says(c.text(0, addendum...), fmt.Sprint(c.log("a"), "/", index, "\n"))
	for _, state := range []string{"waiting", "up"} {
		screen := c.take(c.hire()).is("addendum_screen")
		if c.read(screen.dir+"/addendum/text.md") != "Leap years\nare left out." || !c.exists(screen.dir+"/bundle/paper.md") || !c.exists(screen.dir+"/hazard-rubric.md") {
			t.Errorf("the folder lacks something")
		}
		c.says(c.text(0, screen.answer("--verdict", "ok", "--hazard", "none")...), "The addendum is now: "+state)
	}
	c.write("note.md", "Buy my book.")
	c.json(0, addendum...)
	screen := c.take(c.hire()).is("addendum_screen")
	c.fails(1, "invalid_entry", "--reason: block needs", screen.answer("--verdict", "block", "--hazard", "none")...)
	c.says(c.text(0, screen.answer("--verdict", "block", "--hazard", "none", "--reason", "off_topic", "--note", "An advertisement.")...), "now: blocked")

	flag := []string{"flag", own.hash, "--key", c.hire(), "--concern", "private_data"}
	c.fails(1, "invalid_entry", "--concern:", append(flag, "--concern", "none")...)
	index = c.json(0, flag...).Obj("receipt").Uint("index")
	c.says(c.text(0, flag...), "Flagged", fmt.Sprint(c.log("a"), "/", index, "\n"))
	for range 2 {
		c.json(0, c.take(c.hire()).is("hazard_review").answer("--hazard", "private_data")...)
	}
	c.eventually("the bundle is down at another member", func() bool {
		status, _ := get(c.urls["b"] + "/api/v1/files/" + wire.DigestBytes([]byte(own.mark)))
		return status != http.StatusOK
	})
}

func TestAppeal(t *testing.T) {
	c := newCrew(t, 0, "a", "b")
	c.run("a", "b")
	author := c.hire()
	c.earn(author)
	c.drain()
	w := c.publish(author, "study", "--host", "a")
	claims, appeal := c.claims(w), []string{"appeal", w.hash, "--key", author}
	c.fails(1, "conflict", "nothing to appeal", appeal...)
	for failed := 0; failed < 2; {
		if job := c.take(c.hire()); job.kind != "reproduction" {
			job.pass()
		} else {
			failed++
			c.json(0, job.answer("--verdict", "reproduced,C3=mismatch", "--reason", "Run by hand.", "--hazard", "none")...)
		}
	}
	c.says(c.text(0, appeal...), "up to 5 more reproductions", claims[2])
	balance := c.json(0, "credit", "--key", author).Uint("balance")
	if o := c.json(0, appeal...); len(o.List("claims")) != 1 || c.json(0, "credit", "--key", author).Uint("balance") != balance {
		t.Errorf("a repeat gives %v", o)
	}
	if done := c.drain(); done["reproduction"] != 3 {
		t.Errorf("got %v", done)
	}
	c.stands(claims[2], "published", "reproduced", "reviewed")
}

func TestChecksOfAPublishedBundle(t *testing.T) {
	c := newCrew(t, 0, "a", "b")
	c.run("a", "b")
	c.invite("first", "a")
	original := c.claims(c.publish("first", "original", "--host", "a"))[0]
	c.drain()

	c.invite("second", "a")
	c.study("study")
	c.write("study/proofs/P.lean", "theorem t : True := trivial\n")
	c.write("study/references.json", `[{"id": "doi:10.1000/a=b", "title": "Birthdays", "authors": ["A. Writer"], "year": 1939, "claims": ["C1"]}, {"id": "`+original+`"}]`)
	statement := must(wire.ParseObject(must(c.api("a").Claim(t.Context(), original)).Claim)).Str("statement")
	c.write("study/claims.json", `[
		{"local_id": "C1", "type": "replication", "core": true, "statement": "It is found again.", "confidence": 0.9, "depends_on": ["`+original+`"],
		 "evidence": [{"result": "R1.calendar.people", "produced_by": "code/thresholds.py"}]},
		{"local_id": "C2", "type": "theoretical", "core": false, "statement": "Again: `+statement+`", "confidence": 0.9, "depends_on": [],
		 "evidence": [{"proof": "proofs/P.lean", "theorem": "t", "checker": "lean4"}]}]`)
	proved := c.claims(work{hash: c.json(0, "publish", "study", "--set-author", "--key", "second", "--host", "a").Str("bundle"), mark: c.read("study/proofs/P.lean")})[1]
	done := c.drain()
	for kind, want := range map[string]int{"proof_check": 2, "citation_check": 2, "duplicate_check": 1, "replication_match": 2} {
		if done[kind] != want {
			t.Errorf("want %d of %s; got %v", want, kind, done)
		}
	}
	c.stands(proved, "published", "reviewed", "formally_verified")
	c.stands(original, "published", "reproduced", "reviewed", "replicated")
}
