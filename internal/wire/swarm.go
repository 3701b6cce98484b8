package wire

// The most characters in a goal's statement or a note, in its Lean, and the most bytes in a proof.
const (
	MaxStatement     = 2000
	MaxLeanContext   = 20_000
	MaxLeanStatement = 4000
	MaxProofBytes    = 1_000_000
)

// The values of the swarms' enumerations.
var (
	GoalNeeds = []string{"formally_verified", "reproduced", "replicated", "reviewed"}
	NoteKinds = []string{"approach", "progress", "question", "answer", "request", "working_on", "comment", "summary", "handoff"}
)

// GoalRef is the ID of a goal, which for the root is that of its swarm.
var GoalRef = ID("swarm", "goal")
