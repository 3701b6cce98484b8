package audit

import "github.com/sjnode/sjnode/internal/wire"

// Adopted reports whether the log holds an x_adoption of the operator.
func Adopted(r Reader, operator string) (bool, error) {
	s := store{reader: r}
	_, ok := s.marked(adoptionRows + operator)
	return ok, s.err
}

// Homed reports whether the log holds the operator's x_home.
func Homed(r Reader, operator string) (bool, error) {
	s := store{reader: r}
	_, ok := s.marked(homeRows + operator)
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

// home checks against the operator's first key, which its ID fixes on every log.
func (a *auditor) home() {
	if named, self := a.entry.Str("log"), wire.LogID(a.log.Key); named != self {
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

func (a *auditor) adopt() {
	if a.entry.Str("home") == wire.LogID(a.log.Key) {
		a.fail("adoption", "a log cannot adopt an operator whose home it is")
	}
	a.once(adoptionRows+a.entry.Str("operator"), "adoption", "the operator was already adopted")
}
