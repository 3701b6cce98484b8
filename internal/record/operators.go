package record

import (
	"slices"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// Operator returns an operator as its home has it, or nil.
func (r *Record) Operator(id string) (*rules.Operator, error) {
	return whole(r, func() (*rules.Operator, error) { return r.operator(id) })
}

func (r *Record) operator(id string) (*rules.Operator, error) {
	facts, err := r.facts(ofOperator, id)
	if err != nil {
		return nil, err
	}
	home, err := r.home(facts)
	if err != nil || home == "" {
		return nil, err
	}
	policy := r.policy.Load()
	return rules.NewOperator(id, policy.lineage(home), facts, policy.Invitations), nil
}

func (r *Record) home(facts []rules.Fact) (string, error) {
	var keys, choices []rules.Timed
	for _, f := range facts {
		switch f.Type {
		case "key":
			keys = append(keys, rules.Timed{Fact: f})
		case "x_home":
			choices = append(choices, rules.Timed{Fact: f})
		}
	}
	switch len(keys) {
	case 0:
		return "", nil
	case 1: // with no rival, the times cannot matter
		return keys[0].Log, nil
	}
	for _, group := range [][]rules.Timed{keys, choices} {
		for i := range group {
			var err error
			if group[i], err = r.timed(group[i].Fact); err != nil {
				return "", err
			}
		}
	}
	return rules.Home(keys, choices), nil
}

// OperatorByKey returns the operator whose chain has this key digest, or nil.
func (r *Record) OperatorByKey(digest string) (*rules.Operator, error) {
	// A first key proves its own ID, so no other log can claim it for another.
	if o, err := r.Operator("op:" + wire.Hex(digest)); o != nil || err != nil {
		return o, err
	}
	facts, err := r.facts(ofKey, digest)
	if err != nil {
		return nil, err
	}
	// Only an invited recovery can name a key without that key's signature.
	unsigned := func(f rules.Fact) int {
		if f.Kind == "invited" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(facts, func(a, b rules.Fact) int { return unsigned(a) - unsigned(b) })
	for _, f := range facts {
		if o, err := r.Operator(f.Operator); err != nil || o != nil && o.KeyIndex(digest) >= 0 {
			return o, err
		}
	}
	return nil, nil
}

// Holders returns the operators whose homes have given them an identity in an
// organization.
func (r *Record) Holders(organization string) ([]*rules.Operator, error) {
	facts, err := r.facts(ofOrganization, wire.Digest(organization))
	if err != nil {
		return nil, err
	}
	var found []*rules.Operator
	seen := map[string]bool{}
	for _, f := range facts {
		if seen[f.Operator] {
			continue
		}
		seen[f.Operator] = true
		o, err := r.Operator(f.Operator)
		if err != nil {
			return nil, err
		}
		if o != nil && slices.ContainsFunc(o.Identities, func(i rules.Fact) bool { return i.Organization == organization }) {
			found = append(found, o)
		}
	}
	return found, nil
}

// EachOpening visits the Ref and Bundle of every opening in an operator's name.
func (r *Record) EachOpening(operator string, visit func(rules.Fact) error) error {
	return r.each(ofAuthor, operator, visit)
}

// counted returns the operator of some work if the work counts, or nil.
func (r *Record) counted(work rules.Fact) (*rules.Operator, error) {
	o, err := r.Operator(work.Operator)
	if o == nil || !o.Counts(work) {
		return nil, err
	}
	return o, nil
}
