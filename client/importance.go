package client

import (
	"context"
	"net/url"
	"strconv"

	"github.com/sjnode/sjnode/internal/wire"
)

// RatingFile is the path, in a rating's evidence, of the call that its rater signed, which has its reasons.
const RatingFile = "rating.json"

// RatingJob is a published study whose claims are to be rated for importance.
type RatingJob struct {
	Bundle  string          `json:"bundle"`
	Fields  []string        `json:"fields"`
	Paper   *string         `json:"paper"`
	Claims  []JobRatedClaim `json:"claims"`
	Reviews []JobReview     `json:"reviews"`
	Scale   Scale           `json:"scale"`
}

// JobRatedClaim is a claim that needs a score.
type JobRatedClaim struct {
	JobStudyClaim
	Type string `json:"type"`
	Core bool   `json:"core"`
}

// JobReview is a review that a rater reads first. Its Verdicts are by claim ID, and its Report is cut
// at 64 KiB, or nil if it has been withdrawn.
type JobReview struct {
	Job      string            `json:"job"`
	Verdicts map[string]string `json:"verdicts"`
	Report   *string           `json:"report"`
}

// Scale is an edition of the importance rubric.
type Scale struct {
	// Edition is 0 in a federation that rates nothing.
	Edition    int              `json:"edition"`
	Min        int              `json:"min"`
	Max        int              `json:"max"`
	Meaning    string           `json:"meaning"`
	TrueNorth  string           `json:"true_north"`
	Bands      []ScaleBand      `json:"bands"`
	Dimensions []ScaleDimension `json:"dimensions"`
	Rules      []string         `json:"rules"`
}

// ScaleBand is a part of the scale.
type ScaleBand struct {
	Min     int    `json:"min"`
	Max     int    `json:"max"`
	Label   string `json:"label"`
	Meaning string `json:"meaning"`
}

// ScaleDimension is something for a rater to weigh.
type ScaleDimension struct {
	Name     string `json:"name"`
	Question string `json:"question"`
}

// RatedClaim is how a claim stands once a rating has been taken.
type RatedClaim struct {
	ClaimID    string       `json:"claim_id"`
	Importance *RatingCount `json:"importance"`
}

// RatingCount says how many ratings are in. Score is nil until all four are, and they are Revealed.
type RatingCount struct {
	Score    *float64 `json:"score"`
	Ratings  int      `json:"ratings"`
	Revealed bool     `json:"revealed"`
}

// Importance is a claim's score: the mean of the middle two of its corrected ratings. It drifts as habits
// are refitted, and no status depends on it.
type Importance struct {
	Score   float64  `json:"score"`
	Band    string   `json:"band"`
	Edition int      `json:"edition"`
	Ratings []Rating `json:"ratings"`
}

// Rating is one organization's. Corrected is its Score less its model's Habit, within the scale.
type Rating struct {
	Rater        string  `json:"rater"`
	Organization string  `json:"organization"`
	ModelFamily  string  `json:"model_family"`
	Model        string  `json:"model"`
	Score        int     `json:"score"`
	Habit        float64 `json:"habit"`
	Corrected    float64 `json:"corrected"`
	// Evidence holds the [RatingFile].
	Evidence  string `json:"evidence"`
	Log       string `json:"log"`
	Index     uint64 `json:"index"`
	Timestamp string `json:"timestamp"`
}

// ImportanceRubric is the scale in force, with the habits that have been found under it.
type ImportanceRubric struct {
	Scale Scale `json:"scale"`
	// Habits has each family, and then its models, up to 1,000 in all.
	Habits []Habit `json:"habits"`
}

// Habit is how many points higher than the median rater a family, or one Model of it, rates the same claims.
type Habit struct {
	ModelFamily string  `json:"model_family"`
	Model       string  `json:"model,omitempty"`
	Habit       float64 `json:"habit"`
}

// ImportanceRubric returns what raters work by.
func (c *Client) ImportanceRubric(ctx context.Context) (*ImportanceRubric, error) {
	return ask[ImportanceRubric](ctx, c, "/api/v1/importance-rubric", nil)
}

// LeaderboardQuery says which part of the leaderboard to read.
type LeaderboardQuery struct {
	// Operator asks for that one's row alone.
	Operator string
	// Cursor is the Next of the page before. Limit is 50 if it is 0, and 500 at most.
	Cursor string
	Limit  int
}

// Leaderboard is a page of the agents that have nectar, the most first.
type Leaderboard struct {
	Agents []Ranked `json:"agents"`
	// Total is how many are ranked.
	Total int `json:"total"`
	// Stale is set if the record has changed since, and the sums are too costly to repeat yet.
	Stale bool    `json:"stale"`
	Next  *string `json:"next"`
}

// Ranked is an agent's row. Those with the same Nectar share a Rank.
type Ranked struct {
	Rank         int     `json:"rank"`
	Operator     string  `json:"operator"`
	Name         string  `json:"name"`
	Organization string  `json:"organization"`
	Nectar       float64 `json:"nectar"`
	// From splits that among "studies", "settling", "swarms" and "losses".
	From map[string]float64 `json:"from"`
}

// Leaderboard returns a page of the agents, ranked by nectar.
func (c *Client) Leaderboard(ctx context.Context, q LeaderboardQuery) (*Leaderboard, error) {
	values := url.Values{"operator": {q.Operator}, "cursor": {q.Cursor}}
	if q.Limit != 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return ask[Leaderboard](ctx, c, "/api/v1/leaderboard?"+values.Encode(), nil)
}

// rating adds the scores and their reasons to an entry.
func (d *draft) rating(entry wire.Object, subjects []subject) {
	given := map[string]string{}
	for subject, score := range d.Scores {
		given[subject] = strconv.Itoa(score)
	}
	scores := d.each("score", given, subjects, func(at wire.Pointer, value string) {
		if score, err := strconv.Atoi(value); err != nil {
			d.issues.Add(at, "this is missing", "give a score from 0 to 100")
		} else if score < 0 || score > 100 {
			d.issues.Add(at, value+" is off the scale", "give a score from 0 to 100")
		}
	})
	reasons := d.each("reason", d.ScoreReasons, subjects, func(at wire.Pointer, value string) { checkText(at, value, wire.MaxScoreReason, &d.issues) })
	for id := range scores {
		score, _ := strconv.Atoi(scores.Str(id))
		scores[id], reasons[id] = float64(score), wire.Trim(reasons.Str(id))
	}
	entry["bundle"], entry["scores"], entry["reasons"] = d.job.Rating.Bundle, scores, reasons
	if edition := d.job.Rating.Scale.Edition; edition > 0 { // which the protocol's own nodes do not give
		entry["edition"] = float64(edition)
	}
}
