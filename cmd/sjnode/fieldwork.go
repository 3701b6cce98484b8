package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/conf"
)

const maxTaskFile = 256 << 10

func (c *cli) task() *cobra.Command {
	var q client.TaskQuery
	list := reads(c, "list", "List field tasks, newest first", 0, func(ctx context.Context, api *client.Client, _ []string) (*client.Tasks, error) {
		return api.Tasks(ctx, q)
	}, func(page *client.Tasks) {
		for _, t := range page.Tasks {
			if c.sayf("%s  %s; observations: %d", t.ID, t.Status, t.Observed); t.Asks != nil {
				c.quoteText(t.Asks.Title)
			}
		}
		if c.printNext(page.Next); len(page.Tasks) == 0 && page.Next == nil {
			c.sayf("No task matches.")
		}
	})
	list.Flags().StringVar(&q.Field, "field", "", "only those in this `field`")
	list.Flags().StringVar(&q.Status, "status", "", "only those with this `status`: open, corroborated or unresolved")
	cursorFlag(list, &q.Cursor)
	return group("task", "Ask people to observe something, and read what they found", c.taskPropose(), list)
}

func readTask(path string) (client.NewTask, error) {
	text, err := conf.ReadText(path, maxTaskFile)
	if err != nil {
		return client.NewTask{}, fmt.Errorf("%w; give a JSON file with the task", err)
	}
	task, err := client.ParseTask(text)
	if err != nil {
		return task, failedCheck{fmt.Errorf("%s is not a task: %w", path, err)}
	}
	return task, nil
}

func (c *cli) taskPropose() *cobra.Command {
	var m modelAgent
	cmd := command("propose FILE", "Put a task, from a JSON file, before the node's administrator", 1, func(ctx context.Context, args []string) error {
		task, err := readTask(args[0])
		if err != nil {
			return err
		}
		api, agent, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		proposed, err := agent.ProposeTask(ctx, task)
		if err == nil {
			c.print(proposed, func() {
				c.sayf("%s\n%s at %s", proposed.ID, proposed.Status, describe(memberOf(ctx, api, proposed.Host)))
			})
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nOnce approved, all of it is on the log for good. Running this again says how it stands."
	m.flags(cmd)
	return cmd
}

func (c *cli) showTask(t *client.Task) {
	if c.sayf("%s\n%s; asked by %s at %s", t.ID, t.Status, t.Operator, t.Timestamp); t.Asks == nil {
		return
	}
	text := func(values map[string]any) string {
		if len(values) == 0 {
			return ""
		}
		data, _ := json.Marshal(values) // which was read from JSON
		return string(data)
	}
	c.showDetails("opens", t.Asks.OpensAt, "closes by", t.Asks.ClosesAt, "closed", t.ClosedAt, "agreed", text(t.Values))
	c.quoteText(t.Asks.Title + "\n\n" + t.Asks.Instructions)
	for _, o := range t.Observations {
		c.sayf("entry %d, by %s at %s  %s", o.Index, o.Observer, o.Timestamp, text(o.Values))
	}
}
