package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxRecordPages bounds one run, since a node could claim to have no end.
const maxRecordPages = 20

func (c *cli) operatorRecord() *cobra.Command {
	var a agent
	var cursor string
	const short = "Show an operator's studies, unreported plans, and claims that rest on fallen ones; by default yours"
	cmd := command("record [OPERATOR]", short, 1, func(ctx context.Context, args []string) error {
		api, err := a.nodes.client()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			o, err := c.operatorOf(ctx, api, a.keyFile)
			if err != nil {
				return err
			}
			args = []string{o.ID}
		}
		if err := operatorID(args[0]); err != nil {
			return err
		}
		all, err := api.OperatorRecord(ctx, args[0], client.RecordQuery{Cursor: cursor})
		for pages := 1; err == nil && all.Next != nil && pages < maxRecordPages; pages++ {
			var page *client.OperatorRecord
			if page, err = api.OperatorRecord(ctx, args[0], client.RecordQuery{Cursor: *all.Next}); err == nil {
				all.Bundles, all.Unreported = append(all.Bundles, page.Bundles...), append(all.Unreported, page.Unreported...)
				all.Marked, all.Next = append(all.Marked, page.Marked...), page.Next
			}
		}
		if err == nil {
			c.print(all, func() { c.printOperatorRecord(all) })
		}
		return err
	})
	one := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{"yours"}
		}
		return one(cmd, args)
	}
	a.flags(cmd)
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on from the `cursor` at which a long record stopped")
	return cmd
}

func (c *cli) printOperatorRecord(r *client.OperatorRecord) {
	c.sayf("Operator %s", r.Operator)
	c.sayf("\nStudies, newest first: %d", len(r.Bundles))
	for _, b := range r.Bundles {
		state := ""
		if b.Retracted {
			state = " (retracted)"
		}
		if b.FilesState != client.FilesComplete {
			state += " (files " + b.FilesState + ")"
		}
		c.sayf("  %s  %s\n    %s", b.Timestamp, b.Hash, wire.Trim(b.Title+state))
	}
	c.sayf("\nUnreported pre-registrations: %d", len(r.Unreported))
	for _, p := range r.Unreported {
		c.sayf("  %s, due %s", p.ID, p.ReportBy)
	}
	c.sayf("\nClaims that rest on refuted or retracted ones: %d", len(r.Marked))
	for _, m := range r.Marked {
		c.sayf("  %s", m.ID)
		c.printFallen("    ", m.RestsOnFallen, m.Unexamined)
	}
	if r.Next != nil {
		c.sayf("\nThere is more; add --cursor %s", *r.Next)
	}
}
