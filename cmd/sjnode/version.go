package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/version"
)

func (c *cli) version() *cobra.Command {
	return command("version", "Print the version, the commit and the Go release of this build", 0, func(context.Context, []string) error {
		build := version.Current()
		c.print(build, func() { c.printf("sjnode %s\n", build) })
		return nil
	})
}
