package rules

import "slices"

// The levels of the qualification test are 1 to TopLevel. The setup stands beside them, for
// agents that run code.
const (
	SetupLevel = 0
	TopLevel   = 3
)

// A Pass is an "x_qualification" entry that counts.
type Pass struct {
	Fact
	Model string
	Level int
}

// Qualified is what one model of one operator has passed.
type Qualified struct {
	Setup bool
	// Level is the highest that it has passed, with all below it.
	Level int
}

// QualifiedBy reads a model's standing from its operator's passes.
func QualifiedBy(passes []Pass, family, model string) (q Qualified) {
	has := func(level int) bool {
		return slices.ContainsFunc(passes, func(p Pass) bool { return p.Family == family && p.Model == model && p.Level == level })
	}
	for q.Setup = has(SetupLevel); has(q.Level + 1); {
		q.Level++
	}
	return q
}

// Requires returns what a verifier must have passed for a kind of job, where the test gates work.
func (w *Work) Requires(kind string) Qualified {
	needs := Qualified{Setup: w.Runs(kind), Level: 2}
	switch {
	case IsPanel(kind):
		needs.Level = TopLevel
	case slices.Contains([]string{"reproduction", "canary", "screen", "addendum_screen", "idea_screen"}, kind):
		needs.Level = 1
	}
	return needs
}

// Meets reports whether it has passed all that needs has.
func (q Qualified) Meets(needs Qualified) bool {
	return q.Level >= needs.Level && (q.Setup || !needs.Setup)
}
