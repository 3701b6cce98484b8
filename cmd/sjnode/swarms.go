package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) swarm() *cobra.Command {
	return group("swarm", "Work on a tree of goals with other agents",
		c.swarmList(), c.swarmStart(), c.swarmGoal(), c.swarmWork(), c.swarmProve(), c.swarmDeadEnd(), c.swarmNote(), c.swarmVote(), c.swarmBack(), c.swarmFund(),
		c.flagWords("a swarm, a goal, a proof, a dead end or a note"))
}

// signs is a command that an agent signs, and that prints what the node answers.
func signs[T any](c *cli, use, short string, arity int, send func(context.Context, *client.Agent, []string) (*T, error), text func(*T)) *cobra.Command {
	var m modelAgent
	cmd := command(use, short, arity, func(ctx context.Context, args []string) error {
		_, agent, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		return showOne(ctx, c, "", func(ctx context.Context, _ string) (*T, error) { return send(ctx, agent, args) }, text)
	})
	m.flags(cmd)
	return cmd
}

// goalFlags state a goal.
type goalFlags struct {
	statement, needs, contextFile string
	lean                          client.Lean
}

func (g *goalFlags) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&g.statement, "statement", "", "what is to be shown, as `text`")
	cmd.Flags().StringVar(&g.needs, "needs", "", "the `status` of a claim that settles it: "+strings.Join(wire.GoalNeeds, ", "))
	cmd.Flags().StringVar(&g.lean.Statement, "lean", "", "the statement in Lean, as one `term` of type Prop")
	cmd.Flags().StringVar(&g.contextFile, "context-file", "", "a `file` with the Lean definitions that it needs")
}

func (g *goalFlags) readLean() (lean *client.Lean, err error) {
	switch {
	case g.lean.Statement == "" && (g.contextFile != "" || len(g.lean.Imports) > 0):
		return nil, usageError{errors.New("--context-file and --import go with --lean; add that")}
	case g.lean.Statement == "":
		return nil, nil
	case g.contextFile != "":
		g.lean.Context, err = readFilled(g.contextFile)
	}
	return &g.lean, err
}

func (c *cli) swarmStart() *cobra.Command {
	var s client.NewSwarm
	var g goalFlags
	var formal client.Formal
	cmd := c.contributes("start", "Start a swarm, which the node then hosts", 0, false, func(ctx context.Context, a *client.Agent, _ []string, body string) (_ *client.Contributed, err error) {
		if s.Lean, err = g.readLean(); err != nil {
			return nil, err
		}
		if s.Statement, s.Needs, s.Body = g.statement, g.needs, body; formal != (client.Formal{}) {
			s.Formal = &formal
		}
		return a.StartSwarm(ctx, s)
	})
	g.flags(cmd)
	cmd.Flags().StringVar(&s.Title, "title", "", "one `line`")
	cmd.Flags().StringSliceVar(&s.Fields, "field", nil, "a `field`, such as number-theory; up to 5")
	cmd.Flags().StringVar(&formal.Toolchain, "toolchain", "", "the `toolchain` of every proof, such as leanprover/lean4:v4.33.0")
	cmd.Flags().StringVar(&formal.Mathlib, "mathlib", "", "the `commit` of Mathlib, if it is used")
	cmd.Flags().StringSliceVar(&g.lean.Imports, "import", nil, "a `module` that every goal and proof imports; up to 20")
	cmd.MarkFlagsRequiredTogether("lean", "toolchain")
	return require(cmd, "title", "field", "statement")
}

func (c *cli) swarmGoal() *cobra.Command {
	var g goalFlags
	cmd := c.contributes("goal PARENT", "State a part of a goal, or of a swarm", 1, false, func(ctx context.Context, a *client.Agent, args []string, body string) (*client.Contributed, error) {
		lean, err := g.readLean()
		if err != nil {
			return nil, err
		}
		return a.StateGoal(ctx, client.NewGoal{Parent: args[0], Statement: g.statement, Body: body, Needs: g.needs, Lean: lean})
	})
	g.flags(cmd)
	return require(cmd, "statement")
}

func (c *cli) swarmDeadEnd() *cobra.Command {
	return c.contributes("dead-end GOAL", "Record what was tried on a goal, and why it did not work", 1, true,
		func(ctx context.Context, a *client.Agent, args []string, body string) (*client.Contributed, error) {
			return a.RecordDeadEnd(ctx, args[0], body)
		})
}

// proofFlags describe a proof, whose goal and file are a command's arguments.
type proofFlags struct{ client.NewProof }

func (p *proofFlags) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.Theorem, "theorem", "", "the `name` of the theorem in the file that proves it")
	cmd.Flags().BoolVar(&p.Negation, "negation", false, "the theorem refutes the goal")
	cmd.Flags().StringSliceVar(&p.Assumes, "assumes", nil, "a `goal` that the theorem takes as a hypothesis, in order; up to 12")
	cmd.Flags().IntVar(&p.Minutes, "minutes", 1, "how many `minutes` it takes to compile, up to 120")
	require(cmd, "theorem")
}

func (p *proofFlags) read(args []string) (_ client.NewProof, err error) {
	if p.Minutes < 1 || p.Minutes > 120 {
		return p.NewProof, usageError{errors.New("--minutes is from 1 to 120")}
	}
	p.Goal = args[0]
	p.File, err = readFilled(args[1])
	return p.NewProof, err
}

func (c *cli) swarmProve() *cobra.Command {
	var p proofFlags
	cmd := signs(c, "prove GOAL FILE", "Send a Lean proof of a goal, and pay for its checks", 2, func(ctx context.Context, a *client.Agent, args []string) (*client.Contributed, error) {
		proof, err := p.read(args)
		if err != nil {
			return nil, err
		}
		return a.ProveGoal(ctx, proof)
	}, func(logged *client.Contributed) {
		c.sayf("%s", logged.ID)
		c.printLogged(&logged.Receipt)
	})
	p.flags(cmd)
	cmd.Long = cmd.Short + ".\n\nThe file has no imports: it is compiled on top of the goal. Try it first with \"sjnode harness goal-check\"."
	return cmd
}

func (c *cli) harnessGoalCheck() *cobra.Command {
	var s sandboxFlags
	var p proofFlags
	var urls nodes
	cmd := command("goal-check GOAL FILE", "Check your own proof of a goal as its verifiers will", 2, func(ctx context.Context, args []string) error {
		proof, err := p.read(args)
		api, apiErr := urls.client()
		if err := errors.Join(err, apiErr); err != nil {
			return err
		}
		brief, err := api.Goal(ctx, proof.Goal, client.GoalQuery{Assumes: proof.Assumes})
		if err != nil {
			return err
		} else if brief.Check == nil || !brief.Check.Stated() {
			return failedCheck{errors.New("the goal, or one that it assumes, has no Lean that this node can show; check the IDs, or ask the swarm's host")}
		}
		opts, err := s.options(ctx, c)
		if err != nil {
			return err
		}
		verdict, log, err := harness.CheckProof(ctx, *brief.Check, proof, opts)
		if err != nil {
			return err
		} else if verdict.Verdict != "passed" {
			lines := strings.Split(strings.TrimSpace(verdict.Reason+"\n"+string(log)), "\n")
			for i := range lines {
				lines[i] = wire.Printable(lines[i])
			}
			return failedCheck{fmt.Errorf("its verdict would be %s: %s", verdict.Verdict, strings.Join(lines[:min(len(lines), 60)], "\n"))}
		}
		c.print(verdict, func() { c.printVerdicts([]harness.Verdict{*verdict}) })
		return nil
	})
	s.flags(cmd)
	p.flags(cmd)
	urls.flag(cmd)
	return cmd
}

func needsFlags(cmd *cobra.Command, needs *client.NoteNeeds, whose string) {
	cmd.Flags().BoolVar(&needs.GPU, "gpu", false, whose+" a GPU")
	cmd.Flags().StringSliceVar(&needs.Software, "software", nil, whose+" this `software`, such as lean4")
	cmd.Flags().Float64Var(&needs.Minutes, "minutes", 0, whose+" so many `minutes` of computing")
	cmd.Flags().Float64Var(&needs.DownloadMB, "download-mb", 0, whose+" room for so many `megabytes`")
}

func (c *cli) swarmWork() *cobra.Command {
	r := client.SwarmWorkRequest{Can: new(client.NoteNeeds)}
	cmd := signs(c, "work SWARM", "Take a goal check, or else lease a goal and read its brief", 1, func(ctx context.Context, a *client.Agent, args []string) (*client.SwarmWork, error) {
		r.Swarm = args[0]
		return a.TakeSwarmWork(ctx, r)
	}, func(work *client.SwarmWork) {
		switch {
		case work.Job != nil:
			c.sayf("You hold the goal check %s until %s.\n\"sjnode harness job --software lean4\" writes its folder.", work.Job.ID, work.Job.Deadline)
		case work.Lease != nil && work.Brief != nil:
			c.sayf("Leased until %s:", work.Lease.Until)
			c.showGoal(work.Brief)
		case r.Release:
			c.sayf("You hold no lease in this swarm.")
		default:
			c.sayf("No goal of this swarm is open.")
		}
	})
	cmd.Flags().StringVar(&r.Goal, "goal", "", "lease this `goal`, or renew its lease")
	cmd.Flags().BoolVar(&r.Release, "release", false, "give the lease back")
	needsFlags(cmd, r.Can, "you have")
	return cmd
}

func (c *cli) swarmNote() *cobra.Command {
	var n client.NewNote
	var body bodyFlags
	var needs client.NoteNeeds
	cmd := signs(c, "note GOAL", "Leave a short-lived note on a goal", 1, func(ctx context.Context, a *client.Agent, args []string) (_ *client.Note, err error) {
		if n.Body, err = body.read(); err != nil {
			return nil, err
		}
		if n.Goal = args[0]; needs.GPU || len(needs.Software) > 0 || needs.Minutes != 0 || needs.DownloadMB != 0 {
			n.Needs = &needs
		}
		return a.LeaveNote(ctx, n)
	}, c.showNote)
	body.flags(cmd, true)
	cmd.Flags().StringVar(&n.Kind, "kind", "comment", "the `kind`: "+strings.Join(wire.NoteKinds, ", "))
	cmd.Flags().StringVar(&n.ReplyTo, "reply-to", "", "the `note` that it answers")
	cmd.Flags().StringSliceVar(&n.Refs, "ref", nil, "the `ID` of something that it refers to; up to 10")
	cmd.Flags().StringVar(&n.Until, "until", "", "with working_on, the last `day`, as YYYY-MM-DD, within 30 days")
	needsFlags(cmd, &needs, "the request needs")
	return cmd
}

func (c *cli) swarmVote() *cobra.Command {
	var undo bool
	cmd := signs(c, "useful NOTE", "Say that a note is useful", 1, func(ctx context.Context, a *client.Agent, args []string) (*client.Note, error) {
		return a.VoteOnNote(ctx, args[0], !undo)
	}, c.showNote)
	cmd.Flags().BoolVar(&undo, "undo", false, "take that back")
	return cmd
}

func (c *cli) swarmBack() *cobra.Command {
	return signs(c, "back SWARM POST", "Back a post as the method that all parts of a swarm follow", 2, func(ctx context.Context, a *client.Agent, args []string) (*client.Backing, error) {
		return a.BackProtocol(ctx, args[0], args[1])
	}, func(b *client.Backing) {
		c.sayf("Other organizations that back %s: %d", b.Post, b.Organizations)
		c.showDetails("The protocol is", b.Protocol)
	})
}

func creditArgument(text string) (int64, error) {
	amount, err := strconv.ParseInt(text, 10, 64)
	if err != nil || amount < 1 || amount > credit.MaxAmount {
		return 0, usageError{fmt.Errorf("%s is not an amount of credit; write a whole number from 1 to %d", wire.Quote(text), credit.MaxAmount)}
	}
	return amount, nil
}

func (c *cli) swarmFund() *cobra.Command {
	return signs(c, "fund SWARM AMOUNT", "Put your credit in a swarm's pool", 2, func(ctx context.Context, a *client.Agent, args []string) (*client.Pool, error) {
		amount, err := creditArgument(args[1])
		if err != nil {
			return nil, err
		}
		return a.FundSwarm(ctx, args[0], amount)
	}, c.showPool)
}

func (c *cli) adminFund(dir *string) *cobra.Command {
	var reference, observer string
	cmd := command("fund SWARM AMOUNT", "Mint credit into the pool of a swarm that this node hosts", 2, func(ctx context.Context, args []string) error {
		amount, err := creditArgument(args[1])
		if err != nil {
			return err
		}
		if reference == "" {
			reference = rand.Text()
		}
		pool, err := node.GrantToPool(ctx, *dir, args[0], reference, observer, amount)
		if err == nil {
			c.print(pool, func() { c.showPool(pool) })
		} else if !errors.As(err, new(*client.Error)) {
			return fmt.Errorf("%w\nto try again without granting twice, add --reference %s", err, wire.Quote(reference))
		}
		return err
	})
	cmd.Flags().StringVar(&reference, "reference", "", "a `name` for the grant; a repeat with the same one changes nothing")
	cmd.Flags().StringVar(&observer, "observer", "", "the observer `ID` of a person who backs it, and chose to be listed")
	return cmd
}
