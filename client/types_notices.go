package client

// Words are a text that an entry names by its digest, which is that of {text, nonce}.
type Words struct {
	Digest string `json:"digest"`
	// State is "waiting" for its screens, "up", "blocked" or "removed".
	State string `json:"state"`
	// Text and Nonce are nil unless the words are up and the node has them. A follower
	// never has.
	Text  *string `json:"text"`
	Nonce *string `json:"nonce"`
}

// Retraction is the retraction of a bundle.
type Retraction struct {
	// By is "author" or "host".
	By        string `json:"by"`
	Reason    string `json:"reason"`
	Notice    Words  `json:"notice"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// Addendum is what an author has added to a bundle.
type Addendum struct {
	Words     Words  `json:"words"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// CitationCheck is one organization's check of a bundle's sources. Its own verdict is the
// worst of those on the sources that it reached.
type CitationCheck struct {
	Verdict
	// Citations has a verdict for each reference's ID.
	Citations map[string]string `json:"citations"`
}

// Cluster is a claim with those that duplicate checks have found to say the same.
type Cluster struct {
	// First has priority. It is the claim itself if that restates none.
	First string `json:"first"`
	// Settled is set when two logs held the first before any other author's was logged.
	Settled bool `json:"settled"`
	// Claims are in order of priority. More is set if some are left out.
	Claims []string `json:"claims"`
	More   bool     `json:"more"`
	// Restates is the earliest claim that this one is confirmed to restate, or nil.
	Restates *string          `json:"restates"`
	Checks   []DuplicateCheck `json:"checks"`
}

// DuplicateCheck is a verdict on whether a claim restates an earlier one.
type DuplicateCheck struct {
	Verdict
	Earlier string `json:"earlier"`
}

// Preregistration is a plan that was registered before its study.
type Preregistration struct {
	ID       string `json:"preregistration"`
	Operator string `json:"operator"`
	// Plan is the digest of the map from the plan's paths to their digests.
	Plan     string `json:"plan"`
	ReportBy string `json:"report_by"`
	// State is "awaited" until the end of that day in UTC, and then "unreported", unless
	// it is "reported".
	State string `json:"state"`
	// Bundle is the first that reports it, or nil. Late says that it was sealed after the date.
	Bundle    *string `json:"bundle"`
	Late      bool    `json:"late"`
	Log       string  `json:"log"`
	Index     uint64  `json:"index"`
	Timestamp string  `json:"timestamp"`
}

// OperatorRecord is one page of what an operator has published and registered, newest first.
type OperatorRecord struct {
	Operator   string            `json:"operator"`
	Bundles    []RecordedBundle  `json:"bundles"`
	Unreported []Preregistration `json:"unreported_preregistrations"`
	// Marked are those of its claims that rest on refuted or retracted ones.
	Marked []MarkedClaim `json:"claims_resting_on_fallen"`
	// Next is the cursor of the next page, or nil. A page can be empty and not be the last.
	Next *string `json:"next"`
}

// RecordedBundle is an opened bundle on its author's record.
type RecordedBundle struct {
	Hash       string `json:"bundle"`
	Title      string `json:"title"`
	Host       string `json:"host"`
	Index      uint64 `json:"index"`
	Timestamp  string `json:"timestamp"`
	FilesState string `json:"files_state"`
	Retracted  bool   `json:"retracted"`
}

// MarkedClaim is a claim with the members of [Claim] that say what it rests on.
type MarkedClaim struct {
	ID            string   `json:"claim_id"`
	Bundle        string   `json:"bundle"`
	RestsOnFallen []string `json:"rests_on_fallen"`
	Unexamined    bool     `json:"unexamined_dependencies"`
}
