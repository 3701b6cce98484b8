package words

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Goal returns a goal's words if anyone may read them here, and otherwise nil. Another log's intake
// is not ours to rely on, so words that it should have refused are none.
func (s *Store) Goal(g *rules.Goal) (*client.GoalWords, error) {
	words, err := s.Visible(g.Stated.Notice)
	if words == nil || len(rules.GoalWords[g.Stated.Type].Check(words)) > 0 {
		return nil, err
	}
	out := &client.GoalWords{
		Title: words.Str("title"), Statement: cmp.Or(words.Str("statement"), words.Str("details"), words.Str("title")), Body: words.Str("body"), Nonce: words.Str("nonce"),
	}
	if lean := words.Obj("lean"); lean != nil {
		if out.Lean = (&client.Lean{Context: lean.Str("context"), Statement: lean.Str("statement")}); lean.Has("imports") {
			out.Lean.Imports = append([]string{}, lean.Strs("imports")...)
		}
	}
	return out, err
}

// File returns a proof's source if anyone may read it here, and otherwise nil.
func (s *Store) File(p *rules.Proof) (*string, error) {
	data, err := s.visible(p.Notice)
	if data == nil || !wire.IsClean(string(data)) {
		return nil, err
	}
	return new(string(data)), err
}

// Await fetches now whatever this node lacks of the words of some goals and of those above them.
func (s *Store) Await(ctx context.Context, goals ...*rules.Goal) {
	asked := map[*rules.Goal]bool{}
	for _, g := range goals {
		for _, above := range g.Path() {
			if !asked[above] && s.fetch(ctx, above.Stated.Words) != nil {
				return // the caller finds them missing
			}
			asked[above] = true
		}
	}
}

// Target returns what a proof of a goal, from some assumed ones, is checked against. A statement is
// nil if its goal has no Lean, or if any words above it cannot be read here.
//
// An assumed goal is compiled on top of the goal. So its Context is those on its path that the
// goal's own path lacks, and its Contexts are all that it is read against when it is itself proved.
func (s *Store) Target(g *rules.Goal, assumed []*rules.Goal) (t client.GoalTarget, err error) {
	path := g.Path()
	formal := path[0].Stated.Entry.Obj("formal")
	t.Formal = client.Formal{Checker: formal.Str("checker"), Toolchain: formal.Str("toolchain"), Mathlib: formal.Str("mathlib")}
	t.Imports = []string{}
	known := map[*rules.Goal]*client.GoalWords{}
	read := func(goals []*rules.Goal) (contexts []string, statement *string) {
		contexts, whole := []string{}, true
		for _, at := range goals {
			if _, ok := known[at]; !ok {
				words, wordsErr := s.Goal(at)
				known[at], err = words, errors.Join(err, wordsErr)
			}
			words := known[at]
			if statement, whole = nil, whole && words != nil; !whole || words.Lean == nil {
				continue
			}
			if statement = &words.Lean.Statement; words.Lean.Context != "" {
				contexts = append(contexts, words.Lean.Context)
			}
		}
		return contexts, statement
	}
	joined := func(goals []*rules.Goal) *string {
		if contexts, _ := read(goals); len(contexts) > 0 {
			return new(strings.Join(contexts, "\n\n"))
		}
		return nil
	}
	t.Contexts, t.Statement = read(path)
	if t.Context = joined(path[len(path)-1:]); known[path[0]] != nil && known[path[0]].Lean != nil {
		t.Imports = known[path[0]].Lean.Imports
	}
	for _, a := range assumed {
		premise := client.Premise{Goal: a.ID, Context: joined(slices.DeleteFunc(a.Path(), func(above *rules.Goal) bool { return slices.Contains(path, above) }))}
		premise.Contexts, premise.Statement = read(a.Path())
		t.Assumes = append(t.Assumes, premise)
	}
	return t, err
}
