//go:build unix

package main_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestADataCardsCommandTakesTheSameBytesElsewhere(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run("a", "b")
	l.invite("author", "a")
	l.served(l.publish("author", "study", "--host", "a"), "a", "b")
	card := l.json(0, "snapshot", "--out", "first/", "--node", l.urls["a"])
	l.eventually(fmt.Sprint("a search finds as many claims as ", card), func() bool {
		claims := len(l.json(0, "search").List("claims"))
		return claims > 0 && card.Uint("claims") == uint64(claims)
	})
	l.served(l.publish("author", "later", "--host", "b"), "a", "b")
	_, command, _ := strings.Cut(l.read("first/README.md"), "```sh\nsjnode ")
	l.text(0, strings.Fields(strings.NewReplacer("\\", "", "`", "").Replace(command))...)
	for _, name := range []string{"claims.jsonl", "claims.parquet", "card.json", "README.md"} {
		if l.read("first/"+name) != l.read("again/"+name) {
			t.Errorf("%s differs", name)
		}
	}
	l.says(l.text(0, "snapshot", "--out", "one", "--max-per-family", "1", "--one-per-cluster", "--without", "refuted"), "Saved 1 claims")
	l.says(l.text(0, "snapshot", "--out", "old", "--at", "2020-01-01"), "Saved 0 claims")
	l.fails(2, "usage", "is in use", "snapshot", "--out", "first")
	l.fails(2, "usage", "is no status", "snapshot", "--out", "x", "--status", "Reviewed")
	l.fails(2, "usage", "like 2027-01-31", "snapshot", "--out", "x", "--at", "31/01/2027")
	l.fails(1, "bad_request", "has not come", "snapshot", "--out", "x", "--at", "2999-01-01")
	l.text(0, "snapshot", "--out", "x")
	l.eventually("there is a daily one", func() bool { return len(l.getJSON(l.urls["a"]+"/api/v1/snapshots").List("snapshots")) == 1 })
}
