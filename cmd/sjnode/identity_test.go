//go:build unix

package main_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/wire"
)

// In these tests the home is a, and commands go to another member.

var longAgo = time.Now().AddDate(-1, 0, 0)

// toPublish returns where a command says to publish, and what.
func (l *league) toPublish(args ...string) (where, text string) {
	l.Helper()
	p := l.json(0, append(args, "--print")...).Obj("publish")
	return p.Str("where"), p.Str("text")
}

func (l *league) proveDomain(key, domain string) {
	l.Helper()
	l.dns.Set(l.toPublish("identity", "domain", domain, "--key", key))
	l.atHome("identity", "domain", domain, "--key", key)
}

// atHome runs a command whose entry a must log, and returns its leaf.
func (l *league) atHome(args ...string) wire.Object {
	l.Helper()
	receipt := l.json(0, args...).Obj("receipt")
	if receipt.Str("log") != l.log("a") {
		l.Errorf("%q was logged by %s", args, receipt.Str("log"))
	}
	return receipt.Obj("leaf")
}

// counts waits until every member puts an operator in an organization.
func (l *league) counts(operator, organization string) {
	l.Helper()
	for _, name := range l.members {
		l.eventually(name+" counts "+operator+" as "+organization, func() bool {
			o, err := l.api(name).Operator(l.Context(), operator)
			return err == nil && o.Organization != nil && *o.Organization == organization
		})
	}
}

// pasted runs the sjnode commands in some output, with more flags.
func (s *shell) pasted(output string, flags ...string) (last string) {
	s.Helper()
	for line := range strings.Lines(output) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), "sjnode "); ok {
			last = s.text(0, append(strings.Fields(strings.Replace(command, "FAMILY", "claude", 1)), flags...)...)
		}
	}
	return last
}

func TestDomainAndSponsorship(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	l.run(l.members...)
	alice := l.enrol("alice", "a")
	const name = "_sciencejournal.lab.example.org"
	line, prove := "sciencejournal-operator=sha256:"+wire.Hex(alice), []string{"identity", "domain", "https://Lab.Example.org/", "--key", "alice"}

	l.says(l.text(1, "identity", "sponsor", "--key", "alice"), "has proved a domain")
	l.says(l.text(2, "identity", "domain", "co.uk", "--key", "alice", "--print"), "public suffix")
	if l.says(l.text(0, append(prove, "--print")...), fmt.Sprintf("%s.  IN  TXT  %q", name, line)); len(l.dns.Asked()) > 0 {
		t.Error("--print asked DNS")
	}
	l.dns.Set(name, "another value")
	l.says(l.text(1, prove...), "another value", fmt.Sprintf("%s.  IN  TXT  %q", name, line))
	l.dns.Fail(name)
	if text := l.text(2, prove...); strings.Count(text, "try again in") != 1 {
		t.Errorf("a failed look-up gives:\n%s", text)
	}
	l.dns.Set(name, "another value", line)
	l.atHome(prove...)
	l.counts(alice, "example.org")
	l.says(l.text(0, "identity", "show", "--key", "alice"), "a ("+l.urls["a"]+")", "domain lab.example.org")

	// The invitee is told all that it needs, the node included.
	invitation, invitee := l.text(0, "identity", "sponsor", "--key", "alice"), newShell(t)
	l.says(invitee.pasted(invitation), "In the organization example.org")
	l.counts(invitee.json(0, "key", "show").Str("operator"), "example.org")

	code := l.json(0, "identity", "sponsor", "--key", "alice").Str("code")
	l.says(invitee.text(1, "identity", "redeem", alice, code, "--node", l.node), "already joined example.org")
	l.enrol("stray", "b")
	l.says(l.text(1, "identity", "redeem", alice, code, "--key", "stray"), "register it at a (")
	bob := l.enrol("bob", "a")
	l.says(l.text(2, "identity", "redeem", code, alice, "--key", "bob"), "not an operator ID")
	l.says(l.text(1, "identity", "redeem", "op:"+wire.Hash(nil), code, "--key", "bob"), "the sponsor op:")
	for range 2 {
		l.atHome("identity", "redeem", alice, code, "--key", "bob")
	}
	l.counts(bob, "example.org")
	l.enrol("late", "a")
	l.says(l.text(1, "identity", "redeem", alice, code, "--key", "late"), "ask the sponsor for a new one")

	code = l.json(0, "identity", "sponsor", "--key", "alice").Str("code")
	l.write("old", l.read("alice"))
	l.atHome("key", "rotate", "--key", "alice")
	l.says(l.text(1, "identity", "redeem", alice, code, "--key", "late"), "earlier key")
	l.says(l.text(1, "identity", "sponsor", "--key", "old"), "this key is retired")
	l.earn("alice")
	l.served(l.publish("alice", "rotated", "--host", "b"), l.members...)
	l.says(l.text(1, "publish", "rotated", "--set-author", "--key", "old", "--host", "b"), "names a retired key")
}

func TestGitHubIdentity(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run(l.members...)
	bob, prove := l.enrol("bob", "a"), []string{"identity", "github", "https://github.com/bob/proof.git", "--key", "bob"}
	repository, line := l.toPublish(prove...)
	l.says(l.text(1, prove...), "Commit a file named .sciencejournal", "bob/proof", line)

	l.github.SetRepository(repository, 77, time.Now().AddDate(0, 0, -89), line)
	l.fails(1, "unproven", "must be 90 days old", prove...)
	l.github.SetRepository(repository, 77, time.Now().AddDate(0, 0, -91), line)
	l.atHome(prove...)
	l.counts(bob, "github:77")

	l.json(0, "key", "new", "--key", "next")
	recovery := []string{"key", "recover", bob, "--key", "next"}
	l.says(l.text(1, recovery...), "Commit a file")
	_, line = l.toPublish(recovery...)
	l.github.SetRepository(repository, 78, longAgo, line)
	l.fails(1, "unproven", "belongs to another account", recovery...)
	l.github.SetRepository(repository, 77, longAgo, line)
	l.atHome(recovery...)
	l.earn("next")
	l.served(l.publish("next", "recovered", "--host", "b"), l.members...)

	l.enrol("carol", "a")
	l.github.ExhaustRateLimit(time.Hour)
	before := l.github.Requests()
	prove = []string{"identity", "github", "carol/proof", "--key", "carol"}
	l.fails(2, "unavailable", "GitHub's rate limit", prove...)
	if wait := l.json(2, prove...).Uint("retry_after_seconds"); wait == 0 || l.github.Requests() != before+1 {
		t.Errorf("told to wait %d s, after %d requests", wait, l.github.Requests()-before)
	}
}

func TestRecoveryDisowns(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	l.run(l.members...)
	alice := l.enrol("lost", "a")
	l.proveDomain("lost", "example.org")
	l.earn("lost")
	kept := []work{l.publish("lost", "early at home", "--host", "a"), l.publish("lost", "early abroad", "--host", "b")}
	for _, w := range kept {
		l.served(w, l.members...)
	}
	// A recovery names a place in the home's log, which must know of the work by then.
	theft := time.Now().Format(time.RFC3339Nano)
	stolen := []work{l.publish("lost", "late abroad", "--host", "c"), l.publish("lost", "late at home", "--host", "a")}
	for _, w := range stolen {
		l.served(w, l.members...)
	}

	recovery := []string{"key", "recover", alice, "--key", "next"}
	l.says(l.text(2, recovery...), "make the operator's new key")
	l.says(l.text(1, "key", "recover", alice, "--key", "lost", "--print"), "must be the new key")
	l.json(0, "key", "new", "--key", "next")
	for since, says := range map[string]string{"": "is empty", "yesterday": "with its zone", "2999-01-01T00:00:00Z": "in the future"} {
		l.says(l.text(2, append(recovery, "--since", since)...), says)
	}
	l.says(l.text(1, append(recovery, "--since", theft)...), "Publish this DNS record")
	l.dns.Set(l.toPublish(recovery...))
	l.atHome(append(recovery, "--since", theft)...)
	l.says(l.text(0, append(recovery, "--since", theft)...), "on is disowned")
	l.says(l.text(1, append(recovery, "--since", "0")...), "to disown more")

	for _, w := range stolen {
		l.erased(w, "disowned", l.members...)
	}
	for _, w := range append(kept, l.publish("next", "afterwards", "--host", "b")) {
		l.served(w, l.members...)
	}
	l.says(l.text(1, "bundle", "get", stolen[0].hash, "got"), "withdrawn (disowned)")
	l.says(l.text(0, "identity", "show", "--key", "lost"), "is retired", "key_recovery")
	l.reports(0, "monitor", "check", l.node, "--members")
}

func TestHomeRecoversItsInvitee(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run(l.members...)
	frank := l.invite("lost", "a")
	stolen := l.publish("lost", "stolen", "--host", "b")
	l.served(stolen, l.members...)
	public := l.json(0, "key", "new", "--key", "next").Str("public_key")
	recovery := []string{"key", "recover", frank, "--key", "next", "--since", "0"}

	request := l.text(1, recovery...)
	l.says(request, "whoever runs a ("+l.urls["a"]+")", l.json(0, append(recovery, "--print")...).Str("command"))
	l.says(l.text(1, "admin", "recover", frank, "--dir", "b", "--public-key", public), "only an operator's home")
	l.says(l.text(2, "admin", "recover", frank, "--dir", "a", "--public-key", public[:100]), "copy the whole command")
	l.says(l.pasted(request, "--dir", "a"), "from entry 0")
	l.erased(stolen, "disowned", l.members...)
	l.atHome(recovery...)
	l.served(l.publish("next", "afterwards", "--host", "b"), l.members...)
}

func TestBanAndWithdrawal(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	l.run(l.members...)
	mallory := l.enrol("mallory", "a")
	l.proveDomain("mallory", "one.example.org")
	l.earn("mallory")
	l.invite("frank", "b")
	banned := []work{l.publish("mallory", "at home", "--host", "a"), l.publish("mallory", "abroad", "--host", "b")}
	other := l.publish("frank", "other", "--host", "a")
	for _, w := range append(banned, other) {
		l.served(w, l.members...)
	}

	l.says(l.text(2, "admin", "ban", mallory, "--dir", "a"), "add --yes")
	l.says(l.text(1, "admin", "ban", mallory, "--dir", "b", "--yes"), "only an operator's home")
	l.atHome("admin", "ban", mallory, "--dir", "a", "--yes")
	for _, w := range banned {
		l.erased(w, "banned", l.members...)
	}
	l.served(other, l.members...)
	l.write("abroad/code/mark", "more")
	l.says(l.text(1, "publish", "abroad", "--key", "mallory"), "is banned")
	if l.says(l.text(1, "key", "rotate", "--key", "mallory"), "is banned"); l.exists("mallory.next") {
		t.Error("a key was made for a banned operator")
	}
	for _, home := range []string{"a", "b"} {
		prove := []string{"identity", "domain", "two.example.org", "--key", "again-" + home}
		l.enrol("again-"+home, home)
		l.dns.Set(l.toPublish(prove...))
		l.fails(1, "banned", "can never be proved again", prove...)
	}

	withdraw := func(code int, hash, at string) string {
		return l.text(code, "admin", "withdraw", hash, "--dir", at, "--reason", "copyright")
	}
	l.says(withdraw(2, "other", "b"), "not a bundle hash", "sjnode show")
	l.fails(2, "usage", "personal_data", "admin", "withdraw", other.hash, "--dir", "b", "--reason", "dmca")
	for _, args := range [][]string{{"invite"}, {"ban", "--yes"}, {"recover", "--public-key", "k"}} {
		l.fails(2, "usage", "not an operator ID", append([]string{"admin", args[0], "op:0", "--dir", "b"}, args[1:]...)...)
	}
	l.says(withdraw(1, wire.DigestBytes(nil), "b"), "knows no such bundle", "--force")
	l.says(withdraw(1, must(l.api("b").Bundle(l.Context(), other.hash)).Files["paper.md"], "b"), "a single file")
	l.says(l.text(0, "admin", "withdraw", wire.DigestBytes(nil), "--dir", "b", "--reason", "rights", "--force"), "nothing was erased")
	l.says(withdraw(0, other.hash, "b"), "Only this node", "its host, a (")
	l.erased(other, "", "b")
	l.served(other, "a", "c")
	l.says(withdraw(0, other.hash, "a"), "Every node")
	l.erased(other, "copyright", l.members...)
	l.reports(0, "monitor", "check", l.node, "--members")
}

func TestBanErasesSealedWork(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.config.Rules.Screens = 2
	l.run(l.members...)
	mallory := l.invite("mallory", "a")
	l.invite("frank", "a")
	other, sealed := l.publish("frank", "other", "--host", "b"), map[string]work{}
	for _, host := range l.members {
		if sealed[host] = l.publish("mallory", "sealed at "+host, "--host", host); !l.holds(host+"/files/sealed", sealed[host].mark) {
			t.Fatalf("%s does not hold the work", host)
		}
	}
	l.atHome("admin", "ban", mallory, "--dir", "a", "--yes")
	for host, w := range sealed {
		l.eventually(host+" erases the sealed work", func() bool { return !l.holds(host, w.mark) })
		if r := l.reports(0, "monitor", "check", l.urls[host]); r.Obj("types").Uint("withdrawal") != 1 {
			t.Errorf("%s logged %v", host, r["types"])
		}
	}
	if !l.holds("b", other.mark) {
		t.Error("another operator's work is gone")
	}
	l.says(l.text(0, "admin", "withdraw", other.hash, "--dir", "b", "--reason", "hazard"), "will never open")
}

func TestInvitationCap(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.config.Members[0].Invitations = new(2)
	l.run(l.members...)
	for i := range 3 {
		adopted := l.invite(fmt.Sprint("adopted", i), "b")
		l.counts(adopted, adopted)
	}
	l.eventually("a has adopted b's operators", func() bool {
		return l.reports(0, "monitor", "check", l.urls["a"], "--state", l.TempDir()+"/state").Obj("types").Uint("identity") == 3
	})
	var last string
	for i := range 4 {
		if last = l.invite(fmt.Sprint("invited", i), "a"); i < 2 {
			l.counts(last, last)
		} else {
			l.counts(last, l.log("a"))
		}
	}
	l.says(l.text(0, "identity", "show", "--operator", last), "beyond its cap")
	l.proveDomain("invited3", "example.org")
	l.counts(last, "example.org")
}

func TestRetirement(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	l.run(l.members...)
	l.enrol("alice", "a")
	l.proveDomain("alice", "example.org")
	l.earn("alice")
	w := l.publish("alice", "study", "--host", "a")
	l.served(w, l.members...)

	size := l.sees("a", "a").Size
	l.eventually("the others have a's log", func() bool { return min(l.sees("b", "a").Size, l.sees("c", "a").Size) >= size })
	l.running["a"].signal(syscall.SIGTERM).exits(0)
	last := l.sees("b", "a")
	line := federation.Until{Size: last.Size, Root: last.Root}.String()
	l.write("retired.toml", strings.Replace(l.config.TOML(), "name = \"a\"\n", "name = \"a\"\n"+line+"\nsuccessor = \"b\"\n", 1))
	l.config, l.members = *must(federation.Load(l.path("retired.toml"))), l.members[1:]
	l.reload(l.members...)
	for _, name := range l.members {
		l.eventually(name+" has retired a", func() bool {
			b, err := l.api(name).Bundle(t.Context(), w.hash)
			return l.sees(name, "a").State == "retired" && err == nil && len(b.Files) > 0
		})
	}
	l.says(l.text(0, "status"), "retired", "a: its operators and opened bundles pass to b")
	l.says(l.text(0, "identity", "show", "--key", "alice"), "b ("+l.urls["b"]+")")
	l.says(l.pasted(strings.ReplaceAll(l.text(1, "identity", "sponsor", "--key", "alice"), `"`, "\n"), "--key", "alice"), "Logged as "+l.log("b"))
	l.json(0, "identity", "sponsor", "--key", "alice")
	l.says(l.text(0, "admin", "withdraw", w.hash, "--dir", "c", "--reason", "rights"), "Only this node", "its host, b (")
	l.says(l.text(0, "admin", "withdraw", w.hash, "--dir", "b", "--reason", "rights"), "Every node")
	l.erased(w, "rights", l.members...)
	l.reports(0, "monitor", "check", l.node, "--federation", "retired.toml")
}
