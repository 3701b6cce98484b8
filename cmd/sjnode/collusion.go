package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxAuditPages is far more than an honest node has, and ends the reading of any other.
const maxAuditPages = 100

func (c *cli) collusion() *cobra.Command {
	var urls nodes
	var q client.CollusionQuery
	cmd := command("collusion", "List the pairs of organizations whose checks of each other are unlikely by chance", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		audit, err := api.Collusion(ctx, q)
		if err != nil {
			return err
		}
		for pages := 1; audit.Next != nil && pages < maxAuditPages; pages++ {
			q.Cursor = *audit.Next
			page, err := api.Collusion(ctx, q)
			if err != nil {
				return err
			}
			audit.Pairs, audit.Next = append(audit.Pairs, page.Pairs...), page.Next
		}
		c.print(audit, func() { c.printCollusion(audit) })
		return nil
	})
	urls.flag(cmd)
	cmd.Flags().StringVar(&q.Host, "host", "", "audit only the jobs of this `member`, by its name or log ID")
	cmd.Flags().BoolVar(&q.All, "all", false, "list every pair that was tested, and not only the flagged")
	return cmd
}

func (c *cli) printCollusion(a *client.Collusion) {
	table, scopes := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0), []client.CollusionScope{a.CollusionScope}
	if a.Host == "" {
		scopes = append(scopes, a.Hosts...)
		scopes[0].HostName = "(all)"
	}
	fmt.Fprintln(table, "HOST\tJOBS\tPAIRS TESTED\tFLAGGED\tBY CHANCE, UP TO")
	for _, s := range scopes {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%v\n", wire.Printable(s.HostName), s.Jobs, s.PairsTested, s.Flagged, s.ByChance)
	}
	if len(a.Pairs) > 0 {
		fmt.Fprintln(table, "\nCHECKER\tCHECKED\tFLAGS\tJOBS\tEXPECTED\tFOR-AGAINST\tOTHERS\tP FAVOURS\tP DISFAVOURS\tP TOO OFTEN")
	}
	for _, p := range a.Pairs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%.1f\t%d-%d\t%d-%d\t%.2g\t%.2g\t%.2g\n", wire.Printable(p.Checker), wire.Printable(p.Checked), wire.Printable(strings.Join(p.Flags, ",")),
			p.Jobs, p.ExpectedJobs, p.For, p.Against, p.OthersFor, p.OthersAgainst, p.PFavours, p.PDisfavours, p.PTooOften)
	}
	_ = table.Flush()
	c.printf("\nA pair is flagged at p < %v, over each host's newest %d answers.\n", a.Threshold, a.Window)
	if a.Host == "" {
		c.printf("For one host's pairs, add --host NAME.\n")
	}
	c.sayf("%s", a.Note)
}
