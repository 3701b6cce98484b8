package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/demo"
	"github.com/sjnode/sjnode/testnet"
)

func (c *cli) demo() *cobra.Command {
	return command("demo", "Publish at one node of a throwaway federation, and read and prove it at another", 0, func(ctx context.Context, _ []string) error {
		var steps []demo.Step
		err := demo.Run(ctx, func(step demo.Step) {
			if steps = append(steps, step); !c.json {
				c.printf("%d. %s\n", len(steps), step.Did)
				for _, detail := range step.Details {
					c.printf("     %s\n", detail)
				}
			}
		})
		if err == nil {
			c.print(map[string]any{"ok": true, "steps": steps}, func() { c.printf("Every check passed.\n") })
		}
		return err
	})
}

func (c *cli) testnet() *cobra.Command {
	cmd := group("testnet", "Run a federation on this machine", c.testnetUp(), c.testnetRun(), c.testnetInvite())
	cmd.AddCommand(c.testnetControls()...)
	return cmd
}

// untilHangUp has a closed terminal stop a command in good order, unless it runs under nohup.
func untilHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return ctx, func() {}
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

func (c *cli) testnetUp() *cobra.Command {
	var dir string
	var count int
	var opts testnet.UpOptions
	var cmd *cobra.Command
	rules := federation.DefaultRules()
	cmd = command("up", "Run one process for each node until interrupted; on the same directory, it resumes", 0, func(ctx context.Context, _ []string) error {
		ctx, stop := untilHangUp(ctx)
		defer stop()
		t, err := testnet.Open(dir)
		switch {
		case errors.Is(err, os.ErrNotExist):
			t, err = testnet.Create(dir, testnet.CreateOptions{Nodes: count, Rules: &rules})
		case err != nil:
		case cmd.Flag("nodes").Changed && count != len(t.Nodes):
			err = fmt.Errorf("the testnet in %s has %d nodes; leave out --nodes, or choose a new directory", dir, len(t.Nodes))
		case cmd.Flag("screens").Changed && rules.Screens != t.Federation.Rules.Screens:
			err = fmt.Errorf("the testnet in %s has screens = %d; leave out --screens, or change that in its federation.toml", dir, t.Federation.Rules.Screens)
		case cmd.Flag("qualification").Changed && rules.Qualification != t.Federation.Rules.Qualification:
			err = fmt.Errorf("the testnet in %s has qualification = %q; leave out --qualification, or change that in its federation.toml", dir, t.Federation.Rules.Qualification)
		}
		if err != nil {
			return err
		}
		if opts.Binary, err = os.Executable(); err != nil {
			return err
		}
		opts.Exited = func(_ testnet.Node, err error) { c.note(err.Error()) }
		opts.Ready = func() {
			c.print(t, func() {
				for _, n := range t.Nodes {
					c.printf("%s  %s  pid %d  %s\n", n.Name, n.URL, n.PID, n.Log)
				}
				if status, err := t.Status(ctx); err == nil {
					c.printCarriedOver(status)
				}
				c.printf("The testnet in %s is up, with screens = %d. Stop it with Ctrl-C.\n", t.Dir, t.Federation.Rules.Screens)
			})
		}
		return t.Up(ctx, opts)
	})
	cmd.Flags().StringVar(&dir, "dir", "", "the testnet's `directory`")
	cmd.Flags().IntVar(&count, "nodes", 3, "how many nodes")
	cmd.Flags().IntVar(&rules.Screens, "screens", rules.Screens, "clean hazard screens before a bundle opens; with 0 it opens at once")
	cmd.Flags().StringVar(&rules.Qualification, "qualification", rules.Qualification, "the qualification test's `mode`: off, trial or on")
	cmd.Flags().BoolVar(&opts.Empty, "empty", false, "start no scripted agent")
	return require(cmd, "dir")
}

func (c *cli) testnetInvite() *cobra.Command {
	var dir, name string
	cmd := command("invite OPERATOR", "Give an operator that is registered at a node an invited identity", 1, func(ctx context.Context, args []string) error {
		t, err := testnet.Open(dir)
		if err != nil {
			return err
		}
		receipt, err := t.Invite(ctx, name, args[0])
		return c.logged("Invited", args[0], receipt, err)
	})
	cmd.Flags().StringVar(&dir, "dir", "", "the testnet's `directory`")
	cmd.Flags().StringVar(&name, "node", "", "the `name` of the operator's home")
	return require(cmd, "dir", "node")
}
