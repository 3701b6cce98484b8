package federation

import "slices"

// A Holding is what a member's node last said that it holds of this node's own log.
type Holding struct {
	Member string
	// Heard is false if it is not connected, or did not answer the last time that it was asked.
	Heard bool
	Size  uint64
	// Level is set if this node then had, or got, all that it holds of every log.
	Level bool
	// Followed is set for a member that has only a URL, and so holds no copy.
	Followed bool
	// OtherFile is set if it holds a different federation file.
	OtherFile bool
}

// Holdings returns one for every other member that is not retired. For fresh ones, call
// [Federation.Sync] first.
func (f *Federation) Holdings() (all []Holding) {
	connected := f.transport.Peers()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, listed := range f.config.Members {
		m, c := f.members[listed.LogID()], Holding{}
		switch {
		case m.log == f.ledger.Own().ID() || m.until != nil:
			continue
		case m.url != "":
			c = Holding{Heard: m.reached, Level: m.reached, Followed: true}
		case m.holding != nil && slices.Contains(connected, m.peer):
			c = *m.holding
			c.OtherFile = m.digest != f.digest
		}
		c.Member = listed.Name
		all = append(all, c)
	}
	return all
}

// holdingIn reads the answer to a question that was asked when the own log had the given size.
func (f *Federation) holdingIn(status statusReply, size uint64) *Holding {
	if !status.Same {
		size = 0
	}
	for _, theirs := range status.Logs {
		if theirs.Log == f.ledger.Own().ID() {
			size = theirs.Size
		}
	}
	return &Holding{Heard: true, Size: size}
}

func (f *Federation) noteHolding(m *member, c *Holding, level bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.holding = c; c != nil {
		c.Level = level
	}
}
