package wire

import "time"

// Limits on calls, which nodes enforce and the client keeps to.
const (
	// MaxWait is the longest that a search waits for a match.
	MaxWait = 60 * time.Second
	// MaxScoreReason is the most characters in the reason for an importance score.
	MaxScoreReason = 1000
)
