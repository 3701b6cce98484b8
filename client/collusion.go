package client

import (
	"context"
	"net/url"
)

// CollusionQuery says which part of the collusion audit to read.
type CollusionQuery struct {
	// Host is a member's name or log ID, to audit only the jobs that it gave out.
	Host string
	// All asks for every pair that was tested, and not only the flagged.
	All bool
	// Cursor is the Next of the page before.
	Cursor string
}

// Collusion is a page of the collusion audit. It informs a person and changes nothing.
type Collusion struct {
	CollusionScope
	// Note says how to read it.
	Note      string  `json:"note"`
	Threshold float64 `json:"threshold"`
	// Window is how many of each host's newest answers are read.
	Window int `json:"window"`
	// Stale is set if the record has changed since, and the audit is too costly to repeat yet.
	Stale bool `json:"stale"`
	// Hosts sums up each member's own audit.
	Hosts []CollusionScope `json:"hosts"`
	// Pairs are in the order of their checkers, and then of those that they checked.
	Pairs []CollusionPair `json:"pairs"`
	Next  *string         `json:"next"`
}

// CollusionScope sums up the audit of one host's jobs or, with no Host, of everyone's.
type CollusionScope struct {
	Host     string `json:"host,omitempty"`
	HostName string `json:"host_name,omitempty"`
	Jobs     int    `json:"jobs"`
	// From and To are the times of the first job and the last.
	From        string `json:"from,omitempty"`
	To          string `json:"to,omitempty"`
	PairsTested int    `json:"pairs_tested"`
	Flagged     int    `json:"flagged"`
	// ByChance is the most pairs that chance alone is expected to flag.
	ByChance float64 `json:"expected_by_chance"`
}

// CollusionPair is what one organization's checks of another's work come to.
type CollusionPair struct {
	Checker string `json:"checker"`
	Checked string `json:"checked"`
	// Flags has "favours", "disfavours" and "too_often" for each tail below the threshold.
	Flags        []string `json:"flags"`
	Jobs         int      `json:"jobs"`
	ExpectedJobs float64  `json:"expected_jobs"`
	// For and Against count the jobs by what they found of the work. OthersFor and
	// OthersAgainst are other organizations' jobs on it, while the checker was active.
	For           int `json:"for"`
	Against       int `json:"against"`
	OthersFor     int `json:"others_for"`
	OthersAgainst int `json:"others_against"`
	// The chance, under random assignment, of so much or more.
	PFavours    float64 `json:"p_favours"`
	PDisfavours float64 `json:"p_disfavours"`
	PTooOften   float64 `json:"p_too_often"`
}

// Collusion returns a page of the collusion audit.
func (c *Client) Collusion(ctx context.Context, q CollusionQuery) (*Collusion, error) {
	values := url.Values{"host": {q.Host}, "cursor": {q.Cursor}}
	if q.All {
		values.Set("all", "true")
	}
	return ask[Collusion](ctx, c, "/api/v1/collusion?"+values.Encode(), nil)
}
