package node_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

const advanced = 30 * 24 * time.Hour

// controlStatuses posts to each route that a testnet or its nodes have.
func controlStatuses(c *http.Client, base string) (statuses []int) {
	for _, route := range []string{live.Look, live.Apply, live.Settle, "/status", "/partition", "/heal", "/kill", "/restart", "/advance", "/set-dns", "/pause"} {
		response, err := c.Post(base+route, "application/json", strings.NewReader("{}"))
		check(err)
		statuses = append(statuses, response.StatusCode)
		check(response.Body.Close())
	}
	return statuses
}

func offsetOf(n *node.Node) time.Duration {
	return time.Until(n.Core().Ledger.Now()).Round(24 * time.Hour)
}

// A production node is given all of a testnet's files, its place in the testnet, and its settings.
func TestAProductionNodeHasNoControls(t *testing.T) {
	c := newCluster(t, 2, 0)
	a, b := c.members[0], c.members[1]
	key := must(os.ReadFile(filepath.Join(b.dir, "log.key")))
	settings := must(os.ReadFile(filepath.Join(b.dir, "node.toml")))
	check(os.RemoveAll(b.dir))
	was := c.net.Federation.Members[1]
	p2p, _, _ := strings.Cut(was.Addresses[0], "/p2p/")
	c.net.Federation.Members[1] = must(node.Init(b.dir, node.InitOptions{Name: "b", URL: was.URL, P2P: p2p}))
	check(os.WriteFile(filepath.Join(b.dir, "node.toml"), settings, 0o600))
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	// Were b to obey, it would be apart from a, which reads the file before the partition is in it.
	conditions := live.Conditions{Steps: live.Steps{}.Then(time.Now(), advanced)}
	check(conditions.Write(c.net.Dir))
	c.start(a)
	conditions.Partition = [][]string{{"a"}, {"b"}}
	check(errors.Join(conditions.Write(c.net.Dir), conditions.Write(b.dir)))
	c.start(b)
	c.until(func() string {
		if len(b.Host().Peers()) == 0 {
			return "the production node is cut off"
		}
		return ""
	})
	if offsetOf(a.Node) != advanced || offsetOf(b.Node) != 0 {
		t.Errorf("the testnet's node is %v ahead, and the production node %v", offsetOf(a.Node), offsetOf(b.Node))
	}

	for where, statuses := range map[string][]int{
		"the production node's socket": controlStatuses(local.Client(b.dir), local.URL),
		"the production node's API":    controlStatuses(http.DefaultClient, b.URL()),
		"the testnet node's API":       controlStatuses(http.DefaultClient, a.URL()),
	} {
		if slices.ContainsFunc(statuses, func(status int) bool { return status != http.StatusNotFound }) {
			t.Errorf("%s answers %v", where, statuses)
		}
	}
	if !slices.Equal(a.protocols(), b.protocols()) {
		t.Errorf("a testnet's node speaks %v, and a production node %v", a.protocols(), b.protocols())
	}
	if statuses := controlStatuses(local.Client(a.dir), local.URL); !slices.Equal(statuses[:3], []int{200, 200, 200}) {
		t.Errorf("the testnet node's socket answers %v", statuses)
	}

	// The one thing left to copy makes it another log, which its database is not.
	b.stop()
	c.net.Federation.Members[1] = was
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	check(os.WriteFile(filepath.Join(b.dir, "log.key"), key, 0o600))
	if _, err := node.Start(b.dir, node.Options{}); err == nil || !strings.Contains(err.Error(), "put back the right key file") {
		t.Errorf("with a testnet's key, it starts with %v", err)
	}
}

func TestATestnetsNodeRefusesToStart(t *testing.T) {
	c := newCluster(t, 1, 0)
	for setting, says := range map[string]string{
		"http.listen=0.0.0.0:0":         "change http.listen",
		"http.listen=:0":                "change http.listen",
		"p2p.listen=/ip4/0.0.0.0/tcp/0": "change p2p.listen",
		"log_level=info":                "conditions.json is damaged",
	} {
		check(os.WriteFile(filepath.Join(c.net.Dir, live.File), []byte(`{"steps": [{"offset_ns": -1}]}`), 0o600))
		if _, err := node.Start(c.members[0].dir, node.Options{Overrides: node.Overrides{Set: []string{setting}}}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("with %s: %v", setting, err)
		}
	}
}

// One node alone takes a shorter way to a job than a federation does.
func TestAgentsAreToldTimesByTheirOwnClock(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.net.Federation.Rules.Qualification = federation.QualificationTrial
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	check(live.Conditions{Steps: live.Steps{}.Then(time.Now(), advanced)}.Write(c.net.Dir))
	c.up()
	inDays := func(what, text string, want int) {
		t.Helper()
		if at, _ := wire.ParseTime(text); time.Until(at).Round(24*time.Hour) != time.Duration(want)*24*time.Hour {
			t.Errorf("%s is %q, and not %d days from now", what, text, want)
		}
	}
	verifier := c.members[0].actor("gpt")
	ask := func() *client.Offer { return must(verifier.TakeJob(t.Context(), client.Capacity{DownloadMB: 1})) }
	for range 4 {
		first, again := ask().Job, ask().Job
		for _, job := range []*client.Job{first, again} {
			inDays("an item's deadline", job.Deadline, 0)
			inDays("its assignment", job.AssignedAt, 0)
		}
		must(verifier.ReleaseJob(t.Context(), first.ID, "conflict"))
	}
	wait := ask().Qualification
	if inDays("the retake", wait.RetakeAt, 1); !strings.Contains(wait.Message, wait.RetakeAt) {
		t.Errorf("it is told %+v", wait)
	}

	author := c.members[0].enroll("author")
	c.members[0].must("/api/v1/bundles", author.Study("data", "A claim").Body(""))
	c.until(func() string {
		job := ask().Job
		if job == nil {
			return "there is no job"
		}
		inDays("a job's deadline", job.Deadline, 0)
		return ""
	})
}
