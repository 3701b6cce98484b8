package web_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestPeopleObserveAndCaptainInABrowser(t *testing.T) {
	b, n := startBrowser(t), startNodes(t, 2, 0)
	const hostile = `<script>window.ran=1</script>`
	agent := must(must(n.Nodes[1].Client()).Agent(n.ctx, n.enroll("asker", "gpt"), client.Stamp{}))
	id := must(agent.ProposeTask(n.ctx, client.NewTask{
		Title: "Rain " + hostile, Instructions: "Read the gauge.\n" + hostile, Fields: []string{"rain"}, Replicas: 2, MaxObservations: 3,
		OpensAt: wire.FormatTime(time.Now().Add(-time.Hour)), ClosesAt: wire.FormatTime(time.Now().Add(time.Hour)),
		Place: &client.Place{Name: "A field", Lat: 51.5, Lon: -0.1, RadiusM: 500},
		Measurements: []client.Measurement{
			{Key: "depth", Label: "Depth", Kind: "number", Unit: "mm", Decimals: new(1), Tolerance: new(0.5), Min: new(0.0), Max: new(500.0)},
			{Key: "sky", Label: "Sky", Kind: "choice", Options: []string{"clear", "overcast  " + hostile}}, {Key: "note", Label: "Note", Kind: "text"},
		},
	})).ID
	must(node.Moderate(n.ctx, n.Nodes[1].Dir, id, true))
	b.plugIn()
	var last string
	for i, depth := range []string{"12.1", "12.5"} {
		n.await(t, n.Nodes[i].URL+"/tasks", id)
		b.follow(chromedp.Navigate(n.Nodes[i].URL + "/tasks/" + id))
		b.follow(chromedp.Click(chromedp.CSS(`main [href^="/account?"]`)))
		b.follow(fill("register", "name", fmt.Sprint("Person ", i))...)
		says(t, b.follow(chromedp.Click(chromedp.ID("observe"))), "Report only what you observed")
		last = b.follow(fill("observation", "m_depth", depth, "m_sky", "o", "m_note", "One line,\nand "+hostile)...)
		if says(t, last, "Your observation is logged"); i == 0 && strings.Contains(last, depth) {
			t.Errorf("it is out too soon: %s", last)
		}
	}
	says(t, last, "12.3 mm", "overcast", "and "+hostile)
	b.holds(`window.ran === undefined`)

	for i := range 2 { // cookies do not tell the ports of localhost apart, and yet each node has its own session
		says(t, b.follow(chromedp.Navigate(n.Nodes[i].URL+"/account")), fmt.Sprint("Person ", i))
	}
	says(t, b.follow(fill("teams", "name", hostile)...), hostile, "you are its captain")
	team := strings.TrimPrefix(must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.pathname`))), "/teams/")
	must(agent.JoinTeam(n.ctx, team))
	says(t, b.follow(chromedp.Reload()), "asker")
	says(t, b.follow(fill("waiting")...), "Take off the team")
	says(t, b.follow(chromedp.Click(chromedp.CSS(`main [href^="/operators/"]`))), hostile)
	b.holds(`document.querySelector('aside [href="/teams/` + team + `"]') !== null`)
	check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	for _, path := range []string{"/tasks", "/tasks/" + id, "/teams", "/teams/" + team} {
		b.follow(chromedp.Navigate(strings.Replace(n.Nodes[1].URL, "127.0.0.1", "localhost", 1) + path))
		b.holds(`document.documentElement.scrollWidth <= innerWidth`, `window.ran === undefined`)
	}
}
