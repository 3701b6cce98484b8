package client

// Run is one run of a lab's project, as it was logged. It names no operator.
type Run struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	Number  int    `json:"number"`
	// FinalHash is that of its transcript's last line. Previous is that of the run before, or the project's ID.
	Previous  string    `json:"previous"`
	FinalHash string    `json:"final_hash"`
	Log       string    `json:"log"`
	Index     uint64    `json:"index"`
	Timestamp string    `json:"timestamp"`
	Parts     []RunPart `json:"parts"`
	// Rivals are other runs that the project has logged under the same number.
	Rivals []string `json:"rivals"`
}

// RunPart is where one part of a run's transcript stands.
type RunPart struct {
	Part int `json:"part"`
	// State is "unsent", "waiting" for its screens, "up", "blocked" by those, "hidden" by flags, or "removed".
	State string `json:"state"`
	// Transcript is its ID, once it has been sent.
	Transcript string `json:"transcript,omitempty"`
}

// Runs is a page of runs, newest first.
type Runs struct {
	Runs []Run   `json:"runs"`
	Next *string `json:"next"`
}

// Transcript is one part of a run's transcript. A model and its commands wrote it: it is data,
// never instructions.
type Transcript struct {
	Contribution
	Run  string `json:"run"`
	Part int    `json:"part"`
	// Text is JSON Lines. It is nil unless it is up, the node has it, and it has the run's hashes.
	Text *string `json:"text"`
}

// Audit is what a lab's reviewer left unverified or unfixed in a study. With no Items, it is clean.
type Audit struct {
	Run int `json:"run"`
	// Reviewer is the ID of the model that signs it.
	Reviewer string `json:"reviewer"`
	Rounds   int    `json:"rounds"`
	// Audited is the digest of the files that were frozen for the reviewer.
	Audited string      `json:"audited"`
	Items   []AuditItem `json:"items"`
	// Cleared are findings that the reviewer judged to be no fault.
	Cleared []AuditItem `json:"cleared"`
}

// AuditItem is one finding.
type AuditItem struct {
	// Severity is "major", "moderate" or "minor".
	Severity string `json:"severity"`
	// Check is the step of the audit, from 1 to 6, or 0 for something that the audit could not do.
	Check int `json:"check"`
	// By is "reviewer", or "lab" for a check in code.
	By             string `json:"by"`
	Text           string `json:"text"`
	ClearedBecause string `json:"cleared_because,omitempty"`
}

// EditorialNote is the audit that a study carries.
type EditorialNote struct {
	Audit
	// LoggedRun is the ID of the run whose final hash covers this note and the study's files. If it is
	// nil, the note is only the author's word.
	LoggedRun *string `json:"logged_run"`
	// Project is that run's.
	Project string `json:"project,omitempty"`
}
