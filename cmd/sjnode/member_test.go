//go:build unix

package main_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestMembersJoinAndRetireWithoutARestart(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	for _, name := range l.members {
		l.write(name+".toml", l.text(0, "member", "show", "--dir", name))
	}
	l.fails(2, "failed", "no node is running", "reload", "--dir", "c")
	l.fails(2, "failed", "no such file", "member", "add", "--dir", "c", "nothing.toml")
	l.says(l.text(1, "member", "check", "--dir", "c", "a.toml", "--connect"), "a would be added", "FAIL  peer a", "connection refused")
	l.says(l.text(0, "member", "add", "--dir", "c", "a.toml"), "a is added: "+l.log("a"), "not running")
	for _, name := range l.members {
		l.running[name] = l.runNode(name)
	}
	l.says(l.text(0, "member", "check", "--dir", "c", "b.toml", "--connect"), "b would be added", "serves its log", "answers with its peer ID")
	l.says(l.text(0, "member", "add", "--dir", "c", "b.toml"), "lists 3 members", "b joined")
	for _, name := range []string{"a", "b"} {
		added := l.json(0, "member", "add", "--dir", name, "c/federation.toml")
		if added.Obj("reloaded").Str("digest") != l.json(0, "member", "check", "--dir", "c").Str("digest") {
			t.Errorf("%s has another file than c: %v", name, added)
		}
	}

	whole := l.read("b/federation.toml")
	l.write("b/federation.toml", whole+"colour = 1\n")
	l.fails(1, "failed_check", `unknown key "member.colour"`, "reload", "--dir", "b")
	l.fails(1, "failed_check", `unknown key "member.colour"`, "member", "check", "--dir", "b")
	l.write("b/federation.toml", whole[:strings.LastIndex(whole, "[[member]]")])
	l.says(l.text(0, "reload", "--dir", "b"), "a is gone, and nothing in its log counts")
	l.invite("early", "a")
	l.study("early study")
	l.eventually("a reaches b", func() bool { return l.sees("a", "b").State == "ok" })
	atB := priority.Salt([16]byte{}, l.log("b")) // so that b is tried first
	l.says(l.text(0, "publish", "early study", "--set-author", "--key", "early", "--salt", atB), "passed over the host b", "may not list your home yet")
	l.write("b/federation.toml", whole)
	l.says(l.text(0, "reload", "--dir", "b"), "a joined")

	l.eventually("c reaches a", func() bool { return l.sees("c", "a").State == "ok" })
	l.invite("author", "a")
	w := l.publish("author", "study", "--host", "a")
	l.served(w, "b", "c")
	l.fails(1, "failed_check", "a is still running", "member", "retire", "--dir", "b", "a")
	l.running["a"].signal(syscall.SIGTERM).exits(0)
	l.eventually("b and c hold the same of a", func() bool {
		return l.sees("b", "a").State == "unreachable" && l.sees("b", "a").Size == l.sees("c", "a").Size
	})
	l.fails(1, "not_found", "does not hold 999 entries", "member", "retire", "--dir", "b", "a", "--size", "999")
	l.fails(2, "usage", "needs --size", "member", "retire", "--dir", "b", "a", "--root", wire.EmptyRoot)
	l.fails(1, "failed_check", "this node's copy has the root", "member", "retire", "--dir", "b", "a", "--size", "1", "--root", strings.Repeat("0", 64))
	l.says(l.text(0, "member", "retire", "--dir", "b", "a", "--size", "1", "--dry-run"), "will no longer count", "Nothing was changed", "no --successor")

	last := l.sees("b", "a")
	retired := l.json(0, "member", "retire", "--dir", "b", "a", "--successor", "c")
	if until := retired.Obj("member").Obj("until"); until.Str("root") != last.Root || until.Uint("size") != last.Size || last.Size == 0 {
		t.Errorf("retired at %v, and b held %+v", until, last)
	}
	same := strings.Fields(retired.Str("command"))[1:]
	l.says(l.text(0, append(same, "--dir", "c")...), "a is retired at size")
	l.says(l.text(0, append(same, "--dir", "a")...), "cannot check that tree now")
	l.says(l.text(0, "member", "list", "--dir", "a"), "retired at", "to c")
	l.eventually("the doctor finds that b and c agree", func() bool { return l.checks("b")["agreement c"].Str("status") == "ok" })
	l.eventually("the successor can withdraw the bundle", func() bool {
		b, err := l.api("c").Bundle(l.Context(), w.hash)
		return err == nil && len(b.Files) > 0
	})
	l.json(0, "admin", "withdraw", "--dir", "c", w.hash, "--reason", "unlawful")
	l.erased(w, "unlawful", "b", "c")
}

func TestAMemberThatOnlyDialsOutJoins(t *testing.T) {
	l := newLeague(t, "a")
	l.config.Rules = must(federation.Load(l.path("a/federation.toml"))).Rules // as init writes them, like the newcomer's
	l.run("a")
	inside := l.json(0, "init", "--dir", "inside", "--name", "inside", "--screens", "0", "--http", freeAddress(), "--outbound-only")
	l.write("inside.toml", inside.Str("entry"))
	l.json(0, "member", "add", "--dir", "a", "inside.toml")
	l.json(0, "member", "add", "--dir", "inside", "a/federation.toml")
	l.runNode("inside")
	l.eventually("a is dialled", func() bool { return l.sees("a", "inside").State == "ok" })
	l.diagnosed("a", "url inside", "skip", "peer inside", "skip", "log inside", "ok", "agreement inside", "ok")
}

func TestInitWarnsOfAnEntryThatNobodyCanDial(t *testing.T) {
	s := newShell(t)
	s.says(s.text(0, "init", "--dir", "a", "--url", "https://node.example.org"), "address is on loopback", "sjnode member add")
	s.says(s.text(0, "init", "--dir", "b", "--address", "/dns4/node.example.org/tcp/7448"), "only on loopback")
	s.fails(2, "usage", "outbound-only", "init", "--dir", "c", "--outbound-only", "--address", "/dns4/node.example.org/tcp/7448")
}

func TestAnEditAsRootLeavesTheFileToItsOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const other = 7447
	l := newLeague(t, "a", "b")
	check(os.Chown(l.path("a/federation.toml"), other, other))
	l.json(0, "member", "add", "--dir", "a", "b/federation.toml")
	if owner := must(os.Stat(l.path("a/federation.toml"))).Sys().(*syscall.Stat_t).Uid; owner != other {
		t.Errorf("the file is now user %d's", owner)
	}
	check(os.Chown(l.path("a"), other, other))
	l.says(l.diagnosed("a", "permissions", "fail")["permissions"].Str("remedy"), "chown -R")
}

func TestAnAdministratorsSlipsAreNamed(t *testing.T) {
	s := newShell(t)
	for _, name := range []string{"a", "b", "c"} {
		s.write(name+".toml", s.initNode(name).Str("entry"))
	}
	alone := s.read("a/federation.toml")
	s.write("clash.toml", strings.Replace(s.read("c.toml"), `name = "c"`, `name = "b"`, 1))
	s.fails(1, "failed_check", "already called b", "member", "add", "--dir", "a", "b.toml", "clash.toml")
	if s.read("a/federation.toml") != alone {
		t.Error("one of two files was added")
	}
	s.says(s.text(0, "member", "check", "--dir", "a", "b.toml", "c.toml"), "b would be added", "c would be added")
	s.says(s.text(0, "member", "add", "--dir", "a", "b.toml", "c.toml"), "b is added", "c is added")

	s.write("b/federation.toml", alone)
	s.says(s.text(1, "member", "check", "--dir", "b"), "does not list this node", "sjnode member add")
	s.says(s.text(0, "member", "add", "--dir", "b", "b.toml"), "b is added")

	s.runNode("a")
	s.write("a/federation.toml", strings.Replace(alone, "[rules]\n", "[rules]\nseed_bundles = 3\n", 1))
	s.says(s.checks("a")["federation"].Str("detail"), "has changed", "c is gone")
	settings := s.read("a/node.toml")
	s.write("a/node.toml", strings.Replace(settings, "registration = false", "registration = true", 1))
	s.says(s.text(0, "reload", "--dir", "a"), "seed_bundles changed from 10 to 3", "memory.registration has changed in node.toml")
	s.write("a/node.toml", settings+"[memory]\nenabled = true\n")
	s.says(s.text(0, "reload", "--dir", "a"), "would not start again", "[memory] is in the file twice")
	s.write("a/node.toml", strings.Replace(settings, "[memory]\n", "[memory]\nenabled = true\n", 1))
	s.says(s.text(2, "settings", "--preview", "--dir", "a"), "enabled is set twice")
}
