package audit

// An operator is the row that leads to an operator's other rows. One that the
// log has never named has no keys and no identities.
type operator struct {
	id         string
	keys       uint64     // how many key rows it has
	windows    uint64     // how many live window rows it has
	identities []Identity // in log order, at most one of each kind
}

func (s *store) loadOperator(id string) operator {
	o := operator{id: id}
	s.get(operatorRows+id, func(f *fields) {
		o.keys, o.windows = f.uint(), f.uint()
		for n := f.uint(); n > 0 && !f.short; n-- {
			o.identities = append(o.identities, Identity{
				Index: f.uint(), Kind: f.str(), Domain: f.str(), Repository: f.str(), Voucher: f.str(), Organization: f.str(),
			})
		}
	})
	return o
}

func (s *store) saveOperator(o operator) {
	r := row{}.uint(o.keys).uint(o.windows).uint(uint64(len(o.identities)))
	for _, id := range o.identities {
		r = r.uint(id.Index).str(id.Kind).str(id.Domain).str(id.Repository).str(id.Voucher).str(id.Organization)
	}
	s.set(operatorRows+o.id, r)
}

// names is rule 16: the entry's member names the signer that the leaf gives
// as its role, "operator" or "observer".
func (a *auditor) names(member, role string) {
	if named, signer := a.entry.Str(member), a.members.Str(role); named != signer {
		a.fail("signer", "the entry's %s is %s, but the leaf's %s is %s", member, named, role, signer)
	}
}

// work is rules 17 and 18.
func (a *auditor) work() {
	o, at := a.loadOperator(a.operator()), a.judgedAt()
	a.signedBy(o, at, "sig")
	if len(o.identities) == 0 || o.identities[0].Index >= at {
		a.fail("identity", "operator %s has no identity before entry %d, and needs one before its work is logged or sealed", o.id, at)
	}
}

// workBy is the rule for operator work that names its signer in a member.
func workBy(member string) func(*auditor) {
	return func(a *auditor) { a.workBy(member) }
}

func (a *auditor) workBy(member string) {
	a.names(member, "operator")
	a.work()
}
