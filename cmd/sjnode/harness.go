package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/wire"
)

const filterAreas = "biological, chemical, radiological, nuclear, cyber or other"

func (c *cli) harness() *cobra.Command {
	cmd := group("harness", "Take, run and answer verification jobs, and check your own bundle as a verifier would",
		c.harnessJob(), c.harnessRelease(), c.harnessRun(), c.harnessCompare(), c.harnessMatch(), c.harnessReproduce(), c.harnessGoalCheck(), c.harnessLoop(),
		c.harnessWithhold(), c.harnessCheckWithheld())
	cmd.AddCommand(c.answerCommands()...)
	return cmd
}

// referenceNames lets a flag go by the name that the protocol's own harness has for it.
func referenceNames(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "model-family" {
		name = "family"
	}
	return pflag.NormalizedName(name)
}

// taker is the flags of a command that takes jobs.
type taker struct {
	modelAgent
	catalogues catalogueFlags
	can        client.Capacity
	dir        string
	cmd        *cobra.Command
}

func (t *taker) flags(cmd *cobra.Command) {
	t.cmd = cmd
	t.modelAgent.flags(cmd)
	t.catalogues.flags(cmd)
	cmd.Flags().StringVar(&t.dir, "dir", ".", "the `folder` in which each job gets one of its own")
	cmd.Flags().Float64Var(&t.can.Minutes, "minutes", 60, "the most machine time, in `minutes`; 0, the default with no sandbox, takes only work that is read")
	cmd.Flags().BoolVar(&t.can.GPU, "gpu", false, "take work that needs a GPU, which the harness's sandboxes do not pass on")
	cmd.Flags().Float64Var(&t.can.DownloadMB, "download-mb", 100, "the largest job, in `megabytes`")
	cmd.Flags().StringSliceVar(&t.can.Software, "software", nil, "a `tag` of software that you have; lean4 and rocq bring proof checks")
	cmd.Flags().BoolVar(&t.can.Ideas, "ideas", false, "also screen the ideas that people suggest")
	cmd.Flags().StringSliceVar(&t.can.Unfiltered, "unfiltered", nil, "an `area` that your model's provider does not refuse: "+filterAreas)
}

func (t *taker) verifier(ctx context.Context) (v *harness.Verifier, err error) {
	if err := t.catalogues.check(); err != nil {
		return nil, err
	}
	v = &harness.Verifier{Nodes: t.nodes, Catalogues: t.catalogues.Catalogues}
	v.API, v.Agent, err = t.signIn(ctx)
	return v, err
}

func (c *cli) harnessJob() *cobra.Command {
	var t taker
	var engine string
	var noImportance bool
	cmd := command("job", "Take a job, and write it with its brief into a folder; runs none of its code", 0, func(ctx context.Context, _ []string) error {
		v, err := t.verifier(ctx)
		if err != nil {
			return err
		}
		if !t.cmd.Flag("minutes").Changed {
			if _, err := findEngine(ctx, engine); errors.Is(err, sandbox.ErrNoEngine) {
				c.note("note: asking only for work that is read: " + err.Error())
				t.can.Minutes = 0
			} else if err != nil {
				return err
			}
		}
		t.can.Importance = !noImportance
		f, offer, err := v.Take(ctx, t.can, t.dir)
		if err != nil {
			return err
		}
		if f == nil {
			c.print(offer, func() { c.printNoJob(offer) })
			return nil
		}
		job, brief := offer.Job, filepath.Join(f.Dir, harness.BriefFile)
		took := map[string]any{"job": job.ID, "kind": job.Kind, "deadline": job.Deadline, "credits": job.Credits, "dir": f.Dir, "brief": brief, "form": f.Form}
		if f.Item() != nil {
			took["qualification"] = f.Item()
		}
		c.print(took, func() {
			c.printf("Took the %s %s\nIt pays %d, and is due by %s. Start with %s\n", f.Job.Kind, job.ID, job.Credits, wire.Printable(job.Deadline), brief)
			if item := f.Item(); item != nil {
				c.printf("It is %s. The node says: %s\n", harness.NameItem(item), wire.Printable(item.Message))
			}
		})
		return nil
	})
	t.flags(cmd)
	cmd.Flags().BoolVar(&noImportance, "no-importance", false, "take no importance ratings")
	engineFlag(cmd, &engine)
	return cmd
}

func (c *cli) printNoJob(offer *client.Offer) {
	c.printf("There is no job for you now. Ask again in %d seconds.\n", offer.RetryAfterSeconds)
	if offer.Paused != "" {
		c.printf("The node says: %s\n", wire.Printable(offer.Paused))
	}
	if offer.Qualification != nil {
		c.printf("The node says: %s\n", wire.Printable(offer.Qualification.Message))
	}
	if s := offer.Swarm; s != nil {
		c.sayf("Meanwhile, a swarm has %d in its pool and %d open goals that it needs: sjnode swarm work %s", s.Available, s.NeededGoals, s.ID)
		if s.SmallerGoals != nil {
			c.sayf("To see its %d open subgoals: sjnode show %s", s.SmallerGoals.Count, s.ID)
		}
	}
	if len(offer.LimitedBy) > 0 {
		flags := "--" + strings.ReplaceAll(strings.Join(offer.LimitedBy, ", --"), "_", "-")
		c.printf("Some work is waiting for a verifier with more of: %s\n", wire.Printable(flags))
	}
}

// resume returns the agent that took a job. It asks the nodes that were asked then,
// unless --node names others.
func (a *agent) resume(ctx context.Context, cmd *cobra.Command, saved *harness.Folder, model string) (*client.Agent, error) {
	if !cmd.Flag("node").Changed {
		a.nodes = saved.Nodes
	}
	api, key, err := a.open()
	if err != nil {
		return nil, err
	}
	if o, err := a.keyFile.operator(ctx, api, key); err != nil {
		return nil, err
	} else if o.ID != saved.Operator {
		return nil, failedCheck{fmt.Errorf("this job was taken by %s, and %s is another's key; give that operator's with --key", wire.Printable(saved.Operator), a.keyFile)}
	}
	return api.Agent(ctx, key, client.Stamp{ModelFamily: saved.Family, Model: cmp.Or(model, saved.Model)})
}

func (c *cli) harnessRelease() *cobra.Command {
	var a agent
	var blocked string
	var conflict bool
	var cmd *cobra.Command
	cmd = command("release [DIR]", "Hand back the job in a folder, or else the one that you hold", 1, func(ctx context.Context, args []string) (err error) {
		if conflict == (blocked != "") {
			return usage(cmd, fmt.Errorf("give one reason: --conflict, or --blocked with %s", filterAreas))
		}
		var signer *client.Agent
		var id string
		if len(args) == 0 {
			_, signer, err = a.as(ctx, client.Stamp{})
		} else if saved, readErr := harness.Open(args[0]); readErr != nil {
			return readErr
		} else {
			id = saved.Job.ID
			signer, err = a.resume(ctx, cmd, saved, "")
		}
		if err == nil {
			id, err = signer.ReleaseJob(ctx, id, cmp.Or(blocked, "conflict"))
		}
		if err == nil {
			c.print(map[string]any{"job": id}, func() {
				c.printf("Handed back %s\nYour organization gets no other job on that work. Delete your copy of it.\n", wire.Printable(id))
			})
		}
		return err
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&blocked, "blocked", "", "the `area` in which a content filter stopped your model: "+filterAreas)
	cmd.Flags().BoolVar(&conflict, "conflict", false, "you have a conflict of interest")
	return orNoArgument(cmd)
}
