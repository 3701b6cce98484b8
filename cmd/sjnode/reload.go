package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
)

func (c *cli) reload() *cobra.Command {
	var dir string
	cmd := command("reload", "Have a running node read its federation file and its certificate again", 0, func(ctx context.Context, _ []string) error {
		r, err := reloadNode(ctx, dir)
		if err != nil {
			return err
		}
		if c.print(r, func() { c.printReloaded(r) }); r.CertificateError != "" {
			return exitCode(exitRefused)
		}
		return nil
	})
	dirFlag(cmd, &dir)
	return cmd
}

func reloadNode(ctx context.Context, dir string) (*node.Reloaded, error) {
	r, err := node.Reload(ctx, dir)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return nil, failedCheck{errors.New("the node keeps the federation file that it had:\n" + refusal.Message)}
	}
	return r, err
}

// takeEffect reloads the node after an edit, or returns nil if none is running. It asks
// again, since one may have started while the file was being changed.
func takeEffect(ctx context.Context, s *node.Setup) (*node.Reloaded, error) {
	r, err := reloadNode(ctx, s.Dir)
	switch {
	case errors.As(err, new(local.Absent)):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf(`%s is written, but not in force; run "sjnode reload" once this is mended: %w`, s.File("federation"), err)
	}
	return r, nil
}

func (c *cli) printReloaded(r *node.Reloaded) {
	switch {
	case r == nil:
		c.printf("The node is not running, and will read the file when it starts.\n")
		return
	case len(r.Changes) == 0:
		c.printf("The node reloaded the federation file, and nothing changed.\n")
	default:
		c.printf("The node reloaded the federation file, which lists %s:\n", memberCount(r.Members))
		for _, change := range r.Changes {
			c.printf("  %s\n", change)
		}
	}
	for _, warning := range r.Warnings {
		c.note("warning: " + warning)
	}
	if r.CertificateError != "" {
		c.note("It keeps its old certificate: " + r.CertificateError)
	} else if r.Certificate {
		c.printf("It read its certificate again.\n")
	}
}

func memberCount(n int) string {
	if n == 1 {
		return "1 member"
	}
	return fmt.Sprint(n, " members")
}
