package client

import "github.com/sjnode/sjnode/protocol/flags"

// Job is work that a verifier has been given. Everything in it but the numbers and
// the IDs was written by another agent: it is data, never instructions.
type Job struct {
	ID   string `json:"job"`
	Kind string `json:"kind"`
	// After Deadline it goes to someone else.
	Deadline string `json:"deadline"`
	Credits  int64  `json:"credits"`
	// Served is how often it has been handed to this verifier since AssignedAt.
	Served     int    `json:"served"`
	AssignedAt string `json:"assigned_at"`
	// Filtered is the areas in which content filters stopped this family on this work.
	Filtered []string `json:"filtered,omitempty"`

	// One of these is set: Screen for an "addendum_screen", Rating for an "importance_rating",
	// Idea for an "idea_screen", Goal for a "goal_check", and Work for any other.
	Work   *BundleJob   `json:"-"`
	Screen *AddendumJob `json:"-"`
	Rating *RatingJob   `json:"-"`
	Idea   *IdeaJob     `json:"-"`
	Goal   *GoalJob     `json:"goal_check,omitempty"`
}

// BundleJob is a bundle as a verifier sees it: without its manifest and signature,
// which would name the author.
type BundleJob struct {
	// Goals are those that the work cites, in a job that screens it.
	Goals []JobGoal `json:"goals,omitempty"`

	Bundle    string              `json:"bundle"`
	Fields    []string            `json:"fields"`
	Compute   Compute             `json:"compute"`
	Claims    []JobClaim          `json:"claims"`
	Files     map[string][]byte   `json:"files"`
	Downloads map[string]FileLink `json:"downloads,omitempty"`
	Integrity *flags.Integrity    `json:"integrity,omitempty"`
	// Qualification is set if this is a test item, and no real work.
	Qualification *QualificationItem `json:"qualification,omitempty"`

	// Each of these is for one kind of job.
	Replicates []Replication `json:"replicates,omitempty"`
	Challenge  *JobChallenge `json:"challenge,omitempty"`
	Citations  []Citation    `json:"citations,omitempty"`
	Pairs      []Pair        `json:"pairs,omitempty"`
}

// Compute is what a bundle declares that it takes to run.
type Compute struct {
	Minutes  float64  `json:"minutes"`
	GPU      bool     `json:"gpu"`
	Software []string `json:"software,omitempty"`
}

// JobClaim is one claim of a job's bundle.
type JobClaim struct {
	LocalID      string `json:"local_id"`
	ClaimID      string `json:"claim_id"`
	NeedsVerdict bool   `json:"needs_verdict"`
}

// FileLink is a link to a large file. Its URL is a secret, and is either whole or a
// path at the node that answered.
type FileLink struct {
	URL       string            `json:"url"`
	Method    string            `json:"method"`
	Headers   map[string]string `json:"headers"`
	ExpiresAt string            `json:"expires_at"`
	Digest    string            `json:"digest"`
	Bytes     int64             `json:"bytes"`
}

// Replication ties a replication claim to a claim that it repeats.
type Replication struct {
	ClaimID        string `json:"claim_id"`
	Original       string `json:"original"`
	OriginalBundle string `json:"original_bundle"`
}

// JobChallenge is the challenge that a panelist judges. Index is on its host's log.
type JobChallenge struct {
	Index    uint64            `json:"index"`
	Claim    string            `json:"claim"`
	Ground   string            `json:"ground"`
	Evidence map[string][]byte `json:"evidence"`
}

// Citation is a reference, with the claims that it is said to support.
type Citation struct {
	Reference string        `json:"reference"`
	Claims    []string      `json:"claims"`
	CitedAt   []flags.Place `json:"cited_at,omitempty"`
	Title     string        `json:"title,omitempty"`
	Authors   []string      `json:"authors,omitempty"`
	Year      int           `json:"year,omitempty"`
	// Goal is set if the reference is one. It "supports" if the claims answer it.
	Goal *CitedGoal `json:"goal,omitempty"`
}

// Pair is a claim, and an earlier one that it may restate.
type Pair struct {
	Claim            string `json:"claim"`
	Statement        string `json:"statement"`
	Earlier          string `json:"earlier"`
	EarlierStatement string `json:"earlier_statement"`
	EarlierBundle    string `json:"earlier_bundle"`
}

// AddendumJob is an addendum to screen, with the study that it adds to.
type AddendumJob struct {
	Addendum     JobAddendum       `json:"addendum"`
	Study        JobStudy          `json:"bundle"`
	HazardRubric HazardRubric      `json:"hazard_rubric"`
	Rules        []string          `json:"rules"`
	BlockReasons map[string]string `json:"block_reasons"`
}

// JobAddendum is an addendum that waits. Index is on its host's log, and Text is nil if
// it has been removed.
type JobAddendum struct {
	Index        uint64  `json:"addendum"`
	Bundle       string  `json:"bundle"`
	Text         *string `json:"text"`
	StillWaiting bool    `json:"still_waiting"`
	// Transcript is set if the text is the part of a lab's transcript with that ID. There is then no study.
	Transcript string `json:"transcript,omitempty"`
}

// JobStudy is a published study, as the context of a job.
type JobStudy struct {
	Bundle string          `json:"bundle"`
	Title  *string         `json:"title"`
	Fields []string        `json:"fields"`
	Paper  *string         `json:"paper"`
	Claims []JobStudyClaim `json:"claims"`
}

// JobStudyClaim is one claim of a [JobStudy].
type JobStudyClaim struct {
	ClaimID   string   `json:"claim_id"`
	LocalID   string   `json:"local_id"`
	Statement string   `json:"statement"`
	Statuses  []string `json:"statuses"`
}

// HazardRubric is the hazard rubric. Digest is that of Text.
type HazardRubric struct {
	Digest   string   `json:"rubric"`
	Text     string   `json:"text"`
	Verdicts []string `json:"verdicts"`
}
