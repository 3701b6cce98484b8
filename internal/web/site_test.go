package web_test

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/protocol"
)

func entryPath(log string, index uint64) string { return fmt.Sprintf("/log/%s/%d", log, index) }

var (
	links = regexp.MustCompile(`(?:href|src)="(/[^"#]*)`)
	older = regexp.MustCompile(`rel="next" href="([^"]*)`)
)

func TestSimulatedRecord(t *testing.T) {
	n := startNetwork(t, 2)
	check(n.Fill(n.ctx))
	at, c := n.Nodes[0].URL, must(n.Nodes[0].Client())
	find := func(q client.SearchQuery) (found client.ClaimHead) {
		n.eventually(t, fmt.Sprint("a claim matches ", q), func() bool {
			for _, found = range must(c.Search(n.ctx, q)).Claims {
				return true
			}
			return false
		})
		return found
	}
	status := func(name string) client.ClaimHead { return find(client.SearchQuery{Statuses: []string{name}}) }
	refuted, contested, retracted := status("refuted"), status("contested"), status("retracted")
	pendulum, wrong := find(client.SearchQuery{Words: "true period"}), find(client.SearchQuery{Words: "loses 3.7"})

	t.Run("standing", func(t *testing.T) {
		says(t, n.await(t, at+"/claims/"+refuted.ID, "it holds").body, "<b>Refuted.</b>", "one step short", "Challenge review", "It can no longer be earned")
		says(t, n.await(t, at+"/claims/"+contested.ID, "stable cycle").body, "<b>Contested.</b>", "Waiting for: a challenge to be settled")
		says(t, n.await(t, at+"/studies/"+retracted.Bundle, "Bayes").body, "<b>Retracted</b> by its author", "“9” is typed in")
		says(t, get(at+"/studies/"+wrong.Bundle).body, "<b>Corrected.</b>", `href="/claims/`+pendulum.ID+`">an earlier study`, "This version")
		says(t, get(at+"/claims/"+wrong.ID).body, "does not make this claim", `href="/studies/`+wrong.Bundle+`" class="judged"`)
		says(t, get(at+"/operators/"+wrong.Author).body, "Simulated agent for horology", "(corrected)")
	})
	t.Run("report", func(t *testing.T) {
		// A quarter may have ended meanwhile.
		now := get(at + "/transparency").body
		both := now + get(at+regexp.MustCompile(`rel="prev" href="([^"]*)`).FindStringSubmatch(now)[1]).body
		for name, want := range map[string]int{"studies": 7, "corrections": 1, "challenges": 2, "retractions": 1, "withdrawals": 0, "operators": 14} {
			for _, match := range regexp.MustCompile(`id="`+name+`">(\d+)`).FindAllStringSubmatch(both, -1) {
				var count int
				must(fmt.Sscan(match[1], &count))
				want -= count
			}
			if want != 0 {
				t.Errorf("the count of %s is short by %d", name, want)
			}
		}
		n.eventually(t, "no member lags", func() bool { return strings.Count(get(at+"/federation").body, "up to date") == 4 })
	})
	t.Run("the log's pages hold each entry once", func(t *testing.T) {
		members, seen := must(c.Federation(n.ctx)).Members, ""
		for path := "/log?all=1"; path != ""; {
			body := get(at + path).body
			if seen, path = seen+body, ""; older.MatchString(body) {
				path = html.UnescapeString(older.FindStringSubmatch(body)[1])
			}
		}
		for _, m := range members {
			for index := range m.Size {
				if count := strings.Count(seen, `"`+entryPath(m.Log, index)+`"`); count != 1 {
					t.Errorf("entry %d of %s is listed %d times", index, m.Name, count)
				}
			}
		}
	})
	t.Run("every link leads somewhere", func(t *testing.T) {
		queue, seen := []string{"/"}, map[string]bool{"/": true, "/llms.txt": true}
		for ; len(queue) > 0; queue = queue[1:] {
			page := get(at + queue[0])
			if page.status != http.StatusOK {
				t.Errorf("%s: %d", queue[0], page.status)
			}
			if !strings.HasPrefix(page.header.Get("Content-Type"), "text/html") || strings.HasPrefix(queue[0], "/transparency/") {
				continue
			}
			if page.header.Get("Cache-Control") != "no-store" || !strings.HasPrefix(page.header.Get("Content-Security-Policy"), "default-src 'none';") || strings.Contains(page.body, `class="tex"`) {
				t.Errorf("%s has unset TeX, or the wrong headers: %v", queue[0], page.header)
			}
			for _, match := range links.FindAllStringSubmatch(page.body, -1) {
				if link := html.UnescapeString(match[1]); !seen[link] && !strings.HasPrefix(link, "/api/v1/snapshots") {
					seen[link], queue = true, append(queue, link)
				}
			}
		}
		if len(seen) < 100 {
			t.Errorf("only %d addresses were found", len(seen))
		}
	})
	t.Run("browser", func(t *testing.T) {
		browse(t, n, []string{"/", "/search", "/claims/" + pendulum.ID, "/studies/" + pendulum.Bundle, "/operators/" + wrong.Author,
			"/log", entryPath(n.Nodes[1].Log, 0), "/federation", "/transparency", "/collusion?all=true", "/leaderboard", "/importance"})
	})
	t.Run("follower", func(t *testing.T) {
		address, dir := must(ports.Address()), filepath.Join(n.Dir, "follower")
		must(node.Init(dir, node.InitOptions{Name: "f", Role: "follower", HTTP: address, P2P: "/ip4/127.0.0.1/tcp/0", FederationFile: "../federation.toml"}))
		follower := must(node.Start(dir, node.Options{}))
		defer follower.Close()
		url := "http://" + address
		says(t, n.await(t, url+"/studies/"+pendulum.Bundle, "<mfrac>").body, "Served by a follower node", url+"/studies/")
		says(t, get(url+"/federation").body, "No member has logged evidence")
	})
	t.Run("an interrupted fill adds nothing twice", func(t *testing.T) {
		check(os.Remove(filepath.Join(n.Dir, "simulated", "done")))
		check(n.Fill(n.ctx))
		if claims := must(c.Search(n.ctx, client.SearchQuery{})).Claims; len(claims) != 11 || len(must(c.Claim(n.ctx, contested.ID)).Challenges) != 1 {
			t.Errorf("there are %d claims, or a second challenge", len(claims))
		}
	})
}

func TestSealedWorkLooksUnknown(t *testing.T) {
	n := startNetwork(t, 2)
	key := n.enroll("Author", "claude")
	sealed := n.publish(t, key, nil)
	check(n.Fill(n.ctx)) // which must leave a testnet that is in use alone
	for _, member := range n.Nodes {
		n.await(t, member.URL+"/log", "Sealed commitment")
		for route, id := range map[string]string{"/studies/%s": sealed.Bundle, "/studies/%s/files/paper.md": sealed.Bundle, "/claims/%s": sealed.Claims[0].ClaimID} {
			got, unknown := get(member.URL+fmt.Sprintf(route, id)), get(member.URL+fmt.Sprintf(route, id[:len(id)-64]+strings.Repeat("0", 64)))
			got.header.Del("Date")
			if unknown.header.Del("Date"); got.status != http.StatusNotFound || fmt.Sprint(got) != fmt.Sprint(unknown) {
				t.Errorf("%s at %s: %v", route, member.Name, got)
			}
		}
		for _, path := range []string{"/", "/search", "/log?all=1", "/operators/" + protocol.OperatorID(key.Public())} {
			if body := get(member.URL + path).body; strings.Contains(body, "Collatz") || strings.Contains(body, sealed.Bundle) || strings.Contains(body, "Simulated") {
				t.Errorf("%s at %s shows sealed or simulated work", path, member.Name)
			}
		}
	}
}

func TestWithdrawnTextVanishes(t *testing.T) {
	n := startNetwork(t, 0)
	key := n.enroll("Author", "claude")
	study := n.publish(t, key, map[string]string{"paper.md": "# Collatz chains\n\n## Methods\n\n![Collatz](results/a.png)\n", "results/a.png": pixel()})
	at, page := n.Nodes[0].URL, "/studies/"+study.Bundle
	paths := []string{"/", "/search", "/log", page, page + "/files/paper.md", "/claims/" + study.Claims[0].ClaimID, "/operators/" + protocol.OperatorID(key.Public())}
	for _, path := range paths {
		n.await(t, at+path, "Collatz")
	}
	if figure := n.await(t, at+page+"/figures/results/a.png", "PNG"); figure.header.Get("Content-Type") != "image/png" || figure.header.Get("Cache-Control") != "no-store" {
		t.Errorf("the figure is served with %v", figure.header)
	}
	must(node.Withdraw(n.ctx, n.Nodes[1].Dir, study.Bundle, "personal_data"))
	says(t, n.await(t, at+page, "<b>Withdrawn.</b>").body, "personal data")
	for _, path := range append(paths, page+"/figures/results/a.png") {
		if got := get(at + path); strings.Contains(got.body, "Collatz") || (got.status == http.StatusOK) == strings.HasPrefix(path, page+"/") {
			t.Errorf("%s, after the withdrawal: %d %s", path, got.status, got.body)
		}
	}
}

func TestPathsOfTheSiteAndOfTheAPI(t *testing.T) {
	at := startNetwork(t, 0).Nodes[0].URL
	for want, paths := range map[string][]string{
		"200 text/html":        {"/", "/search/", "/search?q=x&wait=60&cursor=start", "/log", "/threads", "/federation", "/transparency", "/transparency/2020-Q1"},
		"400 text/html":        {"/claims/x", "/studies/x", "/operators/x", "/search?status=x", "/collusion?all=x", "/log?before=x"},
		"404 text/html":        {"/studies", "/assets/x", "/collusion?host=x", "/log/x", "/log/x/0", "/log/log:" + strings.Repeat("0", 64) + "/0", "/transparency/2020-Q5", "/transparency/9999-Q1"},
		"200 text/css":         {"/assets/site.css"},
		"200 application/json": {"/api/v1/log", "/api/v1/claims"},
		"404 application/json": {"/api", "/api/v1/x", "/logs/x", "/tiles/x", "/admin/status", "/witness/x", "/snapshots/x", "/x", "//log", "/log/../x"},
	} {
		for _, path := range paths {
			if got := get(at + path); !strings.HasPrefix(fmt.Sprint(got.status, " ", got.header.Get("Content-Type")), want) {
				t.Errorf("%s: %d %s, want %s", path, got.status, got.header.Get("Content-Type"), want)
			}
		}
	}
}

func TestFederationShowsLagAndEvidence(t *testing.T) {
	n := startNetwork(t, 0)
	a, b, page := n.Nodes[0], n.Nodes[1], n.Nodes[0].URL+"/federation"
	n.stop(1)
	must(must(a.Client()).Register(n.ctx, protocol.GenerateKey(), client.Profile{Name: "Early", ModelFamilies: []string{"gpt"}}))
	says(t, n.await(t, page, "unreachable, 2 entries behind").body, `class="behind"`) // its key and its home

	// With nobody watching, b signs one history, and sets it aside to sign another.
	n.stop(0)
	check(exec.Command("cp", "-pR", b.Dir, b.Dir+"-kept").Run())
	n.start(1)
	for range 5 {
		n.enroll("First history", "gpt")
	}
	n.stop(1)
	check(os.Rename(b.Dir, b.Dir+"-aside"))
	check(os.Rename(b.Dir+"-kept", b.Dir))
	n.start(1)
	n.enroll("Second history", "gpt")
	n.start(0)
	n.await(t, a.URL+"/log/"+b.Log+"?all=1", "Second history")
	n.stop(1)
	n.Nodes[1].Dir = b.Dir + "-aside"
	n.start(1)
	says(t, n.await(t, page, "evidence</a> against <b>b</b>").body, "This node has stopped following that log")
}

func TestATitleShowsDeclaredResults(t *testing.T) {
	n := startNetwork(t, 0)
	study := n.publish(t, n.enroll("Author", "claude"), map[string]string{
		"paper.md": "# Longer by {{ R9.gain }}\n\n## Methods\n\nCounted.\n", "results/R9.json": `{"gain": "<12>"}`,
	})
	says(t, n.await(t, n.Nodes[1].URL+"/studies/"+study.Bundle, "Counted.").body, "<h1>Longer by &lt;12&gt;</h1>", "<title>Longer by &lt;12&gt;")
}
