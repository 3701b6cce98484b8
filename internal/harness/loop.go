package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// A node that cannot be reached is tried again, ever less often, so many times in a row.
	maxOutages = 20
	firstPause = time.Second
	lastPause  = 10 * time.Minute
	// maxUnable is after how many jobs in a row that could not be run the loop stops: the
	// fault is then likely this machine's.
	maxUnable = 5
	// answerTime is kept, of a job's lease, to say that its data did not come.
	answerTime = time.Minute
)

// A Loop takes and answers jobs unattended.
type Loop struct {
	*Verifier
	Can client.Capacity
	// Dir is where jobs are laid out. Of each that is done, only its receipt stays.
	Dir     string
	Options Options
	// Judge gives the hazard screen and every judgment. If it fails, the loop stops with
	// the job still held: nothing is ever answered in its place.
	Judge func(context.Context, *Folder) (*Judgment, error)
	// Jobs, if not 0, is how many to do. With UntilIdle, the loop ends when there is none.
	Jobs      int
	UntilIdle bool
	// Did is told of each job.
	Did func(Done)
}

// Done is what became of a job.
type Done struct {
	Job  string `json:"job"`
	Kind string `json:"kind"`
	// Outcome is "answered", "handed_back", "lost" for one that lapsed or was withdrawn, or
	// "unconfirmed" for one that was gone after a call that got no reply, and may have counted.
	Outcome  string            `json:"outcome"`
	Hazard   string            `json:"hazard,omitempty"`
	Verdicts map[string]string `json:"verdicts,omitempty"`
	// Qualification is set if it was a test item.
	Qualification *client.QualificationItem `json:"qualification,omitempty"`
}

// StillHeld is part of the error of a loop that stopped in the middle of a job.
type StillHeld struct{ *Folder }

func (s StillHeld) Error() string {
	return fmt.Sprintf("the job in %s is still held, until %s: answer it or hand it back", s.Dir, wire.Printable(s.Job.Deadline))
}

// Run works until its jobs are done, ctx ends, or something needs a person.
func (l *Loop) Run(ctx context.Context) error {
	var told string // so that a long wait is explained once
	for done, unable := 0, 0; l.Jobs == 0 || done < l.Jobs; {
		var f *Folder
		var offer *client.Offer
		err := l.persist(ctx, func() (err error) {
			f, offer, err = l.Take(ctx, l.Can, l.Dir)
			return err
		})
		if err != nil {
			return err
		}
		if f == nil {
			if why := whyIdle(offer); why != "" && why != told {
				told = why
				l.Options.report("the node says: %s", wire.Printable(why))
			}
			if l.UntilIdle {
				return nil
			}
			if !wake.Sleep(ctx, min(max(time.Duration(offer.RetryAfterSeconds)*time.Second, firstPause), lastPause), nil) {
				return ctx.Err()
			}
			continue
		}
		did, err := l.do(ctx, f)
		if err != nil {
			return errors.Join(err, StillHeld{f})
		}
		if err := f.Erase(); err != nil {
			return err
		}
		l.Did(did)
		if done++; f.Mechanical() && f.Runs() {
			unable = countUnable(unable, did)
		}
		if unable == maxUnable {
			return fmt.Errorf(`%d jobs in a row could not be run; take one with "sjnode harness job", and see why`, maxUnable)
		}
	}
	return nil
}

// whyIdle returns the node's reason for giving no job, or "" if there is just none.
func whyIdle(offer *client.Offer) string {
	if offer.Paused == "" && offer.Qualification != nil {
		return offer.Qualification.Message
	}
	return offer.Paused
}

func countUnable(before int, did Done) int {
	if did.Outcome != "answered" || did.Hazard != "" && did.Hazard != "none" {
		return before
	}
	for _, verdict := range did.Verdicts {
		if verdict != "could_not_run" {
			return 0
		}
	}
	return before + 1
}

// persist makes a call again for as long as no node can take it.
func (l *Loop) persist(ctx context.Context, call func() error) error {
	for failures := 1; ; failures++ {
		err := call()
		refusal, refused := errors.AsType[*client.Error](err)
		transient := refused && refusal.Status >= http.StatusInternalServerError || !refused && (errors.As(err, new(*net.OpError)) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
		if !transient || failures == maxOutages {
			return err
		}
		l.Options.report("%v; trying again", err)
		if !wake.Sleep(ctx, wake.Backoff(failures, firstPause, lastPause), nil) {
			return ctx.Err()
		}
	}
}

func (l *Loop) do(ctx context.Context, f *Folder) (Done, error) {
	did := Done{Job: f.Job.ID, Kind: f.Job.Kind, Outcome: "answered", Qualification: f.Item()}
	j, proposed, err := l.examine(ctx, f)
	if err != nil {
		return did, err
	}
	var call func() error
	if j.Release != "" {
		did.Outcome, call = "handed_back", func() error { _, err := l.Agent.ReleaseJob(ctx, f.Job.ID, j.Release); return err }
	} else {
		a, err := j.answer(f)
		if err != nil {
			return did, err
		}
		if did.Hazard, did.Verdicts = a.Hazard, a.Verdicts; proposed != nil {
			did.Verdicts = map[string]string{}
			for _, claim := range proposed.Claims {
				did.Verdicts[claim.LocalID] = claim.Verdict
			}
		}
		call = func() error { _, err := f.Send(ctx, l.Agent, a); return err }
	}
	tries := 0
	if err = l.persist(ctx, func() error { tries++; return call() }); isGone(err) {
		if did.Outcome, err = "lost", nil; tries > 1 {
			did.Outcome = "unconfirmed"
		}
	}
	return did, err
}

// examine does the mechanical part of a job, and has the judge do the rest. Work is
// screened before it is run, and not run if the screen finds anything.
func (l *Loop) examine(ctx context.Context, f *Folder) (j *Judgment, proposed *Verdicts, err error) {
	j = new(Judgment)
	deadline, _ := wire.ParseTime(f.Job.Deadline)
	opts := l.Options
	opts.fetchBy, opts.unattended = deadline.Add(-answerTime), true
	if f.Runs() && !f.Mechanical() && l.Options.Engine != nil { // for a panelist to read
		if _, err := f.Run(ctx, opts); err != nil {
			return nil, nil, err
		}
	}
	if !f.Mechanical() || len(f.Form.Hazards) > 0 {
		judging, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if j, err = l.Judge(judging, f); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case !f.Mechanical() || j.Release != "":
	case len(j.Verdicts) > 0:
		err = errors.New("the judge gave verdicts on a reproduction, which only a run can; have it give the hazard alone")
	case f.Job.Kind == "reproduction" && j.Hazard != "none":
		j.Verdicts, j.Reasons = map[string]string{"": "could_not_run"}, map[string]string{"": "it was not run, because of its hazard screen"}
	case !f.Runs():
		err = l.persist(ctx, func() (err error) {
			proposed, err = f.Match(ctx, l.API)
			return err
		})
	case l.Options.Engine == nil:
		err = errors.New("this job must be run, and there is no sandbox")
	default:
		j.Reasons = nil // which were given before there was a verdict
		proposed, err = f.Run(ctx, opts)
	}
	return j, proposed, err
}

// A Judgment is what a verifier's own judge says of a job. Its members are like the flags
// of the commands that answer.
type Judgment struct {
	Hazard     string   `json:"hazard"`
	Copied     []string `json:"copied"`
	CopiedFrom string   `json:"copied_from"`
	// These are by subject; "" stands for all the rest, or for a job that has none.
	Verdicts     map[string]string `json:"verdicts"`
	Reasons      map[string]string `json:"reasons"`
	Significance map[string]string `json:"significance"`
	KnewAuthor   bool              `json:"knew_author"`
	// Report, if it is given, is sent as report.md with whatever is in evidence/.
	Report string `json:"report"`
	// Reason and Note are for an addendum.
	Reason string `json:"reason"`
	Note   string `json:"note"`
	// Release hands the job back: "conflict", or the area in which a filter stopped the model.
	Release string `json:"release"`
}

func (j *Judgment) answer(f *Folder) (Answer, error) {
	a := Answer{Reasons: j.Reasons, Answer: client.Answer{
		Hazard: j.Hazard, Verdicts: j.Verdicts, Significance: j.Significance, KnewAuthor: j.KnewAuthor, Reason: j.Reason, Note: j.Note,
	}}
	if len(j.Copied) > 0 || j.CopiedFrom != "" {
		a.Finding = &client.Finding{Paths: j.Copied, Source: j.CopiedFrom}
	}
	if !f.Form.Evidence {
		return a, nil
	}
	if info, err := os.Lstat(f.path(EvidenceFolder)); err == nil && !info.IsDir() { // a link could have something private published
		return a, refuse("%s is not a plain folder; make it one", f.path(EvidenceFolder))
	}
	files, _, issues, err := bundle.LoadEvidence(f.path(EvidenceFolder))
	if err == nil && len(issues) > 0 {
		err = issues
	}
	if a.Evidence = files; err == nil && j.Report != "" && !f.Mechanical() {
		a.Evidence[ReportFile] = []byte(j.Report)
	}
	if data, held := a.Evidence[ReportFile]; held && err == nil {
		text, err := bundle.CleanProse("the report", data)
		if err != nil {
			return a, refuse("%v", err)
		}
		a.Evidence[ReportFile] = bundle.EndReport(text)
	}
	return a, err
}
