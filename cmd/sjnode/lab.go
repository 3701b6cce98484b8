package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/lab"
	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/transcript"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) lab() *cobra.Command {
	return group("lab", "Let a model carry a project forward, on a transcript that it cannot touch",
		c.labInit(), c.labRun(), c.labSync(), c.labStatus(), c.labVerify(), c.flagWords("a transcript"))
}

func (c *cli) labInit() *cobra.Command {
	return command("init DIR", "Make a project, with settings to fill in", 1, func(_ context.Context, args []string) error {
		id, err := lab.Init(args[0])
		if settings := filepath.Join(args[0], "lab.toml"); err == nil {
			c.print(map[string]string{"project": id, "settings": settings}, func() {
				c.sayf("Made %s\nName its two models in %s, and then run: sjnode lab run %s", id, settings, args[0])
			})
		}
		return err
	})
}

// inProject is a command that works on a locked project as an operator.
func (c *cli) inProject(use, short string, work func(context.Context, *lab.Project, lab.Operator) (*lab.Report, error)) *cobra.Command {
	var a agent
	cmd := command(use, short, 1, func(ctx context.Context, args []string) error {
		project, err := lab.Open(args[0])
		if err != nil {
			return err
		}
		defer project.Close()
		o := lab.Operator{KeyFile: string(a.keyFile), Progress: func(step string) { c.note(wire.Printable(step)) }}
		if o.API, o.Key, err = a.open(); err != nil {
			return err
		}
		report, err := work(ctx, project, o)
		if errors.As(err, new(*llm.CapError)) {
			return failedCheck{err}
		} else if err != nil {
			return err
		}
		if c.print(report, func() { c.showProject(report) }); len(report.Problems) > 0 {
			return exitCode(exitFailed)
		}
		return nil
	})
	a.flags(cmd)
	return cmd
}

func (c *cli) labRun() *cobra.Command {
	cmd := c.inProject("run DIR", "Do one bounded run, log it, and publish whatever is due", func(ctx context.Context, p *lab.Project, o lab.Operator) (*lab.Report, error) {
		return p.Run(ctx, o)
	})
	cmd.Long = cmd.Short + ".\n\nAll that the models and their commands write is made public, and papers are published with no person's approval.\n" +
		"It exits 1 if a spending cap lets no run start, and 2 if anything went wrong. The next run goes on either way."
	return cmd
}

func (c *cli) labSync() *cobra.Command {
	return c.inProject("sync DIR", "Send what earlier runs left unsent, and call no model", func(ctx context.Context, p *lab.Project, o lab.Operator) (*lab.Report, error) {
		return p.Sync(ctx, o), nil
	})
}

func (c *cli) labStatus() *cobra.Command {
	return command("status DIR", "Show a project's runs and papers, offline", 1, func(_ context.Context, args []string) error {
		project, err := lab.Inspect(args[0])
		if err == nil {
			report := project.Report()
			c.print(report, func() { c.showProject(report) })
		}
		return err
	})
}

func (c *cli) showProject(r *lab.Report) {
	runs := r.Runs
	if c.sayf("%s", r.Project); r.Run != nil {
		runs = runs[r.Run.Number-1:]
	} else if len(runs) == 0 {
		c.sayf("It has had no run yet.")
	}
	for _, run := range runs {
		day, _, _ := strings.Cut(run.Started, "T")
		if run.Ended == "" {
			c.sayf("Run %d, %s: under way, or left open by a crash", run.Number, day)
			continue
		}
		c.sayf("Run %d, %s: %s. Commands: %d. Spent: $%.2f.", run.Number, day, lab.Endings[run.Ended], run.Commands, run.USD)
		if run.ID == "" {
			c.sayf("  not logged yet")
		} else {
			c.sayf("  logged as %s; its transcript is %s", run.ID, run.Transcript)
		}
	}
	for _, paper := range r.Papers {
		if c.sayf("The paper of run %d is %s. %s", paper.Run, paper.State, paper.Bundle); paper.Reason != "" {
			c.quoteText(paper.Reason)
		}
	}
	for _, problem := range r.Problems {
		c.note("sjnode: " + problem)
	}
}

func (c *cli) labVerify() *cobra.Command {
	var urls nodes
	var trusted string
	cmd := command("verify BUNDLE|DIR", "Check a study's transcript, letter and note against the hashes that were logged", 1, func(ctx context.Context, args []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		var study *lab.Study
		if _, missing := os.Stat(args[0]); missing == nil || !strings.HasPrefix(args[0], wire.DigestPrefix) {
			study, err = lab.Folder(args[0])
		} else if err = bundleArgument(args[0]); err == nil {
			study, err = lab.Published(ctx, api, args[0])
		}
		if err != nil {
			return err
		}
		keys, err := logKeys(ctx, api, trusted)
		if err != nil {
			return err
		}
		v, err := lab.Verify(ctx, study, api, keys)
		if err != nil {
			return err
		}
		if c.print(v, func() { c.showVerification(v, trusted != "") }); !v.OK {
			return exitCode(exitRefused)
		}
		return nil
	})
	urls.flag(cmd)
	cmd.Flags().StringVar(&trusted, "federation", "", "take the members' keys from this `file`, and not from the node")
	return cmd
}

func logKeys(ctx context.Context, api *client.Client, file string) (keys []string, _ error) {
	if file != "" {
		config, err := federation.Load(file)
		if err != nil {
			return nil, err
		}
		return config.Keys(), nil
	}
	f, err := api.Federation(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range f.Members {
		keys = append(keys, m.PublicKey)
	}
	return keys, nil
}

func (c *cli) showVerification(v *lab.Verification, trusted bool) {
	for _, run := range v.Runs {
		c.sayf("Run %d: %d lines, ended %s, logged %s; receipts: %d", run.Number, run.Lines, run.Ended, run.Logged, run.Receipts)
	}
	if !v.OK {
		c.sayf("FAILED: %s", v.Problem)
		return
	}
	if c.sayf("OK: the transcript is the one that %s logged, and the note and the files are those that it records.", v.Project); !trusted {
		c.sayf("The members' keys were the node's word; give --federation to use your own copy.")
	}
	c.showAudit(v.Note)
}

func (c *cli) showEditorialNote(note *client.EditorialNote) {
	if note == nil {
		return
	}
	if c.showAudit(&note.Audit); note.LoggedRun == nil {
		c.sayf("No logged run covers this note, so it is only the author's word.")
	}
}

func (c *cli) showAudit(note *client.Audit) {
	if c.sayf("\nEditorial note, signed %s", note.Reviewer); len(note.Items) == 0 {
		c.sayf("  A clean audit.")
	}
	for i, item := range note.Items {
		c.sayf("  %d. %s, %s", i+1, item.Severity, strings.ToLower(transcript.Checks[min(max(item.Check, 0), len(transcript.Checks)-1)]))
		c.quoteText(item.Text)
	}
	for _, item := range note.Cleared {
		c.sayf("  Found, and cleared by the reviewer:")
		c.quoteText(item.Text + "\n" + item.ClearedBecause)
	}
}
