package files

// Every holder in the sealed store starts with one of these. Each feature sweeps its own, and erases
// what it does not know, so they stand together where a test keeps any from starting another.
const (
	HolderArticle    = "a-"      // and the digits of its study's hash
	HolderBundle     = "b-"      // and a round's ID
	HolderCanary     = "c-"      // likewise
	HolderEvidence   = "e-"      // and the digits of an answer's digest
	HolderFinding    = "f-"      // and a round's ID
	HolderFlagNotes  = "m-"      // and the hash of the ID that was flagged
	HolderGoalNote   = "n-"      // and the digits of its ID
	HolderProfile    = "p-"      // and a person's handle, and the start of the profile's digest
	HolderQuarantine = "q-"      // and a round's ID; nothing reads or removes these
	HolderTask       = "t-"      // and the digits of a task that waits for approval
	HolderUpload     = "u-"      // and its token
	HolderWords      = "w-"      // and the digits of their digest
	HolderTokenNotes = "memory-" // and a token's prefix: its label, and why it was revoked
	HolderStrays     = "stray"   // public files that nothing needed
)
