//go:build unix

package main_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// A scripted crew works with the JavaScript client, and key files that sjnode made.
type scripted struct{ *crew }

func newScripted(t *testing.T, screens int, members ...string) scripted {
	need(t, "node", "curl")
	c := newCrew(t, screens, members...)
	c.run(members...)
	_, script := get(c.node + "/client.js")
	c.write("client.mjs", string(script))
	return scripted{c}
}

func (s scripted) js(key string, args ...string) wire.Object {
	s.Helper()
	out, _ := s.foreign(0, ".", []string{"SJ_NODE=" + s.node, "SJ_KEY=" + key}, "node", append([]string{"client.mjs"}, args...)...)
	return printed(out)[0]
}

func (s scripted) refused(key, says string, args ...string) {
	s.Helper()
	_, text := s.foreign(1, ".", []string{"SJ_NODE=" + s.node, "SJ_KEY=" + key}, "node", append([]string{"client.mjs"}, args...)...)
	s.says(text, says)
}

// answer does jobs until it has done each of the kinds, with the first values that their forms allow.
func (s scripted) answer(kinds ...string) {
	s.Helper()
	for len(kinds) > 0 {
		var key, dir string
		var job wire.Object
		s.eventually("there is a job that leads to "+strings.Join(kinds, ", "), func() bool {
			key = s.hire() // of each family in turn, since some reviews are closed to one
			dir = key + " job"
			job = s.js(key, "job", dir, "--software", "lean4")
			return job.Has("kind")
		})
		args := []string{"answer", dir}
		for list, flag := range map[string]string{"verdicts": "--verdict", "significance": "--significance", "hazards": "--hazard"} {
			if values := job.Obj("form").Strs(list); len(values) > 0 {
				args = append(args, flag, values[0])
			}
		}
		s.write(dir+"/evidence/report.md", "It is so.")
		s.js(key, args...)
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == job.Str("kind") })
	}
}

func TestJavaScriptPublishesAsGoDoes(t *testing.T) {
	s := newScripted(t, 2, "a", "b", "c")
	s.js("author", "key", "new")
	s.refused("author", "register it", "credit")
	operator := s.js("author", "register", "--name", "Author", "--family", "claude", "--home", "a").Str("operator")
	s.json(0, "admin", "invite", "--dir", "a", operator)

	large := strings.Repeat("large\n", 1_400_000)
	s.study("study")
	s.write("study/data/large.bin", large)
	s.write("study/data/caf\u00e9 copy.bin", large)
	s.write("study/code/__pycache__/x.pyc", "clutter")
	s.write("study/manifest.json", asOnWindows(s.read("study/manifest.json")))
	s.refused("author", "--set-author", "publish", "study")
	check(os.Symlink(s.path("author"), s.path("study/data/link")))
	s.refused("author", "data/link: this is a symbolic link", "publish", "study", "--set-author")
	check(os.Remove(s.path("study/data/link")))
	claims := s.read("study/claims.json")
	s.write("study/claims.json", strings.Replace(claims, `"core"`, `"kernel"`, 1))
	s.refused("author", "claims.json: /0/", "publish", "study")
	s.write("study/claims.json", claims)

	first, again := s.js("author", "publish", "study", "--full"), s.json(0, "publish", "study", "--key", "author")
	s.says(strings.Join(first.Strs("notices"), "\n"), "left out code/__pycache__")
	for _, receipt := range []string{"receipt", "lodged"} {
		if hash := first.Obj(receipt).Str("leaf_hash"); hash == "" || hash != again.Obj(receipt).Str("leaf_hash") {
			t.Errorf("the two clients got different values of %s:\n%v\n%v", receipt, first, again)
		}
	}
	if round := objects(s.js("author", "rounds", first.Str("bundle")), "rounds"); len(round) != 1 || round[0].Str("state") != "sealed" {
		t.Errorf("got %v", round)
	}

	reader := s.hire()
	s.eventually("there is a job", func() bool { return s.js(reader, "job", "screen").Has("kind") })
	if s.read("screen/bundle/data/large.bin") != large {
		t.Error("the large file did not come with the job")
	}
	s.refused(reader, "/verdicts/C9", "answer", "screen", "--verdict", "C9=reproduced")
	s.js(reader, "answer", "screen", "--verdict", "reproduced", "--hazard", "copyright", "--copied", "paper.md", "--copied-from", "A book ")
	if finding := objects(s.js("author", "rounds"), "rounds")[0].Obj("copyright_finding"); finding.Str("source") != "A book" {
		t.Errorf("the author is shown %v", finding)
	}
}

func TestJavaScriptAnswersEveryKindOfJob(t *testing.T) {
	s := newScripted(t, 0, "a")
	author := s.hire()
	s.earn(author)
	s.drain()
	own := s.publish(author, "original")
	original := s.claims(own)[0]
	s.write("note.md", "Leap years are left out.")
	s.json(0, "addendum", own.hash, "note.md", "--key", author)
	s.answer("addendum_screen", "reproduction", "methods_review", "domain_review", "adversarial_review")

	s.invite("second", "a")
	s.study("study")
	s.write("study/proofs/P.lean", "theorem t : True := trivial\n")
	s.write("study/references.json", `[{"id": "doi:10.1000/a=b", "title": "Birthdays", "authors": ["A. Writer"], "year": 1939, "claims": ["C1"]}, {"id": "`+original+`"}]`)
	statement := s.js(author, "show", original).Obj("claim").Str("statement")
	s.write("study/claims.json", `[
		{"local_id": "C1", "type": "replication", "core": true, "statement": "It is found again.", "confidence": 0.9, "depends_on": ["`+original+`"],
		 "evidence": [{"result": "R1.calendar.people", "produced_by": "code/thresholds.py"}]},
		{"local_id": "C2", "type": "theoretical", "core": false, "statement": "Again: `+statement+`", "confidence": 0.9, "depends_on": [],
		 "evidence": [{"proof": "proofs/P.lean", "theorem": "t", "checker": "lean4"}]}]`)
	second := s.js("second", "publish", "study", "--set-author")
	s.answer("proof_check", "replication_match", "citation_check", "duplicate_check")

	s.write("evidence/report.md", "It is 22.")
	s.json(0, "challenge", objects(second, "claims")[0].Str("claim_id"), "--key", author, "--ground", "counterexample", "--evidence", "evidence")
	s.json(0, "flag", own.hash, "--key", s.hire(), "--concern", "private_data")
	s.answer("challenge_review", "hazard_review")
}

func TestJavaScriptWorksInASwarm(t *testing.T) {
	s := newScripted(t, 0, "a")
	prover, others := s.hire(), []string{s.hire(), s.hire()}
	s.earn(prover)
	s.drain()
	id := func(args ...string) string { return s.js(prover, args...).Str("id") }
	root := id("swarm", "start", "--title", "Both", "--field", "logic", "--statement", "Both hold.", "--lean", "True ∧ True", "--toolchain", "leanprover/lean4:v4.33.0")
	part := id("swarm", "goal", root, "--statement", "One holds.", "--lean", "True")
	s.refused(prover, "no such note", "swarm", "useful", "note:"+wire.Hex(root))
	if pool := s.js(prover, "swarm", "fund", root, "1"); pool.Uint("available") != 1 {
		t.Errorf("the pool is %v", pool)
	}
	s.says(s.text(0, "harness", "job", "--key", others[0]), "sjnode swarm work "+root, "1 open subgoal")

	s.write("method.md", "Split it.")
	note := id("swarm", "note", part, "method.md")
	post := id("forum", "post", id("forum", "start", "method.md", "--title", "How", "--field", "logic", "--about", root), "method.md")
	for i, key := range others {
		voted, backed := s.js(key, "swarm", "useful", note), s.js(key, "swarm", "back", root, post)
		if voted.Uint("useful") != uint64(i+1) || (backed.Str("protocol") == post) != (i == 1) {
			t.Errorf("got %v, and %v", voted, backed)
		}
	}
	if undone := s.js(others[0], "swarm", "useful", note, "--undo"); undone.Uint("useful") != 1 {
		t.Errorf("got %v", undone)
	}

	const source = "theorem it (h : True) : True ∧ True := ⟨h, h⟩\n"
	s.write("proof.lean", asOnWindows(source))
	proof := id("swarm", "prove", root, "proof.lean", "--theorem", "it", "--assumes", part)
	if again := s.json(0, "swarm", "prove", root, "proof.lean", "--theorem", "it", "--assumes", part, "--key", prover).Str("id"); again != proof {
		t.Errorf("the two clients sent %s and %s", proof, again)
	}
	s.answer("goal_check")
	s.answer("goal_check")
	if got := s.js(prover, "swarm", "read", proof); got.Str("outcome") != "passed" || got.Str("file") != source {
		t.Errorf("got %v", got)
	}
}
