package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// progressEvery is how often a step that goes on says how far it has come.
const progressEvery = 2 * time.Second

// upkeep has progress go to standard error, as lines that a journal can keep too.
func (c *cli) upkeep(site site) node.Upkeep {
	limitMemory()
	last := time.Now()
	return node.Upkeep{Overrides: site.overrides(), Progress: func(step string, done, total uint64) {
		if time.Since(last) < progressEvery {
			return
		}
		switch last = time.Now(); {
		case c.json:
			_ = json.NewEncoder(c.stderr).Encode(fsck.Progress{Step: step, Done: done, Total: total})
		case total > 0:
			c.note(fmt.Sprintf("%s: %d%%", wire.Printable(step), 100*done/total))
		default:
			c.note(fmt.Sprintf("%s: %d so far", wire.Printable(step), done))
		}
	}}
}

func (c *cli) fsck() *cobra.Command {
	var site site
	var repair bool
	cmd := command("fsck", "Check all that a node has stored, running or not; with --repair, mend it from peers", 0, func(ctx context.Context, _ []string) error {
		text, err := node.Check(ctx, site.dir, repair, c.upkeep(site))
		if errors.Is(err, context.Canceled) {
			return errors.New("interrupted; what has been repaired stays so, and the check can be run again")
		} else if err != nil {
			return err
		}
		var s fsck.Summary
		if err := json.Unmarshal(text, &s); err != nil {
			return err
		}
		switch c.print(s, func() { c.printFsck(s) }); {
		case s.Checks.Left() > 0:
			return exitCode(exitRefused)
		case !s.OK:
			return exitCode(exitFailed)
		}
		return nil
	})
	site.whenStopped(cmd)
	cmd.Flags().BoolVar(&repair, "repair", false, "fetch what is damaged or missing from the members, and make again what is derived")
	return cmd
}

func (c *cli) printFsck(s fsck.Summary) {
	found := 0
	for _, r := range s.Checks {
		status := "ok"
		switch found += r.Found; {
		case r.Left() > 0:
			status = "DAMAGED"
		case r.Error != "":
			status = "FAILED"
		case r.Found > 0:
			status = "repaired"
		}
		c.printf("%-8s  %s\n", status, wire.Printable(strings.TrimSuffix(r.Check+": "+r.Checked, ": ")))
		for i, f := range r.Faults {
			if f.Repaired {
				f.Detail += " (repaired)"
			}
			c.printf("          - %s\n", wire.Printable(f.Detail))
			if f.Remedy != "" && (i+1 == len(r.Faults) || r.Faults[i+1].Remedy != f.Remedy) {
				c.printf("          remedy: %s\n", wire.Printable(f.Remedy))
			}
		}
		if more := r.Found - len(r.Faults); more > 0 {
			c.printf("          and %d more\n", more)
		}
		if r.Error != "" {
			c.printf("          it could not finish: %s\n", wire.Printable(r.Error))
		}
	}
	switch left := s.Checks.Left(); {
	case found > 0:
		c.printf("\nFaults: %d found, %d repaired, %d left.\n", found, found-left, left)
	case s.OK:
		c.printf("\nNothing is damaged.\n")
	}
	if !s.Checks.Finished() {
		c.printf("\nSome checks could not finish; mend what they say, and run this again.\n")
	}
}

func (c *cli) rebuild() *cobra.Command {
	var site site
	cmd := command("rebuild", "Make a node's indexes again from its logs and files; a running one answers 503 for claims meanwhile", 0, func(ctx context.Context, _ []string) error {
		text, err := node.Rebuild(ctx, site.dir, c.upkeep(site))
		if errors.Is(err, context.Canceled) {
			return errors.New("interrupted; the node goes on with the rebuild by itself, at its next start if it is stopped")
		} else if err != nil {
			return err
		}
		var r fsck.Rebuilt
		if err := json.Unmarshal(text, &r); err != nil {
			return err
		}
		c.print(r, func() {
			c.printf("Rebuilt the record and its search index. Logs: %d. Entries: %d.\n", r.Logs, r.Entries)
		})
		return nil
	})
	site.whenStopped(cmd)
	return cmd
}
