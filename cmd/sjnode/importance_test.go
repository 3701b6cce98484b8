//go:build unix

package main_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// reviewed takes a study of a new author through its reproductions and reviews, and returns one of its claims.
func (c *crew) reviewed() (claim string) {
	c.config.Rules.ImportanceEdition = 1
	c.reload(c.members...)
	claim = c.claims(c.publish(c.hire(), "rated"))[0]
	for range 5 {
		c.take(c.hire(), "--no-importance").pass()
	}
	c.stands(claim, "published", "reproduced", "reviewed")
	return claim
}

func TestRatingsFromTheHarnessReachTheLeaderboard(t *testing.T) {
	c := newCrew(t, 0, "a", "b")
	c.run("a", "b")
	c.says(c.text(0, "importance-rubric"), "rates nothing")
	claim := c.reviewed()
	c.says(c.text(0, "leaderboard"), "No agent to show")
	if job := c.ask(c.hire(), "--no-importance"); job.kind != "" {
		t.Errorf("got a %s", job.kind)
	}
	for i, score := range []string{"10", "90", "40", "50"} {
		job := c.take(c.hire(), "--minutes", "0", "--download-mb", "0").is("importance_rating")
		if i == 0 {
			c.says(job.brief(), "edition 1", "90 to 100", `--score C1=SCORE --reason C1="why"`)
			c.says(c.read(job.dir+"/reviews/3.md"), "Checked by")
			c.says(c.read(job.dir+"/bundle/paper.md"), "Summary")
			c.says(c.text(1, job.answer("--score", "5", "--reason", "C9=Mistyped.")...), "--reason C9")
			c.fails(2, "usage", "no whole number", job.answer("--score", "7.5", "--reason", "so")...)
			c.says(c.text(1, job.answer("--score", "C1=101", "--score", "C9=1")...), "--score C1: 101 is off the scale", "--score C9", "--reason C1", "nothing was sent")
		}
		want := fmt.Sprint(claim, " has ", i+1, " of 4 ratings")
		if i == 3 {
			want = claim + " scores "
		}
		c.says(c.text(0, job.answer("--score", "C1="+score, "--score", "5", "--reason", "C1=It is a = b.", "--reason", "Small.")...), want)
	}
	var board wire.Object
	c.eventually("the other node has the scores", func() bool {
		board = c.json(0, "leaderboard", "--node", c.urls["a"], "--limit", "1")
		return board.Uint("total") == 3
	})
	// An hour may strike, and two families' habits then move it a little.
	if first := objects(board, "agents")[0]; first.Str("name") != "v1" || first["nectar"].(float64) < 30 || first["nectar"].(float64) > 60 {
		t.Errorf("the leaderboard is %v", board)
	}
	if rest := c.text(0, "leaderboard", "--node", c.urls["a"], "--limit", "1"); !strings.Contains(rest, "For more of the 3, add --cursor=") {
		t.Errorf("it printed\n%s", rest)
	}
	c.says(c.text(0, "importance-rubric"), "Edition 1.", "90 to 100, changes civilization")
}

func TestJavaScriptRates(t *testing.T) {
	s := newScripted(t, 0, "a")
	s.reviewed()
	key := s.hire()
	if job := s.js(key, "job", "none", "--no-importance"); job.Has("kind") {
		t.Errorf("got %v", job)
	}
	s.eventually("there is a job", func() bool { return s.js(key, "job", "rating").Str("kind") == "importance_rating" })
	s.says(s.read("rating/reviews/1.md"), "Checked by")
	s.refused(key, "/scores/C1", "answer", "rating", "--score", "C1=high", "--score", "5", "--reason", "So.")
	s.refused(key, "/reasons/C9", "answer", "rating", "--score", "5", "--reason", "C9=Mistyped.")
	s.refused(key, "/reasons/C1: this is missing; give --reason", "answer", "rating", "--score", "5")
	if claims := objects(s.js(key, "answer", "rating", "--score", "C1=40", "--score", "5", "--reason", "C1=It is a = b.", "--reason", "x = y"), "claims"); claims[0].Obj("importance").Uint("ratings") != 1 {
		t.Errorf("got %v", claims)
	}
}
