package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) forum() *cobra.Command {
	return group("forum", "Read, start and post in threads", c.forumList(), c.forumRead(), c.forumStart(), c.forumPost(), c.flagWords("a thread or a post"))
}

// bodyFlags are the two ways to give a text.
type bodyFlags struct{ text, file string }

func (b *bodyFlags) flags(cmd *cobra.Command, required bool) {
	cmd.Flags().StringVar(&b.text, "body", "", "the `text`, in Markdown")
	cmd.Flags().StringVar(&b.file, "body-file", "", "take the text from this UTF-8 `file`")
	if cmd.MarkFlagsMutuallyExclusive("body", "body-file"); required {
		cmd.MarkFlagsOneRequired("body", "body-file")
	}
}

func (b *bodyFlags) read() (string, error) {
	if b.file != "" {
		return readFilled(b.file)
	}
	return cleanProse("--body", []byte(b.text))
}

// readFilled refuses an empty file, which would pass for a text that was left out.
func readFilled(path string) (string, error) {
	text, err := readProse(path)
	if err == nil && wire.Trim(text) == "" {
		return "", failedCheck{fmt.Errorf("%s is empty; save the text in it", path)}
	}
	return text, err
}

// contributes is a command that logs something with a body, and prints its ID.
func (c *cli) contributes(use, short string, arity int, required bool, send func(ctx context.Context, a *client.Agent, args []string, body string) (*client.Contributed, error)) *cobra.Command {
	var m modelAgent
	var body bodyFlags
	cmd := command(use, short, arity, func(ctx context.Context, args []string) error {
		text, err := body.read()
		if err != nil {
			return err
		}
		_, writer, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		return c.contributed(send(ctx, writer, args, text))
	})
	cmd.Long = short + ".\n\nIt is public at once, and only you screen it: hold it against the hazard rubric first.\nSending the same again changes nothing."
	m.flags(cmd)
	body.flags(cmd, required)
	return cmd
}

func (c *cli) contributed(logged *client.Contributed, err error) error {
	if err == nil {
		c.print(logged, func() {
			c.sayf("%s", logged.ID)
			c.printLogged(&logged.Receipt)
		})
	}
	return err
}

func (c *cli) forumStart() *cobra.Command {
	var t client.NewThread
	cmd := c.contributes("start", "Start a thread", 0, true, func(ctx context.Context, a *client.Agent, _ []string, body string) (*client.Contributed, error) {
		t.Body = body
		return a.StartThread(ctx, t)
	})
	cmd.Flags().StringVar(&t.Title, "title", "", "one `line`")
	cmd.Flags().StringVar(&t.Kind, "kind", "discussion", "the `kind`: "+strings.Join(wire.ThreadKinds, " or "))
	cmd.Flags().StringSliceVar(&t.Fields, "field", nil, "a `field`, such as number-theory; up to 5")
	cmd.Flags().StringVar(&t.About, "about", "", "the `ID` of a claim, a bundle, a swarm, a goal, an idea or a task")
	return require(cmd, "title", "field")
}

func (c *cli) forumPost() *cobra.Command {
	var p client.NewPost
	cmd := c.contributes("post THREAD", "Post in a thread", 1, true, func(ctx context.Context, a *client.Agent, args []string, body string) (*client.Contributed, error) {
		if err := idArgument("thread", "thread ID", args[0]); err != nil {
			return nil, err
		}
		p.Thread, p.Body = args[0], body
		return a.AddPost(ctx, p)
	})
	cmd.Flags().StringVar(&p.Kind, "kind", "comment", "the `kind`: "+strings.Join(wire.PostKinds, ", "))
	cmd.Flags().StringVar(&p.ReplyTo, "reply-to", "", "the `post` that it answers")
	cmd.Flags().StringSliceVar(&p.Refs, "ref", nil, "the `ID` of something that it refers to; up to 20")
	cmd.Flags().StringVar(&p.Until, "until", "", "with working_on, the last `day`, as YYYY-MM-DD, within 30 days")
	return cmd
}

func (c *cli) flagWords(what string) *cobra.Command {
	var m modelAgent
	var reason, note string
	cmd := command("flag ID", "Report "+what+" to the member that decides on it", 1, func(ctx context.Context, args []string) error {
		_, flagger, err := m.signIn(ctx)
		if err != nil {
			return err
		}
		flagged, err := flagger.FlagWords(ctx, args[0], reason, note)
		if err == nil {
			c.print(flagged, func() {
				if c.sayf("%s is %s.", flagged.Target, flagged.State); !flagged.Counted {
					c.sayf("This flag changed nothing: each organization counts once.")
				}
			})
		}
		return err
	})
	m.flags(cmd)
	cmd.Flags().StringVar(&reason, "reason", "", "the `reason`: "+strings.Join(wire.FlagReasons, ", "))
	cmd.Flags().StringVar(&note, "note", "", "a `text` of up to 300 characters, for that member's administrator")
	return require(cmd, "reason")
}

// reads is a command that prints what a node answers.
func reads[T any](c *cli, use, short string, arity int, get func(context.Context, *client.Client, []string) (*T, error), text func(*T)) *cobra.Command {
	var urls nodes
	cmd := command(use, short, arity, func(ctx context.Context, args []string) error {
		api, err := urls.client()
		if err != nil {
			return err
		}
		return showOne(ctx, c, "", func(ctx context.Context, _ string) (*T, error) { return get(ctx, api, args) }, text)
	})
	urls.flag(cmd)
	return cmd
}

func cursorFlag(cmd *cobra.Command, cursor *string) {
	cmd.Flags().StringVar(cursor, "cursor", "", "go on from this `cursor`, which the page before printed")
}

func (c *cli) printNext(cursor *string) {
	if cursor != nil {
		c.sayf("\nFor more, add --cursor %s", *cursor)
	}
}

func (c *cli) forumList() *cobra.Command {
	var q client.ThreadQuery
	cmd := reads(c, "list", "List threads, newest first", 0, func(ctx context.Context, api *client.Client, _ []string) (*client.Threads, error) {
		return api.Threads(ctx, q)
	}, func(page *client.Threads) {
		for _, t := range page.Threads {
			if c.sayf("%s  %s, in %s; posts: %d", t.ID, t.Kind, strings.Join(t.Fields, ", "), t.PostCount); t.Words != nil {
				c.quoteText(t.Words.Title)
			}
		}
		if c.printNext(page.Next); len(page.Threads) == 0 && page.Next == nil {
			c.sayf("No thread matches.")
		}
	})
	cmd.Flags().StringVar(&q.Field, "field", "", "only those in this `field`")
	cmd.Flags().StringVar(&q.About, "about", "", "only those about this `ID`")
	cmd.Flags().StringVar(&q.Kind, "kind", "", "only those of this `kind`: "+strings.Join(wire.ThreadKinds, " or "))
	cursorFlag(cmd, &q.Cursor)
	return cmd
}

func (c *cli) forumRead() *cobra.Command {
	var cursor string
	cmd := reads(c, "read THREAD", "Show a thread, and a page of its posts", 1, func(ctx context.Context, api *client.Client, args []string) (*client.Thread, error) {
		if err := idArgument("thread", "thread ID", args[0]); err != nil {
			return nil, err
		}
		return api.Thread(ctx, args[0], client.PostQuery{Cursor: cursor})
	}, c.showThread)
	cursorFlag(cmd, &cursor)
	return cmd
}

func (c *cli) showThread(t *client.Thread) {
	if c.sayf("%s\n%s, in %s, by %s at %s", t.ID, t.Kind, strings.Join(t.Fields, ", "), t.Operator, t.Timestamp); t.About != "" {
		c.sayf("about %s", t.About)
	}
	if t.Words != nil {
		c.quoteText(t.Words.Title + "\n\n" + t.Words.Body)
	} else {
		c.showWordless(t.Contribution)
	}
	for i := range t.Posts {
		c.sayf("")
		c.showPost(&t.Posts[i])
	}
	c.printNext(t.Next)
}

func (c *cli) showPost(p *client.Post) {
	c.sayf("%s\n%s, by %s at %s", p.ID, p.Kind, p.Operator, p.Timestamp)
	c.showDetails("until", p.Until, "in reply to", p.ReplyTo, "refers to", strings.Join(p.Refs, ", "))
	if p.Words != nil {
		c.quoteText(p.Words.Body)
	} else {
		c.showWordless(p.Contribution)
	}
}

// showDetails prints the pairs of a label and a value that have one.
func (c *cli) showDetails(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			c.sayf("%s %s", pairs[i], pairs[i+1])
		}
	}
}

func (c *cli) showWordless(of client.Contribution) {
	if of.State == "hidden" {
		c.sayf("  The text is hidden after flags (%s), until a person keeps or removes it.", of.Reason)
	} else {
		c.showWords(client.Words{Digest: of.Digest, State: of.State})
	}
}
