package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxPrinted bounds the problems in a report as text. As JSON it has them all.
const maxPrinted = 50

// reporting makes every failure of a command, bad usage included, a report, as
// the protocol asks of monitors and mirrors. The command parses its own flags,
// so that it sees a --json that comes after a bad one.
func (c *cli) reporting(cmd *cobra.Command) *cobra.Command {
	checkArgs, runE := cmd.Args, cmd.RunE
	parseAndRun := func(args []string) error {
		cmd.DisableFlagParsing = false
		if err := cmd.ParseFlags(args); err != nil {
			c.json = c.json || slices.Contains(args, "--json")
			return usage(cmd, err)
		}
		if help, _ := cmd.Flags().GetBool("help"); help {
			return cmd.Help()
		}
		for _, name := range []string{"state", "checkpoint"} {
			if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
				return usage(cmd, fmt.Errorf("--%s is empty", name))
			}
		}
		if err := checkArgs(cmd, cmd.Flags().Args()); err != nil {
			return err
		}
		return runE(cmd, cmd.Flags().Args())
	}
	cmd.DisableFlagParsing, cmd.Args = true, cobra.ArbitraryArgs
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		err := parseAndRun(args)
		if err == nil || !c.json || errors.As(err, new(exitCode)) {
			return err
		}
		var outcome monitor.Outcome
		if outcome.End(err); cmd.Name() == "compare" { // its reports have no such member
			outcome.Unchecked = nil
		}
		c.encode(outcome)
		return exitCode(exitFailed)
	}
	return cmd
}

// report prints a run's report, and gives the exit code of its result.
func (c *cli) report(report any, o *monitor.Outcome, summary func()) error {
	c.print(report, func() {
		summary()
		for _, note := range o.Unchecked {
			c.printf("unchecked: %s\n", wire.Printable(note))
		}
		for _, p := range o.Problems[:min(len(o.Problems), maxPrinted)] {
			where := ""
			if p.Index != nil {
				where += fmt.Sprintf(" at entry %d", *p.Index)
			}
			if p.Log != "" {
				where += " of " + p.Log
			}
			c.printf("problem [%s]%s: %s\n", p.Check, where, wire.Printable(p.Reason))
		}
		if more := len(o.Problems) - maxPrinted; more > 0 {
			c.printf("and %d more problems, which --json lists\n", more)
		}
		if o.Error != nil {
			c.note("sjnode: " + *o.Error)
		}
		c.printf("%s\n", o.Result)
	})
	return exitCode(map[string]int{monitor.OK: exitOK, monitor.Misbehaved: exitRefused, monitor.Failed: exitFailed}[o.Result])
}

func (c *cli) printAudit(r *monitor.Report) {
	switch {
	case r.Head != nil:
		c.printf("%s\n  size %d, root %s, stamped %s\n", r.Log, r.Head.Size, r.Head.Root, r.Head.Timestamp)
		c.printf("  entries read: %d in this run, %d in all\n", r.Size-r.From, r.Size)
	case r.Result == monitor.OK:
		c.printf("%s\n  empty\n", r.Log)
	}
	var lines []string
	for _, s := range r.Cosigned {
		// The node and the witness often serve the same cosignature.
		if line := fmt.Sprintf("  cosigned at size %d by %s\n", s.Size, s.Witness); !slices.Contains(lines, line) {
			lines = append(lines, line)
			c.printf("%s", line)
		}
	}
}

func (c *cli) progress(log string, done, size uint64) {
	c.note(fmt.Sprintf("%.16s…: %d of %d entries", log, done, size))
}

// A limit is a flag for a whole number. Absent, it is no limit, which 0 is not.
type limit struct{ n *uint64 }

func (l *limit) Type() string { return "n" }

func (l *limit) String() string {
	if l.n == nil {
		return ""
	}
	return strconv.FormatUint(*l.n, 10)
}

func (l *limit) Set(text string) error {
	n, ok := httpjson.Uint(text)
	if !ok {
		return errors.New("write a whole number, 0 or more")
	}
	l.n = &n
	return nil
}
