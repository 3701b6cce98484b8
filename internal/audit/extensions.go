package audit

import (
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
)

// Inherited reports whether the log holds an x_inheritance of the operator.
func Inherited(r Reader, operator string) (bool, error) { return holds(r, inheritanceRows+operator) }

// Accused reports whether the log holds x_evidence against another.
func Accused(r Reader, log string) (bool, error) { return holds(r, evidenceRows+log) }

func holds(r Reader, key string) (bool, error) {
	s := store{reader: r}
	_, ok := s.marked(key)
	return ok, s.err
}

func (a *auditor) crossLog() {
	self := wire.LogID(a.log.Key)
	for _, item := range a.entry.List("heads") {
		if head, _ := item.(wire.Object); head.Str("log") == self {
			a.fail("cross_log", "a log cannot cross-log itself")
		}
	}
}

// home checks against the operator's first key, which its ID fixes on every log. A
// second log copies the choice of the log that it trusts.
func (a *auditor) home() {
	if named, self := a.entry.Str("log"), wire.LogID(a.log.Key); named != self && !slices.ContainsFunc(a.log.Trusted, func(key string) bool { return wire.LogID(key) == named }) {
		a.fail("home", "the operator chose %s as its home, and this is %s", named, self)
	}
	o := a.loadOperator(a.entry.Str("operator"))
	if o.keys == 0 {
		a.fail("signer", "operator %s is not registered on this log; its key entry comes first", o.id)
		return
	}
	a.expect("sig", "the operator's first key", a.nthKey(o, 0).Key)
	a.once(homeRows+o.id, "home", "the operator already chose its home")
}

// signedByProject keeps a log from putting words in the mouth of a lab's project, whose ID is its key's hash.
func (a *auditor) signedByProject() { a.expect("sig", "the project's key", a.entry.Str("key")) }

func (a *auditor) adopt() {
	if a.entry.Str("home") == wire.LogID(a.log.Key) {
		a.fail("adoption", "a log cannot adopt an operator whose home it is")
	}
	a.once(adoptionRows+a.entry.Str("operator"), "adoption", "the operator was already adopted")
}

func (a *auditor) inherit() {
	a.once(inheritanceRows+a.entry.Str("operator"), "inheritance", "the operator was already inherited")
}

func (a *auditor) ban() {
	a.once(banRows+a.entry.Str("operator"), "ban", "the operator was already banned")
}

func (a *auditor) ruleOnWords() {
	if about := a.entry.Uint("entry"); about >= a.index {
		a.fail("words", "entry %d is not an earlier entry of this log", about)
	}
}

// accuse checks what needs no copy of the accused log.
func (a *auditor) accuse() {
	evidence := wire.ParseEvidence(a.entry)
	if a.entry.Str("log") != wire.LogID(evidence.Key) {
		a.fail("evidence", "the key is not that of the accused log")
	} else if err := evidence.Verify(a.log.Verifier); err != nil {
		a.fail("evidence", "the evidence proves nothing: %v", err)
	}
	a.once(evidenceRows+a.entry.Str("log"), "evidence", "that log was already accused")
}
