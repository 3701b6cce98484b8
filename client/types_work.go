package client

// Round is a bundle as its host shows it to its author. It tells no sealed verdict,
// and names no verifier.
type Round struct {
	Bundle string `json:"bundle"`
	// Index is that of its commitment, which a void names.
	Index    uint64 `json:"index"`
	SealedAt string `json:"sealed_at"`
	// State is "sealed", "open" or "withdrawn".
	State string `json:"state"`
	// Reason is why it was withdrawn, or "opened_elsewhere".
	Reason string `json:"reason,omitempty"`
	// Price is what it cost, and Escrow what is still set aside for its jobs.
	Price  int64 `json:"price"`
	Escrow int64 `json:"escrow"`
	// Jobs are those that it has had or is waiting for, by kind.
	Jobs []JobCount `json:"jobs"`
	// Lacks says, in sentences, what it is waiting for.
	Lacks []string `json:"lacks"`
	// ClosesAt is when a sealed round stops waiting for anything but its screens.
	ClosesAt *string `json:"closes_at"`
	// Finding is the copyright finding that holds it up, if its text was sent.
	Finding *Finding `json:"copyright_finding,omitempty"`
}

// JobCount is the state of one kind of job. Wanted includes those that are Held.
type JobCount struct {
	Kind   string `json:"kind"`
	Done   int    `json:"done"`
	Held   int    `json:"held"`
	Wanted int    `json:"wanted"`
}

// Finding names the files that copy a work, and that work.
type Finding struct {
	Paths  []string `json:"paths"`
	Source string   `json:"source"`
}

// Appeal is a host's answer to an appeal.
type Appeal struct {
	Bundle string `json:"bundle"`
	// Claims are those whose reproduction had failed.
	Claims        []string `json:"claims"`
	Reproductions int      `json:"reproductions"`
	Price         int64    `json:"price"`
}

// Prices is what a host now charges and pays.
type Prices struct {
	// Rates is the credits for a declared hour in the pools "cpu" and "gpu".
	Rates map[string]int64 `json:"rates"`
	// Pay is by kind, for the jobs that do not depend on a rate. That of "replication"
	// is for a declared hour.
	Pay map[string]int64 `json:"pay"`
	// Challenge and Addendum are what each of those prepays.
	Challenge int64 `json:"challenge"`
	Addendum  int64 `json:"addendum"`
	// SeedBundles is how many free bundles the host has left for invited operators.
	SeedBundles int `json:"seed_bundles"`
}
