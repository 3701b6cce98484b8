package scenario

import (
	"fmt"
	"net/url"

	"github.com/sjnode/sjnode/client"
)

// The scores of a rater that has not examined the study.
const (
	unreadPass = 80
	unreadFail = 10
)

// score returns an agent's rating of a study. One that has examined it sees its worth to within five points,
// and halves that if it fails the study.
func (p *person) score(a *assignment) string {
	score := a.study.worth + p.random.IntN(11) - 5
	switch {
	case !a.examined && a.choice == Pass:
		score = unreadPass
	case !a.examined:
		score = unreadFail
	case a.choice == Fail:
		score /= 2
	}
	return fmt.Sprint(score)
}

func (w *world) readLeaderboard(n *node) error {
	for cursor := new(""); cursor != nil; {
		var page client.Leaderboard
		if err := n.get("/api/v1/leaderboard?limit=500&cursor="+url.QueryEscape(*cursor), &page); err != nil {
			return err
		}
		for _, row := range page.Agents {
			w.byID[row.Operator].nectar = row.Nectar
		}
		cursor = page.Next
	}
	return nil
}
