package admit

import (
	"cmp"
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

var (
	ideaFlagBody = flagBody("idea_flag", "idea", wire.ID("idea"))
	reportBody   = wire.Closed(wire.Members{"idea": wire.ID("idea"), "reason": wire.Enum(wire.FlagReasons...)})

	ideaFlags = service[client.Flagged]{"idea-flags", func(d *Door, ctx context.Context, body wire.Object) (*client.Flagged, error) {
		flag, err := d.flagger(ctx, ideaFlagBody, body)
		if err != nil {
			return nil, err
		}
		flag.Target = body.Obj("entry").Str("idea")
		if c, err := d.Record.Contribution(flag.Target); err != nil || c != nil && c.State == rules.Waiting {
			return nil, cmp.Or[error](err, wire.Refuse(wire.CodeConflict, "the idea is not on the board; if you are its screener, answer block"))
		}
		return d.Moderation.FlagContribution(ctx, flag)
	}}
	ideaReports = service[bool]{"idea-reports", (*Door).report}

	screenForm = wire.IdeaScreen(rounds.ReadyAt)
)

// ideaScreen is a signed "idea_screen".
func ideaScreen(v any, at wire.Pointer, issues *wire.Issues) {
	screen := v.(wire.Object)
	for _, m := range []struct {
		name   string
		schema wire.Schema
	}{{"screener", wire.ID("op")}, {"model_family", wire.Nonblank(60)}, {"model", wire.Nonblank(100)}, {"sig", wire.SigText}} {
		m.schema(screen[m.name], at.Member(m.name), issues)
		screen = screen.Without(m.name)
	}
	screenForm(screen, at, issues)
	// Its person could never sign that: the same words are the same idea.
	suggestion := screen.Obj("suggestion")
	if words, err := people.IdeaWords(suggestion.Str("title"), suggestion.Str("details")); err == nil && wire.ContentID("idea", people.IdeaEntry(words)) == screen.Str("idea") {
		issues.Add(at.Member("suggestion"), "this is the idea as it stands", `improve it, or answer "ok"`)
	}
}

// IdeaFlag takes {entry} with an "idea_flag", which counts as one in the forum does.
func (d *Door) IdeaFlag(ctx context.Context, body wire.Object) (*client.Flagged, error) {
	if _, err := d.flagger(ctx, ideaFlagBody, body); err != nil {
		return nil, err
	}
	return d.flagOrigins(ctx, ideaFlags, body.Obj("entry").Str("idea"), body)
}

// Report puts an idea before the operator of its member, for a person. It hides nothing, since
// an account costs nothing.
func (d *Door) Report(ctx context.Context, s *people.Session, id, reason string) error {
	body := wire.Object{"idea": id, "reason": reason}
	idea, err := d.People.OnBoard(id)
	if err == nil && len(reportBody.Check(body)) > 0 {
		err = wire.Refuse(wire.CodeBadRequest, "that is not one of the reasons; go back, and choose one")
	}
	if err == nil {
		err = d.People.MayReport(ctx, s)
	}
	if err == nil {
		_, err = ideaReports.at(ctx, d, idea.Host(), body)
	}
	return err
}

func (d *Door) report(ctx context.Context, body wire.Object) (*bool, error) {
	if issues := reportBody.Check(body); len(issues) > 0 {
		return nil, wire.RefuseIssues(wire.CodeBadRequest, "the request", issues)
	}
	idea, err := d.People.OnBoard(body.Str("idea"))
	if err == nil {
		err = d.here(idea.Host())
	}
	if err != nil {
		return nil, err
	}
	return new(true), d.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		return d.Moderation.Hold(tx, idea.ID, moderation.Item{Why: body.Str("reason"), Shown: true})
	})
}
