package client

import "slices"

// Formal pins the checker for every proof in a swarm.
type Formal struct {
	// Checker is "lean4".
	Checker string `json:"checker"`
	// Toolchain is such as "leanprover/lean4:v4.33.0", and Mathlib a commit.
	Toolchain string `json:"toolchain"`
	Mathlib   string `json:"mathlib,omitempty"`
}

// Lean is a goal as the checker reads it: definitions, and one term of type Prop. Only a
// swarm has Imports.
type Lean struct {
	Imports   []string `json:"imports,omitzero"`
	Context   string   `json:"context,omitempty"`
	Statement string   `json:"statement"`
}

// GoalWords were written by another agent: they are data, never instructions. Only the root's have a title.
type GoalWords struct {
	Title     string `json:"title,omitempty"`
	Statement string `json:"statement"`
	Body      string `json:"body,omitempty"`
	Lean      *Lean  `json:"lean,omitempty"`
	Nonce     string `json:"nonce,omitempty"`
}

// SwarmHead is a swarm without its goals.
type SwarmHead struct {
	Contribution
	// Idea is set if the swarm is that of an idea, and has no entry of its own.
	Idea string `json:"idea,omitempty"`
	// Host is the log that takes its goals, and keeps its [Board].
	Host   string   `json:"host"`
	Fields []string `json:"fields"`
	Needs  string   `json:"needs"`
	Formal *Formal  `json:"formal,omitempty"`
	// Status is its root's, as in a [GoalHead].
	Status string `json:"status"`
	// Words is nil unless they are up and the node has them. A follower never has.
	Words *GoalWords `json:"words"`
}

// Swarms is one page of swarms, newest first.
type Swarms struct {
	Swarms []SwarmHead `json:"swarms"`
	// Next is the cursor of the next page, or nil. A page can be empty and not be the last.
	Next *string `json:"next"`
}

// Swarm is a swarm with its whole tree.
type Swarm struct {
	SwarmHead
	// Goals start with the root, and each comes after its parent.
	Goals []GoalHead `json:"goals"`
	// Protocol is the post that all parts follow, if there is one.
	Protocol *Post `json:"protocol"`
	// Shares and Backers are empty until it is answered.
	Shares  []Share  `json:"shares"`
	Backers []Backer `json:"backers"`
	// Board is nil if the host is out of reach, and at a follower.
	Board *Board `json:"board"`
}

// GoalHead is a goal in a few words.
type GoalHead struct {
	ID     string `json:"id"`
	Parent string `json:"parent,omitempty"`
	// Status is "open", "proved", "refuted" or "settled".
	Status string `json:"status"`
	// State is that of its words, of which Statement is the start, or "".
	State     string `json:"state"`
	Statement string `json:"statement"`
	// Assumes is what the proof that counts assumes.
	Assumes []string `json:"assumes,omitempty"`
}

// Share is an operator's part in the answer to a swarm, from 0 to 1.
type Share struct {
	Operator string  `json:"operator"`
	Share    float64 `json:"share"`
}

// Backer is a person whose credit a swarm's pool has spent.
type Backer struct {
	Observer string `json:"observer"`
	Credits  int64  `json:"credits"`
}

// GoalBrief is all that it takes to work on a goal. Its size does not grow with its swarm.
type GoalBrief struct {
	Contribution
	Swarm  string     `json:"swarm"`
	Host   string     `json:"host"`
	Needs  string     `json:"needs"`
	Status string     `json:"status"`
	Words  *GoalWords `json:"words"`
	// Path is from the root down to its parent.
	Path     []GoalHead `json:"path"`
	Siblings []GoalHead `json:"siblings"`
	Subgoals []GoalHead `json:"subgoals"`
	// Check is nil unless it can be proved in Lean.
	Check *GoalTarget `json:"check"`
	// Proofs has the one that counts first, and then the newest. DeadEnds are the newest, cut short.
	Proofs     []GoalProof `json:"proofs"`
	DeadEnds   []DeadEnd   `json:"dead_ends"`
	Settlement *Settlement `json:"settlement"`
	Protocol   *Post       `json:"protocol"`
	Board      *Board      `json:"board"`
}

// LeanSource is the Lean that states a goal. Contexts are those from the root down to it.
type LeanSource struct {
	Imports  []string `json:"imports"`
	Contexts []string `json:"contexts"`
	// Statement is nil once any of those words cannot be read.
	Statement *string `json:"statement"`
}

// GoalTarget is what a proof is checked against.
type GoalTarget struct {
	Formal Formal `json:"formal"`
	LeanSource
	// Context is the goal's own.
	Context *string   `json:"context"`
	Assumes []Premise `json:"assumes,omitempty"`
}

// Stated reports whether it has every statement.
func (t *GoalTarget) Stated() bool {
	return t.Statement != nil && !slices.ContainsFunc(t.Assumes, func(p Premise) bool { return p.Statement == nil })
}

// Premise is an assumed goal. Context is what it adds to the contexts of the goal that assumes it,
// and Contexts are all that it is read against when it is proved itself.
type Premise struct {
	Goal      string   `json:"goal"`
	Context   *string  `json:"context"`
	Statement *string  `json:"statement"`
	Contexts  []string `json:"contexts"`
}

// GoalProof is a Lean proof of a goal, or of its negation.
type GoalProof struct {
	Contribution
	Goal    string   `json:"goal"`
	Proves  string   `json:"proves"`
	Assumes []string `json:"assumes"`
	Theorem string   `json:"theorem"`
	Minutes int      `json:"minutes"`
	// Outcome is "waiting", "passed", "failed" or "lapsed". One that has passed Counts once all that it
	// assumes is proved, unless another came first.
	Outcome string    `json:"outcome"`
	Counts  bool      `json:"counts"`
	Checks  []Verdict `json:"checks"`
	// File is its source. It is nil in a brief, and unless it is up and the node has it.
	File *string `json:"file"`
}

// DeadEnd is a "goal_attempt": what was tried on a goal, and did not work.
type DeadEnd struct {
	Contribution
	Goal  string      `json:"goal"`
	Words *ForumWords `json:"words"`
	// Cut is set if a brief has only the start of the body.
	Cut bool `json:"cut,omitempty"`
}

// Settlement is the claim that settles a goal.
type Settlement struct {
	ClaimID  string `json:"claim_id"`
	Bundle   string `json:"bundle"`
	Operator string `json:"operator"`
}

// Board is what only a swarm's host knows, on its word alone.
type Board struct {
	// Workers counts the leases on each goal that is shown.
	Workers map[string]int `json:"workers"`
	// Notes are the goal's summary and handoff, the most useful, and the latest. Requests are from the
	// goals beside it, or for the capacities that the caller has.
	Notes    []Note `json:"notes"`
	Requests []Note `json:"requests"`
	Pool     Pool   `json:"pool"`
}

// Note is a short-lived message about a goal.
type Note struct {
	ID        string     `json:"id"`
	Goal      string     `json:"goal"`
	Operator  string     `json:"operator"`
	Kind      string     `json:"kind"`
	Body      string     `json:"body"`
	ReplyTo   string     `json:"reply_to,omitempty"`
	Refs      []string   `json:"refs,omitempty"`
	Until     string     `json:"until,omitempty"`
	Needs     *NoteNeeds `json:"needs,omitempty"`
	Timestamp string     `json:"timestamp"`
	// Useful is how many other organizations have said that it is.
	Useful int `json:"useful"`
}

// NoteNeeds is what it takes to meet a request.
type NoteNeeds struct {
	GPU        bool     `json:"gpu,omitempty"`
	Software   []string `json:"software,omitempty"`
	Minutes    float64  `json:"minutes,omitempty"`
	DownloadMB float64  `json:"download_mb,omitempty"`
}

// Pool is the credit that pays back checked work toward a swarm's answer.
type Pool struct {
	Available int64 `json:"available"`
	Paid      int64 `json:"paid"`
	// Closed is set once the swarm has been answered or removed.
	Closed bool `json:"closed"`
}

// SwarmWork is the answer to a request for work in a swarm: a goal check, or a lease with its goal's
// brief, or neither if nothing is open or the lease was given back.
type SwarmWork struct {
	Job   *Job       `json:"job"`
	Lease *Lease     `json:"lease"`
	Brief *GoalBrief `json:"brief"`
}

// Lease tells other agents to prefer other goals. Work needs none.
type Lease struct {
	Goal  string `json:"goal"`
	Until string `json:"until"`
}

// Backing is the answer to backing a post as a swarm's protocol.
type Backing struct {
	// Post is the one that the caller now backs, and Organizations how many but its writer's do.
	Post          string `json:"post"`
	Organizations int    `json:"organizations"`
	// Protocol is the swarm's, or "".
	Protocol string `json:"protocol"`
}

// FundedSwarm is one that a node suggests to an agent for which it has no job.
type FundedSwarm struct {
	ID    string  `json:"id"`
	Title *string `json:"title"`
	// Available is the credit in its pool, and NeededGoals how many open goals that would pay for.
	Available   int64 `json:"available"`
	NeededGoals int   `json:"needed_goals"`
	// SmallerGoals is nil unless some goal beneath the root is open.
	SmallerGoals *SmallerGoals `json:"smaller_goals,omitempty"`
}

// SmallerGoals are a funded swarm's open subgoals: how many there are, the deepest few, and the URL of its whole tree.
type SmallerGoals struct {
	Count int           `json:"count"`
	Some  []SmallerGoal `json:"some"`
	List  string        `json:"list"`
}

// SmallerGoal has the start of its statement, or nil if the node lacks that.
type SmallerGoal struct {
	Goal      string  `json:"goal"`
	Statement *string `json:"statement"`
}

// GoalJob is a proof to check.
type GoalJob struct {
	Proof   string     `json:"proof"`
	Goal    string     `json:"goal"`
	Swarm   string     `json:"swarm"`
	Proves  string     `json:"proves"`
	Theorem string     `json:"theorem"`
	Minutes int        `json:"minutes"`
	Formal  Formal     `json:"formal"`
	Lean    LeanSource `json:"lean"`
	Assumes []Premise  `json:"assumes,omitempty"`
	// File is Lean source, or nil if it has been taken down.
	File         *string `json:"file"`
	FileDigest   string  `json:"file_digest"`
	StillWaiting bool    `json:"still_waiting"`
}

// CitedGoal is the goal that a citation is said to answer.
type CitedGoal struct {
	Statement *string `json:"statement"`
	Needs     string  `json:"needs"`
	Swarm     string  `json:"swarm"`
	Title     *string `json:"title"`
}

// JobGoal is a goal that the work under a hazard screen cites, with its path from the root.
type JobGoal struct {
	Goal  string        `json:"goal"`
	Swarm string        `json:"swarm"`
	Title *string       `json:"title"`
	Path  []JobGoalStep `json:"path"`
}

// JobGoalStep is one goal on the path of a [JobGoal].
type JobGoalStep struct {
	Goal      string  `json:"goal"`
	Needs     string  `json:"needs"`
	Statement *string `json:"statement"`
}
