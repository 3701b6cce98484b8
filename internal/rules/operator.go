package rules

import (
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/priority"
)

// KeyGrace is how long after its retirement a key's work still counts: the
// other members need a moment to learn of the change.
const KeyGrace = time.Minute

// An Operator is an operator as its home has it. What other logs say of its
// keys and identities has no authority.
type Operator struct {
	ID   string
	Home string
	// Keys are its key, key_rotation and key_recovery entries, oldest first.
	Keys       []Fact
	Identities []Fact
	// Organization is that of its strongest identity; "" if it has none.
	Organization string
}

// Home picks an operator's home from the logs that hold its "key" entry as
// their own, and its "x_home" entries. There is at least one key.
func Home(keys, choices []Timed) string {
	earliest := first(keys)
	choices = filter(choices, func(choice Timed) bool {
		return priority.InTime(choice.Times, earliest.Times) &&
			slices.ContainsFunc(keys, func(key Timed) bool { return key.Log == choice.Log })
	})
	if len(choices) > 0 {
		return first(choices).Log
	}
	return earliest.Log
}

// NewOperator builds an operator from its facts, in record order. invitations
// is the home's cap, or negative for none.
func NewOperator(id, home string, facts []Fact, invitations int) *Operator {
	o := &Operator{ID: id, Home: home}
	for _, f := range facts {
		if f.Log != home {
			continue
		}
		switch f.Type {
		case "key", "key_rotation", "key_recovery":
			o.Keys = append(o.Keys, f)
		case "identity":
			o.Identities = append(o.Identities, f)
		}
	}
	if strongest := o.Identity(); strongest != nil {
		o.Organization = strongest.Organization
		// Otherwise a member could mint as many organizations as it liked.
		if strongest.Kind == "invited" && invitations >= 0 && strongest.Invitation > uint64(invitations) {
			o.Organization = home
		}
	}
	return o
}

// Identity returns the operator's strongest identity, or nil.
func (o *Operator) Identity() (strongest *Fact) {
	for i, identity := range o.Identities {
		if strongest == nil || audit.Stronger(identity.Kind, strongest.Kind) {
			strongest = &o.Identities[i]
		}
	}
	return strongest
}

// Key returns the entry that brought the operator's current key.
func (o *Operator) Key() Fact { return o.Keys[len(o.Keys)-1] }

// KeyIndex returns the place of a key digest in Keys, or -1.
func (o *Operator) KeyIndex(digest string) int {
	return slices.IndexFunc(o.Keys, func(f Fact) bool { return f.Key == digest })
}

// Counts reports whether work logged in the operator's name is its own: signed
// by a key of the home's chain that had not been retired for long.
func (o *Operator) Counts(work Fact) bool {
	i := o.KeyIndex(work.Key)
	return i >= 0 && (i == len(o.Keys)-1 || !work.Entered().After(o.Keys[i+1].Time.Add(KeyGrace)))
}
