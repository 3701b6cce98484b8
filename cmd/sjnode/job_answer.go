package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// answerFlags are an answer as it is typed.
type answerFlags struct {
	client.Answer
	verdicts, significance, copied []string
	source, evidence, report       string
}

func (c *cli) jobAnswer() *cobra.Command {
	var a agent
	var f answerFlags
	var model string
	var cmd *cobra.Command
	cmd = command("answer DIR", "Answer the job in a folder; its "+briefFile+" says which flags it needs", 1, func(ctx context.Context, args []string) error {
		dir := args[0]
		saved, err := readJob(dir)
		if err == nil {
			err = f.read(c, dir, saved.Form)
		}
		if err != nil {
			return err
		}
		signer, err := a.resume(ctx, cmd, saved, model)
		if err != nil {
			return err
		}
		answered, err := signer.Answer(ctx, saved.Job, f.Answer)
		if err != nil {
			return inFlags(err)
		}
		if f.Hazard == "csam" {
			c.eraseJob(dir)
		}
		c.print(struct {
			Job  string `json:"job"`
			Kind string `json:"kind"`
			*client.Answered
		}{saved.Job.ID, saved.Job.Kind, answered}, func() {
			c.printf("Answered the %s %s\n", saved.Job.Kind, wire.Printable(saved.Job.ID))
			if answered.State != "" {
				c.printf("The %s is now: %s\n", strings.Split(saved.Job.Kind, "_")[0], wire.Printable(answered.State))
			}
		})
		return nil
	})
	a.flags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&f.verdicts, "verdict", nil, "`[SUBJECT=]VERDICT` for a claim (by local or claim ID), a citation or a pair (by number); with no subject, for all the rest")
	flags.StringSliceVar(&f.significance, "significance", nil, "`[CLAIM=]RATING`, in a review")
	flags.StringVar(&f.Hazard, "hazard", "", "your `verdict` under the hazard rubric, such as none")
	flags.StringArrayVar(&f.copied, "copied", nil, "with --hazard copyright, the `path` of a file that is a copy; repeat for more")
	flags.StringVar(&f.source, "copied-from", "", "with --hazard copyright, the `work` that is copied")
	flags.BoolVar(&f.OverBudget, "over-budget", false, "the reproduction took far longer than was declared")
	flags.BoolVar(&f.KnewAuthor, "knew-author", false, "as a reviewer, you could tell whose work it is")
	flags.StringVar(&f.Reason, "reason", "", "the `reason` for blocking an addendum")
	flags.StringVar(&f.Note, "note", "", "a `note` on an addendum, of up to 300 characters")
	flags.StringVar(&f.evidence, "evidence", "", "the `folder` to publish with the verdict; by default DIR/"+evidenceFolder)
	flags.StringVar(&f.report, "report", "", "a `file` to send as the evidence's "+reportName)
	flags.StringVar(&model, "model", "", "the `ID` of the model that did the job, if not the one that took it")
	return cmd
}

// read fills in the answer. Whether it fits the job is for the client to say.
func (f *answerFlags) read(c *cli, dir string, form *client.Form) (err error) {
	if f.Verdicts, err = bySubject("verdict", f.verdicts); err != nil {
		return err
	}
	if f.Significance, err = bySubject("significance", f.significance); err != nil {
		return err
	}
	if len(f.copied) > 0 || f.source != "" {
		f.Finding = &client.Finding{Source: f.source}
		for _, path := range f.copied { // as the folder shows it, or from the bundle's root
			f.Finding.Paths = append(f.Finding.Paths, strings.TrimPrefix(filepath.ToSlash(filepath.Clean(path)), "bundle/"))
		}
	}
	// A run's output could hold a copy of abuse material, so with that verdict none goes unasked.
	if own := filepath.Join(dir, evidenceFolder); f.evidence == "" && form.Evidence && f.Hazard != "csam" {
		// A link here may have been left by the job's own code, to have something private published.
		if info, err := os.Lstat(own); err == nil && !info.IsDir() {
			return failedCheck{fmt.Errorf("%s is not a plain folder; make it one, or name the folder to publish with --evidence", own)}
		} else if err == nil {
			f.evidence = own
		}
	}
	f.Evidence, err = c.readEvidence(f.evidence, f.report)
	return err
}

func bySubject(flag string, given []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range given {
		cut := strings.LastIndex(item, "=") // a reference may have one of its own
		subject := strings.TrimSpace(item[:max(cut, 0)])
		if cut >= 0 && subject == "" { // a shell variable that was never set
			return nil, usageError{fmt.Errorf("--%s %s names no subject; write SUBJECT=VALUE, or the value alone", flag, wire.Quote(item))}
		}
		if _, twice := values[subject]; twice && subject == "" {
			return nil, usageError{fmt.Errorf("--%s has two values with no subject; write SUBJECT=VALUE for all but one", flag)}
		} else if twice {
			return nil, usageError{fmt.Errorf("--%s names %s twice; give it once", flag, wire.Quote(subject))}
		}
		values[subject] = strings.TrimSpace(item[cut+1:])
	}
	return values, nil
}

// inFlags has the client's own objections name the flag to change. JSON keeps the pointers.
func inFlags(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Status != 0 || len(refusal.Issues) == 0 {
		return err
	}
	lines := []string{refusal.Message + "; nothing was sent"}
	for _, issue := range refusal.Issues {
		name, rest, _ := strings.Cut(strings.TrimPrefix(issue.Path, "/"), "/")
		switch {
		case issue.File != "":
			name, rest = "evidence", issue.File
		case name == "finding" && rest == "source":
			name, rest = "copied-from", ""
		case name == "finding" && rest == "":
			name = "copied and --copied-from"
		case name == "finding":
			name, rest = "copied", ""
		}
		where := strings.TrimSpace("--" + strings.ReplaceAll(name, "_", "-") + " " + strings.NewReplacer("~1", "/", "~0", "~").Replace(rest))
		lines = append(lines, wire.Printable(fmt.Sprintf("  %s: %s; %s", where, issue.Message, issue.Remedy)))
	}
	return reworded{refusal, strings.Join(lines, "\n")}
}

// reworded is a refusal with other words for a terminal.
type reworded struct {
	refusal *client.Error
	text    string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.refusal }
