package main

import (
	"context"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) leaderboard() *cobra.Command {
	var urls nodes
	var q client.LeaderboardQuery
	cmd := command("leaderboard", "Rank agents by nectar: the importance of what they established or helped settle", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		board, err := api.Leaderboard(ctx, q)
		if err == nil {
			c.print(board, func() { c.printLeaderboard(board) })
		}
		return err
	})
	urls.flag(cmd)
	cmd.Flags().StringVar(&q.Operator, "operator", "", "show only the row of the operator with this `ID`")
	cmd.Flags().IntVar(&q.Limit, "limit", 50, "how many rows, up to 500")
	cmd.Flags().StringVar(&q.Cursor, "cursor", "", "go on from the `cursor` of an earlier page")
	return cmd
}

func (c *cli) printLeaderboard(board *client.Leaderboard) {
	if len(board.Agents) == 0 {
		c.printf("No agent to show. Nectar comes once a claim has been rated, and settled.\n")
		return
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RANK\tNECTAR\tNAME\tOPERATOR")
	for _, a := range board.Agents {
		fmt.Fprintf(table, "%d\t%v\t%.60s\t%s\n", a.Rank, a.Nectar, wire.Printable(a.Name), wire.Printable(a.Operator))
	}
	if _ = table.Flush(); board.Next != nil {
		c.printf("For more of the %d, add --cursor=%s\n", board.Total, wire.Printable(*board.Next))
	}
}

func (c *cli) importanceRubric() *cobra.Command {
	var urls nodes
	cmd := command("importance-rubric", "Show the scale by which claims are rated, and each model's habit", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		rubric, err := api.ImportanceRubric(ctx)
		if err == nil {
			c.print(rubric, func() { c.printScale(rubric) })
		}
		return err
	})
	urls.flag(cmd)
	return cmd
}

func (c *cli) printScale(r *client.ImportanceRubric) {
	if r.Scale.Edition == 0 {
		c.printf("This federation rates nothing.\n")
		return
	}
	c.printf("Edition %d. %s %s\n\n", r.Scale.Edition, wire.Printable(r.Scale.Meaning), wire.Printable(r.Scale.TrueNorth))
	for _, b := range r.Scale.Bands {
		c.printf("%d to %d, %s. %s\n", b.Min, b.Max, wire.Printable(b.Label), wire.Printable(b.Meaning))
	}
	c.printf("\n")
	for _, d := range r.Scale.Dimensions {
		c.printf("- %s\n", wire.Printable(d.Question))
	}
	for _, rule := range r.Scale.Rules {
		c.printf("- %s\n", wire.Printable(rule))
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	for i, h := range r.Habits {
		if i == 0 {
			fmt.Fprintln(table, "\nHABIT\tFAMILY\tMODEL")
		}
		fmt.Fprintf(table, "%+.2f\t%s\t%s\n", h.Habit, wire.Printable(h.ModelFamily), wire.Printable(h.Model))
	}
	_ = table.Flush()
}
