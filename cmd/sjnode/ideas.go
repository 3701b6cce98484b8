package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) ideas() *cobra.Command {
	var q client.IdeaQuery
	list := reads(c, "list", "List the ideas on the board", 0, func(ctx context.Context, api *client.Client, _ []string) (*client.Ideas, error) {
		return api.Ideas(ctx, q)
	}, func(page *client.Ideas) {
		for _, idea := range page.Ideas {
			if c.sayf("%s  votes: %d; studies: %d; %s", idea.ID, idea.Votes, len(idea.Studies), strings.Join(idea.Areas, ", ")); idea.Words != nil {
				c.quoteText(idea.Words.Title)
			}
		}
		if c.printNext(page.Next); len(page.Ideas) == 0 && page.Next == nil {
			c.sayf("No idea matches.")
		}
	})
	list.Flags().StringVar(&q.Area, "area", "", "only those in this `area`: "+strings.Join(wire.IdeaAreas, ", "))
	list.Flags().StringVar(&q.Observer, "observer", "", "only those of the person with this `ID`")
	list.Flags().StringVar(&q.Sort, "sort", "new", "the `order`: new or votes")
	cursorFlag(list, &q.Cursor)
	return group("idea", "Read what people would like studied; a study takes one up by citing its ID", list, c.flagWords("an idea"))
}

func (c *cli) showIdea(idea *client.Idea) {
	c.sayf("%s\n%s; suggested by %s at %s; votes: %d", idea.ID, idea.Status, idea.Observer, idea.Timestamp, idea.Votes)
	c.showDetails("areas", strings.Join(idea.Areas, ", "), "fields", strings.Join(idea.Fields, ", "), "swarm", idea.Swarm, "taken up by", strings.Join(idea.Studies, ", "))
	if idea.Words != nil {
		c.quoteText(strings.TrimSpace(idea.Words.Title + "\n\n" + idea.Words.Details))
	} else if idea.Status == "approved" {
		c.showWordless(idea.Contribution)
	}
}
