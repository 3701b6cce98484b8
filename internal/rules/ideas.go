package rules

// The statuses of an idea.
const (
	IdeaScreening = "screening"
	IdeaApproved  = "approved"  // it is on the board
	IdeaPolishing = "polishing" // its person has a screener's better version
	IdeaBlocked   = "blocked"   // it waits for its node's administrator
	IdeaReplaced  = "replaced"  // by a better version
)

// An IdeaCase is the idea that is screened.
type IdeaCase struct {
	ID, Words string
	Index     uint64
}

// IdeaStatus returns what an idea's screens have found. The first that does not block decides.
func (w *Work) IdeaStatus() string {
	for i, a := range w.Answers {
		switch verdict := a.Verdicts[""]; {
		case verdict == "ok":
			return IdeaApproved
		case verdict == "polish":
			return IdeaPolishing
		case i+1 == Quorum:
			return IdeaBlocked
		}
	}
	return IdeaScreening
}

// ideaWants is [Work.Wanted] for an idea, which is screened by one at a time.
func (w *Work) ideaWants() map[string]int {
	if w.Closed || w.IdeaStatus() != IdeaScreening {
		return map[string]int{}
	}
	return map[string]int{"idea_screen": 1}
}

// An Idea is a person's suggestion.
type Idea struct {
	*Contribution
	// Screen is the last "x_idea" about it on its own log, or nil.
	Screen *Fact
	Votes  uint64
}

// Observer returns the ID of the person who signed it first.
func (i *Idea) Observer() string { return i.Proof }

// Status returns one of those above, or else the state of its words.
func (i *Idea) Status() string {
	screened := IdeaScreening
	if i.Screen != nil {
		screened = i.Screen.Verdict
	}
	switch {
	case i.State == Up:
		return IdeaApproved
	case i.State == Waiting && screened != IdeaPolishing:
		return IdeaScreening
	case i.State == Waiting, i.State == Hidden && screened == IdeaBlocked, i.Gone() && screened == IdeaReplaced:
		return screened
	}
	return i.State
}
