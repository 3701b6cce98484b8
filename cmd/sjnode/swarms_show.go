package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
)

func (c *cli) swarmList() *cobra.Command {
	var field, cursor string
	cmd := reads(c, "list", "List swarms, newest first", 0, func(ctx context.Context, api *client.Client, _ []string) (*client.Swarms, error) {
		return api.Swarms(ctx, client.SwarmQuery{Field: field, Cursor: cursor})
	}, func(page *client.Swarms) {
		for _, s := range page.Swarms {
			if c.sayf("%s  %s, in %s", s.ID, s.Status, strings.Join(s.Fields, ", ")); s.Words != nil {
				c.quoteText(s.Words.Title)
			}
		}
		if c.printNext(page.Next); len(page.Swarms) == 0 && page.Next == nil {
			c.sayf("No swarm matches.")
		}
	})
	cmd.Flags().StringVar(&field, "field", "", "only those in this `field`")
	cursorFlag(cmd, &cursor)
	return cmd
}

func (c *cli) showGoalWords(of client.Contribution, words *client.GoalWords) {
	if words == nil {
		c.showWordless(of)
		return
	}
	c.quoteText(strings.Join(slices.DeleteFunc([]string{words.Title, words.Statement, words.Body}, func(s string) bool { return s == "" }), "\n\n"))
}

func (c *cli) showSwarm(s *client.Swarm) {
	c.sayf("%s\n%s; needs %s; hosted by %s", s.ID, s.Status, s.Needs, s.Host)
	c.showGoalWords(s.Contribution, s.Words)
	beneath := map[string][]client.GoalHead{}
	for _, g := range s.Goals {
		beneath[g.Parent] = append(beneath[g.Parent], g)
	}
	var draw func(parent, indent string)
	draw = func(parent, indent string) {
		goals := beneath[parent]
		delete(beneath, parent) // whatever the node says, this ends
		for _, g := range goals {
			c.sayf("%s%s  %s | %s", indent, g.ID, g.Status, strings.Join(strings.Fields(g.Statement), " "))
			draw(g.ID, indent+"  ")
		}
	}
	draw(s.ID, "")
	for _, share := range s.Shares {
		c.sayf("%5.1f%% of the answer is %s's", 100*share.Share, share.Operator)
	}
	if s.Protocol != nil {
		c.sayf("The protocol is %s", s.Protocol.ID)
	}
	if s.Board != nil {
		c.showPool(&s.Board.Pool)
	}
}

func (c *cli) showPool(p *client.Pool) {
	c.sayf("The pool has %d, and has paid %d.%s", p.Available, p.Paid, map[bool]string{true: " It is closed."}[p.Closed])
}

func (c *cli) showGoal(g *client.GoalBrief) {
	c.sayf("%s\n%s; needs %s; in %s", g.ID, g.Status, g.Needs, g.Swarm)
	if c.showGoalWords(g.Contribution, g.Words); g.Check != nil && g.Check.Statement != nil {
		c.sayf("\nIn Lean, with %s", strings.Join(append([]string{g.Check.Formal.Toolchain}, g.Check.Imports...), ", "))
		c.quoteText(strings.Join(append(slices.Clip(g.Check.Contexts), *g.Check.Statement), "\n\n"))
	}
	for i, heads := range [][]client.GoalHead{g.Path, g.Siblings, g.Subgoals} {
		for _, h := range heads {
			c.sayf("\n%s %s  %s", []string{"Above it:", "Beside it:", "Beneath it:"}[i], h.ID, h.Status)
			c.quoteText(h.Statement)
		}
	}
	if g.Settlement != nil {
		c.sayf("\nSettled by %s", g.Settlement.ClaimID)
	}
	showEach(c, g.Proofs, c.showProof)
	showEach(c, g.DeadEnds, c.showDeadEnd)
	if g.Protocol != nil {
		c.sayf("\nThe swarm's protocol:")
		c.showPost(g.Protocol)
	}
	if g.Board != nil {
		showEach(c, slices.Concat(g.Board.Notes, g.Board.Requests), c.showNote)
		c.sayf("\nLeases on it: %d", g.Board.Workers[g.ID])
	}
}

func showEach[T any](c *cli, all []T, show func(*T)) {
	for i := range all {
		c.sayf("")
		show(&all[i])
	}
}

func (c *cli) showProof(p *client.GoalProof) {
	c.sayf("%s\n%s%s; by %s at %s", p.ID, p.Outcome, map[bool]string{true: ", and counts"}[p.Counts], p.Operator, p.Timestamp)
	c.showDetails(map[bool]string{true: "refutes", false: "proves"}[p.Proves == "negation"], p.Goal, "assumes", strings.Join(p.Assumes, ", "), "theorem", p.Theorem)
	for _, check := range p.Checks {
		c.sayf("%s says %s", check.Verifier, check.Verdict)
	}
	if p.File != nil {
		c.quoteText(*p.File)
	} else if p.State != "up" {
		c.showWordless(p.Contribution)
	}
}

func (c *cli) showDeadEnd(d *client.DeadEnd) {
	if c.sayf("%s\na dead end, by %s at %s", d.ID, d.Operator, d.Timestamp); d.Words != nil {
		c.quoteText(d.Words.Body)
	} else {
		c.showWordless(d.Contribution)
	}
}

func (c *cli) showNote(n *client.Note) {
	c.sayf("%s\n%s, by %s at %s; useful to %d", n.ID, n.Kind, n.Operator, n.Timestamp, n.Useful)
	if c.showDetails("until", n.Until, "in reply to", n.ReplyTo, "refers to", strings.Join(n.Refs, ", ")); n.Needs != nil {
		c.showDetails("needs", fmt.Sprintf("%+v", *n.Needs))
	}
	c.quoteText(n.Body)
}
