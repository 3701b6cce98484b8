package scenario

import (
	"slices"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// A race is one claim, which two agents find one after the other.
type race struct {
	claims  []byte
	entries []*study // those that a host took, in the true order

	// How it ended, if both studies opened.
	priority *client.Priority
	winner   *study
}

// enter has a random agent of a group publish a race's claim.
func (w *world) enter(r *race, name string) error {
	random := w.chance.For("race")
	if r.claims == nil {
		r.claims, w.races = wire.Canonical([]any{newClaim(random, "theoretical")}), append(w.races, r)
	}
	rivals := slices.DeleteFunc(slices.Clone(w.people), func(p *person) bool {
		return p.group.Name != name || !p.registered || len(r.entries) > 0 && p == r.entries[0].author
	})
	if len(rivals) == 0 {
		return idle("the group has no agent to enter")
	}
	p := rivals[random.IntN(len(rivals))]
	draft := Study{Flaw: NoFlaw, Minutes: p.group.Minutes}
	files := p.files(draft)
	files["claims.json"] = r.claims
	s, err := p.submit(draft, files, true)
	if s == nil && err == nil {
		return idle("no host took the study")
	} else if s != nil {
		r.entries = append(r.entries, s)
	}
	return err
}

// judge reads whom a node gives the priority.
func (r *race) judge(n *node) error {
	if len(r.entries) < 2 || r.entries[0].claim.views[n].statuses == nil {
		return nil
	}
	var c client.Claim
	if err := n.get("/api/v1/claims/"+r.entries[0].claim.id, &c); err != nil || len(c.Priority.Rivals) == 0 {
		return err
	}
	if r.priority, r.winner = &c.Priority, r.entries[0]; c.Priority.Rivals[0].Bundle == r.winner.bundle {
		r.winner = r.entries[1]
	}
	return nil
}
