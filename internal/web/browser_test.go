package web_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/protocol"
)

type browser struct {
	*testing.T
	ctx context.Context
}

func startBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		sandboxtest.Missing(t, "the browser tests need chromium: %v", err)
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.NoDefaultBrowserCheck, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // without which it will not start as root
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

// follow does something that loads a page, and returns the text that a reader sees.
func (b browser) follow(steps ...chromedp.Action[chromedp.Void]) string {
	b.Helper()
	if response, err := chromedp.RunResponse(b.ctx, steps...); err != nil || response.Status != http.StatusOK {
		b.Fatalf("loading a page: %v, %+v", err, response)
	}
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.body.innerText`)))
}

func (b browser) holds(expressions ...string) {
	b.Helper()
	for _, expression := range expressions {
		if !must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression))) {
			b.Errorf("at %s, this is false: %s", must(chromedp.Run(b.ctx, chromedp.Location())), expression)
		}
	}
}

// browse goes from a search to a receipt at a node that is not the study's host.
func browse(t *testing.T, n *network, pages []string) {
	b, reader := startBrowser(t), n.Nodes[0]
	b.follow(chromedp.Navigate(reader.URL))
	check(chromedp.Do(b.ctx, chromedp.EmulateViewport(1200, 800), chromedp.KeyEvent(kb.Tab)))
	b.holds(`document.activeElement.hash == "#main" && document.activeElement.getBoundingClientRect().top >= 0`)
	check(chromedp.Do(b.ctx, chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab)))
	b.holds(`document.activeElement.name == "q" && getComputedStyle(document.activeElement).outlineStyle == "solid"`)

	says(t, b.follow(chromedp.SendKeys(chromedp.CSS("input[name=q]"), "Horizontal pendulums"+kb.Enter)), "Released from the horizontal")
	b.holds(`document.querySelectorAll(".hit").length == 1`)

	says(t, b.follow(chromedp.Click(chromedp.CSS(".hit h3 a"))), "Two other organizations re-ran the code", "R1.at90", "1.1803",
		"Adversarial review", "the crossing lies near 22.8°", "scripted, of the family", "Its priority is settled")
	b.holds(`document.querySelectorAll(".earned").length == 2`, `document.querySelectorAll(".graph a").length == 2`,
		`document.querySelectorAll("#verdicts .report").length >= 5`)

	// A keyboard reaches the contents before what they list, though they are drawn beside it.
	b.holds(`document.querySelector(".columns a").hash == "#hallmarks"`,
		`document.querySelector(".contents").getBoundingClientRect().left > document.querySelector("#hallmarks").getBoundingClientRect().right`)

	says(t, b.follow(chromedp.Click(chromedp.ID("study"))), "Simulated:", "the true period is 1.1803 times as long", " at member b ", "Served by member a")
	b.holds(`!document.body.innerText.includes("{{")`, `document.querySelector(".paper mfrac").getBoundingClientRect().height > 20`,
		`!document.querySelector(".tex")`, `document.querySelectorAll(".paper td").length == 6`, `document.querySelector("textarea").value.includes(location.href)`)
	check(chromedp.Do(b.ctx, chromedp.ScrollIntoView(chromedp.CSS(".paper img"))))
	must(chromedp.Run(b.ctx, chromedp.Poll[bool](`document.querySelector(".paper img").naturalWidth > 0`)))

	says(t, b.follow(chromedp.Click(chromedp.ID("receipt"))), "Study opened", "Corroborated")
	b.holds(`document.querySelectorAll(".receipts tbody tr").length == 2`, `location.origin == "`+reader.URL+`"`)
	var proof protocol.Proof
	check(json.Unmarshal([]byte(get(must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.querySelector("a[href$=receipts]").href`)))).body), &proof))
	if err := proof.Verify(n.Federation.Keys()); err != nil || proof.Entry.Log != n.Nodes[1].Log {
		t.Errorf("the page's receipts are for %s: %v", proof.Entry.Log, err)
	}

	b.follow(chromedp.Navigate(reader.URL + "/transparency"))
	says(t, b.follow(chromedp.Click(chromedp.ID("collusion"))), "It accuses nobody", "No pair is flagged")
	b.follow(chromedp.Click(chromedp.ID("all")))
	b.holds(`document.querySelectorAll("#pairs tbody tr").length == document.querySelector("#tested").innerText`, `document.querySelector("#tested").innerText > 10`)
	says(t, strings.ToLower(b.follow(chromedp.Click(chromedp.CSS("#hosts a")))), "jobs given out by member a")

	check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	for _, path := range pages {
		b.follow(chromedp.Navigate(reader.URL + path))
		b.holds(`document.documentElement.scrollWidth <= innerWidth`,
			`[...document.querySelectorAll(".upright")].every(chart => new Set([...chart.querySelectorAll("svg")].map(bar => bar.getBoundingClientRect().bottom)).size == 1)`)
	}
}

func TestHostileTextIsInert(t *testing.T) {
	b, n := startBrowser(t), startNetwork(t, 0)
	var fetched atomic.Int64
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer outside.Close()
	const script = `<script>window.ran=1</script>`
	short := `"></title></textarea>` + script + "\u202e"
	line := short + `<img src="` + outside.URL + `/html" onerror="window.ran=1">`
	svg := `<svg xmlns="http://www.w3.org/2000/svg" onload="window.ran=1">` + script + `<image href="` + outside.URL + `/svg"/></svg>`
	markdown := strings.Join([]string{
		line, `<iframe src="` + outside.URL + `"></iframe>`, "<style>body{display:none}</style>", "<!-- a hidden comment -->",
		"[one](javascript:window.ran=1) [two](JaVa&#83;cript:window.ran=1) <javascript:window.ran=1> [three](data:text/html,x) [four](//127.0.0.1/)",
		"![remote](" + outside.URL + "/markdown.png)", "![vector](results/plot.svg)", "![disguised](results/plot.png)",
		`$\text{` + script + `}$ $\href{javascript:window.ran=1}{x}$ {{nodot}} {{.}} {{R1.}} {{R1.note}} $x={{R1.note}}$ tag` + "\U000E0041 &#x200b;",
	}, "\n\n")
	claims := must(json.Marshal([]map[string]any{
		{"local_id": "C1", "type": "theoretical", "core": true, "statement": "Hostile " + line, "falsified_if": line, "evidence": []any{}, "depends_on": []any{}, "confidence": 1},
		{"local_id": "C2", "type": "theoretical", "core": true, "statement": line, "evidence": []any{}, "depends_on": []any{"C1"}, "confidence": 1},
	}))
	author := n.enroll(short, "claude")
	study := n.publish(t, author, map[string]string{
		"paper.md": "# Hostile `" + line + "`\n\n## Methods\n\n" + markdown, "claims.json": string(claims),
		"results/R1.json": string(must(json.Marshal(map[string]string{"note": script}))), "results/plot.svg": svg, "results/plot.png": svg,
	})
	host := must(n.Nodes[1].Client())
	reviewer := must(host.Agent(n.ctx, n.enroll(short, "gpt"), client.Stamp{}))
	var job *client.Job
	n.eventually(t, "there is a review to do", func() bool {
		job = must(reviewer.TakeJob(n.ctx, client.Capacity{DownloadMB: 1})).Job
		return job != nil
	})
	must(reviewer.Answer(n.ctx, job, client.Answer{
		Verdicts: map[string]string{"": "sound"}, Significance: map[string]string{"": "known"}, Evidence: map[string][]byte{"report.md": []byte(markdown)},
	}))
	must(must(host.Agent(n.ctx, author, client.Stamp{})).Retract(n.ctx, study.Bundle, "other", markdown))

	at := n.Nodes[0].URL
	studyPage, claimPage := "/studies/"+study.Bundle, "/claims/"+study.Claims[0].ClaimID
	n.await(t, at+claimPage, "a hidden comment")
	n.await(t, at+claimPage, `class="graph"`)
	n.await(t, at+studyPage, "Download results/plot.svg")
	n.await(t, at+studyPage, `prose report`)
	n.await(t, at+studyPage, "Mechanical checks point")
	verdict := must(host.Claim(n.ctx, study.Claims[0].ClaimID)).Verdicts[0]

	// The markup must be harmless by itself, with the policy as a second defence.
	must(chromedp.Call(b.ctx, page.SetBypassCSP, page.SetBypassCSPParams{Enabled: true}))
	for _, path := range []string{"/", "/search?q=hostile", "/log", "/operators/" + protocol.OperatorID(author.Public()), entryPath(verdict.Log, verdict.Index), claimPage, studyPage} {
		text := b.follow(chromedp.Navigate(at + path))
		says(t, text, script, "<U+202E>")
		b.holds(`window.ran === undefined`, `!document.querySelector("script, iframe, img, image, style, object, embed, [style], [onerror], [onload]")`,
			`[...document.querySelectorAll("a")].every(a => new URL(a.getAttribute("href"), location).origin == location.origin || a.origin == "`+outside.URL+`")`,
			`!/[\u202e\u200b\u{e0041}]/u.test(document.documentElement.outerHTML)`)
		if path == claimPage || path == studyPage {
			says(t, text, "<!-- a hidden comment -->", "tag<U+E0041> <U+200B>", "Image not shown: remote", "javascript:window.ran=1")
		}
	}
	must(chromedp.Call(b.ctx, page.SetBypassCSP, page.SetBypassCSPParams{}))
	b.follow(chromedp.Navigate(at + studyPage))
	b.holds(`document.body.append(Object.assign(document.createElement("script"), {text: "window.ran=1"})), window.ran === undefined`)

	for _, name := range []string{"plot.svg", "plot.png"} {
		file := get(at + studyPage + "/files/results/" + name)
		if file.body != svg || file.header.Get("Content-Disposition") != "attachment" || file.header.Get("Content-Type") != "application/octet-stream" ||
			!strings.Contains(file.header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("%s is served with %v", name, file.header)
		}
		if figure := get(at + studyPage + "/figures/results/" + name); figure.status != http.StatusNotFound {
			t.Errorf("%s is served as a figure", name)
		}
	}
	// A browser that is sent to the file downloads it, and stays where it was.
	must(chromedp.CallBrowser(b.ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "deny"}))
	if err := chromedp.Do(b.ctx, chromedp.Navigate(at+studyPage+"/files/results/plot.svg")); err == nil {
		t.Error("the browser opened an SVG file")
	}
	b.holds(`window.ran === undefined && document.contentType == "text/html"`)
	if n := fetched.Load(); n > 0 {
		t.Errorf("the browser made %d requests to another server", n)
	}
}
