package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/recovery"
)

// choiceTimeout is long, since a choice reads every log once.
const choiceTimeout = 6 * time.Hour

func (c *cli) restore() *cobra.Command {
	var dir string
	var opts node.RestoreOptions
	cmd := command("restore FILE", `Make a node from a backup; "-" is standard input. It signs nothing until you resume or retire it`, 1, func(ctx context.Context, args []string) error {
		r, err := withArchive(ctx, args[0], func(in io.Reader) (*node.Restored, error) { return node.Restore(dir, in, opts) })
		if err != nil {
			return err
		}
		c.print(r, func() {
			c.describeArchive("Restored to "+dir+" a backup", &r.Archive)
			for _, note := range r.Notes {
				c.printf("note: %s\n", note)
			}
			c.printf("\nSee that the old node is stopped for good. Then start this one, which signs and serves nothing until you choose:\n  %s\n  sjnode restore status --dir %s\n",
				local.RunCommand(dir), local.Word(dir))
		})
		return nil
	})
	dirFlag(cmd, &dir)
	cmd.Flags().StringVar(&opts.KeyFile, "log-key", "", "your copy of log.key, if neither the archive nor the directory has that `file`")
	cmd.AddCommand(c.restoreStatus(),
		c.choice("resume", "Let a restored node go on with its log", "resume although the log may fork, or a withdrawal be missing"),
		c.choice("retire", "End a restored node's log for good, and serve what it holds", "retire although a member may hold more"))
	return cmd
}

func askRestored[T any](ctx context.Context, dir, route string) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, choiceTimeout)
	defer cancel()
	response, err := local.Post(ctx, dir, "/admin/restore/"+route, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := &client.Error{Status: response.StatusCode, Message: response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal)
		return nil, refusal
	}
	reply := new(T)
	return reply, json.NewDecoder(response.Body).Decode(reply)
}

func (c *cli) restoreStatus() *cobra.Command {
	var dir string
	cmd := command("status", "Show what each member holds of a restored node's log; exit 1 while resuming would be refused", 0, func(ctx context.Context, _ []string) error {
		s, err := askRestored[recovery.Standing](ctx, dir, "status")
		if err != nil {
			return err
		}
		if c.print(s, func() { c.printStanding(s) }); len(s.Obstacles) > 0 || s.Barred != "" {
			return exitCode(exitRefused)
		}
		return nil
	})
	dirFlag(cmd, &dir)
	return cmd
}

func (c *cli) printStanding(s *recovery.Standing) {
	if !s.Waiting {
		c.printf("This node is not waiting after a restore. Its log has %d entries.\n", s.Size)
		return
	}
	c.printf("This node signs and serves nothing, since %s.\nIts log had %d entries, and has %d now", s.Reason, s.From, s.Size)
	if s.SignedAt != "" {
		c.printf(", the last signed at %s", s.SignedAt)
	}
	c.printf(".\n\n")
	if len(s.Members) > 0 {
		table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "MEMBER\tHOLDS OF THIS LOG")
		for _, m := range s.Members {
			holds := map[bool]string{true: "keeps no copy", false: "has not answered"}[m.Heard]
			if m.Holds != nil {
				holds = fmt.Sprint(*m.Holds, " entries")
			}
			fmt.Fprintf(table, "%s\t%s\n", m.Name, holds)
		}
		fmt.Fprintln(table)
		_ = table.Flush()
	}
	for _, obstacle := range s.Obstacles {
		c.printf("problem: %s\n", obstacle)
	}
	switch {
	case s.Barred != "":
		c.printf("It cannot resume: %s.\nIf that lasts, run \"sjnode restore retire\".\n", s.Barred)
	case len(s.Obstacles) > 0:
		c.printf("Wait and ask again, run \"sjnode restore retire\", or take the risk with \"sjnode restore resume --force\".\n")
	default:
		c.printf("Nothing within reach shows a later head. \"sjnode restore resume\" goes on from here, which forks the log only if the old node\n" +
			"gave out a receipt that reached no member. If it ran while cut off from them all, run \"sjnode restore retire\".\n")
	}
}

func (c *cli) choice(name, short, forceUsage string) *cobra.Command {
	var dir string
	var force bool
	cmd := command(name, short, 0, func(ctx context.Context, _ []string) error {
		r, err := askRestored[recovery.Chosen](ctx, dir, fmt.Sprint(name, "?force=", force))
		if err == nil {
			c.print(r, func() { c.printChosen(r, name == "retire") })
		}
		return err
	})
	dirFlag(cmd, &dir)
	cmd.Flags().BoolVar(&force, "force", false, forceUsage)
	return cmd
}

func (c *cli) printChosen(r *recovery.Chosen, retired bool) {
	c.printf("The log has %s at %d entries, of which %d came back from peers.\n", map[bool]string{true: "ended", false: "resumed"}[retired], r.Size, r.Size-r.From)
	for _, line := range []struct {
		count int
		what  string
	}{
		{r.Rounds.Opened, "Rounds that had opened since"},
		{r.Rounds.Withdrawn, "Rounds that had been withdrawn since"},
		{r.Rounds.Answers, "Verdicts counted and paid again"},
		{r.Rounds.Leases, "Jobs taken back from verifiers, at no cost to them"},
		{r.Rounds.Lost, "Sealed bundles whose files are gone, and whose authors must send them again"},
		{r.Rounds.Unopenable, "Bundles and verdicts that were sealed since, and are lost"},
		{r.Rounds.Unattended, "Bundles that came and opened since, and get no further jobs (the node's log names them, and their authors)"},
	} {
		if line.count > 0 {
			c.printf("%s: %d\n", line.what, line.count)
		}
	}
	for _, origin := range r.Renounced {
		c.printf("Its witness key cosigns %s no more. For a new key, change witnessing.name.\n", origin)
	}
	c.printf("Repeat any grant or removal of another member's words since the backup, and any takedown that no member holds.\n")
	if retired && r.Name != "" {
		c.printf("\nSet up a new node, and have every member, that one too, run this. Keep this node up until the new one has its files.\n")
		c.printf("  sjnode member retire %s --successor NEW%s\n", r.Name, retireAt(r))
	}
}

// retireAt leaves the end of a log that has forked to the members.
func retireAt(r *recovery.Chosen) string {
	if r.Barred != "" {
		return ""
	}
	return fmt.Sprintf(" --size %d --root %s", r.Size, r.Root)
}
