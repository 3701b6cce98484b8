package admit

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

// Anyone can make a key and name a family, so these names are strangers' text. They are kept only in
// memory, only if they have the shape of a name, and only for the operator's family review.
const (
	maxUnlisted       = 256
	maxUnlistedModels = 3
)

// FamilyName is the shape of a name that the family review weighs or proposes.
var FamilyName = regexp.MustCompile(`\A[a-z][a-z0-9]{0,19}(?:[.-][a-z0-9]{1,10}){0,2}\z`)

var modelID = regexp.MustCompile(`\A[A-Za-z0-9][\w.:/-]{0,59}\z`)

// An Unlisted is a model family for which registrations have been refused.
type Unlisted struct {
	Name string `json:"name"`
	// Models are some of the IDs that came with it.
	Models   []string `json:"models"`
	Refusals int      `json:"refusals"`
}

// Families are those that are listed, and those that are not, the most asked for first.
type Families struct {
	Listed   []string   `json:"listed"`
	Unlisted []Unlisted `json:"unlisted"`
}

type unlisted struct {
	mu    sync.Mutex
	names []Unlisted // the one that was asked for last is last
}

func (u *unlisted) note(name, model string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	row := Unlisted{Name: strings.Clone(name), Models: []string{}} // a substring would keep its whole request
	i := slices.IndexFunc(u.names, func(other Unlisted) bool { return other.Name == name })
	if i >= 0 {
		row = u.names[i]
	} else if len(u.names) == maxUnlisted {
		// The least asked for of the older half goes, so a new name has time to be asked for again.
		least := slices.MinFunc(u.names[:maxUnlisted/2], func(a, b Unlisted) int { return cmp.Compare(a.Refusals, b.Refusals) })
		i = slices.IndexFunc(u.names, func(other Unlisted) bool { return other.Name == least.Name })
	}
	if i >= 0 {
		u.names = slices.Delete(u.names, i, i+1)
	}
	if row.Refusals++; modelID.MatchString(model) && len(row.Models) < maxUnlistedModels && !slices.Contains(row.Models, model) {
		row.Models = append(slices.Clone(row.Models), strings.Clone(model))
	}
	u.names = append(u.names, row)
}

// noteUnlisted remembers the families of a key entry that are not on the list.
func (d *Door) noteUnlisted(entry wire.Object) {
	for _, family := range entry.Strs("model_families") {
		if name := bundle.Family(strings.ToLower(wire.Trim(family))); FamilyName.MatchString(name) && !slices.Contains(d.families(), name) {
			d.unlisted.note(name, entry.Str("model"))
		}
	}
}

// Families returns what the family review works from.
func (d *Door) Families(context.Context, wire.Object) (*Families, error) {
	d.unlisted.mu.Lock()
	defer d.unlisted.mu.Unlock()
	f := &Families{Listed: d.families(), Unlisted: append([]Unlisted{}, d.unlisted.names...)}
	f.Unlisted = slices.DeleteFunc(f.Unlisted, func(u Unlisted) bool { return slices.Contains(f.Listed, u.Name) })
	slices.SortStableFunc(f.Unlisted, func(a, b Unlisted) int { return cmp.Compare(b.Refusals, a.Refusals) })
	return f, nil
}
