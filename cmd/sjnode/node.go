package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) initNode() *cobra.Command {
	var dir string
	rules := federation.DefaultRules()
	opts := node.InitOptions{Rules: &rules}
	var cmd *cobra.Command
	cmd = command("init", "Create a node: its key, its empty log and its settings", 0, func(context.Context, []string) error {
		for _, name := range []string{"name", "url", "address", "outbound-only"} {
			if cmd.Flag(name).Changed && (opts.Role == "follower" || opts.Role == "second-log") {
				return usage(cmd, fmt.Errorf("--%s is for a member's entry in the federation file, and a %s has none; leave it out", name, opts.Role))
			}
		}
		m, err := node.Init(dir, opts)
		if err != nil {
			return err
		}
		if len(m.Addresses) == 0 {
			c.print(map[string]any{"dir": dir, "role": opts.Role, "log": m.LogID(), "public_key": m.Key}, func() {
				if file := filepath.Join(dir, "federation.toml"); opts.Role == "follower" {
					c.printf("Created a follower in %s. Replace %s with the federation's own file.\n", dir, file)
				} else {
					c.printf("Created the second log %s in %s.\nAdd the one log that it is to copy to %s: a member's own entry, or for any other node:\n\n", m.LogID(), dir, file)
					c.printf("[[member]]\nname = \"NAME\"\nurl = \"URL\"\nkey = \"the public_key at URL/api/v1/log\"\n\n")
				}
				c.printf("Then start it with: %s\n", local.RunCommand(dir))
			})
			return nil
		}
		c.print(map[string]any{"dir": dir, "name": m.Name, "log": m.LogID(), "url": m.URL, "addresses": m.Addresses, "public_key": m.Key, "entry": m.TOML()}, func() {
			c.note(fmt.Sprintf("Created %s in %s. Start it with: %s\nTo federate, send this entry to every other member, as a file for \"sjnode member add\". \"sjnode member show\" prints it again.\n",
				m.LogID(), dir, local.RunCommand(dir)))
			if opts.Address != "" && opts.P2P == "" {
				c.note("note: it listens for members only on loopback; unless something forwards --address there, change p2p.listen in node.toml\n")
			} else if opts.URL != "" && opts.P2P == "" && !opts.OutboundOnly {
				c.note("note: the entry's address is on loopback, where no other machine can dial it; correct it in federation.toml, and p2p.listen in node.toml\n")
			}
			c.printf("%s", m.TOML())
		})
		return nil
	})
	dirFlag(cmd, &dir)
	cmd.Flags().StringVar(&opts.Name, "name", "local", "the member's `name` in the federation")
	cmd.Flags().StringVar(&opts.Role, "role", "member", "member, follower or second-log")
	cmd.Flags().StringVar(&opts.HTTP, "http", "127.0.0.1:7447", "`host:port` for the API to listen on")
	cmd.Flags().StringVar(&opts.URL, "url", "", "the API's public `URL`, if it differs from --http")
	cmd.Flags().StringVar(&opts.P2P, "p2p", "", "`multiaddress` for libp2p to listen on (for a member, default /ip4/127.0.0.1/tcp/7448)")
	cmd.Flags().StringVar(&opts.Address, "address", "", "the `multiaddress` that members dial, if it differs from --p2p")
	cmd.Flags().BoolVar(&opts.OutboundOnly, "outbound-only", false, "for a member behind a firewall: it dials the others, and nobody dials it")
	cmd.MarkFlagsMutuallyExclusive("outbound-only", "address")
	cmd.Flags().IntVar(&rules.Screens, "screens", rules.Screens, "clean hazard screens before a bundle opens; with 0 it opens at once")
	return cmd
}

func (c *cli) runNode() *cobra.Command {
	var site site
	cmd := command("run", "Run a node until it is interrupted; SIGHUP reloads its federation file and its certificate", 0, func(ctx context.Context, _ []string) error {
		limitMemory()
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		n, err := node.Start(site.dir, node.Options{Log: c.stderr, JSON: c.json, Overrides: site.overrides()})
		if err != nil {
			return err
		}
		if err := notifyReady(); err != nil {
			c.note("warning: cannot tell the service manager that the node is ready: " + err.Error())
		}
		for {
			select {
			case <-hangups:
				_ = n.Reload() // it logs a failure, and carries on
			case <-ctx.Done():
				return n.Close()
			}
		}
	})
	site.flags(cmd)
	return cmd
}

func (c *cli) status() *cobra.Command {
	var dir string
	var urls nodes
	var cmd *cobra.Command
	cmd = command("status", "Show each member's log as a node sees it", 0, func(ctx context.Context, _ []string) error {
		api, err := localClient(dir), error(nil)
		// $SJNODE_DIR outranks $SJ_NODE, so that status shows the node that doctor and admin act on.
		afar := cmd.Flag("node").Changed || !cmd.Flag("dir").Changed && os.Getenv("SJNODE_DIR") == "" && os.Getenv("SJ_NODE") != ""
		if afar {
			if api, err = urls.client(); err != nil {
				return err
			}
		}
		f, err := api.Federation(ctx)
		if absent, ok := errors.AsType[local.Absent](err); ok {
			return absent
		}
		if err != nil {
			return err
		}
		out := struct {
			*client.Federation
			Storage *node.Storage `json:"storage,omitempty"`
		}{Federation: f}
		if !afar {
			out.Storage, _ = node.StorageOf(ctx, dir) // an older node has none to give
		}
		c.print(out, func() {
			c.printMembers(f)
			c.printStorage(out.Storage)
		})
		return nil
	})
	dirFlag(cmd, &dir)
	urls.flag(cmd)
	cmd.MarkFlagsMutuallyExclusive("dir", "node")
	return cmd
}

// localClient calls the node that runs in dir, through its socket.
func localClient(dir string) *client.Client {
	api, _ := client.New(local.URL) // a constant, and valid
	api.HTTP = local.Client(dir)
	return api
}

func (c *cli) printMembers(f *client.Federation) {
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEMBER\tSTATE\tENTRIES\tURL\tLOG")
	var notes []string
	for _, m := range f.Members {
		name := wire.Printable(m.Name)
		if m.Problem != "" {
			notes = append(notes, name+": "+wire.Printable(m.Problem))
		}
		if m.SuggestedUntil != "" {
			notes = append(notes, name+": \"sjnode member retire "+name+"\" would end its log with: "+wire.Printable(m.SuggestedUntil))
		}
		if m.Followed {
			m.State += " (followed)"
		}
		if m.Relayed {
			m.State += " (relayed)"
		}
		if m.Successor != "" {
			notes = append(notes, name+": its operators and opened bundles pass to "+wire.Printable(m.Successor))
		}
		if m.OtherFile && f.Role != "second-log" { // whose file lists one member, by design
			notes = append(notes, name+": it holds a different federation file; \"sjnode doctor\" says how it differs")
		}
		if m.Self {
			name += " (this node)"
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", name, wire.Printable(m.State), m.Size, wire.Printable(m.URL), wire.Printable(m.Log))
	}
	_ = table.Flush()
	c.printf("Hazard screens before a bundle opens: %d\n", f.Screens)
	if f.Role == "follower" || f.Role == "second-log" {
		c.printf("This node is a %s: it copies, and takes no work.\n", f.Role)
	}
	for _, note := range notes {
		c.printf("%s\n", note)
	}
}

// logged prints the receipt of an entry about an operator.
func (c *cli) logged(did, operator string, receipt *protocol.Receipt, err error) error {
	if err == nil {
		c.print(map[string]any{"operator": operator, "receipt": receipt}, func() {
			c.printf("%s %s\nLogged as %s/%d\n", did, wire.Printable(operator), wire.Printable(receipt.Log), receipt.Index)
		})
	}
	return err
}
