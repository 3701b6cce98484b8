package moderation

import "github.com/sjnode/sjnode/protocol"

// Page is one page of what waits for a node's administrator, oldest first.
type Page struct {
	Items []HeldItem `json:"items"`
	// Waiting counts all the items, by the prefix of their IDs.
	Waiting map[string]uint64 `json:"waiting"`
	// Next is the cursor of the next page, or nil.
	Next *string `json:"next"`
}

// HeldItem is something to keep or remove.
type HeldItem struct {
	ID    string `json:"id"`
	Why   string `json:"why"`
	Since string `json:"since"`
	// Shown is set if readers see it meanwhile, because it has been kept before.
	Shown bool `json:"shown"`
	// Text is "" if the node lacks it.
	Text  string        `json:"text"`
	Flags []CountedFlag `json:"flags"`
}

// CountedFlag is one organization's flag.
type CountedFlag struct {
	Operator     string `json:"operator"`
	Organization string `json:"organization"`
	Reason       string `json:"reason"`
	Note         string `json:"note,omitempty"`
	Time         string `json:"time"`
}

// Moderated is what came of an operator's decision.
type Moderated struct {
	ID   string `json:"id"`
	Kept bool   `json:"kept"`
	// KeptBy are the logs with another entry that keeps words that were to be removed.
	KeptBy []string `json:"kept_by"`
	// Digest is that of its words, if it is a contribution.
	Digest string `json:"digest,omitempty"`
}

// WordsRemoval is what came of a node's administrator removing some words. They are gone from
// that node in any case.
type WordsRemoval struct {
	Digest string `json:"digest"`
	// Receipts are for the removals that it logged, one for each entry of its own log.
	Receipts []protocol.Receipt `json:"receipts"`
	// KeptBy are the other logs with an entry that keeps the words at the other members.
	KeptBy []string `json:"kept_by"`
}
