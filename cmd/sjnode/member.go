package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/doctor"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/roster"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) member() *cobra.Command {
	return group("member", "List, check, add and retire the members in a node's federation file",
		c.memberList(), c.memberShow(), c.memberCheck(), c.memberAdd(), c.memberRetire())
}

// withSetup is a command about the node in --dir, whether or not it is running.
func withSetup(use, short string, arity int, fn func(context.Context, *node.Setup, []string) error) *cobra.Command {
	var site site
	cmd := command(use, short, arity, func(ctx context.Context, args []string) error {
		s, err := node.Inspect(ctx, site.dir, site.overrides())
		if err == nil {
			err = fn(ctx, s, args)
		}
		if errors.As(err, new(roster.Refusal)) {
			return failedCheck{err}
		}
		return err
	})
	site.whenStopped(cmd)
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if strings.Contains(use, "FILE") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if s, err := node.Preview(site.dir, site.overrides()); err == nil && strings.Contains(use, "NAME") && len(args) == 0 {
			if file, err := federation.Load(s.File("federation")); err == nil {
				for _, m := range file.Members {
					names = append(names, m.Name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	return cmd
}

// optional lets a command that takes one argument do without it.
func optional(cmd *cobra.Command) *cobra.Command {
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			args = []string{"-"}
		}
		return check(cmd, args)
	}
	return cmd
}

// several lets a command that takes one argument take more of the same kind.
func several(cmd *cobra.Command) *cobra.Command {
	check := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := noneEmpty(cmd, args); err != nil {
			return usage(cmd, err)
		}
		return check(cmd, args[:min(1, len(args))])
	}
	return cmd
}

// listed is a member as these commands print it.
type listed struct {
	Name      string   `json:"name"`
	Log       string   `json:"log"`
	URL       string   `json:"url"`
	Addresses []string `json:"addresses"`
	// Kind is "member", "followed" or "retired".
	Kind      string `json:"kind"`
	Until     *tree  `json:"until,omitempty"`
	Successor string `json:"successor,omitempty"`
	Outcome   string `json:"outcome,omitempty"`
}

type tree struct {
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

func listing(members ...federation.Member) []listed {
	all := make([]listed, len(members))
	for i, m := range members {
		all[i] = listed{Name: m.Name, Log: m.LogID(), URL: m.URL, Addresses: append([]string{}, m.Addresses...), Kind: "member", Until: (*tree)(m.Until), Successor: m.Successor}
		if m.Until != nil {
			all[i].Kind = "retired"
		} else if len(m.Addresses) == 0 {
			all[i].Kind = "followed"
		}
	}
	return all
}

func (c *cli) memberList() *cobra.Command {
	return withSetup("list", "List the members in the federation file", 0, func(_ context.Context, s *node.Setup, _ []string) error {
		file, err := roster.Load(s)
		if err != nil {
			return err
		}
		all := listing(file.Members...)
		c.print(map[string]any{"file": s.File("federation"), "digest": file.Digest(), "members": all}, func() {
			table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tKIND\tURL\tLOG")
			for _, m := range all {
				if m.Until != nil {
					m.Kind += fmt.Sprintf(" at %d, to %s", m.Until.Size, cmp.Or(m.Successor, "nobody"))
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", m.Name, m.Kind, wire.Printable(m.URL), m.Log)
			}
			_ = table.Flush()
		})
		return nil
	})
}

func (c *cli) memberShow() *cobra.Command {
	return optional(withSetup("show [NAME]", "Print a member's entry, by default this node's, to send to the others", 1, func(_ context.Context, s *node.Setup, args []string) error {
		file, err := roster.Load(s)
		if err != nil {
			return err
		}
		var i int
		if len(args) > 0 {
			i, err = roster.Find(file, args[0])
		} else {
			var own string
			if own, err = s.PublicKey(); err == nil {
				if i = slices.Index(file.Keys(), own); i < 0 {
					err = failedCheck{fmt.Errorf("%s has no entry for this node; name a member", s.File("federation"))}
				}
			}
		}
		if err != nil {
			return err
		}
		m := file.Members[i]
		c.print(map[string]any{"member": listing(m)[0], "entry": m.TOML()}, func() { c.printf("%s", m.TOML()) })
		return nil
	}))
}

func readEntries(path string) (*roster.Entries, error) {
	if path == "-" {
		return roster.Read(os.Stdin, "standard input")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return roster.Read(f, path)
}

// addEntries returns the entries in some files, with what adding them does.
func addEntries(ctx context.Context, s *node.Setup, paths []string, opts roster.AddOptions) (members []federation.Member, all []listed, err error) {
	sent := make([]*roster.Entries, len(paths))
	for i, path := range paths {
		if sent[i], err = readEntries(path); err != nil {
			return nil, nil, err
		}
		members = append(members, sent[i].Members...)
	}
	outcomes, err := roster.Add(ctx, s, opts, sent...)
	if err != nil {
		return nil, nil, err
	}
	all = listing(members...)
	for i := range all {
		all[i].Outcome = outcomes[i]
	}
	return members, all, nil
}

func (c *cli) printOutcomes(all []listed, verb string) {
	for _, m := range all {
		c.printf("%s %s %s: %s\n", m.Name, verb, m.Outcome, m.Log)
		if m.Kind == "followed" {
			c.printf("  It has no addresses, so it is only followed over HTTP, at %s.\n", wire.Printable(m.URL))
		}
	}
}

const replaceUsage = "let an entry change that of the member with the same key"

func (c *cli) memberCheck() *cobra.Command {
	opts, connect := roster.AddOptions{DryRun: true}, false
	cmd := optional(several(withSetup("check [FILE...]", "Check the federation file, or entries before they are added; it changes nothing", 1, func(ctx context.Context, s *node.Setup, args []string) error {
		var members []federation.Member
		result, text := map[string]any{"ok": true, "file": s.File("federation")}, func() {}
		if len(args) == 0 {
			file, err := roster.Load(s)
			if err != nil {
				return err
			}
			members, result["members"], result["digest"] = file.Members, listing(file.Members...), file.Digest()
			text = func() {
				c.printf("%s is valid, and lists %s.\nMembers that agree have the same digest: %s\n", s.File("federation"), memberCount(len(members)), file.Digest())
			}
		} else {
			entries, all, err := addEntries(ctx, s, args, opts)
			if err != nil {
				return err
			}
			members, result["members"], text = entries, all, func() { c.printOutcomes(all, "would be") }
		}
		var report doctor.Report
		if connect {
			if report = doctor.Reach(ctx, members); ctx.Err() != nil {
				return ctx.Err()
			}
			result["ok"], result["checks"] = report.OK(), report
		}
		c.print(result, func() { text(); c.printChecks(report) })
		return verdict(report)
	})))
	cmd.Flags().BoolVar(&opts.Replace, "replace", false, replaceUsage)
	cmd.Flags().BoolVar(&connect, "connect", false, "also see that each URL and address answers with the entry's keys")
	return cmd
}

func (c *cli) memberAdd() *cobra.Command {
	var opts roster.AddOptions
	cmd := several(withSetup("add FILE...", "Add the entries in files, or in standard input with -, and reload", 1, func(ctx context.Context, s *node.Setup, args []string) error {
		_, all, err := addEntries(ctx, s, args, opts)
		if err != nil {
			return err
		}
		reloaded, err := takeEffect(ctx, s)
		if err != nil {
			return err
		}
		c.print(map[string]any{"file": s.File("federation"), "members": all, "reloaded": reloaded}, func() {
			c.printOutcomes(all, "is")
			c.printReloaded(reloaded)
		})
		return nil
	}))
	cmd.Flags().BoolVar(&opts.Replace, "replace", false, replaceUsage)
	return cmd
}

func (c *cli) memberRetire() *cobra.Command {
	var opts roster.RetireOptions
	var size limit
	var cmd *cobra.Command
	cmd = withSetup("retire NAME", "End a member's log at a tree, and reload", 1, func(ctx context.Context, s *node.Setup, args []string) error {
		switch opts.Name, opts.Size = args[0], size.n; {
		case cmd.Flag("root").Changed && (size.n == nil || !wire.IsHex(opts.Root, 64)):
			return usage(cmd, errors.New("--root is 64 lowercase hex digits, and needs --size; copy the command that the first member's printed"))
		case cmd.Flag("successor").Changed && opts.Successor == "":
			return usage(cmd, errors.New("--successor is empty"))
		}
		r, err := roster.Retire(ctx, s, opts)
		if err != nil {
			return err
		}
		var reloaded *node.Reloaded
		if !opts.DryRun {
			if reloaded, err = takeEffect(ctx, s); err != nil {
				return err
			}
		}
		m := r.Member
		same := fmt.Sprintf("sjnode member retire %s --size %d --root %s", m.Name, m.Until.Size, m.Until.Root)
		if m.Successor != "" {
			same += " --successor " + m.Successor
		}
		if opts.Force {
			same += " --force"
		}
		c.print(map[string]any{
			"file": s.File("federation"), "member": listing(m)[0], "changed": r.Changed && !opts.DryRun, "notes": append([]string{}, r.Notes...), "command": same, "reloaded": reloaded,
		}, func() {
			for _, note := range r.Notes {
				c.note("note: " + wire.Printable(note))
			}
			if opts.DryRun {
				c.printf("Nothing was changed. To retire %s, every member runs:\n  %s\n", m.Name, same)
				return
			}
			c.printf("%s is retired at size %d.\n", m.Name, m.Until.Size)
			c.printReloaded(reloaded)
			c.printf("Every member must end it at the same tree, with:\n  %s\n", same)
		})
		return nil
	})
	cmd.Flags().StringVar(&opts.Successor, "successor", "", "the `member` that inherits its operators and opened bundles")
	cmd.Flags().Var(&size, "size", "the `number` of its entries that count (default: from the running node)")
	cmd.Flags().StringVar(&opts.Root, "root", "", "the `hash` of the tree of that size (default: from the running node)")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "take a root that this node's copy contradicts, or correct an earlier retirement")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only print the command for all to agree on")
	return cmd
}
