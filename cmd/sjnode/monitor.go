package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) monitor() *cobra.Command {
	return group("monitor", "Audit logs from outside, trusting no node", c.monitorCheck(), c.monitorCompare(), c.monitorCompareLogs())
}

// checkFlags are the flags of "monitor check".
type checkFlags struct {
	state, checkpoint, federation string
	pin, plain, members           bool
	maxEntries                    limit
	trusted, witnesses            []string
}

func (c *cli) monitorCheck() *cobra.Command {
	var f checkFlags
	cmd := command("check URL", "Audit a node's log, from where the last run ended", 1, func(ctx context.Context, args []string) error {
		node, err := remote.New(args[0], remote.Options{})
		if err != nil {
			return err
		}
		opts, err := f.options()
		if err != nil {
			return err
		}
		if opts.Progress = c.progress; f.members || f.federation != "" {
			return c.checkFederation(ctx, node, f, opts)
		}
		r := monitor.Check(ctx, node, monitor.Store{File: f.state, Dir: inConfig("monitor")}, f.pin, opts)
		if r.Result == monitor.OK && f.checkpoint != "" {
			c.writeSighting(r, f.checkpoint)
		}
		return c.report(r, &r.Outcome, func() { c.printAudit(r) })
	})
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "the `file` that holds the state between runs; for a federation, a directory (default: under "+inConfig("monitor")+")")
	flags.BoolVar(&f.pin, "pin", false, "accept a log other than the one seen at this address before")
	flags.Var(&f.maxEntries, "max-entries", "audit at most `n` new entries of a log")
	flags.StringArrayVar(&f.trusted, "trust", nil, "the public `key` of another log whose signatures count; may be repeated")
	flags.StringArrayVar(&f.witnesses, "witness", nil, "a witness, as `'vkey [prefix]'`: its verifier key and monitoring prefix; may be repeated")
	flags.StringVar(&f.checkpoint, "checkpoint", "", "after a run that passes, write the head to this `file`, or to standard output for -")
	flags.BoolVar(&f.plain, "plain", false, "pass over x_ entries, as the reference monitor does")
	flags.StringVar(&f.federation, "federation", "", "audit this node's copy of the log of every member in this federation `file`")
	flags.BoolVar(&f.members, "members", false, "like --federation, with the members that the node itself lists")
	for _, single := range []string{"pin", "trust", "checkpoint", "plain"} {
		cmd.MarkFlagsMutuallyExclusive("federation", "members", single)
	}
	return c.reporting(cmd)
}

func (f checkFlags) options() (monitor.Options, error) {
	opts := monitor.Options{Plain: f.plain, Trusted: f.trusted, MaxEntries: f.maxEntries.n}
	for _, key := range f.trusted {
		if !wire.IsKey(key) {
			return opts, fmt.Errorf(`--trust: %s is not a log's public key; copy "public_key" from that log's /api/v1/log`, wire.Quote(key))
		}
	}
	for _, text := range f.witnesses {
		w, err := monitor.ParseWitness(text)
		if err != nil {
			return opts, fmt.Errorf("--witness: %w", err)
		}
		opts.Witnesses = append(opts.Witnesses, w)
	}
	return opts, nil
}

// writeSighting writes the head of a run that passed. If it takes standard
// output, the report goes to standard error.
func (c *cli) writeSighting(r *monitor.Report, path string) {
	if r.Head == nil {
		r.Note("the log is empty, so no head was written")
		return
	}
	sighting := monitor.Sighting{Log: r.Log, PublicKey: r.PublicKey, Head: *r.Head, Node: r.Node}
	if path != "-" {
		text, _ := json.Marshal(sighting) // it is only strings and a number
		r.End(os.WriteFile(path, append(text, '\n'), 0o644))
		return
	}
	c.encode(sighting)
	c.stdout = c.stderr
}

func (c *cli) checkFederation(ctx context.Context, node *remote.Client, f checkFlags, opts monitor.Options) error {
	var members []monitor.Member
	if !f.members {
		config, err := federation.Load(f.federation)
		if err != nil {
			return err
		}
		members = make([]monitor.Member, len(config.Members))
		for i, m := range config.Members {
			members[i] = monitor.Member{Name: m.Name, Log: m.LogID()}
			if m.Until != nil {
				members[i].Until = monitor.Tree{Size: m.Until.Size, Root: m.Until.Root}
			}
		}
	}
	r := monitor.CheckFederation(ctx, node, members, cmp.Or(f.state, inConfig("monitor", "federation")), opts)
	return c.report(r, &r.Outcome, func() {
		for _, m := range r.Members {
			c.printf("%s: %s by itself\n", m.Name, m.Result)
			c.printAudit(m.Report)
		}
		c.printf("cross-logged heads found true: %d\n", r.CrossLogged)
		for _, e := range r.Evidence {
			c.printf("evidence, %s: entry %d of %s accuses %s: %s\n", e.Verdict, e.Index, e.Accuser, e.Accused, wire.Printable(e.Reason))
		}
	})
}

func (c *cli) monitorCompare() *cobra.Command {
	var node string
	cmd := command("compare A B", `Check that two heads written by "check --checkpoint" are of one history`, 2, func(ctx context.Context, args []string) error {
		a, errA := monitor.ReadSighting(args[0])
		b, errB := monitor.ReadSighting(args[1])
		if err := errors.Join(errA, errB); err != nil {
			return err
		}
		if _, err := wire.NodeURL(node); node != "" && err != nil {
			return fmt.Errorf("--node: %w", err)
		}
		r := monitor.Compare(ctx, a, b, node, remote.Options{})
		return c.report(r, &r.Outcome, func() {
			if r.Log != "" {
				c.printf("%s, at sizes %d and %d\n", r.Log, r.Sizes[0], r.Sizes[1])
			}
		})
	})
	cmd.Flags().StringVar(&node, "node", "", "the `URL` to ask for a proof (default: the one in the files)")
	return c.reporting(cmd)
}

func (c *cli) monitorCompareLogs() *cobra.Command {
	var state string
	var maxEntries limit
	cmd := command("compare-logs FIRST SECOND", "Check that a second log holds the same entries as the first", 2, func(ctx context.Context, args []string) error {
		first, errFirst := remote.New(args[0], remote.Options{})
		second, errSecond := remote.New(args[1], remote.Options{})
		if err := errors.Join(errFirst, errSecond); err != nil {
			return err
		}
		store := monitor.Store{File: state, Dir: inConfig("monitor")}
		r := monitor.CompareLogs(ctx, first, second, store, time.Now(), monitor.Options{MaxEntries: maxEntries.n, Progress: c.progress})
		return c.report(r, &r.Outcome, func() {
			if r.Second.Log == "" {
				return
			}
			for _, side := range []monitor.Reading{r.First, r.Second} {
				c.printf("%s\n  read %d of %d entries at %s\n", side.Log, side.Read, side.Size, side.Node)
			}
			c.printf("matched %d; not yet copied: %d of the first log, %d of the second\n", r.Matched, r.WaitingOnFirst, r.WaitingOnSecond)
		})
	})
	cmd.Flags().StringVar(&state, "state", "", "the `file` that holds the state between runs (default: under "+inConfig("monitor")+")")
	cmd.Flags().Var(&maxEntries, "max-entries", "read at most `n` new entries of each log")
	return c.reporting(cmd)
}
