package testnet

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/protocol"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func start(t *testing.T, n Node) *node.Node {
	running := must(node.Start(n.Dir, node.Options{}))
	t.Cleanup(func() { _ = running.Close() })
	return running
}

func TestALoneVisitorEarnsAndIsReviewed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	rules := federation.DefaultRules()
	rules.CanaryOneIn = 0 // or the visitor might draw the example's
	net := must(Create(t.TempDir(), CreateOptions{Nodes: 1, Rules: &rules}))
	running := start(t, net.Nodes[0])
	check(net.WaitConnected(ctx))
	a := net.activity()
	a.root = protocol.GenerateKey()
	check(a.root.WriteFile(a.keyFile()))
	check(a.hire(ctx))
	if must(net.residents(ctx)) != nil {
		t.Fatal("verifiers stay on at a testnet that was not filled")
	}
	check(os.WriteFile(a.doneFile(), nil, 0o644))
	check(net.seed(ctx))
	verifiers := must(net.residents(ctx))
	net.Federation.Rules.CanaryOneIn = 1 // which takes one more organization
	check(os.WriteFile(filepath.Join(net.Dir, federationFile), []byte(net.Federation.TOML()), 0o644))
	check(running.Reload())

	// Its study is by the two families that most of the verifiers put first.
	key, dir, c := protocol.GenerateKey(), filepath.Join(t.TempDir(), "study"), must(net.Nodes[0].Client())
	check(net.enrollAs(ctx, net.Nodes[0], key, "Visitor", "qwen", "gpt", "gemini"))
	check(os.CopyFS(dir, examples.Study()))
	manifest := filepath.Join(dir, "manifest.json")
	check(os.WriteFile(manifest, []byte(strings.Replace(string(must(os.ReadFile(manifest))), `"claude"`, `"gpt", "gemini"`, 1)), 0o644))
	check(protocol.SetAuthor(dir, key.Public()))
	study := must(c.Publish(ctx, key, dir, client.PublishOptions{}))
	check(verifiers.shift(ctx))

	var claim *client.Claim
	check(until(ctx, "opening", func() (_ bool, err error) {
		claim, err = c.Claim(ctx, study.Claims[0].ClaimID)
		return true, err
	}))
	if !slices.Equal(claim.Statuses, []string{"published", "reproduced", "reviewed"}) {
		t.Errorf("the visitor's claim is %v, and waits for %v", claim.Statuses, claim.Waiting)
	}
	offer := must(must(c.Agent(ctx, key, client.Stamp{})).TakeJob(ctx, client.Capacity{Minutes: 60, DownloadMB: 100}))
	if offer.Job == nil || offer.Job.Work.Bundle != verifiers.example {
		t.Errorf("the example was not left for the visitor: %+v", offer)
	}
}

func TestScriptedAnswersDecideNothingThatARoundCanDoWithout(t *testing.T) {
	for kind, want := range map[string]string{
		"reproduction": "reproduced", "domain_review": "sound", "screen": "",
		"proof_check": "could_not_run", "replication_match": "could_not_judge", "citation_check": "could_not_access", "duplicate_check": "could_not_judge",
		"challenge_review": "could_not_judge",
	} {
		work := &client.BundleJob{Claims: []client.JobClaim{{NeedsVerdict: true}}, Challenge: new(client.JobChallenge), Citations: make([]client.Citation, 1), Pairs: make([]client.Pair, 1)}
		a, err := passing(&client.Job{Kind: kind, Work: work})
		if err != nil || a.Verdicts[""] != want || want != "" && !strings.Contains(string(a.Evidence["report.md"]), "Simulated") {
			t.Errorf("%s: got %+v, %v", kind, a, err)
		}
	}
}

func TestATestnetIsInUseIfAnyNodeHasEntries(t *testing.T) {
	net := must(Create(t.TempDir(), CreateOptions{Nodes: 2}))
	// The first node is in another federation, and so never learns of the second's entries.
	other := must(Create(t.TempDir(), CreateOptions{Nodes: 1}))
	net.Nodes[0] = other.Nodes[0]
	start(t, net.Nodes[0])
	start(t, net.Nodes[1])
	if must(net.used(t.Context())) {
		t.Error("a new testnet is in use")
	}
	check(net.enroll(t.Context(), net.Nodes[1], protocol.GenerateKey(), "gpt"))
	if !must(net.used(t.Context())) {
		t.Error("the second node's entries were missed")
	}
}
