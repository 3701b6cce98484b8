package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/node"
)

func (c *cli) moderationCommands(dir *string) []*cobra.Command {
	var cursor string
	queue := command("queue", "List what waits for you to keep or remove it, oldest first", 0, func(ctx context.Context, _ []string) error {
		return showOne(ctx, c, cursor, func(ctx context.Context, cursor string) (*moderation.Page, error) {
			return node.ModerationQueue(ctx, *dir, cursor)
		}, c.showQueue)
	})
	cursorFlag(queue, &cursor)
	decide := func(use, short string, keep bool) *cobra.Command {
		return command(use, short, 1, func(ctx context.Context, args []string) error {
			return showOne(ctx, c, args[0], func(ctx context.Context, id string) (*moderation.Moderated, error) {
				return node.Moderate(ctx, *dir, id, keep)
			}, func(m *moderation.Moderated) {
				c.sayf("%s %s", map[bool]string{true: "Kept", false: "Removed"}[keep], m.ID)
				for _, log := range m.KeptBy {
					c.sayf(`Another entry, on the log of %s, keeps the same words. "sjnode admin remove-words %s" erases them here.`, describe(memberOf(ctx, localClient(*dir), log)), m.Digest)
				}
			})
		})
	}
	return []*cobra.Command{
		queue, decide("keep ID", "Keep something in the queue, so that every member shows it", true),
		decide("remove ID", "Remove something that this node logged or holds, for good, from every member", false),
	}
}

func (c *cli) showQueue(page *moderation.Page) {
	for _, item := range page.Items {
		c.sayf("%s\nwaiting since %s: %s; %s meanwhile", item.ID, item.Since, item.Why, map[bool]string{true: "shown", false: "not shown"}[item.Shown])
		if item.Text == "" {
			c.sayf("  This node does not have the text.")
		} else {
			c.quoteText(item.Text)
		}
		for _, flag := range item.Flags {
			if c.sayf("flagged as %s by %s, of %s", flag.Reason, flag.Operator, flag.Organization); flag.Note != "" {
				c.quoteText(flag.Note)
			}
		}
		c.sayf("")
	}
	var waiting uint64
	for _, count := range page.Waiting {
		waiting += count
	}
	c.sayf("Waiting: %d", waiting)
	c.printNext(page.Next)
}
