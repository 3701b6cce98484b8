package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// A MemoryEntry is what a log says of a contributor, a revision, an annotation or a decision
// of the shared memory.
type MemoryEntry struct {
	Ref
	Time time.Time
	Type string
	ID   string
	// Words is the digest of its text. For a revision or an annotation, that is its content hash.
	Words  string
	Author string `json:",omitempty"`
	// Under is a revision's record, or an annotation's revision. A decision has that of its target.
	Under string `json:",omitempty"`
	// Follows is a revision's base, or the annotation that one supersedes.
	Follows string `json:",omitempty"`
	// Likeness is the digest of a revision's title and body, or of the slug that a decision mints.
	Likeness string `json:",omitempty"`
	Target   string `json:",omitempty"`
	Action   string `json:",omitempty"`
	Rubric   string `json:",omitempty"`
	Steward  bool   `json:",omitempty"`
	Signed   bool   `json:",omitempty"`
}

// A MemoryItem is an entry that counts, with what has become of it.
type MemoryItem struct {
	MemoryEntry
	// Logs have a say in it: its own, or for a revision its record's, and their successors.
	Logs []string
	// Review is the state of a revision or an annotation, or that in which a decision left its target.
	Review string
	// Decisions are those on it that took effect, oldest first.
	Decisions []*MemoryItem
	// Withheld is [MemoryQuarantined] or [Removed] once its words must go from every member.
	Withheld string
}

// Host returns the log that decides on it now.
func (m *MemoryItem) Host() string { return m.Logs[len(m.Logs)-1] }

// Notice returns it as an entry that names words.
func (m *MemoryItem) Notice() Notice {
	n := Notice{Fact: Fact{Ref: m.Ref, Type: m.Type, Time: m.Time, Digest: m.Words}, Words: m.Words, State: Up}
	if m.Withheld != "" {
		n.State = Removed
	}
	return n
}

// The review states. They say whether something is fit to publish, and never whether it is true.
const (
	MemoryCandidate   = "candidate"
	MemoryReviewed    = "reviewed"
	MemoryRejected    = "rejected"
	MemorySuperseded  = "superseded"
	MemoryQuarantined = "quarantined"
)

// MaxDecisions is how many of one log's decisions on an item are read.
const MaxDecisions = 100

var reviewedTo = map[string]string{
	"publish": MemoryReviewed, "approve": MemoryReviewed, "reject": MemoryRejected, "hold": MemoryCandidate, "supersede": MemorySuperseded, "quarantine": MemoryQuarantined,
}

// MemoryStep returns the state to which an action takes an item, or "" if it does not apply.
func MemoryStep(id, state, action string) string {
	verb, noun, _ := strings.Cut(action, "_")
	next := reviewedTo[verb]
	if noun[:3] != id[:3] || state == MemoryQuarantined || state != MemoryCandidate && next != MemoryQuarantined {
		return ""
	}
	return next
}

// Replay applies the decisions of the item's logs, in order. Quarantine is final.
//
// A text that is withheld takes the reasons of its decisions with it, since they may quote it. Only
// the reason for a quarantine stays, having had its quotations taken out.
func (m *MemoryItem) Replay(decisions []*MemoryItem) {
	m.Review = MemoryCandidate
	for _, d := range decisions {
		if d.Review = MemoryStep(m.ID, m.Review, d.Action); d.Review != "" && d.Under == m.Under && slices.Contains(m.Logs, d.Log) {
			d.Logs, d.Withheld, m.Review, m.Decisions = m.Logs, cmp.Or(m.Withheld, d.Withheld), d.Review, append(m.Decisions, d)
		}
	}
	if m.Review == MemoryQuarantined {
		m.Withheld = MemoryQuarantined
		for _, d := range m.Decisions[:len(m.Decisions)-1] {
			d.Withheld = MemoryQuarantined
		}
	}
}

// A MemoryRecord is a record of the shared memory.
type MemoryRecord struct {
	ID    string
	First MemoryEntry
	// Logs are the one that it was created on, and that log's successors.
	Logs []string
	// Earliest and Latest are publications, and nil before the first. The pointer is the latter's target.
	Earliest, Latest *MemoryItem
}

// Host returns the log at which the pointer moves.
func (r *MemoryRecord) Host() string { return r.Logs[len(r.Logs)-1] }

// Current returns the revision that the pointer is at, or "".
func (r *MemoryRecord) Current() string {
	if r.Latest == nil {
		return ""
	}
	return r.Latest.Target
}
