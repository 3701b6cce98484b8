//go:build unix

package main_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestBadUsage(t *testing.T) {
	s := newShell(t)
	s.says(s.text(0, "--help"), "Exit codes", "publish")
	for says, args := range map[string][]string{
		"a command is needed":    {},
		`no command "pubilsh"`:   {"pubilsh"},
		"register rotate":        {"key"},
		"unknown flag: --bogus":  {"demo", "--bogus"},
		"publish DIR":            {"publish"},
		`"family", "name"`:       {"key", "register"},
		`invalid argument "two"`: {"testnet", "up", "--dir", "t", "--nodes", "two"},
		"[dir node]":             {"status", "--dir", "a", "--node", s.node},
		"--dir is empty":         {"testnet", "up", "--dir", ""},
		"argument 1 is empty":    {"bundle", "check", ""},
		"not a bundle hash":      {"bundle", "get", "..", "got"},
		"is none of claim:":      {"receipt", "get", "C1"},
	} {
		s.fails(2, "usage", says, args...)
	}
	s.write("my node/node.toml", "")
	for says, args := range map[string][]string{
		`"sjnode init"`:              {"run"},
		"sjnode run --dir 'my node'": {"status", "--dir", "my node"},
		"not a node's directory":     {"admin", "invite", "op:" + strings.Repeat("0", 64)},
		"no answer from":             {"status"},
		"not a node's URL":           {"status", "--node", "127.0.0.1"},
		"write a host and a port":    {"init", "--http", "7447"},
		`"sjnode key new"`:           {"key", "show"},
		"holds manifest.json":        {"bundle", "check", "nowhere"},
		"1 to 64 nodes":              {"testnet", "up", "--dir", "t", "--nodes", "0"},
		"is not a testnet":           {"testnet", "invite", "--dir", "t", "--node", "a", "op:0"},
	} {
		s.fails(2, "failed", says, args...)
	}
	if s.exists("t") || s.exists(".sjnode") {
		t.Error("a command that failed left a directory")
	}
}

func TestAdministratorsFormAFederation(t *testing.T) {
	s := newShell(t)
	a, b := s.initNode("a"), s.initNode("b")
	s.node = a.Str("url")
	s.fails(2, "failed", "never created over anything", "init", "--dir", "a")

	settings := s.read("a/node.toml")
	s.write("a/node.toml", "loglevel = \"info\"\n"+strings.Replace(settings, "gossip =", "gosip =", 1))
	s.says(s.text(2, "run", "--dir", "a"), `node.toml:1: unknown key "loglevel"`, `unknown key "p2p.gosip"`)
	s.write("a/node.toml", asOnWindows(settings))
	nodeA, nodeB := s.runNode("a"), s.start("run", "--dir", "b", "--json").await(`"msg":"serving"`, 1)
	s.fails(2, "failed", "already running", "run", "--dir", "a")

	s.env = []string{"SJNODE_DIR=b"}
	s.says(s.text(0, "status"), "b (this node)")
	s.says(s.text(0, "status", "--node", s.node), "a (this node)")
	s.env = nil

	members := func(dir string) []wire.Object { return objects(s.json(0, "status", "--dir", dir), "members") }
	shared := s.read("a/federation.toml") + "\n" + b.Str("entry")
	s.write("a/federation.toml", asOnWindows(shared))
	nodeA.signal(syscall.SIGHUP).await("reloaded", 1)
	s.eventually("a sees that b has another file", func() bool {
		return strings.Contains(s.text(0, "status"), "b: it holds a different federation file")
	})
	s.write("b/federation.toml", shared)
	nodeB.signal(syscall.SIGHUP).await("reloaded", 1)
	s.eventually("both agree", func() bool {
		all := append(members("a"), members("b")...)
		return len(all) == 4 && !slices.ContainsFunc(all, func(m wire.Object) bool { return m.Str("state") != "ok" || m["other_federation_file"] == true })
	})

	for i, bad := range []string{shared + "colour = 1\n", shared + b.Str("entry"), b.Str("entry"), shared[:len(shared)-100]} {
		s.write("a/federation.toml", bad)
		if nodeA.signal(syscall.SIGHUP).await("keeping the old federation file", i+1); len(members("a")) != 2 {
			t.Errorf("bad file %d changed the members", i)
		}
	}
	s.says(nodeA.String(), "member.colour", "list each member once", "does not list this node")

	operator := s.register()
	s.study("study")
	s.fails(1, "no_identity", "for an invitation", "publish", "study", "--set-author")
	s.fails(1, "wrong_node", "home", "admin", "invite", "--dir", "b", operator)
	if invited := s.json(0, "admin", "invite", "--dir", "a", operator); invited.Obj("receipt").Str("log") != a.Str("log") {
		t.Errorf("invited by %s", invited.Obj("receipt").Str("log"))
	}
	p := s.json(0, "publish", "study", "--host", "b")
	if p.Str("host_name") != "b" || p["open"] != true || p.Obj("lodged").Str("log") != a.Str("log") {
		t.Errorf("published at %s, open %v", p.Str("host_name"), p["open"])
	}
	s.eventually("a has the files", func() bool {
		_, body := get(s.node + "/api/v1/bundles/" + p.Str("bundle"))
		return strings.Contains(string(body), `"complete"`)
	})
	nodeB.signal(syscall.SIGINT).exits(0)
	s.says(s.text(0, "bundle", "get", p.Str("bundle"), "got/"), "Wrote the 8 files")
	s.fails(2, "failed", "name a new folder", "bundle", "get", p.Str("bundle"), "got")
	if s.read("got/paper.md") != s.read("study/paper.md") {
		t.Error("the paper read at a is not the one published at b")
	}
	nodeA.signal(syscall.SIGTERM).exits(0)
	for line := range strings.Lines(nodeB.String()) {
		if _, err := wire.ParseObject([]byte(line)); err != nil {
			t.Errorf("run --json printed %q", line)
		}
	}
}
