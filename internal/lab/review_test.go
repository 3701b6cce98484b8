package lab_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/lab"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/protocol"
)

// scriptReviewer replaces the reviewer with one that has a small context.
func (p *project) scriptReviewer(script func(llmtest.Request) llmtest.Reply) {
	p.reviewer = llmtest.New(p, script)
	model := p.reviewer.Model(llm.Compatible, "reviewer-1")
	model.Context, model.MaxOutput = 24_000, 1000
	p.set("reviewer", strings.Split(llmtest.TOML(model), "\n")...)
}

// chatter is 60 KB of output, whose every line can be told apart.
func chatter() (replies []llmtest.Reply) {
	for _, letter := range "abcdef" {
		replies = append(replies, sh(`for i in $(seq 100); do printf 'mark-%c%%s-%%090d\n' $i 0; done`, letter))
	}
	return replies
}

func TestReview(t *testing.T) {
	eachProject(t, map[string]func(*project){
		"a clean first round publishes": func(p *project) {
			p.reviewer.Queue(llmtest.JSON(object{"items": []any{}, "cleared": []any{object{"finding": "F1", "because": "It is 168 of 1000."}}}))
			b := p.note(p.run(lab.Finished, experiment, writeUp("That is 16.8%."), submit, submit, finish("")))
			p.says(p.told(2), "A clean audit.")
			p.says(p.told(1), "already has a paper")
			if note := b.EditorialNote; len(note.Items) != 0 || note.Rounds != 1 || len(note.Cleared) != 1 || b.Files[transcript.LetterFile] != "" {
				p.Errorf("%+v", note)
			}
			p.says(p.page(0, "/studies/"+b.Hash), "<b>Clean audit.</b>", "1 finding that the reviewer cleared", "It is 168 of 1000.")

			p.run(lab.Finished, submit, writeUp("Reworded."), submit, finish(""))
			p.says(p.told(3), "paper.md is that of the paper whose review ended in run 1")
			p.says(p.told(1), "claims.json is that of the paper")
		},
		"a reviewer that never answers cannot prolong a run": func(p *project) {
			p.scriptReviewer(func(llmtest.Request) llmtest.Reply { return llmtest.Reply{Hang: true} })
			p.set("budget", `review_time = "300ms"`)
			p.run(lab.Stalled, experiment, writeUp(""), submit, submit, submit, submit, submit, submit, submit, submit, submit)
			if p.says(p.told(1), "a run may submit 4 times"); len(p.reviewer.Requests()) > 1 || len(p.lines(1, transcript.Unreviewed)) != 4 {
				p.Errorf("the reviewer was asked %d times", len(p.reviewer.Requests()))
			}
		},
		"files that are no paper use up no round": func(p *project) {
			p.set("", `withhold = ["Example Institute"]`)
			p.run(lab.Finished, experiment, writeUp(""),
				sh("echo '[]' > paper/claims.json"), submit, writeUp(""),
				sh("mkdir paper/results/Lab; echo '{}' > paper/results/Lab/note.json"), submit,
				sh(`rm -r paper/results/Lab; echo Example Insti''tute > paper/code/credits`), submit,
				sh("rm paper/manifest.json"), submit, finish(""))
			p.says(p.told(8), "not a valid bundle", "claims.json")
			p.says(p.told(5), "is the lab's to write")
			p.says(p.told(3), `"code/credits" names who runs this lab`)
			if p.says(p.told(1), "manifest.json must be"); len(p.lines(1, transcript.Submission)) > 0 {
				p.Error("one was taken")
			}
		},
		"a paper with the path of its home is refused": func(p *project) {
			p.run(lab.Finished, experiment, writeUp(""), finish(""))
			home := p.path("home")
			for _, text := range []string{"In " + home + "/lib.py", "cc -I" + home, "8:1 " + home[strings.Index(home[1:], "/")+1:] + " /work rw"} {
				check(os.WriteFile(p.path("home/paper/code/warnings.txt"), []byte(text), 0o644))
				p.run(lab.Finished, submit, finish(""))
				p.says(p.told(1), `"code/warnings.txt" names who runs this lab`)
			}
		},
		"a letter stays open, and the second round publishes whatever happens": func(p *project) {
			p.reviewer.Queue(llmtest.Say("{}"), llmtest.Say("Looks fine."), faults(9, "fatal", "?"), faults(3, "moderate", "The script is not a sieve."))
			report := p.run(lab.Finished, experiment, writeUp("It took 12.25 seconds."), submit, submit, finish(""))
			if p.says(p.told(2)+p.told(1), "does not count", "2. (moderate) Methods: The script is not a sieve."); len(report.Papers) > 0 {
				p.Errorf("%+v", report.Papers)
			}
			p.reviewer.Queue(llmtest.Fail(400))
			b := p.note(p.run(lab.Finished, submit, finish("")))
			p.says(p.told(2), "your next submission is the second round", "not a sieve")
			p.says(fmt.Sprint(b.EditorialNote.Items), "major 0 lab The reviewer did not finish the second round, because the provider answered with HTTP status 400", "major 1 lab 12.25",
				"moderate 3 reviewer From the first round, and not known to be fixed: The script is not a sieve.")
			p.omits(fmt.Sprint(b.EditorialNote.Items), "fixed: 12.25")
			if b.Files[transcript.LetterFile] == "" || !must(lab.Verify(p.ctx, must(lab.Published(p.ctx, p.at(0), b.Hash)), p.at(0), p.Federation.Keys())).OK {
				p.Error("the study lacks its letter, or does not verify")
			}
		},
		"an interrupted review is taken up again": func(p *project) {
			ctx, cancel := context.WithCancel(p.ctx)
			p.scriptReviewer(func(llmtest.Request) llmtest.Reply {
				if ctx.Err() != nil {
					return noFaults
				}
				cancel()
				return llmtest.Reply{Hang: true}
			})
			must(p.try(ctx, experiment, writeUp(""), submit))
			check(os.RemoveAll(p.path("home/paper")))
			if note := p.note(p.run(lab.Finished, finish(""))).EditorialNote; note.Run != 2 || len(note.Items) > 0 {
				p.Errorf("%+v", note)
			}
			p.says(p.told(1), "The review is over.")
		},
		"a long transcript is read whole": func(p *project) {
			p.scriptReviewer(func(r llmtest.Request) llmtest.Reply {
				if r.MaxInput()+r.MaxOutput > 24_000 {
					p.Errorf("a question may have %d tokens", r.MaxInput())
				}
				if strings.Contains(r.Text(), "mark-a1-") {
					return llmtest.JSON(object{"notes": "Saw the start.", "items": []any{object{"check": 6, "severity": "major", "text": "An early attempt is left out."}}})
				}
				return llmtest.JSON(object{"items": []any{}, "notes": "Nothing yet. " + strings.Repeat("x", 9000)})
			})
			p.run(lab.Finished, append(chatter(), experiment, writeUp(""), submit, finish(""))...)
			var all string
			for _, request := range p.reviewer.Requests() {
				all += request.Text()
			}
			for _, letter := range "abcdef" {
				for i := 1; i <= 100; i++ {
					p.says(all, fmt.Sprintf("| mark-%c%d-%090d", letter, i, 0))
				}
			}
			p.says(all, "part 4 of", "| Nothing yet.", "is lost", "F1, by the reviewer, check 6")
			p.says(p.told(1), "1. (major) Uncertainty and selection: An early attempt is left out.")
		},
		"a provider that fails between parts publishes nothing in the first round": func(p *project) {
			p.scriptReviewer(func(r llmtest.Request) llmtest.Reply {
				if strings.Contains(r.Text(), "This is part 2 of") {
					return llmtest.Fail(400)
				}
				return noFaults
			})
			if report := p.run(lab.Finished, append(chatter(), experiment, writeUp(""), submit, finish(""))...); len(report.Papers) > 0 {
				p.Errorf("%+v", report.Papers)
			}
			p.says(p.told(1), "does not count")
		},
		"what the time leaves unread is in the note": func(p *project) {
			p.scriptReviewer(func(r llmtest.Request) llmtest.Reply {
				if strings.Contains(r.Text(), "This is part 2 of") {
					return llmtest.Reply{Hang: true}
				}
				return noFaults
			})
			p.set("budget", `review_time = "24s"`)
			note := p.note(p.run(lab.Finished, append(chatter(), experiment, writeUp(""), submit, finish(""))...)).EditorialNote
			p.says(fmt.Sprint(note.Items), "major 0 lab The reviewer did not read")
		},
		"a malformed item loses no other, and no withheld name spoils a note": func(p *project) {
			p.set("", `withhold = ["Major"]`)
			mixed := llmtest.JSON(object{"items": []any{object{"check": 4, "severity": "major", "text": "It claims too much."}, object{"check": 4, "severity": "Slight", "text": "?"}}})
			p.reviewer.Queue(mixed, noFaults, mixed, noFaults)
			note := p.note(p.run(lab.Finished, experiment, writeUp(""), submit, submit, finish(""))).EditorialNote
			p.says(fmt.Sprint(note.Items), "major 4 reviewer It claims too much.")
			p.says(p.lines(1, transcript.Letter)[0].Text, "1. (major) ")
		},
		"a paper whose frozen files are lost holds nothing back": func(p *project) {
			p.scriptReviewer(func(llmtest.Request) llmtest.Reply { return noFaults })
			api := p.operator.API
			p.run(lab.Finished, finish(""))
			p.operator.API = must(client.New("http://" + must(ports.Address())))
			must(p.try(p.ctx, experiment, writeUp(""), submit, finish("")))
			check(os.RemoveAll(p.path("papers")))
			p.operator.API = api
			if report := must(p.try(p.ctx, finish(""))); report.Papers[0].State != "refused" || report.Runs[2].Transcript != "sent" {
				p.Errorf("%+v", report)
			}
			p.note(must(p.try(p.ctx, submit, finish(""))))
		},
		"a lost paper that was published is found again": func(p *project) {
			p.reviewer.Queue(noFaults)
			study := p.note(p.run(lab.Finished, experiment, writeUp(""), submit, finish(""))).Hash
			check(errors.Join(os.Remove(p.path("state.json")), os.RemoveAll(p.path("papers"))))
			if report := p.sync(); report.Papers[0] != (lab.Paper{Run: 1, State: "open", Bundle: study}) || len(report.Problems) > 0 {
				p.Errorf("%+v", report)
			}
		},
		"what the money leaves unread is in the note": func(p *project) {
			p.scriptReviewer(func(llmtest.Request) llmtest.Reply { return noFaults })
			p.set("budget", "review_usd = 0.19")
			note := p.note(p.run(lab.Finished, append(chatter(), experiment, writeUp(""), submit, finish(""))...)).EditorialNote
			p.says(fmt.Sprint(note.Items), "major 0 lab The reviewer did not read", "from run 1, line 1 to", "spending cap")
		},
	})
}

func TestAnEditedTranscriptFailsVerification(t *testing.T) {
	t.Parallel()
	p := startNetwork(t, 1, 0).newProject(t)
	p.run(lab.Finished, sh("echo the first attempt failed"), experiment, finish(""))
	p.reviewer.Queue(faults(6, "major", "An attempt is left out."), faults(6, "major", "An attempt is still left out."))
	b := p.note(p.run(lab.Finished, writeUp(""), submit, submit, finish("Sent.")))
	original := filepath.Join(t.TempDir(), "study")
	must(p.at(0).DownloadBundle(p.ctx, b.Hash, original))
	one, two := transcript.Folder+transcript.RunFile(1), transcript.Folder+transcript.RunFile(2)
	edit := func(dir, path, old, replacement string) {
		text := string(must(os.ReadFile(filepath.Join(dir, path))))
		p.says(text, old)
		check(os.WriteFile(filepath.Join(dir, path), []byte(strings.ReplaceAll(text, old, replacement)), 0o644))
	}
	rechain := func(dir string) {
		previous := p.id
		for _, path := range []string{one, two} {
			var out []byte
			for text := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, path))))) {
				line := must(transcript.Decode([]byte(text)))
				line.Prev = previous
				out, previous = append(out, must(line.Encode())...), transcript.Hash(must(line.Encode()))
			}
			check(os.WriteFile(filepath.Join(dir, path), out, 0o644))
			check(os.WriteFile(filepath.Join(dir, transcript.EndFile), transcript.LastLine(out), 0o644))
		}
	}
	for _, c := range []struct {
		says string
		// unconfirmed is set if a node can tell too, from the small files alone.
		unconfirmed bool
		change      func(dir string)
	}{
		{"", false, rechain},
		{"run-0001.jsonl, line 6: it does not hold the hash", false, func(dir string) { edit(dir, one, "attempt failed", "attempt worked") }},
		{"changed to CRLF", false, func(dir string) { edit(dir, one, "\n", "\r\n") }},
		{"run 1 ends in the hash", true, func(dir string) { edit(dir, one, "attempt failed", "attempt worked"); rechain(dir) }},
		{"run 2 ends in the hash", false, func(dir string) { edit(dir, two, `"text":"Sent."`, `"text":"Lost."`) }},
		{"does not stop at the run's last line", false, func(dir string) {
			edit(dir, two, string(must(os.ReadFile(filepath.Join(dir, transcript.EndFile)))), "")
		}},
		{"has no " + one, true, func(dir string) { check(os.Remove(filepath.Join(dir, one))) }},
		{"note.json is not as", true, func(dir string) { edit(dir, transcript.NoteFile, "major", "minor") }},
		{"letter.md is not as", false, func(dir string) { check(os.Remove(filepath.Join(dir, transcript.LetterFile))) }},
		{"extra.md is not as", false, func(dir string) { check(os.WriteFile(filepath.Join(dir, transcript.Folder, "extra.md"), nil, 0o644)) }},
		{"names another author", false, func(dir string) { edit(dir, "manifest.json", "author-1", "author-2") }},
		{"not those that were frozen", true, func(dir string) { edit(dir, "paper.md", "is small", "is vast") }},
	} {
		dir := filepath.Join(t.TempDir(), "study")
		check(os.CopyFS(dir, os.DirFS(original)))
		c.change(dir)
		v := must(lab.Verify(p.ctx, must(lab.Folder(dir)), p.at(0), p.Federation.Keys()))
		if v.OK != (c.says == "") || !strings.Contains(v.Problem, c.says) {
			t.Errorf("%q: %+v", c.says, v)
		}
		if c.unconfirmed {
			page := p.await(t, 0, "/studies/"+must(p.at(0).Publish(p.ctx, p.operator.Key, dir, client.PublishOptions{})).Bundle, "ditorial note.")
			p.says(page, "Unconfirmed editorial note.")
		}
	}
	if v := must(lab.Verify(p.ctx, must(lab.Folder(original)), p.at(0), []string{protocol.GenerateKey().Public()})); v.OK {
		t.Error("it verifies under another federation's keys")
	}

	check(os.RemoveAll(filepath.Join(original, transcript.Folder)))
	edit(original, "manifest.json", `"written_by"`, `"replaces":"`+b.Hash+`","written_by"`)
	corrected := must(p.at(0).Publish(p.ctx, p.operator.Key, original, client.PublishOptions{})).Bundle
	p.says(p.await(t, 0, "/studies/"+corrected, "Counting small primes"), `href="/studies/`+b.Hash+`#editorial-note"`)
}

func TestAMemberHoldsAProjectToOneStory(t *testing.T) {
	t.Parallel()
	p := startNetwork(t, 2, 0).newProject(t)
	long := llmtest.Reply{Text: strings.Repeat("\x01", 250_000), Calls: finish("").Calls}
	first := p.run(lab.Finished, long).Run
	parts, hashes := transcript.Split([]byte(p.transcript(1)))
	p.eventually(t, "both parts are at the second node", func() bool {
		run, _ := p.at(1).Run(p.ctx, first.ID)
		return run != nil && len(parts) == 2 && slices.EqualFunc(run.Parts, parts, func(part client.RunPart, text []byte) bool {
			shown, _ := p.at(1).Transcript(p.ctx, part.Transcript)
			return shown != nil && shown.Text != nil && *shown.Text == string(text)
		})
	})
	p.says(p.page(1, "/runs/"+first.ID), "part 1 of 2")

	agent, key, stranger := must(p.at(1).Agent(p.ctx, p.operator.Key, client.Stamp{})), must(protocol.ReadKeyFile(p.path("project.key"))), protocol.GenerateKey()
	other := []string{transcript.Hash([]byte("another story"))}
	refusal := func(_ *client.Contributed, err error) string { return fmt.Sprint(err) }
	p.says(refusal(agent.LogRun(p.ctx, key, client.NewRun{Number: 1, Previous: p.id, Hashes: other})), "already logged with other hashes")
	p.says(refusal(agent.LogRun(p.ctx, key, client.NewRun{Number: 2, Previous: other[0], Hashes: other})), "does not follow")
	p.says(refusal(agent.LogRun(p.ctx, key, client.NewRun{Number: 3, Previous: first.FinalHash, Hashes: other})), "knows no run 2")
	p.says(refusal(agent.LogRun(p.ctx, stranger, client.NewRun{Number: 1, Previous: p.id, Hashes: hashes})), "follows its project's ID")
	p.says(refusal(agent.SendTranscript(p.ctx, stranger, first.ID, 1, string(parts[0]))), "another project's")
	for part, text := range []string{string(parts[1]), string(parts[1][:len(parts[1])-1]), ""} {
		p.says(refusal(agent.SendTranscript(p.ctx, key, first.ID, part+1, text)), "not that part of the run")
	}
	if again := must(agent.LogRun(p.ctx, key, client.NewRun{Number: 1, Previous: p.id, Hashes: hashes})); again.ID != first.ID || len(must(p.at(1).Runs(p.ctx, client.RunQuery{})).Runs) != 1 {
		t.Errorf("%+v", again)
	}
}

func TestATranscriptFollowsItsPapersRound(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, 1, 2)
	for want, end := range map[string]func(p *project, study string){
		"unsent": func(p *project, study string) { // since its screens cannot be paid for
			must(must(p.at(0).Agent(p.ctx, p.operator.Key, client.Stamp{})).Void(p.ctx, study))
			check(os.Remove(p.path("state.json")))
		},
		"withheld": func(p *project, study string) { must(node.Withdraw(p.ctx, p.Nodes[0].Dir, study, "private_data")) },
	} {
		p := n.newProject(t)
		p.reviewer.Queue(noFaults)
		report := p.run(lab.Finished, experiment, writeUp(""), submit, finish(""))
		if report.Run.Transcript != "held" || len(report.Problems) > 0 {
			t.Fatalf("%+v", report)
		}

		// A second study carries the first one's transcript, so it waits for that round, and never follows a hazard.
		another := sh("cd paper; echo >> paper.md; echo >> claims.json")
		p.reviewer.Queue(noFaults)
		if report = p.run(lab.Finished, another, submit, finish("")); report.Papers[1].State != "unsent" || len(report.Problems) > 0 {
			t.Fatalf("%+v", report)
		}
		end(p, report.Papers[0].Bundle)
		second := map[string]string{"unsent": "sealed", "withheld": "refused"}[want]
		if report = p.sync(); report.Papers[0].State != "withdrawn" || report.Runs[0].Transcript != want || report.Papers[1].State != second {
			t.Errorf("%+v", report)
		}
		if want == "withheld" {
			p.run(lab.Finished, another, submit, finish(""))
			p.says(p.told(1), "can publish no more")
			p.omits(p.told(3), "can publish no more") // a refusal's words are for the operator
		}
	}
}

func TestALostPaperThatWasSentKeepsItsTranscriptBack(t *testing.T) {
	t.Parallel()
	p := startNetwork(t, 1, 2).newProject(t)
	p.reviewer.Queue(noFaults)
	study := p.run(lab.Finished, experiment, writeUp(""), submit, finish("")).Papers[0].Bundle
	check(errors.Join(os.Remove(p.path("state.json")), os.RemoveAll(p.path("papers"))))
	for _, state := range []string{"sealed", "withdrawn"} {
		if state == "withdrawn" {
			must(node.Withdraw(p.ctx, p.Nodes[0].Dir, study, "private_data"))
		}
		report := p.sync()
		if p.says(fmt.Sprint(report.Problems), study+", which is "+state); report.Runs[0].Transcript != "held" {
			t.Errorf("%+v", report)
		}
	}
}
