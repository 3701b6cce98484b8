package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// A Paper is one whose review is over.
type Paper struct {
	Run int `json:"run"`
	// State is "unsent", "sealed", "open", "withdrawn", or "refused" by a host or the lab.
	State  string `json:"state"`
	Bundle string `json:"bundle,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// secret reports whether the paper is, or will be, in a sealed round.
func (p *Paper) secret() bool { return p.State == "unsent" || p.State == "sealed" }

// hazardous reports whether it was withdrawn for what it holds, which its run's transcript holds too.
func (p *Paper) hazardous() bool {
	return p.State == "withdrawn" && p.Reason != "voided" && p.Reason != "disowned"
}

// barred says why a run can have no paper, or is nil.
func (p *Project) barred(number int) error {
	for _, r := range p.history[:number-1] {
		if paper := p.paperOf(r); paper != nil && paper.hazardous() {
			return fmt.Errorf("the paper of run %d was withdrawn for what it held, and any later study would carry that run's transcript, so this project can publish no more", r.number)
		}
	}
	return nil
}

// A Report is where a project stands.
type Report struct {
	Project string `json:"project"`
	// Run is the one that has just been done, if any.
	Run    *RunReport  `json:"run,omitempty"`
	Runs   []RunReport `json:"runs"`
	Papers []Paper     `json:"papers"`
	// Problems are what went wrong. Whatever was left unsent is sent after the next run.
	Problems []string `json:"problems"`
}

// A RunReport is where one run stands.
type RunReport struct {
	Number  int    `json:"number"`
	Started string `json:"started"`
	// Ended is why, or "" while it is under way.
	Ended     string  `json:"ended"`
	Commands  int     `json:"commands"`
	USD       float64 `json:"usd"`
	FinalHash string  `json:"final_hash,omitempty"`
	// ID is set once it is logged.
	ID string `json:"id,omitempty"`
	// Transcript is "unsent", "held" while a paper is sealed, "withheld" with a paper that was withdrawn, or "sent".
	Transcript string `json:"transcript"`
}

// Report asks no node.
func (p *Project) Report() *Report {
	report := &Report{Project: p.ID, Runs: []RunReport{}, Papers: []Paper{}, Problems: []string{}}
	held := false
	for _, r := range p.history {
		if r.count == 0 {
			continue
		}
		run := RunReport{Number: r.number, Started: r.lines[0].Time, ID: p.state.Runs[r.number], Transcript: "unsent"}
		if run.Commands, run.USD = r.tally(transcript.Command); r.ended() {
			run.Ended, run.FinalHash = r.end().Stop, r.last
		}
		paper := p.paperOf(r)
		if paper != nil {
			report.Papers, held = append(report.Papers, *paper), held || paper.secret()
		}
		switch {
		case r.ended() && p.state.Sent[r.number] == len(r.hashes):
			run.Transcript = "sent"
		case paper != nil && paper.hazardous():
			run.Transcript = "withheld"
		case held: // a later run's notebook would tell of the paper too
			run.Transcript = "held"
		}
		report.Runs = append(report.Runs, run)
	}
	return report
}

func (p *Project) paperOf(r *record) *Paper {
	if !r.ended() || r.end().Digest == "" {
		return nil
	}
	if p.state.Papers[r.number] == nil {
		p.state.Papers[r.number] = &Paper{Run: r.number, State: "unsent"}
	}
	return p.state.Papers[r.number]
}

// paperNews tells the model what became of its papers, newest first.
func (p *Project) paperNews() (text string) {
	for _, paper := range slices.Backward(p.Report().Papers) {
		if paper.State == "refused" { // a host's words can name the operator's colleagues, and this is made public
			paper.Reason = ""
		}
		text += strings.TrimSpace(fmt.Sprintf("The paper of run %d is %s. %s", paper.Run, paper.State, clip.Bytes(paper.Reason, 100))) + "\n"
	}
	return text
}

// Sync tells the federation whatever it has not been told: each run's hashes, each paper, and each
// transcript that would give no sealed paper away. Every step may be repeated.
func (p *Project) Sync(ctx context.Context, o Operator) *Report {
	agent, err := p.identify(ctx, o)
	if err != nil {
		err = fmt.Errorf("nothing was sent to the federation: %w", err)
	} else {
		err = p.logRuns(ctx, agent) // first, so that the hashes are older than the study that carries them
	}
	problems := []error{err}
	if err == nil {
		for _, r := range p.history {
			if paper := p.paperOf(r); paper != nil && paper.secret() {
				if err := errors.Join(p.advance(ctx, o, agent, paper), p.save()); err != nil {
					problems = append(problems, fmt.Errorf("the paper of run %d: %w", r.number, err))
				}
				if paper.secret() { // a later study carries this one's transcript, and could open first, with its author's name
					break
				}
			}
		}
		problems = append(problems, p.sendTranscripts(ctx, agent))
	}
	report := p.Report()
	for _, err := range problems {
		if err != nil {
			report.Problems = append(report.Problems, err.Error())
		}
	}
	return report
}

// refusedForGood reports whether asking again would only get the same answer.
func refusedForGood(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}

func refusedAs(err error, codes ...wire.Code) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && slices.Contains(codes, wire.Code(refusal.Code))
}

func (p *Project) logRuns(ctx context.Context, agent *client.Agent) error {
	for _, r := range p.history {
		if p.state.Runs[r.number] != "" {
			continue
		}
		logged, err := agent.LogRun(ctx, p.key, client.NewRun{Number: r.number, Previous: r.previous, Hashes: r.hashes})
		if err != nil {
			return fmt.Errorf("run %d is not logged yet: %w", r.number, err)
		}
		p.state.Runs[r.number] = logged.ID
		if err := p.save(); err != nil {
			return err
		}
	}
	return nil
}

// advance publishes a paper, or finds out how its round has gone.
func (p *Project) advance(ctx context.Context, o Operator, agent *client.Agent, paper *Paper) error {
	if paper.State == "sealed" {
		list, err := agent.Rounds(ctx, paper.Bundle)
		if err == nil {
			err = paper.conclude(ctx, o, list)
		}
		if !refusedAs(err, wire.CodeNotFound) { // otherwise its host has lost it, or has been retired
			return err
		}
	}
	if err := p.barred(paper.Run); err != nil {
		paper.State, paper.Reason = "refused", err.Error()
		return err
	}
	dir, err := p.assemble(paper.Run, o.Key)
	if errors.Is(err, errLost) {
		return p.settleLost(ctx, o, agent, paper, err)
	} else if err != nil {
		return err
	}
	defer sandbox.Remove(dir) //nolint:errcheck // the next use of it tries again
	published, err := o.API.Publish(ctx, o.Key, dir, client.PublishOptions{Progress: o.Progress})
	switch {
	case refusedAs(err, wire.CodeInvalidBundle):
		paper.State, paper.Reason = "refused", err.Error()
	case refusedAs(err, wire.CodeConflict): // an answer was lost, and the round has ended since
		if folder, _, _ := bundle.LoadFolder(dir); folder != nil {
			if list, unknown := agent.Rounds(ctx, folder.Files.Hash()); unknown == nil {
				paper.State, paper.Bundle = "sealed", folder.Files.Hash()
				err = paper.conclude(ctx, o, list)
			}
		}
	case err != nil:
	case published.Open:
		paper.State, paper.Bundle = "open", published.Bundle
	default:
		paper.State, paper.Bundle = "sealed", published.Bundle
	}
	return err
}

// conclude is follow, but takes no withdrawal for the end while a member that may have it sealed is silent.
func (p *Paper) conclude(ctx context.Context, o Operator, list *client.RoundList) error {
	next := *p
	if next.follow(list.Rounds); next.State == "withdrawn" && !next.hazardous() {
		if err := silence(ctx, o, list); err != nil {
			return fmt.Errorf("it is withdrawn at one host, but may be sealed at another: %w", err)
		}
	}
	*p = next
	return nil
}

// silence names a member that could have been sent a paper, and has not answered.
func silence(ctx context.Context, o Operator, list *client.RoundList) error {
	if len(list.Unreached) == 0 {
		return nil
	}
	f, err := o.API.Federation(ctx)
	if err != nil {
		return err
	}
	for _, silent := range list.Unreached {
		if slices.ContainsFunc(f.Members, func(m client.Member) bool { return m.Log == silent.Log && (m.URL != "" || m.Self) }) {
			return fmt.Errorf("%s has not answered", wire.Printable(silent.Name))
		}
	}
	return nil
}

// follow takes the furthest that any host has come with it.
func (p *Paper) follow(rounds []client.HostedRound) {
	switch {
	case slices.ContainsFunc(rounds, func(r client.HostedRound) bool { return r.State == "open" || r.Reason == "opened_elsewhere" }):
		p.State = "open"
	case !slices.ContainsFunc(rounds, func(r client.HostedRound) bool { return r.State != "withdrawn" }):
		for _, round := range rounds { // a hazard at any host outweighs a void at another
			if p.State, p.Reason = "withdrawn", round.Reason; p.hazardous() {
				break
			}
		}
	}
}

// labFiles returns what a study carries beside its transcripts, if the last of these runs wrote its note.
func (h history) labFiles(last []byte) map[string][]byte {
	files := map[string][]byte{transcript.NoteFile: []byte(h[len(h)-1].note()), transcript.EndFile: transcript.LastLine(last)}
	if letter := h.standing().answered; letter != "" {
		files[transcript.LetterFile] = []byte(letter)
	}
	return files
}

// assemble makes the bundle of the paper whose note a run wrote. It comes out the same each time.
func (p *Project) assemble(number int, key *protocol.Key) (dir string, err error) {
	var note client.Audit
	if err := json.Unmarshal([]byte(p.history[number-1].note()), &note); err != nil {
		return "", err
	}
	paper, err := p.thaw(note.Audited)
	if err != nil {
		return "", err
	}
	if dir, err = p.scratch(); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, os.DirFS(paper.Dir)); err != nil {
		return "", err
	}
	var data []byte
	for run := 1; run <= number; run++ {
		if data, err = os.ReadFile(p.path(transcriptDir, transcript.RunFile(run))); err == nil {
			err = writeFile(dir, transcript.Folder+transcript.RunFile(run), bytes.NewReader(data))
		}
		if err != nil {
			return "", err
		}
	}
	files := p.history[:number].labFiles(data)
	for path, content := range files {
		err = errors.Join(err, writeFile(dir, path, bytes.NewReader(content)))
	}
	return dir, errors.Join(err, protocol.SetAuthor(dir, key.Public())) // which may have been rotated since the freezing
}

func (p *Project) sendTranscripts(ctx context.Context, agent *client.Agent) error {
	for _, run := range p.Report().Runs {
		if run.Transcript != "unsent" {
			continue
		}
		data, err := os.ReadFile(p.path(transcriptDir, transcript.RunFile(run.Number)))
		if err != nil {
			return err
		}
		parts, _ := transcript.Split(data)
		for i := p.state.Sent[run.Number]; i < len(parts); i++ {
			if _, err := agent.SendTranscript(ctx, p.key, run.ID, i+1, string(parts[i])); err != nil {
				return fmt.Errorf("the transcript of run %d is not sent yet: %w", run.Number, err)
			}
			p.state.Sent[run.Number] = i + 1
			if err := p.save(); err != nil {
				return err
			}
		}
	}
	return nil
}
