package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxPages bounds --all, since a book could claim to have no end.
const maxPages = 250

const heldUntil = "held until the organization has done 2 jobs"

func (c *cli) adminGrant(dir *string) *cobra.Command {
	var reference string
	cmd := command("grant OPERATOR AMOUNT", "Mint credit for an operator in this node's book", 2, func(ctx context.Context, args []string) error {
		if err := operatorID(args[0]); err != nil {
			return err
		}
		amount, err := creditArgument(args[1])
		if err != nil {
			return err
		}
		if reference == "" {
			reference = rand.Text()
		}
		book, err := node.Grant(ctx, *dir, args[0], reference, amount)
		if err != nil && !errors.As(err, new(*client.Error)) {
			return fmt.Errorf("%w\nto try again without granting twice, add --reference %s", err, wire.Quote(reference))
		} else if err != nil {
			return err
		}
		c.print(map[string]any{"operator": args[0], "amount": amount, "reference": reference, "balance": book.Balance, "held": book.Held}, func() {
			c.printf("Granted %d to %s, with the reference %s\nIn this node's book it has %d to spend, and %d %s.\n",
				amount, args[0], wire.Quote(reference), book.Balance, book.Held, heldUntil)
		})
		return nil
	})
	cmd.Flags().StringVar(&reference, "reference", "", "a `name` for the grant, which the operator sees; a repeat with the same one changes nothing")
	return cmd
}

func (c *cli) credit() *cobra.Command {
	var a agent
	var all bool
	cmd := command("credit", "Show your credit, and its movements in every member's book", 0, func(ctx context.Context, _ []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		agent, err := api.Agent(ctx, key, client.Stamp{})
		if err != nil {
			return err
		}
		s, err := agent.Statement(ctx, client.StatementQuery{})
		if err == nil && all {
			err = readOlder(ctx, agent, s)
		}
		if err == nil {
			c.print(s, func() { c.printStatement(s) })
		}
		return err
	})
	a.flags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "show more than each book's last 100 movements")
	cmd.AddCommand(c.creditPrices())
	return cmd
}

func (c *cli) creditPrices() *cobra.Command {
	var urls nodes
	cmd := command("prices", "Show what a member charges for work, and pays for jobs", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		prices, err := api.Prices(ctx)
		if err == nil {
			c.print(prices, func() { c.printPrices(prices) })
		}
		return err
	})
	urls.flag(cmd)
	return cmd
}

func (c *cli) printPrices(p *client.Prices) {
	c.printf("A bundle prepays its jobs, and each pays its verifier:\n")
	table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
	for _, pool := range slices.Sorted(maps.Keys(p.Rates)) {
		fmt.Fprintf(table, "  reproduction or proof_check, %s\t%d a declared hour\n", wire.Printable(pool), p.Rates[pool])
	}
	for _, kind := range slices.Sorted(maps.Keys(p.Pay)) {
		unit := ""
		if kind == "replication" {
			unit = " a declared hour"
		}
		fmt.Fprintf(table, "  %s\t%d%s\n", wire.Printable(kind), p.Pay[kind], unit)
	}
	_ = table.Flush()
	c.printf("A challenge costs %d, and an addendum %d.\nFree bundles left here for invited operators: %d\n", p.Challenge, p.Addendum, p.SeedBundles)
}

// readOlder adds the later pages to a statement. A book that stops answering is
// left with More set.
func readOlder(ctx context.Context, agent *client.Agent, s *client.Statement) error {
	for range maxPages - 1 {
		before, open := map[string]uint64{}, map[string]*client.Book{}
		for i, book := range s.Books {
			if before[book.Log] = 1; book.More && len(book.Movements) > 0 {
				before[book.Log], open[book.Log] = book.Movements[len(book.Movements)-1].Number, &s.Books[i]
			}
		}
		if len(open) == 0 {
			break
		}
		page, err := agent.Statement(ctx, client.StatementQuery{Before: before})
		if err != nil {
			return err
		}
		grew := false
		for _, older := range page.Books {
			if book := open[older.Log]; book != nil {
				book.Movements, book.More, grew = append(book.Movements, older.Movements...), older.More, true
			}
		}
		if !grew {
			break
		}
	}
	return nil
}

func (c *cli) printStatement(s *client.Statement) {
	c.printf("Operator %s\nBalance: %d\n", wire.Printable(s.Operator), s.Balance)
	if s.Held != 0 {
		c.printf("Granted: %d, %s\n", s.Held, heldUntil)
	}
	for _, m := range s.Unreached {
		c.printf("The book of %s was not reached, and is not counted.\n", wire.Printable(m.Name))
	}
	for _, book := range s.Books {
		if len(book.Movements) == 0 {
			continue
		}
		c.printf("\nThe book of %s: balance %d, held %d\n", wire.Printable(book.Name), book.Balance, book.Held)
		if book.More {
			c.printf("  There are older movements; --all asks for them.\n")
		}
		table := tabwriter.NewWriter(c.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "  TIME\tKIND\tAMOUNT\tHELD\tBALANCE\tFOR")
		for _, m := range slices.Backward(book.Movements) {
			if m.Subsidy != 0 {
				m.For += fmt.Sprintf(" (%s subsidy %+d)", m.Source, m.Subsidy)
			}
			fmt.Fprintf(table, "  %s\t%s\t%+d\t%+d\t%d\t%s\n", wire.Printable(m.Time), wire.Printable(m.Kind), m.Amount, m.Held, m.Balance, wire.Printable(m.For))
		}
		_ = table.Flush()
	}
}
