package rules

import "github.com/sjnode/sjnode/internal/wire"

// A WordsKind says how one type of entry names words that are kept off the log.
type WordsKind struct {
	Member   string // the one that has their digest
	Screened bool   // they are hidden until their log shows them
	AtHost   bool   // the entry counts only at its bundle's host
	Prefix   string // that of its ID, if it is a [Contribution] and about no bundle
}

// Worded has every type of entry that names words.
var Worded = map[string]WordsKind{
	"retraction": {Member: "notice"},
	"addendum":   {Member: "words", Screened: true, AtHost: true},
	"thread":     {Member: "text", Prefix: "thread"},
	"idea":       {Member: "text", Prefix: "idea", Screened: true},
	"post":       {Member: "text", Prefix: "post"},

	"observation": {Member: "record", Prefix: "observation", Screened: true},
	"x_team":      {Member: "name", Prefix: "teamname"},

	"swarm":        {Member: "text", Prefix: "swarm"},
	"goal":         {Member: "text", Prefix: "goal"},
	"goal_attempt": {Member: "text", Prefix: "attempt"},
	"goal_proof":   {Member: "file", Prefix: "proof"},

	"x_memory_revision":    {Member: "content_hash"},
	"x_memory_annotation":  {Member: "content_hash"},
	"x_memory_decision":    {Member: "words"},
	"x_memory_contributor": {Member: "words"},

	"x_lab_transcript": {Member: "file", Prefix: "transcript", Screened: true},
}

// IsContribution reports whether an ID is of a kind that the record has as a [Contribution].
func IsContribution(id string) bool {
	for _, kind := range Worded {
		if kind.Prefix != "" && wire.IsID(kind.Prefix, id) {
			return true
		}
	}
	return false
}

// The states of an entry's words. Blocked and Removed are final.
const (
	Waiting = "waiting"
	Up      = "up"
	Hidden  = "hidden" // by flags: kept, and shown to nobody
	Blocked = "blocked"
	Removed = "removed"
)

// An Addendum is an entry that names words, such as an addendum, with their state.
type Addendum struct {
	Fact
	Words string // their digest
	State string
	// Disputed is set while a receipt that has not arrived could change State. No entry about the words would tell of that.
	Disputed bool
}

// A Notice is any entry that names words.
type Notice = Addendum

// Gone reports whether the entry's words must be erased, unless another names them.
func (a Addendum) Gone() bool { return isGone(a.State) }

func isGone(state string) bool { return state == Blocked || state == Removed }

// WordsState replays the "x_words" entries about an entry, which are in log order.
func WordsState(entryType string, rulings []Fact) string {
	state := Up
	if Worded[entryType].Screened {
		state = Waiting
	}
	for _, ruling := range rulings {
		if ruling.Verdict != "shown" {
			return ruling.Verdict
		}
		state = Up
	}
	return state
}
