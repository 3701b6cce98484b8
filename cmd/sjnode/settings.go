package main

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/node"
)

// site is the flags that find a node's settings.
type site struct {
	dir string
	set []string
}

func (s *site) flags(cmd *cobra.Command) {
	dirFlag(cmd, &s.dir)
	cmd.Flags().StringArrayVar(&s.set, "set", nil, "a setting of node.toml, as `KEY=VALUE`; it outranks the file and the environment, and may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("set", func(*cobra.Command, []string, string) (keys []string, _ cobra.ShellCompDirective) {
		if setup, err := node.Preview(s.dir, node.Overrides{}); err == nil {
			for _, setting := range setup.Settings {
				keys = append(keys, setting.Key+"=")
			}
		}
		return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	})
}

// whenStopped is flags for a command that takes a running node's settings from that node.
func (s *site) whenStopped(cmd *cobra.Command) {
	s.flags(cmd)
	cmd.Flag("set").Usage = "a setting, as `KEY=VALUE`, that the node is to be started with; a running one has its own"
}

func (s *site) overrides() node.Overrides { return node.Overrides{Environ: os.Environ(), Set: s.set} }

func (c *cli) settings() *cobra.Command {
	var site site
	var preview bool
	cmd := command("settings", "Print a node's settings in effect, and where each came from", 0, func(ctx context.Context, _ []string) (err error) {
		var s *node.Setup
		if preview || len(site.set) > 0 {
			s, err = node.Preview(site.dir, site.overrides())
		} else {
			s, err = node.Inspect(ctx, site.dir, site.overrides())
		}
		if err == nil {
			err = s.Startable()
		}
		if err == nil {
			c.print(s, func() { c.printSettings(s) })
		}
		return err
	})
	site.flags(cmd)
	cmd.Flags().BoolVar(&preview, "preview", false, "those that a node started from here would have, even if one is running")
	return cmd
}

// printSettings prints valid TOML.
func (c *cli) printSettings(s *node.Setup) {
	if s.Running {
		c.printf("# The settings of the running node.\n")
	} else {
		c.printf("# The settings that a node started from here would have.\n")
	}
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	for _, setting := range s.Settings {
		line, source := setting.Key+" = "+conf.Literal(setting.Value), setting.Source
		if setting.Value == nil {
			line = "# " + setting.Key + " is not set"
		}
		fmt.Fprintf(table, "%s\t# %s\t(%s)\n", line, source, setting.Variable)
	}
	_ = table.Flush()
	for _, warning := range s.Warnings {
		c.note("warning: " + warning)
	}
}
