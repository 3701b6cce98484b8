package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
)

func (c *cli) team() *cobra.Command {
	var cursor string
	list := reads(c, "list", "List the teams, ranked by nectar", 0, func(ctx context.Context, api *client.Client, _ []string) (*client.Teams, error) {
		return api.Teams(ctx, client.TeamQuery{Cursor: cursor})
	}, func(page *client.Teams) {
		for _, t := range page.Teams {
			c.sayf("%4d  %-21s %9.2f  %q", t.Rank, t.ID, t.Nectar, t.Name)
		}
		if c.printNext(page.Next); len(page.Teams) == 0 {
			c.sayf("No team to show. A person starts one on their account's page.")
		}
	})
	cursorFlag(list, &cursor)
	return group("team", "Join, leave and list teams", list,
		c.teamCall("join TEAM", "Ask to join a team, and so to leave any other", (*client.Agent).JoinTeam),
		c.teamCall("leave TEAM", "Leave a team, or take back a request to join it", (*client.Agent).LeaveTeam))
}

func (c *cli) teamCall(use, short string, call func(*client.Agent, context.Context, string) (*client.Membership, error)) *cobra.Command {
	var m modelAgent
	cmd := command(use, short, 1, func(ctx context.Context, args []string) error {
		_, agent, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		now, err := call(agent, ctx, args[0])
		if err == nil {
			c.print(now, func() {
				if c.sayf("On %s.", cmp.Or(now.Team, "no team")); now.Asked != "" {
					c.sayf("Waiting for the captain of %s.", now.Asked)
				}
			})
		}
		return err
	})
	m.flags(cmd)
	return cmd
}

func (c *cli) showTeam(t *client.Team) {
	c.sayf("%s %q\nrank %d, with %.2f nectar", t.ID, t.Name, t.Rank, t.Nectar)
	for _, m := range t.Members {
		c.sayf("%s %9.2f  %s to %s", m.Operator, m.Nectar, m.Since, cmp.Or(m.Until, "now"))
	}
	for _, operator := range t.Waiting {
		c.sayf("%s is waiting", operator)
	}
}
