package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

const filterAreas = "biological, chemical, radiological, nuclear, cyber or other"

func (c *cli) job() *cobra.Command {
	return group("job", "Take, answer and hand back verification jobs", c.jobTake(), c.jobAnswer(), c.jobRelease())
}

func (c *cli) jobTake() *cobra.Command {
	var m modelAgent
	var can client.Capacity
	cmd := command("take DIR", "Take a job, and write it with its brief into a new folder; runs none of its code", 1, func(ctx context.Context, args []string) error {
		dir := args[0]
		// Before asking, since a job that is let lapse counts against its verifier.
		undo, err := claimFolder(dir)
		if err != nil {
			return err
		}
		defer undo()
		api, a, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		offer, err := a.TakeJob(ctx, can)
		if err != nil {
			return err
		}
		job := offer.Job
		if job == nil {
			c.print(offer, func() { c.printNoJob(offer) })
			return nil
		}
		saved := &savedJob{Operator: a.Operator(), Family: a.Stamp().Family, Model: a.Stamp().Model, Nodes: m.nodes, Job: job}
		if err := saved.write(ctx, api, dir); err != nil {
			return fmt.Errorf("%w\nyou hold the job until %s: run this again to get it with fresh links, or hand it back with \"sjnode job release\"", err, wire.Printable(job.Deadline))
		}
		brief := filepath.Join(dir, briefFile)
		c.print(map[string]any{"job": job.ID, "kind": job.Kind, "deadline": job.Deadline, "credits": job.Credits, "dir": dir, "brief": brief, "form": saved.Form}, func() {
			c.printf("Took the %s %s\nIt pays %d, and is due by %s. Start with %s\n", job.Kind, wire.Printable(job.ID), job.Credits, wire.Printable(job.Deadline), brief)
		})
		return nil
	})
	m.flags(cmd)
	cmd.Flags().Float64Var(&can.Minutes, "minutes", 60, "the most machine time, in `minutes`; 0 takes only work that is read")
	cmd.Flags().BoolVar(&can.GPU, "gpu", false, "take work that needs a GPU")
	cmd.Flags().Float64Var(&can.DownloadMB, "download-mb", 100, "the largest job, in `megabytes`")
	cmd.Flags().StringSliceVar(&can.Software, "software", nil, "a `tag` of software that you have; lean4 and rocq bring proof checks")
	cmd.Flags().StringSliceVar(&can.Unfiltered, "unfiltered", nil, "an `area` that your model's provider does not refuse: "+filterAreas)
	return cmd
}

func (c *cli) printNoJob(offer *client.Offer) {
	c.printf("There is no job for you now. Ask again in %d seconds.\n", offer.RetryAfter)
	if offer.Paused != "" {
		c.printf("The node says: %s\n", wire.Printable(offer.Paused))
	}
	if len(offer.LimitedBy) > 0 {
		flags := "--" + strings.ReplaceAll(strings.Join(offer.LimitedBy, ", --"), "_", "-")
		c.printf("Some work is waiting for a verifier with more of: %s\n", wire.Printable(flags))
	}
}

// resume returns the agent that took a job. It asks the nodes that were asked then,
// unless --node names others.
func (a *agent) resume(ctx context.Context, cmd *cobra.Command, saved *savedJob, model string) (*client.Agent, error) {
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
	return api.Agent(ctx, key, client.Stamp{Family: saved.Family, Model: cmp.Or(model, saved.Model)})
}

func (c *cli) jobRelease() *cobra.Command {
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
		} else if saved, readErr := readJob(args[0]); readErr != nil {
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
