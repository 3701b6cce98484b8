package audit

// Withdrawn reports whether the log has withdrawn a bundle.
func Withdrawn(r Reader, bundle string) (bool, error) {
	s := store{reader: r}
	_, ok := s.marked(withdrawnRows + bundle)
	return ok, s.err
}

// Retracted reports whether a bundle has a retraction that no recovery has cancelled.
func Retracted(r Reader, bundle string) (bool, error) {
	s := store{reader: r}
	_, ok := s.retraction(bundle)
	return ok && s.err == nil, s.err
}

// retraction returns the index of a bundle's retraction, if it stands under rule 28.
func (s *store) retraction(bundle string) (index uint64, ok bool) {
	var author string
	ok = s.get(retractionRows+bundle, func(f *fields) { author, index = f.str(), f.uint() })
	return index, ok && (author == "" || !s.disowned(s.loadOperator(author), index))
}

// publish is rules 39 and 40.
func (a *auditor) publish() {
	a.work()
	bundle := a.entry.Str("bundle")
	if replaced := a.members.Str("replaces"); replaced != "" && a.isAuthor(replaced, "correct") {
		a.correct(replaced, bundle)
	}
	if a.members.Has("claims") {
		a.set(authorRows+bundle, row{}.str(a.operator()))
	}
}

// Correction returns the bundle that corrects one and is not withdrawn, or "". While
// there is one, the log can take no other.
func Correction(r Reader, bundle string) (string, error) {
	s := store{reader: r}
	latest := s.correction(bundle)
	return latest, s.err
}

func (s *store) correction(bundle string) string {
	if latest, ok := s.text(correctionRows + bundle); ok {
		if _, withdrawn := s.marked(withdrawnRows + latest); !withdrawn {
			return latest
		}
	}
	return ""
}

func (a *auditor) correct(replaced, bundle string) {
	if latest := a.correction(replaced); latest != "" {
		a.fail("correction", "bundle %s is already corrected by %s, which is the one to correct now", replaced, latest)
		return
	}
	a.set(correctionRows+replaced, row{}.str(bundle))
}

// isAuthor is rule 39: it fails the leaf if the bundle is on record as another's.
func (a *auditor) isAuthor(bundle, verb string) bool {
	author, ok := a.text(authorRows + bundle)
	if ok && author != a.operator() {
		a.fail("author", "only the author of bundle %s, operator %s, may %s it", bundle, author, verb)
		return false
	}
	return true
}

// authorsWork checks an entry that only its bundle's author may sign.
func (a *auditor) authorsWork(verb string) bool {
	if a.entry.Has("publisher") {
		a.workBy("publisher")
	} else {
		a.workBy("author")
	}
	return a.isAuthor(a.entry.Str("bundle"), verb)
}

func (a *auditor) addendum() { a.authorsWork("add to") }

// retract is rule 38.
func (a *auditor) retract() {
	if a.operator() == "" {
		a.signedByLog()
	} else if !a.authorsWork("retract") {
		return
	}
	bundle := a.entry.Str("bundle")
	if index, ok := a.retraction(bundle); ok {
		a.fail("retraction", "the bundle was already retracted at entry %d", index)
		return
	}
	a.set(retractionRows+bundle, row{}.str(a.operator()).uint(a.index))
}

// withdraw is rules 35 and 36.
func (a *auditor) withdraw() {
	a.signedByLog()
	a.once(withdrawnRows+a.entry.Str("bundle"), "withdrawal", "the bundle was already withdrawn")
	a.closeCommitment()
}

func (a *auditor) challenge() {
	a.workBy("challenger")
	a.set(numbered(challengeRows, a.index), row{}.uint(a.index))
}

// reviewChallenge is rule 41.
func (a *auditor) reviewChallenge() {
	a.workBy("reviewer")
	index := a.entry.Uint("challenge")
	if _, ok := a.marked(numbered(challengeRows, index)); !ok || index >= a.judgedAt() {
		a.fail("challenge", "entry %d is not a challenge that was logged before this review was sealed", index)
	}
}
