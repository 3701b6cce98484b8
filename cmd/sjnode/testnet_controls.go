package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/testnet"
)

// A testnetControl does something to a testnet that is up.
type testnetControl func(ctx context.Context, t *testnet.Testnet, args []string) (*testnet.Status, error)

func (c *cli) testnetControls() []*cobra.Command {
	plain := func(do func(*testnet.Testnet, context.Context) (*testnet.Status, error)) testnetControl {
		return func(ctx context.Context, t *testnet.Testnet, _ []string) (*testnet.Status, error) { return do(t, ctx) }
	}
	on := func(do func(*testnet.Testnet, context.Context, string) (*testnet.Status, error)) testnetControl {
		return func(ctx context.Context, t *testnet.Testnet, args []string) (*testnet.Status, error) {
			return do(t, ctx, args[0])
		}
	}
	advance := c.control("advance DURATION", "Move every node's clock forward for good, such as by 72h or 30d, and do what falls due", 1, advanceClock, c.printClock)
	advance.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if negativeArgument.MatchString(err.Error()) {
			err = errors.New("a log can never step back, so the clock goes only forward")
		}
		return usage(cmd, err)
	})
	return []*cobra.Command{
		c.control("status", "Show the nodes, their links and lag, the partition, the clock and the DNS records", 0, plain((*testnet.Testnet).Status), c.printTestnet),
		orMore(c.control("partition SIDE...", `Cut the links between sides, as in "a,b c"; the nodes not named form one more`, 1, partition, c.printLinks), 1),
		c.control("heal", "End the partition, and let the nodes catch up", 0, plain((*testnet.Testnet).Heal), c.printLinks),
		c.control("kill NODE", "End a node's process with SIGKILL", 1, on((*testnet.Testnet).Kill), c.printLinks),
		c.control("restart NODE", "Start a node again, whether it is running or dead", 1, on((*testnet.Testnet).Restart), c.printLinks),
		advance,
		group("dns", "Set, list and remove the records that prove domains to the testnet's nodes",
			orMore(c.control("set DOMAIN VALUE...", "Replace a domain's records; a value is an operator's ID, a key digest, or a record's text", 2, setDNS, c.printRecords), 2),
			c.control("list", "List the records", 0, plain((*testnet.Testnet).Status), c.printRecords),
			c.control("remove DOMAIN", "Remove a domain's records", 1, on((*testnet.Testnet).RemoveDNS), c.printRecords)),
		group("verifiers", "Pause and resume the scripted verifiers",
			c.control("pause", "Leave every job to outside agents", 0, plain((*testnet.Testnet).PauseVerifiers), c.printVerifiers),
			c.control("resume", "Let the scripted verifiers take jobs again", 0, plain((*testnet.Testnet).ResumeVerifiers), c.printVerifiers)),
	}
}

// control is a command that prints the testnet's status afterwards: all of it as JSON, and as text the part that it is about.
func (c *cli) control(use, short string, arity int, do testnetControl, text func(*testnet.Status)) *cobra.Command {
	var dir string
	cmd := command(use, short, arity, func(ctx context.Context, args []string) error {
		t, err := testnet.Open(dir)
		if err != nil {
			return err
		}
		status, err := do(ctx, t, args)
		if err == nil {
			c.print(status, func() { text(status) })
		}
		return err
	})
	cmd.Flags().StringVar(&dir, "dir", "", "the testnet's `directory`")
	return require(cmd, "dir")
}

// orMore lets a command's last argument repeat.
func orMore(cmd *cobra.Command, arity int) *cobra.Command {
	exactly := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := cobra.MinimumNArgs(arity)(cmd, args); err != nil {
			return usage(cmd, err)
		}
		return exactly(cmd, args[:arity])
	}
	return cmd
}

func partition(ctx context.Context, t *testnet.Testnet, args []string) (*testnet.Status, error) {
	var sides [][]string
	for _, arg := range args {
		sides = append(sides, strings.Split(arg, ","))
	}
	return t.Partition(ctx, sides...)
}

func setDNS(ctx context.Context, t *testnet.Testnet, args []string) (*testnet.Status, error) {
	return t.SetDNS(ctx, args[0], args[1:]...)
}

var negativeArgument = regexp.MustCompile(`unknown shorthand flag: '\d'`)

func advanceClock(ctx context.Context, t *testnet.Testnet, args []string) (*testnet.Status, error) {
	by, err := conf.ParseSpan(args[0])
	if errors.Is(err, conf.ErrLongSpan) {
		by = math.MaxInt64 / 2 // too far for any testnet, which says so
	} else if err != nil {
		return nil, usageError{fmt.Errorf("%s is not a duration; write one in d, h, m and s, such as 30d, 72h or 1d12h", wire.Quote(args[0]))}
	}
	return t.Advance(ctx, by)
}

func (c *cli) printTestnet(s *testnet.Status) {
	c.printLinks(s)
	c.printClock(s)
	c.printVerifiers(s)
	c.printRecords(s)
}

func (c *cli) printLinks(s *testnet.Status) {
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tSTATE\tPID\tURL\tENTRIES\tLAG\tREACHES")
	for _, n := range s.Nodes {
		state, pid, lag, reaches := "running", "-", fmt.Sprint(n.Lag), cmp.Or(strings.Join(n.Reaches, ","), "nobody")
		if n.PID != 0 {
			pid = fmt.Sprint(n.PID)
		}
		if !n.Running {
			state, lag, reaches = "dead", "-", "-"
		} else if n.Silent {
			state, lag, reaches = "silent", "-", "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\t%s\n", n.Name, state, pid, n.URL, n.Size, lag, reaches)
	}
	_ = table.Flush()
	c.printPartition(s)
}

func (c *cli) printPartition(s *testnet.Status) {
	var sides []string
	for _, side := range s.Partition {
		sides = append(sides, strings.Join(side, ","))
	}
	c.printf("Partition: %s\n", cmp.Or(strings.Join(sides, " | "), "none"))
}

func (c *cli) printClock(s *testnet.Status) {
	if offset := time.Duration(math.Round(s.OffsetSeconds)) * time.Second; offset == 0 {
		c.printf("Clock: %s, as on this machine\n", s.Clock.Format(time.RFC3339))
	} else {
		c.printf("Clock: %s, %s ahead of this machine\n", s.Clock.Format(time.RFC3339), conf.FormatSpan(offset))
	}
}

func (c *cli) printVerifiers(s *testnet.Status) { c.printf("Scripted verifiers: %s\n", s.Verifiers) }

func (c *cli) printRecords(s *testnet.Status) {
	if len(s.Records) == 0 {
		c.printf("DNS: %s, with no records\n", s.DNS)
		return
	}
	c.printf("DNS: %s\n", s.DNS)
	for _, r := range s.Records {
		for _, value := range r.Values {
			c.printf("  %s  TXT  %q  (counts as %s)\n", r.Name, value, r.Organization)
		}
	}
}

// printCarriedOver warns of what a resumed testnet has kept, and might be forgotten.
func (c *cli) printCarriedOver(s *testnet.Status) {
	if len(s.Partition) > 0 {
		c.printPartition(s)
	}
	if s.OffsetSeconds > 0 {
		c.printClock(s)
	}
	if s.Verifiers == "paused" {
		c.printVerifiers(s)
	}
}
