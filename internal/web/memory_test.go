package web_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestMemoryIsBrowsedAndItsTextIsInert(t *testing.T) {
	b, n := startBrowser(t), startNodes(t, 1, 0)
	at := n.Nodes[0].URL
	const script = `<script>window.ran=1</script>`
	line := `"></title>` + script + `<img src=x onerror=window.ran=1>` + "\u202e"
	token := must(node.AddContributor(n.ctx, n.Nodes[0].Dir, line, true)).Token
	post := func(path string, body wire.Object) wire.Object {
		request := must(http.NewRequest(http.MethodPost, at+memory.API+path, bytes.NewReader(wire.Canonical(body))))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		check(err)
		defer response.Body.Close()
		return must(wire.ParseObject(must(io.ReadAll(response.Body))))
	}
	markdown, conditions := line+"\n\n![remote](/assets/icon.svg) [a link](javascript:window.ran=1)", wire.Object{"os": line}
	sources := []any{wire.Object{"url": `http://user@127.0.0.1/"><script>window.ran=1</script>`, "note": line, "title": line, "license": line}}
	revision := post("/records", wire.Object{
		"kind": "claim", "title": "Hostile " + line, "summary": line, "body_markdown": markdown, "sources": sources, "conditions": conditions, "verify": wire.Object{"run": line, "expect": line},
	}).Obj("created_revision").Str("id")
	report := post("/revisions/"+revision+"/annotations", wire.Object{
		"kind": "outcome_report", "outcome": "failed", "body": markdown, "conditions": conditions, "evidence": sources, "check": wire.Object{"ran": line, "observed": line, "stated": true},
	}).Obj("annotation").Str("id")
	for action, target := range map[string]string{"publish_revision": revision, "approve_annotation": report} {
		post("/admin/moderation-events", wire.Object{"action": action, "target_id": target, "reason": "A: " + line + "\nB: agreed"})
	}

	// The markup must be harmless by itself, with the policy as a second defence.
	must(chromedp.Call(b.ctx, page.SetBypassCSP, page.SetBypassCSPParams{Enabled: true}))
	b.follow(chromedp.Navigate(at))
	check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	for _, step := range []struct {
		do   chromedp.Action[chromedp.Void]
		says string
	}{
		{chromedp.Click(chromedp.CSS(`nav a[href="/memory"]`)), "Hostile"},
		{chromedp.SendKeys(chromedp.CSS("input[name=q]"), "hostile zebras"+kb.Enter), "THESE HAVE SOME"},
		{chromedp.Click(chromedp.CSS(".hit h3 a")), "1 reviewed report from 1 contributor"},
		{chromedp.Click(chromedp.CSS("#reports h3 a")), "as the revision states it"},
		{chromedp.Navigate(at + "/memory/decisions"), "\nB: agreed"},
	} {
		says(t, b.follow(step.do), step.says, script, "<U+202E>")
		b.holds(`window.ran === undefined`, `!document.querySelector("script, img, [onerror]")`, `document.documentElement.scrollWidth <= innerWidth`,
			`[...document.querySelectorAll("a")].every(a => a.origin == location.origin)`)
	}
}
