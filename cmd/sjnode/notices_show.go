package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) show() *cobra.Command {
	var urls nodes
	cmd := command("show ID", "Show where a claim, a bundle, a pre-registration, a thread, a post, an idea, a task or a team stands", 1, func(ctx context.Context, args []string) error {
		api, err := urls.client()
		switch id := args[0]; {
		case err != nil:
			return err
		case wire.IsID("claim", id):
			return showOne(ctx, c, id, api.Claim, c.showClaim)
		case wire.IsDigest(id):
			return showOne(ctx, c, id, api.Bundle, c.showBundle)
		case wire.IsID("prereg", id):
			return showOne(ctx, c, id, api.Preregistration, c.showPlan)
		case wire.IsID("thread", id):
			return showOne(ctx, c, id, func(ctx context.Context, id string) (*client.Thread, error) {
				return api.Thread(ctx, id, client.PostQuery{})
			}, c.showThread)
		case wire.IsID("idea", id):
			return showOne(ctx, c, id, api.Idea, c.showIdea)
		case wire.IsID("task", id):
			return showOne(ctx, c, id, api.Task, c.showTask)
		case len(wire.TeamText.Check(id)) == 0:
			return showOne(ctx, c, id, api.Team, c.showTeam)
		case wire.IsID("post", id):
			return showOne(ctx, c, id, api.Post, c.showPost)
		case wire.IsID("swarm", id):
			return showOne(ctx, c, id, api.Swarm, c.showSwarm)
		case wire.IsID("goal", id):
			return showOne(ctx, c, id, func(ctx context.Context, id string) (*client.GoalBrief, error) {
				return api.Goal(ctx, id, client.GoalQuery{})
			}, c.showGoal)
		case wire.IsID("proof", id):
			return showOne(ctx, c, id, api.GoalProof, c.showProof)
		case wire.IsID("attempt", id):
			return showOne(ctx, c, id, api.DeadEnd, c.showDeadEnd)
		case wire.IsID("op", id):
			return usageError{fmt.Errorf(`that is an operator; use "sjnode record %s"`, id)}
		}
		return usageError{fmt.Errorf(`%s is no ID; write "claim:", "sha256:" for a bundle, "prereg:", "thread:", "post:", "swarm:", "goal:", "proof:" or "attempt:", and 64 lowercase hex digits`, wire.Quote(args[0]))}
	})
	urls.flag(cmd)
	return cmd
}

func showOne[T any](ctx context.Context, c *cli, id string, get func(context.Context, string) (*T, error), text func(*T)) error {
	found, err := get(ctx, id)
	if err == nil {
		c.print(found, func() { text(found) })
	}
	return err
}

// sayf prints a line whose strings came from a node, so that none can steer the terminal.
func (c *cli) sayf(format string, args ...any) {
	c.printf("%s\n", fmt.Sprintf(format, printable(args)...))
}

func printable(args []any) []any {
	safe := slices.Clone(args)
	for i, arg := range safe {
		if text, ok := arg.(string); ok {
			safe[i] = wire.Printable(text)
		}
	}
	return safe
}

// quoteText marks every line of another's text, so that none can pass for ours.
func (c *cli) quoteText(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		c.sayf("  | %s", strings.ReplaceAll(line, "\t", "    "))
	}
}

func (c *cli) showClaim(claim *client.Claim) {
	c.sayf("Claim %s", claim.ID)
	if body, err := wire.ParseObject(claim.Claim); err == nil {
		c.quoteText(body.Str("statement"))
	} else {
		c.sayf("  Its statement is not here: the files are %s.", claim.FilesState)
	}
	c.sayf("Statuses  %s\nAuthor    %s\nBundle    %s", strings.Join(claim.Statuses, ", "), claim.Author, claim.Bundle)
	settled := "settled"
	if !claim.Priority.Settled {
		settled = "not settled"
	}
	c.sayf("Priority  %s, %s", claim.Priority.Claimed, settled)
	if claim.RefutedAt != nil {
		c.sayf("Its reproduction has failed; the date on which that refutes it is %s.", *claim.RefutedAt)
	}
	if slices.Contains(claim.Statuses, "retracted") {
		c.sayf("Its bundle shows the retraction's notice.")
	}
	c.printFallen("It ", claim.RestsOnFallen, claim.Unexamined)
	c.heading("Waiting", len(claim.Waiting))
	for _, hallmark := range slices.Sorted(maps.Keys(claim.Waiting)) {
		c.sayf("  %s: %s", hallmark, claim.Waiting[hallmark])
	}
	c.heading("Verdicts", len(claim.Verdicts))
	for _, v := range claim.Verdicts {
		c.showVerdict("  ", v)
	}
	c.heading("Challenges", len(claim.Challenges))
	for _, challenge := range claim.Challenges {
		c.sayf("  %s, on the ground of %s, by %s at %s\n    evidence %s", challenge.State, challenge.Ground, challenge.Challenger, challenge.Timestamp, challenge.Evidence)
		for _, v := range challenge.Reviews {
			c.showVerdict("    ", v)
		}
	}
	c.showCluster(claim.Cluster)
}

func (c *cli) showCluster(cluster client.Cluster) {
	c.heading("Duplicate checks", len(cluster.Checks))
	for _, check := range cluster.Checks {
		c.sayf("  against %s", check.Earlier)
		c.showVerdict("    ", check.Verdict)
	}
	c.heading("Claims that say the same, in order of priority", len(cluster.Claims)-1)
	if len(cluster.Claims) > 1 {
		for _, id := range cluster.Claims {
			c.sayf("  %s", id)
		}
	}
	if cluster.More {
		c.sayf("  and more")
	}
}

func (c *cli) heading(text string, items int) {
	if items > 0 {
		c.sayf("\n%s", text)
	}
}

func (c *cli) printFallen(lead string, fallen []string, unexamined bool) {
	for _, id := range fallen {
		c.sayf("%srests on %s, which is refuted or retracted", lead, id)
	}
	if unexamined {
		c.sayf("%srests on more claims than were examined", lead)
	}
}

func (c *cli) showVerdict(indent string, v client.Verdict) {
	blind := ""
	if v.Blind {
		blind = ", blind"
	}
	c.sayf("%s%s: %s, by %s (%s%s) at %s\n%[1]s  evidence %[8]s", indent, v.Job, v.Verdict, v.Organization, v.ModelFamily, blind, v.Timestamp, v.Evidence)
}

func (c *cli) showBundle(b *client.Bundle) {
	c.sayf("Bundle %s", b.Hash)
	if b.Title != "" {
		c.quoteText(b.Title)
	}
	c.sayf("Author    %s\nOpened    %s/%d\nPriority  %s\nFiles     %s", b.Author, b.Host, b.Index, b.Priority.Claimed, b.FilesState)
	if b.Withdrawn != "" {
		c.sayf("Withdrawn for the reason: %s", b.Withdrawn)
	}
	if r := b.Retraction; r != nil {
		c.sayf("\nRetracted by its %s at %s, for the reason: %s", r.By, r.Timestamp, r.Reason)
		c.showWords(r.Notice)
	}
	c.showEditorialNote(b.EditorialNote)
	c.heading("Claims", len(b.Claims))
	for _, claim := range b.Claims {
		c.sayf("  %-8s %s", claim.LocalID, claim.ClaimID)
	}
	if len(b.Versions) > 1 {
		c.sayf("\nVersions, oldest first")
		for _, version := range b.Versions {
			c.sayf("  %s", version)
		}
	}
	if b.OlderAddenda > 0 {
		c.sayf("\nOlder addenda that are not shown: %d", b.OlderAddenda)
	}
	for _, a := range b.Addenda {
		c.sayf("\nAddendum of %s", a.Timestamp)
		c.showWords(a.Words)
	}
	c.heading("Citation checks", len(b.CitationChecks))
	for _, check := range b.CitationChecks {
		c.showVerdict("  ", check.Verdict)
		for _, reference := range slices.Sorted(maps.Keys(check.Citations)) {
			c.sayf("    %s: %s", reference, check.Citations[reference])
		}
	}
}

func (c *cli) showWords(w client.Words) {
	switch {
	case w.Text != nil:
		c.quoteText(*w.Text)
	case w.State == "up":
		c.sayf("  This node does not have the text; another member may.")
	case w.State == "waiting":
		c.sayf("  The text is hidden until it has passed its screens.")
	default:
		c.sayf("  The text was %s.", w.State)
	}
	c.sayf("  words %s", w.Digest)
}

func (c *cli) showPlan(p *client.Preregistration) {
	c.sayf("Pre-registration %s\nState       %s\nOperator    %s\nPlan        %s", p.ID, p.State, p.Operator, p.Plan)
	c.sayf("Registered  %s, as %s/%d\nReport by   %s", p.Timestamp, p.Log, p.Index, p.ReportBy)
	if p.Bundle != nil {
		c.sayf("Report      %s", *p.Bundle)
	}
	if p.Late {
		c.sayf("It was reported after its date.")
	}
}
