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

// MaxDisown is how far back a recovery can disown.
const MaxDisown = 30 * 24 * time.Hour

// An Operator is an operator as its home has it. What other logs say of its
// keys and identities has no authority.
type Operator struct {
	ID string
	// Home decides for it: the log that it registered at, or the last successor.
	Home string
	// Keeper is the log whose entries now end its chain. That is Home, except at
	// a successor which has not had to act for it yet.
	Keeper string
	Banned bool
	Ban    Ref
	// Keys are its key, key_rotation and key_recovery entries, oldest first.
	Keys       []Fact
	Identities []Fact
	// Organization is that of its strongest identity; "" if it has none.
	Organization string

	invitations map[string]int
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

// NewOperator builds an operator from its facts, in record order. lineage is the
// log that it registered at and that log's successors. invitations gives each
// log's cap, which is negative for none.
func NewOperator(id string, lineage []string, facts []Fact, invitations map[string]int) *Operator {
	o := &Operator{ID: id, Home: lineage[len(lineage)-1], Keeper: lineage[0]}
	for _, log := range lineage {
		for _, f := range facts {
			switch {
			case f.Log != log:
			case f.Type == "x_inheritance":
				o.Keeper = log
			case log != o.Keeper: // from before it inherited
			case f.Type == "key" && len(o.Keys) == 0, len(o.Keys) > 0 && (f.Type == "key_rotation" || f.Type == "key_recovery"):
				o.Keys = append(o.Keys, f)
			case f.Type == "identity":
				o.Identities = append(o.Identities, f)
			case f.Type == "x_ban":
				o.Banned, o.Ban = true, f.Ref
			}
		}
	}
	o.invitations = invitations
	o.Organization = o.organization(o.Identity())
	return o
}

func (o *Operator) organization(identity *Fact) string {
	if identity == nil {
		return ""
	}
	// Otherwise a member could mint as many organizations as it liked.
	if most := o.invitations[identity.Log]; identity.Kind == "invited" && most >= 0 && identity.Invitation > uint64(most) {
		return identity.Log
	}
	return identity.Organization
}

// OrganizationAt returns the organization that the operator counted as at some time, or
// else its first. Its checks keep counting as they did when it proves a stronger identity.
func (o *Operator) OrganizationAt(at time.Time) string {
	later := slices.IndexFunc(o.Identities, func(f Fact) bool { return f.Time.After(at) })
	if later < 0 {
		return o.Organization
	}
	then := Operator{Identities: o.Identities[:max(later, 1)]}
	return o.organization(then.Identity())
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

// IdentityOf returns the operator's identity of one kind, or nil.
func (o *Operator) IdentityOf(kind string) *Fact {
	if i := slices.IndexFunc(o.Identities, func(f Fact) bool { return f.Kind == kind }); i >= 0 {
		return &o.Identities[i]
	}
	return nil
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

// Disowned reports whether a recovery has disowned some work.
func (o *Operator) Disowned(work Fact) bool {
	return slices.ContainsFunc(o.Keys[o.KeyIndex(work.Key)+1:], func(recovery Fact) bool {
		switch window := recovery.Disowns; {
		case window == nil || work.Entered().Before(recovery.Time.Add(-MaxDisown)):
			return false
		case work.Log == recovery.Log:
			return work.Signed() >= window.Index
		default:
			return !work.Entered().Before(window.From)
		}
	})
}

// Sanction returns the reason for which the operator's bundle must be withdrawn,
// or "".
func (o *Operator) Sanction(work Fact) string {
	switch {
	case o.Disowned(work):
		return "disowned"
	case o.Banned:
		return "banned"
	}
	return ""
}
