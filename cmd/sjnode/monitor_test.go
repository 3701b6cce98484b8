//go:build unix

package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/testnet"
)

// reports runs a command of the monitor or the mirror, and checks the shape of its report.
func (s *shell) reports(code int, args ...string) wire.Object {
	s.Helper()
	o := s.json(code, args...)
	_, listed := o["problems"].([]any)
	_, noted := o["unchecked"].([]any)
	if o.Str("result") != []string{"ok", "misbehaved", "failed"}[code] || !o.Has("error") || (o["error"] != nil) != (code == 2) ||
		!listed || (len(o.List("problems")) > 0) != (code == 1) || noted == (args[1] == "compare") {
		s.Fatalf("%q: got %v", args, o)
	}
	return o
}

func TestMonitorExitCodes(t *testing.T) {
	t.Parallel()
	s, honest := newShell(t), replay.Load(t, "honest")
	good, second, bad := honest.Serve(t), replay.Load(t, "only-logs").Serve(t), replay.Load(t, "bad-wrong-salt").Serve(t)

	good.SetSize(33)
	s.says(s.text(0, "monitor", "check", good.URL, "--checkpoint", "small.json"), honest.Log, "33 in all", "ok\n")
	if !s.exists(".config/sciencejournal/monitor/log_" + wire.Hex(honest.Log) + ".json") {
		t.Error("the state is not in its default place")
	}
	good.After()
	if r := s.reports(0, "monitor", "check", good.URL, "--witness", honest.Monitor.Witnesses[0]); r.Uint("from") != 33 || len(r.List("cosigned")) != 1 {
		t.Errorf("got %v", r)
	}
	s.write("large.json", s.start("monitor", "check", good.URL, "--state", "s.json", "--max-entries", "0", "--checkpoint", "-").exits(0).stdout.String())
	s.reports(0, "monitor", "compare", "large.json", "small.json")

	if p := objects(s.reports(1, "monitor", "check", bad.URL, "--checkpoint", "bad.json"), "problems")[0]; p.Str("check") != "seal" || p.Uint("index") != 3 || s.exists("bad.json") {
		t.Errorf("got %v", p)
	}
	s.says(s.text(1, "monitor", "check", second.URL, "--state", "s.json"), "problem [log_changed]", "misbehaved\n")
	s.reports(0, "monitor", "check", second.URL, "--state", "s.json", "--pin", "--trust", honest.PublicKey, "--checkpoint", "other.json")
	if r := s.json(0, "monitor", "compare-logs", good.URL, second.URL, "--max-entries", "6"); r.Uint("matched") != 6 {
		t.Errorf("got %v", r)
	}

	for _, args := range [][]string{
		{"monitor", "check"}, {"monitor", "check", "ftp://node"}, {"monitor", "check", good.URL + "/elsewhere"},
		{"monitor", "check", good.URL, "--nonsense"}, {"monitor", "check", good.URL, "--max-entries", "-1"},
		{"monitor", "check", good.URL, "--trust", "x"}, {"monitor", "check", good.URL, "--witness", "x"},
		{"monitor", "check", good.URL, "--state", ""}, {"monitor", "check", good.URL, "--state", "small.json"},
		{"monitor", "check", good.URL, "--members", "--plain"}, {"monitor", "check", good.URL, "--federation", "absent.toml"},
		{"monitor", "compare", "small.json", "other.json"}, {"monitor", "compare", "small.json", "s.json"},
		{"monitor", "compare-logs", good.URL, good.URL}, {"mirror", "sync", good.URL}, {"mirror", "sync", good.URL, "s.json"},
		{"mirror", "serve", "m", "--port", good.URL[strings.LastIndex(good.URL, ":")+1:]},
	} {
		s.reports(2, args...)
	}
	s.says(s.text(2, "monitor", "check"), "usage: sjnode monitor check URL")
	s.says(s.text(0, "monitor", "check", "--help"), "--max-entries n")
	s.reports(1, "mirror", "sync", bad.URL, "m")
}

func TestMonitorAndMirrorOfAFederation(t *testing.T) {
	t.Parallel()
	s, rules := newShell(t), federation.DefaultRules()
	rules.Screens = 0
	net := must(testnet.Create(s.path("net"), testnet.CreateOptions{Nodes: 3, Rules: &rules}))
	for _, n := range net.Nodes {
		running := must(node.Start(n.Dir, node.Options{}))
		t.Cleanup(func() { check(running.Close()) })
	}
	check(net.WaitConnected(t.Context()))
	a, c := net.Nodes[0], net.Nodes[2]
	s.node = a.URL
	must(net.Invite(t.Context(), a.Name, s.register()))
	s.study("study")
	hash := s.json(0, "publish", "study", "--host", a.Name, "--set-author").Str("bundle")
	s.eventually("every member has cross-logged the bundle", func() bool {
		status, body := get(c.URL + "/api/v1/bundles/" + hash)
		return status == http.StatusOK && len(must(wire.ParseObject(body)).Obj("priority").List("receipts")) == 3
	})

	if r := s.reports(0, "monitor", "check", a.URL, "--state", "full.json"); r.Obj("types").Uint("bundle") != 1 || len(r.List("unchecked")) > 0 {
		t.Errorf("got %v", r)
	}
	s.says(s.text(0, "monitor", "check", c.URL, "--plain"), `unknown type "x_cross_log"`)
	s.write("federation.toml", net.Federation.TOML())
	for i, how := range []string{"--federation=federation.toml", "--members"} {
		if r := s.reports(0, "monitor", "check", c.URL, how, "--state", fmt.Sprint("states", i)); len(r.List("members")) != 3 || r.Uint("cross_logged") == 0 {
			t.Errorf("%s: got %v", how, r)
		}
	}
	s.says(s.text(0, "monitor", "check", a.URL, "--members"), "c: ok by itself")

	p := s.start("mirror", "serve", "m", "--port", "0").await("Serving", 1)
	mirrorURL := strings.TrimSpace(p.stdout.String()[strings.Index(p.stdout.String(), "http://"):])
	if status, _ := get(mirrorURL + "/api/v1/log"); status != http.StatusServiceUnavailable {
		t.Errorf("before a sync the mirror answers %d", status)
	}
	if r := s.reports(0, "mirror", "sync", a.URL, "m"); r.Obj("files").Uint("fetched") == 0 || r.Obj("files").Uint("skipped") > 0 {
		t.Errorf("got %v", r)
	}
	s.reports(0, "monitor", "check", mirrorURL, "--state", "full.json")
	s.says(s.text(0, "mirror", "sync", mirrorURL, "m2"), "serving size")
	if paper := s.read("study/paper.md"); s.read("m2/files/"+wire.Hash([]byte(paper))) != paper {
		t.Error("the paper differs")
	}
	p.signal(syscall.SIGTERM).exits(0)
}
