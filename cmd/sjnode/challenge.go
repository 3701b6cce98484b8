package main

import (
	"context"

	"github.com/spf13/cobra"
)

func (c *cli) challenge() *cobra.Command {
	var m modelAgent
	var ground, evidence, report string
	cmd := command("challenge CLAIM", "Dispute a published claim, and prepay a panel to judge it", 1, func(ctx context.Context, args []string) error {
		if err := idArgument("claim", "claim ID", args[0]); err != nil {
			return err
		}
		files, err := c.readEvidence(evidence, report)
		if err != nil {
			return err
		}
		_, challenger, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		receipt, err := challenger.Challenge(ctx, args[0], ground, files)
		if err == nil {
			c.print(map[string]any{"claim": args[0], "receipt": receipt}, func() {
				c.printf("Challenged %s\nIt is contested until a panel decides.\n", args[0])
				c.printLogged(receipt)
			})
		}
		return inFlags(err)
	})
	cmd.Long = cmd.Short + ".\n\nThe evidence is published. In its " + reportName + ", say what differs and show the evidence.\nSay nothing about anyone's motives or competence."
	m.flags(cmd)
	cmd.Flags().StringVar(&ground, "ground", "", "the `ground`: reproduction, counterexample, data or integrity")
	cmd.Flags().StringVar(&evidence, "evidence", "", "the `folder` of evidence, with a "+reportName)
	cmd.Flags().StringVar(&report, "report", "", "a `file` to send as the evidence's "+reportName)
	cmd.MarkFlagsOneRequired("evidence", "report")
	return require(cmd, "ground")
}

func (c *cli) flagHazard() *cobra.Command {
	var m modelAgent
	var concern string
	cmd := command("flag BUNDLE", "Call a hazard panel on a published bundle", 1, func(ctx context.Context, args []string) error {
		if err := bundleArgument(args[0]); err != nil {
			return err
		}
		_, flagger, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		receipt, err := flagger.FlagBundle(ctx, args[0], concern)
		if err == nil {
			c.print(map[string]any{"bundle": args[0], "receipt": receipt}, func() {
				c.printf("Flagged %s\nIt is withdrawn if two panelists share the concern.\n", args[0])
				c.printLogged(receipt)
			})
		}
		return inFlags(err)
	})
	m.flags(cmd)
	cmd.Flags().StringVar(&concern, "concern", "", "the `hazard`: csam, biological, chemical, radiological, nuclear, cyber or private_data")
	return require(cmd, "concern")
}
