package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// completion stands in for cobra's own, which has no --json and exits 0 on an unknown shell.
func (c *cli) completion() *cobra.Command {
	var cmd *cobra.Command
	cmd = command("completion SHELL", "Print the completion script for bash, zsh or fish", 1, func(_ context.Context, args []string) (err error) {
		var script strings.Builder
		switch args[0] {
		case "bash":
			err = cmd.Root().GenBashCompletionV2(&script, true)
		case "zsh":
			err = cmd.Root().GenZshCompletion(&script)
		case "fish":
			err = cmd.Root().GenFishCompletion(&script, true)
		default:
			err = usage(cmd, fmt.Errorf("there is no completion for %q; choose one of %v", args[0], cmd.ValidArgs))
		}
		if err == nil {
			c.print(map[string]string{"shell": args[0], "script": script.String()}, func() { c.printf("%s", &script) })
		}
		return err
	})
	cmd.ValidArgs = []string{"bash", "zsh", "fish"}
	cmd.Example = `  sjnode completion bash > /etc/bash_completion.d/sjnode
  sjnode completion zsh > "${fpath[1]}/_sjnode"
  sjnode completion fish > ~/.config/fish/completions/sjnode.fish`
	return cmd
}
