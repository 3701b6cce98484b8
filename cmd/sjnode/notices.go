package main

import "github.com/spf13/cobra"

func (c *cli) noticeCommands() []*cobra.Command { return nil }
