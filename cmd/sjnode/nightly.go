package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/nightly"
)

func (c *cli) librarian() *cobra.Command {
	cmd, _ := c.worker(nightly.Librarian, "Have two models review the shared memory's candidates", "Test both reviewers on planted items, and then decide on the queue", nil)
	cmd.AddCommand(onWorker(nightly.Librarian, "resume DIR", "End a pause, once you have looked into it", func(ctx context.Context, w *nightly.Worker) error {
		status, was, err := w.Resume(ctx)
		if err == nil {
			c.print(map[string]any{"resumed": was, "status": status}, func() {
				c.sayf("%s", map[bool]string{true: "Resumed. The next run tests the reviewers again.", false: "It was not paused."}[was])
				c.showWorker(status)
			})
		}
		return err
	}))
	return cmd
}

func (c *cli) newsDesk() *cobra.Command {
	var study string
	cmd, run := c.worker(nightly.NewsDesk, "Have a model write articles for this node's site", "Write, check and publish an article on the most important study that has none", &study)
	run.Flags().StringVar(&study, "study", "", "write on the study with this `bundle` hash instead")
	run.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flag("study").Changed {
			return nil
		}
		return bundleArgument(study)
	}
	return cmd
}

func (c *cli) familyReview() *cobra.Command {
	cmd, _ := c.worker(nightly.FamilyReview, "Have two models propose new model families", "Weigh the names of families that the node has refused", nil)
	return cmd
}

func (c *cli) adminRemoveArticle(dir *string) *cobra.Command {
	return command("remove-article BUNDLE", "Erase the news desk's article on a study", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		err := nightly.RemoveArticle(ctx, *dir, args[0])
		if refusal, ok := errors.AsType[*nightly.Refusal](err); ok {
			return &client.Error{Status: refusal.Status, Code: string(refusal.Code), Message: refusal.Message}
		} else if err == nil {
			c.print(map[string]string{"bundle": args[0]}, func() { c.sayf("Erased the article on %s", args[0]) })
		}
		return err
	})
}

func onWorker(name, use, short string, fn func(context.Context, *nightly.Worker) error) *cobra.Command {
	return command(use, short, 1, func(ctx context.Context, args []string) error {
		w, err := nightly.Open(name, args[0])
		if err != nil {
			return err
		}
		return fn(ctx, w)
	})
}

// worker returns the commands that every worker has.
func (c *cli) worker(name, short, does string, study *string) (all, run *cobra.Command) {
	create := command("init DIR", "Make its folder, with settings to fill in", 1, func(_ context.Context, args []string) error {
		path, err := nightly.Init(name, args[0])
		if err == nil {
			c.print(map[string]string{"settings": path}, func() { c.sayf("Fill in %s, and then: sjnode %s run %s", path, name, local.Word(args[0])) })
		}
		return err
	})
	run = onWorker(name, "run DIR", does, func(ctx context.Context, w *nightly.Worker) error {
		if study != nil {
			w.Study = *study
		}
		report, err := w.Run(ctx)
		if err != nil {
			return err
		}
		c.print(report, func() { c.showNight(report) })
		switch {
		case report.Outcome == nightly.Paused:
			return exitCode(exitRefused)
		case report.Outcome == nightly.Failed || len(report.Status.Undelivered) > 0:
			return exitCode(exitFailed)
		}
		return nil
	})
	status := onWorker(name, "status DIR", "Show its last run, its spending and its alarms; exit 1 if it has any", func(_ context.Context, w *nightly.Worker) error {
		status, err := w.Status()
		if err != nil {
			return err
		}
		c.print(status, func() {
			if last := status.LastRun; last == nil {
				c.sayf("It has not run yet.")
			} else {
				c.sayf("Last run, %s: %s. %s", last.Started.Format(time.RFC3339), last.Outcome, last.Message)
			}
			c.showWorker(status)
		})
		if !status.OK {
			return exitCode(exitRefused)
		}
		return nil
	})
	return group(name, short, create, run, status), run
}

func (c *cli) showNight(r *nightly.Report) {
	opinions := func(all []nightly.Opinion) string {
		var parts []string
		for _, o := range all {
			parts = append(parts, cmp.Or(o.Problem, o.Model+": "+o.Verdict))
		}
		if parts == nil {
			return ""
		}
		return " (" + strings.Join(parts, "; ") + ")"
	}
	for _, d := range r.Planted {
		c.sayf("Planted, %s: %s%s", d.Item, d.Action, opinions(d.Opinions))
	}
	for _, d := range r.Decisions {
		c.sayf("%s: %s%s", d.Item, cmp.Or(d.Action, d.Note), opinions(d.Opinions))
	}
	for _, d := range r.Drafts {
		c.sayf("No article on %s: %s", d.Bundle, d.Problem)
	}
	for _, f := range r.Families {
		c.sayf("%s: %s%s", f.Name, map[bool]string{true: "proposed as " + f.Proposed, false: "not proposed"}[f.Proposed != ""], opinions(f.Opinions))
	}
	c.sayf("%s%s", map[string]string{nightly.Failed: "Failed: ", nightly.Paused: "Paused: "}[r.Outcome], r.Message)
	c.printf("This run spent $%.4f. ", r.SpentUSD)
	c.showWorker(r.Status)
}

func (c *cli) showWorker(s *nightly.Status) {
	c.sayf("This month has spent $%.4f of $%v.", s.MonthUSD, s.MonthCap)
	for _, a := range s.Alarms {
		if line := fmt.Sprintf("Alarm: %s (%s), since %s", a.Kind, a.Subject, a.Since.Format(time.RFC3339)); s.LastRun != nil && a.Message == s.LastRun.Message {
			c.sayf("%s", line)
		} else {
			c.sayf("%s: %s", line, a.Message)
		}
	}
	for _, failure := range s.Undelivered {
		c.sayf("An alarm was not delivered, and the next run will try again: %s", failure)
	}
	for _, p := range s.Proposals {
		c.sayf("\nThe family %s is proposed, on the word of two models:", p.Family)
		c.quoteText(strings.Join(p.Reasons, "\n"))
		c.sayf("To add it, every member puts this under [rules] in its federation file, and runs \"sjnode reload\":\n%s", p.Line)
	}
}
