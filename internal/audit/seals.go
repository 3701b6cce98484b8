package audit

import "github.com/sjnode/sjnode/internal/wire"

// A commitment is a "sealed" entry that has not ended.
type commitment struct {
	digest   string
	voidedBy string // an operator, or "" if no void names it
	voidedAt uint64
}

// Waiting reports whether the entry at index is a commitment that has been
// neither opened nor closed. One that is voided waits for its withdrawal.
func Waiting(r Reader, index uint64) (bool, error) {
	s := store{reader: r}
	_, ok := s.loadCommitment(index)
	return ok, s.err
}

func (s *store) loadCommitment(index uint64) (c commitment, ok bool) {
	ok = s.get(numbered(commitmentRows, index), func(f *fields) {
		c = commitment{digest: f.str(), voidedBy: f.str(), voidedAt: f.uint()}
	})
	return c, ok
}

func (s *store) saveCommitment(index uint64, c commitment) {
	s.set(numbered(commitmentRows, index), row{}.str(c.digest).str(c.voidedBy).uint(c.voidedAt))
}

func (s *store) endCommitment(index uint64) { s.set(numbered(commitmentRows, index), nil) }

// waiting returns the commitment that the leaf names, and fails it if there is none.
func (a *auditor) waiting(index uint64) (commitment, bool) {
	c, ok := a.loadCommitment(index)
	if !ok {
		a.fail("seal", "entry %d is not a commitment that is still waiting", index)
	}
	return c, ok
}

func (a *auditor) seal() {
	a.signedByLog()
	a.saveCommitment(a.index, commitment{digest: a.entry.Str("commitment")})
}

// open is rule 15.
func (a *auditor) open(index uint64, salt string) {
	switch c, ok := a.waiting(index); {
	case !ok:
	case c.voidedBy != "":
		a.fail("seal", "the commitment at entry %d was voided at entry %d, so it can only be withdrawn", index, c.voidedAt)
	case c.digest != wire.Commitment(a.entry, salt):
		a.fail("seal", "the entry and salt do not give the commitment at entry %d", index)
	default:
		a.endCommitment(index)
	}
}

// void is rule 37.
func (a *auditor) void() {
	a.workBy("author")
	index := a.entry.Uint("sealed")
	switch c, ok := a.waiting(index); {
	case !ok:
	case c.voidedBy != "":
		a.fail("seal", "the commitment at entry %d was already voided at entry %d", index, c.voidedAt)
	default:
		c.voidedBy, c.voidedAt = a.operator(), a.index
		a.saveCommitment(index, c)
	}
}

// closeCommitment is rule 36.
func (a *auditor) closeCommitment() {
	var voided bool
	if a.entry.Has("sealed") {
		index := a.entry.Uint("sealed")
		if c, ok := a.waiting(index); ok {
			voided = c.voidedBy != ""
			a.endCommitment(index)
		}
	}
	switch says := a.entry.Str("reason") == "voided"; {
	case says && !voided:
		a.fail("withdrawal", `the reason is "voided", but the withdrawal closes no voided commitment`)
	case voided && !says:
		a.fail("withdrawal", `the withdrawal closes a voided commitment, so its reason must be "voided"`)
	}
}
