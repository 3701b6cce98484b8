package wire

// The limits of a lab's project. A study carries a file for each run.
const (
	MaxRuns           = 4000
	MaxParts          = 64 // of one run's transcript
	MaxTranscriptPart = MaxProofBytes
)

// ProjectID returns the ID of the lab's project that has this key.
func ProjectID(key string) string { return "project:" + Hash(bytesOf(key)) }
