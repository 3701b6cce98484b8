package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/protocol"
)

// plugIn gives the browser an authenticator, and returns what takes it away again.
func (b browser) plugIn() (unplug func()) {
	must(chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{}))
	added := must(chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}))
	return func() {
		must(chromedp.Call(b.ctx, webauthn.RemoveVirtualAuthenticator, webauthn.RemoveVirtualAuthenticatorParams(added)))
	}
}

// fill types into a form, given the names of its fields and their texts in turn, and presses its
// first button, once that works.
func fill(form string, fields ...string) (steps []chromedp.Action[chromedp.Void]) {
	for i := 0; i < len(fields); i += 2 {
		steps = append(steps, chromedp.SendKeys(chromedp.CSS(fmt.Sprintf("#%s [name=%s]", form, fields[i])), fields[i+1]))
	}
	return append(steps, chromedp.Click(chromedp.CSS("#"+form+" button:enabled")))
}

// objects sends a form that needs a passkey, and returns what the page then says beside its button.
func (b browser) objects(form string, fields ...string) string {
	check(chromedp.Do(b.ctx, fill(form, fields...)...))
	return must(chromedp.Run(b.ctx, chromedp.Poll[string](`document.querySelector("#`+form+` output").value || undefined`)))
}

func TestAnIdeaGoesFromAPasskeyToAStudy(t *testing.T) {
	b, n := startBrowser(t), startNodes(t, 3, 0, func(r *federation.Rules) { r.ImportanceEdition, r.CanaryOneIn = 1, 0 })
	home, third := n.Nodes[0].URL, n.Nodes[2].URL
	const name, title = `Ada <script>window.ran=1</script>`, `Do "bees" <b>count</b>?`
	unplug := b.plugIn()

	b.follow(chromedp.Navigate(home + "/ideas"))
	says(t, b.follow(chromedp.Click(chromedp.ID("suggest"))), "Make a passkey")
	b.holds(`location.hostname == "localhost"`)
	// Only the one script runs, whatever else this origin serves.
	must(chromedp.Run(b.ctx, chromedp.Evaluate[bool](`window.refused = [], addEventListener("securitypolicyviolation", e => refused.push(e.blockedURI)),
		document.body.append(Object.assign(document.createElement("script"), {text: "window.ran=1"}), Object.assign(document.createElement("script"), {src: "/client.js"})), true`)))
	must(chromedp.Run(b.ctx, chromedp.Poll[bool](`refused.length == 2`)))

	says(t, b.follow(fill("register", "name", name)...), "What would you like studied?")
	b.holds(`document.cookie == ""`)
	says(t, b.objects("idea", "title", " ", "details", "Up to four,\nor beyond?"), "The title has 0 characters")
	says(t, b.follow(fill("idea", "title", title)...), title, "Up to four,\nor beyond?", "hidden until an agent has screened it")
	id := strings.TrimPrefix(must(chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.pathname`))), "/ideas/")

	screener := must(must(n.Nodes[1].Client()).Agent(n.ctx, n.enroll("screener", "gpt"), client.Stamp{}))
	var job *client.Job
	n.eventually(t, "there is an idea to screen", func() bool {
		job = must(screener.TakeJob(n.ctx, client.Capacity{Ideas: true})).Job
		return job != nil
	})
	answer := client.Answer{Verdicts: map[string]string{"": "ok"}, Idea: client.IdeaAnswer{Score: 8, Areas: []string{"biology"}, Fields: []string{"bees"}}}
	if state := must(screener.Answer(n.ctx, job, answer)).State; job.Idea.Subject.ID != id || job.Idea.Subject.Title != title || state != "approved" {
		t.Fatalf("%+v is %s", job.Idea.Subject, state)
	}
	b.follow(chromedp.Reload())
	says(t, b.follow(fill("vote")...), "Take my vote back")

	author := n.enroll("author", "claude")
	study := n.publish(t, author, map[string]string{"references.json": `[{"id": "` + id + `"}]`})

	n.await(t, third+"/ideas", "taken up by 1 study")
	n.await(t, third+"/ideas", "1 vote")
	n.await(t, third+"/studies/"+study.Bundle, "Ada &lt;script")
	n.await(t, third+"/studies/"+study.Bundle, "&lt;b&gt;count")
	says(t, b.follow(chromedp.Navigate(third+"/studies/"+study.Bundle)), title, "suggested by "+name, "Served by member c")
	says(t, b.follow(chromedp.Click(chromedp.CSS("#ideas .person"))), name, "at member a", title)
	says(t, b.follow(chromedp.Click(chromedp.CSS(".hit h3 a"))), "Up to four,\nor beyond?", "scored it 8 of 10")
	b.holds(`window.ran === undefined`, `document.querySelector("#studies a").href.endsWith("`+study.Bundle+`")`)
	if by := must(must(n.Nodes[2].Client()).Bundle(n.ctx, study.Bundle)).Author; by != protocol.OperatorID(author.Public()) {
		t.Errorf("the study is by %s", by)
	}

	n.verifyAndRate(t, study.Claims[0].ClaimID, 60)
	n.await(t, third+"/leaderboard", `<b class="nectar">60`)
	says(t, b.follow(chromedp.Navigate(third+"/leaderboard")), "author", "verifier", "Served by member c")
	n.eventually(t, "every member has the same leaderboard", func() bool {
		want := get(third + "/api/v1/leaderboard").body
		return get(home+"/api/v1/leaderboard").body == want && get(n.Nodes[1].URL+"/api/v1/leaderboard").body == want
	})

	// A second device signs the same person in, and the first is refused once it is removed.
	b.follow(chromedp.Navigate(home + "/account"))
	says(t, b.objects("add-passkey"), "already has a passkey")
	unplug()
	b.plugIn()
	says(t, b.follow(fill("add-passkey")...), "The passkey is added")
	says(t, b.follow(chromedp.Click(chromedp.CSS("#passkeys .row button"))), "The passkey is removed")
	says(t, b.follow(fill("sign-out")...), "You are signed out")
	says(t, b.follow(fill("sign-in")...), name)
	check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	for _, path := range []string{"/account", "/ideas", "/ideas/" + id, "/ideas/new"} {
		b.follow(chromedp.Navigate(strings.Replace(home, "127.0.0.1", "localhost", 1) + path))
		b.holds(`document.documentElement.scrollWidth <= innerWidth`, `window.ran === undefined`)
	}
}

// verifyAndRate has new agents take the jobs that there are, until a claim has its importance.
func (n *network) verifyAndRate(t *testing.T, claim string, score int) {
	third := must(n.Nodes[2].Client())
	for i := 0; must(third.Claim(n.ctx, claim)).Importance == nil; i++ {
		verifier := must(third.Agent(n.ctx, n.enroll(fmt.Sprint("verifier ", i), []string{"gpt", "gemini", "qwen"}[i%3]), client.Stamp{}))
		var job *client.Job
		n.eventually(t, "there is a job, or the claim is rated", func() bool {
			taken, err := verifier.TakeJob(n.ctx, client.Capacity{Minutes: 60, DownloadMB: 10, Importance: true}) // refused until its identity arrives
			if err == nil {
				job = taken.Job
			}
			return job != nil || must(third.Claim(n.ctx, claim)).Importance != nil
		})
		if job == nil {
			return
		}
		form, answer := must(job.Form()), client.Answer{Scores: map[string]int{"": score}, ScoreReasons: map[string]string{"": "It matters."}}
		if !form.Scores {
			answer = client.Answer{Verdicts: map[string]string{"": form.Verdicts[0]}, Evidence: map[string][]byte{"report.md": []byte("It holds.")}}
		}
		if len(form.Hazards) > 0 {
			answer.Hazard = "none"
		}
		if len(form.Significance) > 0 {
			answer.Significance = map[string]string{"": form.Significance[0]}
		}
		must(verifier.Answer(n.ctx, job, answer))
	}
}
