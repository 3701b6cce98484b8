//go:build unix

package main_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func TestDemoInASandbox(t *testing.T) {
	s := newShell(t)
	s.sandboxed()
	s.says(s.text(0, "demo"), "code in bubblewrap", "1. Started three nodes", "reproduction: reproduced", "methods review: sound", "are scripted", "published, reproduced, reviewed",
		"Stopped B", "Read the claims and files at C", "receipt offline", "Every check passed.")
}

func TestDemoWithNoSandboxAndNoPython(t *testing.T) {
	s := newShell(t)
	s.env = []string{"PATH=" + s.onlyShell()}
	if result := s.json(0, "demo"); result["ok"] != true || len(result.List("steps")) != 8 || !strings.Contains(fmt.Sprint(result), "was run directly") {
		t.Errorf("got %v", result)
	}
}

const netDir = "my net é"

// up starts the testnet, and returns the nodes that testnet.json lists.
func (s *shell) up(flags ...string) (*process, []wire.Object) {
	s.Helper()
	p := s.start(append([]string{"testnet", "up", "--dir", netDir + "/"}, flags...)...).await("log:", 1)
	nodes := objects(must(wire.ParseObject([]byte(s.read(netDir+"/testnet.json")))), "nodes")
	s.node = nodes[0].Str("url")
	return p, nodes
}

// down checks that a signal ends the testnet, and all of its nodes.
func (s *shell) down(p *process, sig syscall.Signal, nodes []wire.Object) {
	s.Helper()
	if p.signal(sig).exits(0); s.exists(netDir + "/testnet.json") {
		s.Error("testnet.json outlives the testnet")
	}
	for _, n := range nodes {
		if syscall.Kill(int(n.Uint("pid")), 0) == nil {
			s.Errorf("node %s outlives the testnet", n.Str("name"))
		}
	}
}

func (s *shell) awaitBundle(nodes []wire.Object, hash string) {
	s.Helper()
	for _, n := range nodes {
		s.eventually(n.Str("name")+" has the bundle", func() bool {
			_, body := get(n.Str("url") + "/api/v1/bundles/" + hash)
			return bytes.Contains(body, []byte(`"complete"`))
		})
	}
}

func (s *shell) publishAtTestnet() wire.Object {
	s.says(s.text(0, "testnet", "invite", "--dir", netDir, "--node", "a", s.register()), "Invited op:")
	s.study("study")
	return s.json(0, "publish", "study", "--set-author", "--host", "b")
}

func TestEmptyTestnetResumes(t *testing.T) {
	s := newShell(t)
	s.write(netDir+"/.DS_Store", "")
	p, nodes := s.up("--nodes", "3", "--screens", "0", "--empty")
	for _, n := range nodes {
		if log := s.getJSON(n.Str("url") + "/api/v1/log"); log["tree_head"] != nil || log.Str("log") != n.Str("log") {
			t.Errorf("node %s serves %v", n.Str("name"), log)
		}
		s.says(s.text(0, "status", "--dir", n.Str("dir")), n.Str("name")+" (this node)")
	}
	_, instructions := get(s.node + "/llms.txt")
	s.says(string(instructions), "## This is a testnet", "sjnode testnet invite", "## Get the client")
	s.fails(2, "failed", "already up", "testnet", "up", "--dir", netDir)
	s.fails(2, "failed", "choose one of a, b, c", "testnet", "invite", "--dir", netDir, "--node", "d", "op:0")
	s.fails(1, "unknown_operator", "not registered", "testnet", "invite", "--dir", netDir, "--node", "a", wire.OperatorID(""))
	hash := s.publishAtTestnet().Str("bundle")
	s.awaitBundle(nodes, hash)

	check(syscall.Kill(int(nodes[1].Uint("pid")), syscall.SIGKILL))
	p.await("node b ended", 1)
	s.json(0, "bundle", "get", hash, "got", "--node", nodes[1].Str("url"), "--node", nodes[2].Str("url"))
	s.down(p, syscall.SIGTERM, nodes)

	s.fails(2, "failed", "has 3 nodes", "testnet", "up", "--dir", netDir, "--nodes", "2")
	s.fails(2, "failed", "has screens = 0", "testnet", "up", "--dir", netDir, "--screens", "1")
	squatter := must(net.Listen("tcp", strings.TrimPrefix(nodes[2].Str("url"), "http://")))
	s.says(s.text(2, "testnet", "up", "--dir", netDir), "node c ended", "free the port")
	check(squatter.Close())

	p, resumed := s.up("--nodes", "3", "--screens", "0", "--empty", "--json")
	for i, n := range resumed {
		if wire.Digest(n.Without("pid")) != wire.Digest(nodes[i].Without("pid")) {
			t.Errorf("%v came back as %v", nodes[i], n)
		}
	}
	s.awaitBundle(resumed, hash)
	s.down(p, syscall.SIGINT, resumed)
	if printed := must(wire.ParseObject([]byte(p.stdout.String()))); len(printed.List("nodes")) != 3 {
		t.Errorf("--json printed %v", printed)
	}
}

func TestTestnetPublishesItsExampleOnce(t *testing.T) {
	s := newShell(t)
	p, nodes := s.up("--nodes", "2", "--screens", "0")
	hash := strings.TrimSpace(s.read(netDir + "/example/published"))
	s.awaitBundle(nodes, hash)
	s.down(p, syscall.SIGTERM, nodes)

	p, nodes = s.up()
	index := s.getJSON(nodes[1].Str("url") + "/api/v1/bundles/" + hash).Uint("index") // it comes after the simulated studies
	since := fmt.Sprintf("/api/v1/files?start=%d&end=%d", index, index+100)
	listed := slices.DeleteFunc(objects(s.getJSON(nodes[1].Str("url")+since), "entries"), func(item wire.Object) bool { return item.Obj("files").Has(client.RatingFile) })
	if len(listed) != 1 || listed[0].Str("bundle") != hash {
		t.Errorf("after resuming, the host lists %v", listed)
	}
	if simulated := s.getJSON(nodes[1].Str("url") + "/api/v1/claims?field=simulated").List("claims"); len(simulated) != 11 {
		t.Errorf("after resuming, there are %d simulated claims", len(simulated))
	}
	s.text(0, "testnet", "invite", "--dir", netDir, "--node", "a", s.register())
	s.text(0, "bundle", "init", "own")
	visitor := objects(s.json(0, "publish", "own", "--set-author"), "claims")[0].Str("claim_id")
	s.eventually("the scripted verifiers have passed a visitor's study", func() bool {
		_, body := get(nodes[0].Str("url") + "/api/v1/claims/" + visitor)
		return bytes.Contains(body, []byte(`["published","reproduced","reviewed"]`))
	})
	c := must(client.New(s.node))
	agent := must(c.Agent(t.Context(), must(protocol.ReadKeyFile(s.json(0, "key", "show").Str("file"))), client.Stamp{}))
	s.eventually("the open challenge is left for the visitor", func() bool {
		job := must(agent.TakeJob(t.Context(), client.Capacity{DownloadMB: 1})).Job
		if job != nil && job.Work.Qualification != nil { // given for want of work, and held until it is handed back
			must(agent.ReleaseJob(t.Context(), job.ID, "conflict"))
		}
		return job != nil && job.Kind == "challenge_review"
	})
	if !signal.Ignored(syscall.SIGHUP) {
		s.down(p, syscall.SIGHUP, nodes)
	}
}

func TestBundlesStaySealedByDefault(t *testing.T) {
	s := newShell(t)
	p, nodes := s.up("--nodes", "2", "--empty")
	sealed := s.publishAtTestnet()
	s.says(s.text(0, "publish", "study", "--host", "b"), "Sealed at b", sealed.Str("salt"))
	s.down(p, syscall.SIGTERM, nodes)
	_, nodes = s.up()

	host, index := sealed.Obj("receipt").Str("log"), sealed.Obj("receipt").Uint("index")
	for _, n := range nodes {
		url := n.Str("url")
		s.eventually("the commitment has spread", func() bool {
			status, _ := get(fmt.Sprintf("%s/logs/%s/api/v1/log/entries/%d", url, host, index))
			return status == http.StatusOK
		})
		for _, c := range []struct{ route, id string }{
			{"/api/v1/bundles/sha256:", sealed.Str("bundle")},
			{"/api/v1/claims/claim:", objects(sealed, "claims")[0].Str("claim_id")},
			{"/api/v1/files/sha256:", sealed.Str("bundle")},
			{"/api/v1/files/sha256:", wire.DigestBytes([]byte(s.read("study/paper.md")))},
			{"/logs/" + host + "/api/v1/files/", wire.DigestBytes([]byte(s.read("study/claims.json")))},
		} {
			status, body := get(url + c.route + wire.Hex(c.id))
			if _, absent := get(url + c.route + strings.Repeat("0", 64)); status != http.StatusNotFound || !bytes.Equal(body, absent) {
				t.Errorf("%s%s: %d %s", url, c.route, status, body)
			}
		}
		if listed := s.getJSON(url + "/logs/" + host + "/api/v1/files?start=0&end=100"); len(listed.List("entries")) > 0 {
			t.Errorf("%s lists %v", url, listed)
		}
	}
}
