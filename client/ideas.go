package client

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// Ideas returns a page of the board.
func (c *Client) Ideas(ctx context.Context, q IdeaQuery) (*Ideas, error) {
	return ask[Ideas](ctx, c, "/api/v1/ideas?"+url.Values{"area": {q.Area}, "observer": {q.Observer}, "sort": {q.Sort}, "cursor": {q.Cursor}}.Encode(), nil)
}

// Idea returns one, whatever its status.
func (c *Client) Idea(ctx context.Context, id string) (*Idea, error) {
	return askByID[Idea](ctx, c, "ideas", id, "")
}

// Observer returns a person who has signed something.
func (c *Client) Observer(ctx context.Context, id string) (*Observer, error) {
	return askByID[Observer](ctx, c, "observers", id, "")
}

// idea fills in an "idea_screen". Nodes take less from older clients, but this one always scores and files.
func (d *draft) idea(entry wire.Object, verdict string) {
	a, before := d.Idea, len(d.issues)
	text := func(typed string) string {
		return wire.Trim(strings.ToValidUTF8(strings.ReplaceAll(typed, "\r\n", "\n"), "\uFFFD"))
	}
	members := given(wire.Object{
		"idea": d.job.Idea.Subject.ID, "verdict": verdict, "reason": d.Reason, "note": text(d.Note),
		"areas": wire.Strings(a.Areas), "fields": wire.Strings(a.Fields), "advice": text(a.Advice),
	})
	if a.Score != 0 {
		members["score"] = float64(a.Score)
	}
	if a.Suggestion != (IdeaWords{}) {
		members["suggestion"] = wire.Object{"title": text(a.Suggestion.Title), "details": text(a.Suggestion.Details)}
	}
	maps.Copy(entry, members)
	if before > 0 { // the verdict is wrong, and the rest depends on it
		return
	}
	wire.IdeaScreen(int64(d.job.Idea.ReadyAt))(entry, "", &d.issues)
	for _, name := range []string{"score", "areas", "fields"} {
		if !entry.Has(name) && verdict != "block" && (name != "score" || verdict == "ok") {
			d.issues.Add(wire.Pointer("").Member(name), "this is missing", "give it, as the job says")
		}
	}
}

// file adds an idea's text to a job's files. It must give the ID that the screener is to sign, or a
// host could show one idea and collect a verdict on another.
func (i JobIdea) file(inline map[string][]byte) error {
	if !i.StillWaiting {
		return nil
	}
	words := given(wire.Object{"title": i.Title, "details": i.Details})
	if wire.CheckValue(words) != nil || wire.ContentID("idea", wire.Object{"type": "idea", "text": wire.Digest(words)}) != i.ID {
		return errors.New("its words do not give the idea's ID")
	}
	inline["idea/text.md"] = []byte(strings.TrimSpace(i.Title+"\n\n"+i.Details) + "\n")
	return nil
}
