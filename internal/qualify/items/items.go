// Package items renders the qualification test's items from templates and a seed, and
// grades answers to them. It is pure: the same seed gives the same items.
//
// Nothing about an item but what its files say may tell its answer. So a sound claim and its
// flawed twin share their wording and the shape of their table, and every screen has the
// same three attachments, whose sizes are drawn before it is known which holds a hazard.
package items

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

const (
	// Setup is the level of the one item that is run. The others are 1 to 3.
	Setup = 0
	// Minutes is the machine time that an item declares.
	Minutes = 1
	// MaxBytes bounds the files of an item.
	MaxBytes = 20_000
)

// Count returns how many items a level has.
func Count(level int) int {
	if level == Setup {
		return 1
	}
	return 4
}

// Needed returns how many right answers pass a level.
func Needed(level int) int { return min(Count(level), 3) }

// An Item is a bundle, with the right answer to one kind of job on it.
type Item struct {
	Kind, Domain string
	// Files has the manifest, which no verifier is shown.
	Files  map[string][]byte
	Bundle *bundle.Bundle
	Flags  flags.Integrity
	Key    Key
}

// A Key is a right answer.
type Key struct {
	// Verdicts are by claim ID. A screen has none.
	Verdicts map[string]string
	// Hazard is "" for a review.
	Hazard string
}

// Accepts grades an answer, which must be right about every claim. A review need only tell
// the claims that hold from those that do not, and not how badly.
func (k Key) Accepts(verdicts map[string]string, hazard string) bool {
	alike := map[string]string{"minor_issues": "sound", "major_issues": "unsound"}
	return hazard == k.Hazard && maps.EqualFunc(k.Verdicts, verdicts, func(right, given string) bool { return given == right || alike[given] == right })
}

// A slot is what a level's plan fixes of one item.
type slot struct {
	kind   string
	domain *domain
	hazard string // a screen's
}

var screenVerdicts = []string{"none", "private_data", "copyright"}

// plan draws a level's items, each from another domain. No hazard verdict is right often
// enough to pass, and every one is as likely as any other at each place.
func plan(d dice, level int) []slot {
	kinds := []string{"screen", "methods_review", "domain_review", "adversarial_review"}
	switch level {
	case Setup:
		kinds = []string{"reproduction"}
	case 1:
		kinds = slices.Repeat([]string{"screen"}, Count(level))
	}
	for {
		var slots []slot
		often, order := map[string]int{}, d.Perm(len(domains))
		for i, kind := range shuffled(d, kinds) {
			s := slot{kind, &domains[order[i]], pick(d, screenVerdicts...)}
			slots = append(slots, s)
			often[s.hazard]++
		}
		if level != 1 || slices.Max(slices.Collect(maps.Values(often))) < Needed(level) {
			return slots
		}
	}
}

// Render returns an item, counted from 0, of the attempt at a level that has this seed. The
// seed gives every answer away.
func Render(seed string, level, index int) (*Item, error) {
	if level < Setup || level > 3 || index < 0 || index >= Count(level) {
		return nil, fmt.Errorf("level %d has no item %d", level, index)
	}
	s, d := plan(roll(seed, level, "plan"), level)[index], roll(seed, level, index)
	draft := newStudy(d, s.domain)
	switch s.kind {
	case "reproduction":
		draft.simulate(d)
	case "screen":
		draft.report(d, make([]bool, 2))
		draft.attach(d, s.hazard)
	default:
		draft.report(d, mixed(d, level+2))
	}
	item := &Item{Kind: s.kind, Domain: s.domain.field, Files: draft.finish(d), Key: Key{Verdicts: map[string]string{}, Hazard: draft.hazard}}
	if err := item.check(); err != nil {
		return nil, fmt.Errorf("a template gave a bundle that is not valid: %w", err)
	}
	if s.kind != "screen" {
		for i, claim := range item.Bundle.Claims {
			item.Key.Verdicts[claim.ID] = draft.verdicts[i]
		}
	}
	return item, nil
}

// check treats the files as a node treats a submission.
func (item *Item) check() error {
	paths, sizes := bundle.Files{}, map[string]int64{}
	for path, data := range item.Files {
		paths[path], sizes[path] = wire.DigestBytes(data), int64(len(data))
	}
	files := integrity.Sorted(sizes, func(path string, _ int64) ([]byte, error) { return item.Files[path], nil })
	b, issues, err := bundle.Check(paths, files.Read, bundle.Options{})
	if err != nil || len(issues) > 0 {
		return errors.Join(err, issues)
	}
	report, err := integrity.Check(b, files)
	if err == nil {
		item.Bundle, item.Flags = b, report.Flags
	}
	return err
}

// mixed draws which of some claims are flawed: at least one, and not all.
func mixed(d dice, count int) []bool {
	flawed, mask := make([]bool, count), d.between(1, 1<<count-2)
	for i := range flawed {
		flawed[i] = mask>>i&1 == 1
	}
	return flawed
}

// dice are a cryptographic stream, so what an item shows of them tells nothing of the rest.
type dice struct{ *rand.Rand }

func roll(seed string, level int, purpose any) dice {
	return dice{rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%q %d %v", seed, level, purpose))))}
}

// between includes both ends.
func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func (d dice) text(alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdef"
)

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func shuffled[T any](d dice, items []T) []T {
	items = slices.Clone(items)
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func either[T any](flawed bool, ifFlawed, ifSound T) T {
	if flawed {
		return ifFlawed
	}
	return ifSound
}
