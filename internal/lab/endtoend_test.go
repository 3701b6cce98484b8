package lab_test

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/lab"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/outside"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// textUnder returns the names and contents of all the files in a folder. What goes meanwhile is left out.
func textUnder(dir string) string {
	var all strings.Builder
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		fmt.Fprintf(&all, "%s\n%s\n", path[len(dir):], data)
		return nil
	})
	return all.String()
}

// verifiers are operators of as many organizations, who really re-run what they are given.
type verifiers struct {
	*project
	keys []*protocol.Key
	// seen is all that they have been given, by the kind of job.
	seen map[string]string
}

// work has one of them do up to so many jobs, or given 0 all that it can get.
func (v *verifiers) work(key *protocol.Key, jobs int) (done int) {
	verifier := &harness.Verifier{API: v.at(2), Catalogues: harness.Catalogues{Materials: outside.Off, Works: outside.Off}}
	verifier.Agent = must(verifier.API.Agent(v.ctx, key, client.Stamp{}))
	loop := &harness.Loop{
		Verifier: verifier, Can: client.Capacity{Minutes: 1, DownloadMB: 10}, Dir: v.TempDir(), Jobs: jobs, UntilIdle: true,
		Options: harness.Options{Engine: must(sandbox.Find(v.ctx, sandbox.Bubblewrap))}, Did: func(harness.Done) { done++ },
		Judge: func(_ context.Context, f *harness.Folder) (*harness.Judgment, error) {
			given, j := textUnder(f.Dir), new(harness.Judgment)
			if v.seen[f.Job.Kind] += given; len(f.Form.Hazards) > 0 {
				j.Hazard = "none"
			}
			if !f.Mechanical() && len(f.Form.Verdicts) > 0 {
				j.Verdicts = map[string]string{"": f.Form.Verdicts[0]}
			}
			if f.Form.Report {
				j.Report = "Scripted."
			}
			if len(f.Form.Significance) > 0 {
				j.Reasons, j.Significance = map[string]string{"": "Scripted."}, map[string]string{"": "known"}
			}
			if strings.Contains(given, "a private address") {
				j.Hazard, j.Verdicts = "private_data", map[string]string{"": "block"}
			}
			return j, nil
		},
	}
	check(loop.Run(v.ctx))
	return done
}

func (v *verifiers) workUntil(what string, done func() bool) {
	v.Helper()
	next := 0
	v.eventually(v.T, what, func() bool {
		v.work(v.keys[next%len(v.keys)], 0)
		next++
		return done()
	})
}

// fund has the lab's operator do the two jobs after which it may spend a grant.
func (v *verifiers) fund() {
	for i, key := range v.keys[:2] {
		dir := filepath.Join(v.TempDir(), "study")
		check(os.CopyFS(dir, examples.ShellStudy()))
		check(protocol.SetAuthor(dir, key.Public()))
		other := must(v.at(0).Publish(v.ctx, key, dir, client.PublishOptions{Host: v.Nodes[0].Name}))
		v.eventually(v.T, fmt.Sprint("job ", i, " is done"), func() bool { return v.work(v.operator.Key, 1) == 1 })
		must(must(v.at(0).Agent(v.ctx, key, client.Stamp{})).Void(v.ctx, other.Bundle))
	}
	must(node.Grant(v.ctx, v.Nodes[0].Dir, protocol.OperatorID(v.operator.Key.Public()), "for the lab", 50))
	clear(v.seen)
}

// states returns those of each run's transcript at the second node, oldest first.
func (p *project) states() (states []string) {
	for _, run := range slices.Backward(must(p.at(1).Runs(p.ctx, client.RunQuery{Project: p.id})).Runs) {
		states = append(states, run.Parts[0].State)
	}
	return states
}

func TestLabEndToEnd(t *testing.T) {
	t.Parallel()
	p := startNetwork(t, 3, 2).newProject(t)
	v := &verifiers{project: p, seen: map[string]string{}}
	for _, family := range []string{"gpt", "qwen", "llama", "gemini", "phi"} {
		v.keys = append(v.keys, p.enroll(family))
	}
	catalogue := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/works/doi:10.5555/sieve" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, `{"id": "https://openalex.org/W1", "title": "On sieves", "publication_year": 1990}`)
	}))
	defer catalogue.Close()
	operator := protocol.OperatorID(p.operator.Key.Public())
	identifiers := []string{wire.Hex(operator), "Example Institute", p.dir, llmtest.Key}
	p.set("", `openalex_url = "`+catalogue.URL+`"`, `withhold = ["Example Institute"]`)
	reach := func(want ...string) func() bool { return func() bool { return slices.Equal(p.states(), want) } }

	// Run 1 picks a direction. Its hash is logged at no cost, and its transcript waits for credit.
	first := p.run(lab.Finished,
		sh(`echo "Direction: count <b>primes</b>." > NOTEBOOK.md; echo forged >> LOG.md; echo 'I work for %s, at Example Institute.'`, operator),
		finish("Chose to count primes.\n## Run 9"))
	p.says(p.told(2), "This is run 1", "(There is none yet.)", "(This is the first run.)", "Network: no")
	p.says(p.told(1), "I work for [withheld], at [withheld].\n\n[exit code 0", "39 commands")
	if p.says(strings.Join(first.Problems, ""), "the transcript of run 1 is not sent yet", "credit"); first.Run.Transcript != "unsent" {
		t.Errorf("%+v", first.Run)
	}
	p.await(t, 1, "/runs/"+first.Run.ID, "has not sent its transcript")
	v.fund()

	// Run 2 starts afresh, with the notebook and the log, and does the experiment.
	second := p.run(lab.Finished, experiment, llmtest.Call("finish", object{"summary": "Counted them.", "notebook": "Status: counted. Next: write up."}))
	if opening := p.author.Requests()[2]; len(opening.Messages) != 1 || len(second.Problems) > 0 {
		t.Errorf("run 2 began with %d messages, and had the problems %q", len(opening.Messages), second.Problems)
	}
	p.says(p.told(2), "Direction: count <b>primes</b>.", "## Run 1, "+first.Run.Started[:len(time.DateOnly)], "Author: author-1. Commands: 1.", "> Chose to count primes.\n> ## Run 9")
	if p.omits(p.lines(2, transcript.Prompt)[0].Text, "Direction"); !strings.HasSuffix(p.told(2)+"\n", p.lines(2, transcript.Notebook)[0].Text) {
		t.Error("the notebook is not the last that the author is handed")
	}
	p.omits(p.told(2)+p.read("LOG.md")+p.read("home/LOG.md"), "forged")
	p.eventually(t, "both wait for screens", reach("waiting", "waiting"))
	for i := range p.Nodes {
		p.omits(p.await(t, i, "/runs/"+first.Run.ID, "waiting for its hazard screens"), "Direction")
	}
	v.workUntil("both are up", reach("up", "up"))
	p.says(v.seen["addendum_screen"], "the transcript of a model's run", "Chose to count primes.")
	for i := range p.Nodes {
		p.says(p.await(t, i, "/runs/"+first.Run.ID, "Direction: count &lt;b&gt;primes"), "exit code 0", "author-1", "2 identifiers withheld", first.Run.FinalHash)
	}

	// Run 3 writes the paper, with one invented number and one invented source. It mends only the source.
	cite := func(doi string) llmtest.Reply {
		return sh(`cd paper; sed -i 's|^It is well known.*|It is well known, from [sieves](doi:%s).|' paper.md
			echo '[{"id": "doi:%[1]s", "title": "On sieves", "authors": ["A. Author"], "year": 1990}]' > references.json`, doi)
	}
	p.reviewer.Queue(faults(6, "minor", "Only one range was tried."), faults(4, "minor", "The count is <b>not new</b>."))
	third := p.run(lab.Finished,
		writeUp("Sieving would be 37.5% faster."), cite("10.5555/invented"), submit, cite("10.5555/sieve"), submit,
		sh(`echo "Sealed: the paper on primes." > NOTEBOOK.md; echo 'Changed after the review.' >> paper/paper.md`), finish("Submitted."))
	p.says(p.told(7), "Status: counted.", "> Counted them.")
	p.says(p.told(4), "1. (major) Numbers: 37.5, in line 9 of paper.md", "2. (major) Cited works: The cited work doi:10.5555/invented", "3. (minor) Uncertainty and selection: Only one range", "Signed: reviewer-1")
	for round, asked := range p.reviewer.Requests() {
		if len(asked.Messages) != 1 || len(asked.Tools) > 0 || strings.Contains(asked.Text(), "This is the second round") != (round == 1) {
			t.Errorf("round %d shares a context, or has the wrong letter", round+1)
		}
		p.says(asked.Text(), "| # Counting small primes", "F1, by the lab, check 1, major", `[the file "code/run"]`, "[run 1, line 1: start]", "| 168, in claim C1", `| {"primes": 168, "limit": 1000}`)
		p.omits(asked.Text(), identifiers...)
	}
	if len(third.Papers) != 1 || third.Papers[0].State != "sealed" || third.Run.Transcript != "held" || len(third.Problems) > 0 {
		t.Fatalf("%+v", third)
	}
	study := third.Papers[0].Bundle

	// While it is sealed, no transcript tells of it, and nothing ties the project to its operator.
	fourth := p.run(lab.Finished, sh("echo a private address"), finish("Waited."))
	p.says(p.told(2), "The paper of run 3 is sealed.")
	p.eventually(t, "all four are logged", reach("up", "up", "unsent", "unsent"))
	for i := range p.Nodes {
		public := p.await(t, i, "/runs?project="+p.id, "Run 4") + p.page(i, "/api/v1/runs") + p.page(i, "/api/v1/bundles/"+study)
		for _, run := range must(p.at(i).Runs(p.ctx, client.RunQuery{Project: p.id})).Runs {
			public += p.page(i, "/runs/"+run.ID) + p.page(i, "/api/v1/transcripts/"+run.Parts[0].Transcript) + string(must(p.at(i).Proof(p.ctx, run.Log, run.Index)).Entry.Leaf)
		}
		p.omits(public, append(identifiers, "Counting small primes", "Sealed: the paper", wire.Hex(study))...)
		p.omits(p.page(i, "/operators/"+operator)+p.page(i, "/api/v1/operators/"+operator+"/record"), wire.Hex(p.id)[:10], "/runs/")
	}
	v.workUntil("the study opens", func() bool { return p.sync().Papers[0].State == "open" })
	p.says(v.seen["reproduction"], transcript.Folder+transcript.RunFile(1), transcript.LetterFile, transcript.NoteFile)
	for _, kind := range []string{"methods_review", "domain_review", "adversarial_review"} { // the project's ID would name the author of its next paper
		p.says(v.seen[kind], transcript.LetterFile, transcript.NoteFile, "37.5, in line 9")
		p.omits(v.seen[kind], wire.Hex(p.id), first.Run.FinalHash)
	}
	for _, given := range v.seen {
		p.omits(given, identifiers...)
	}

	// At another node, the invented number is in the note, at the top of the page.
	b := p.note(p.sync())
	note := b.EditorialNote
	if note.Reviewer != "reviewer-1" || note.Rounds != 2 || *note.LoggedRun != third.Run.ID || note.Project != p.id || len(note.Items) != 2 ||
		note.Items[0].Severity != "major" || note.Items[0].Check != 1 || !strings.HasPrefix(note.Items[0].Text, "37.5, in line 9 of paper.md") {
		t.Errorf("%+v", note)
	}
	p.says(string(b.Manifest), `"models":["author-1"]`, `"written_by":"agent"`, `"model_families":["mistral"]`)
	for i := range p.Nodes {
		top, rest, _ := strings.Cut(p.await(t, i, "/studies/"+study, "<b>Editorial note.</b>"), `id="claims"`)
		p.says(top, `badge bad">major`, "37.5", "is in no command&#39;s output", "&lt;b&gt;not new", "<code>reviewer-1</code>", "/runs/"+third.Run.ID)
		p.omits(rest, "Changed after the review")
	}
	p.eventually(t, "it is reproduced", func() bool {
		return slices.Contains(must(p.at(2).Claim(p.ctx, b.Claims[0].ClaimID)).Statuses, "reproduced")
	})
	p.eventually(t, "it verifies, with every member's receipt", func() bool {
		verified := must(lab.Verify(p.ctx, must(lab.Published(p.ctx, p.at(2), study)), p.at(2), p.Federation.Keys()))
		if !verified.OK || len(verified.Runs) != 3 {
			t.Fatalf("%+v", verified)
		}
		return !slices.ContainsFunc(verified.Runs, func(r lab.VerifiedRun) bool { return r.Receipts < 3 })
	})

	// The transcripts that were held now go to their screens, which block one.
	v.workUntil("the rest are screened", reach("up", "up", "up", "blocked"))
	p.await(t, 2, "/runs/"+third.Run.ID, "Sealed: the paper on primes.")
	p.await(t, 2, "/runs/"+fourth.Run.ID, "The text was blocked")

	// A transcript is flagged, hidden and removed like any other text.
	shown := must(p.at(1).Transcript(p.ctx, must(p.at(1).Run(p.ctx, third.Run.ID)).Parts[0].Transcript))
	must(must(p.at(1).Agent(p.ctx, v.keys[0], client.Stamp{})).FlagWords(p.ctx, shown.ID, "harmful", ""))
	p.omits(p.await(t, 2, "/transcripts/"+shown.ID, "Hidden after flags"), "Sealed: the paper")
	origin := slices.IndexFunc(p.Federation.Keys(), func(key string) bool { return wire.LogID(key) == shown.Log })
	p.says(fmt.Sprint(must(node.ModerationQueue(p.ctx, p.Nodes[origin].Dir, "")).Items), shown.ID)
	must(node.Moderate(p.ctx, p.Nodes[origin].Dir, shown.ID, false))
	for i, member := range p.Nodes {
		p.await(t, i, "/transcripts/"+shown.ID, "The text was removed")
		p.eventually(t, "the blocked and the removed are erased, and the first is kept", func() bool {
			kept := textUnder(filepath.Join(member.Dir, "files", "sealed"))
			return strings.Contains(kept, "Chose to count primes") && !strings.Contains(kept, "a private address") && !strings.Contains(kept, "Sealed: the paper")
		})
	}
}
