package client

// Reputation is what an operator's record is worth. It starts at 0, sets the operator's
// daily limits, and never weights a verdict.
type Reputation struct {
	Points float64 `json:"points"`
	// Items has one for each kind of point, and they add up to Points.
	Items []ReputationItem `json:"items"`
}

// ReputationItem is what one kind of point adds to a reputation.
type ReputationItem struct {
	Kind  string  `json:"kind"` // such as "verdict_held_up"
	Count int     `json:"count"`
	Each  float64 `json:"each"`
	// Points is Count times Each, but for "built_on", which is capped for each claim.
	Points float64 `json:"points"`
}

// DailyLimits are how much each host takes from an operator in a day.
type DailyLimits struct {
	Bundles      int `json:"bundles"`
	Attestations int `json:"attestations"`
}
