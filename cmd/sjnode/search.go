package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/mcp"
)

func (c *cli) search() *cobra.Command {
	var urls nodes
	var q client.SearchQuery
	var follow bool
	cmd := command("search [WORD...]", "Find claims, or follow them as they come", 0, func(ctx context.Context, words []string) error {
		api, err := urls.client()
		if q.Words = strings.Join(words, " "); err != nil {
			return err
		} else if follow {
			return c.follow(ctx, api, q)
		}
		page, err := api.Search(ctx, q)
		if err != nil {
			return err
		}
		c.print(page, func() {
			c.showResults(page)
			switch {
			case page.Before != nil:
				c.sayf("For older claims, add --before %s", *page.Before)
			case q.Cursor != "":
				c.sayf("To read on, use --cursor %s", page.Cursor)
			case len(page.Claims) == 0:
				c.sayf("No claim matches.")
			}
		})
		return nil
	})
	urls.flag(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&q.Fields, "field", nil, "only in this `field`, such as number-theory")
	flags.StringSliceVar(&q.Types, "type", nil, "only of this `type`, such as empirical")
	flags.StringSliceVar(&q.Statuses, "status", nil, "only with every one of these `statuses`, such as reproduced,reviewed")
	flags.StringSliceVar(&q.Authors, "author", nil, "only by this `operator`")
	flags.StringSliceVar(&q.DependsOn, "depends-on", nil, "only those that depend on this `claim`")
	flags.StringVar(&q.Cursor, "cursor", "", `read on from this `+"`cursor`"+`, oldest first; "start" is before every claim`)
	flags.StringVar(&q.Before, "before", "", "read back from this `cursor`")
	flags.IntVar(&q.Limit, "limit", 20, "claims in a page, 100 at most")
	flags.BoolVar(&follow, "follow", false, "print matches as they come, until stopped; with --json, one page on each line")
	cmd.MarkFlagsMutuallyExclusive("before", "cursor")
	cmd.MarkFlagsMutuallyExclusive("before", "follow")
	noWords := cmd.Args
	cmd.Args = func(cmd *cobra.Command, _ []string) error { return noWords(cmd, nil) }
	return cmd
}

func (c *cli) follow(ctx context.Context, api *client.Client, q client.SearchQuery) error {
	if _, err := api.Federation(ctx); err != nil { // for the other members' URLs
		return err
	}
	var cursor string
	defer func() {
		if cursor != "" {
			c.note("To go on from here, use --cursor " + printable([]any{cursor})[0].(string))
		}
	}()
	for page, err := range api.Follow(ctx, q) {
		if ctx.Err() != nil {
			break
		} else if err != nil {
			return err
		}
		if cursor == "" && q.Cursor == "" {
			c.note("Waiting for claims.")
		}
		if cursor = page.Cursor; !c.json {
			c.showResults(page)
		} else if len(page.Claims) > 0 {
			_ = json.NewEncoder(c.stdout).Encode(page)
		}
	}
	return nil
}

func (c *cli) showResults(page *client.SearchResults) {
	if page.Restarted {
		c.note("This node does not know that cursor, so the search starts again.")
	}
	for _, r := range page.Claims {
		c.sayf("%s  %s", r.ID, strings.Join(r.Statuses, ", "))
		if r.Statement == "" {
			c.sayf("  Its files are %s.", r.FilesState)
		} else {
			c.quoteText(r.Statement)
			c.sayf("  In %s (%s)", r.Title, strings.Join(r.Fields, ", "))
		}
		c.sayf("")
	}
}

func (c *cli) mcp() *cobra.Command {
	var urls nodes
	cmd := command("mcp", "Serve the record to a model, read-only, as an MCP server on standard input and output", 0, func(ctx context.Context, _ []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		// It learns where to fail over to. A node that is down is reported by each tool.
		go func() { _, _ = api.Federation(ctx) }()
		return mcp.Stdio(ctx, api)
	})
	urls.flag(cmd)
	return cmd
}
