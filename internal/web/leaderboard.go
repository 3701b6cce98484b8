package web

import (
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

func (v *visit) leaderboard() (any, error) {
	q, err := view.ParseLeaderboardQuery(v.request.URL.Query())
	if err != nil {
		return nil, err
	}
	return v.reader.Leaderboard(v.request.Context(), q)
}

func (v *visit) importance() (any, error) { return v.reader.ImportanceRubric(v.request.Context()) }

type rating struct {
	client.Rating
	Reason string
}

// ratings returns a claim's, with the reasons that this node holds.
func (v *visit) ratings(c *client.Claim) (all []rating, _ error) {
	if c.Importance == nil {
		return nil, nil
	}
	reports := &reports{reader: v.reader}
	for _, r := range c.Importance.Ratings {
		text, _, err := v.reader.Head(reports.read(r.Log, r.Index, 0).Files[client.RatingFile], rounds.MaxRatingBytes)
		if err != nil {
			return nil, err
		}
		call, _ := wire.ParseObject(text)
		all = append(all, rating{r, call.Obj("reasons").Str(c.ID)})
	}
	return all, reports.err
}
