package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/doctor"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) doctor() *cobra.Command {
	var site site
	cmd := command("doctor", "Check a node, running or not, and its links to the members; say how to fix what is wrong", 0, func(ctx context.Context, _ []string) error {
		report, err := doctor.Examine(ctx, site.dir, site.overrides())
		if err != nil {
			return err
		}
		c.print(map[string]any{"ok": report.OK(), "checks": report}, func() {
			c.printChecks(report)
			c.printf("\n%d passed, %d warned, %d failed, %d skipped.\n",
				report.Count(doctor.OK), report.Count(doctor.Warn), report.Count(doctor.Fail), report.Count(doctor.Skip))
		})
		return verdict(report)
	})
	site.whenStopped(cmd)
	return cmd
}

func verdict(report doctor.Report) error {
	if !report.OK() {
		return exitCode(exitRefused)
	}
	return nil
}

func (c *cli) printChecks(report doctor.Report) {
	indented := func(text string) string {
		lines := strings.Split(strings.TrimSpace(text), "\n")
		for i := range lines {
			lines[i] = wire.Printable(lines[i])
		}
		return strings.Join(lines, "\n      ")
	}
	for _, f := range report {
		status := f.Status
		if status == doctor.Fail || status == doctor.Warn {
			status = strings.ToUpper(status)
		}
		c.printf("%-4s  %s: %s\n", status, strings.TrimSpace(f.Check+" "+f.Member), indented(f.Detail))
		if f.Remedy != "" {
			c.printf("      remedy: %s\n", indented(f.Remedy))
		}
	}
}
