package roster_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/roster"
	"github.com/sjnode/sjnode/internal/wire"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A site is a stopped node named self.
type site struct {
	*testing.T
	setup *node.Setup
	self  federation.Member
	path  string
}

func newSite(t *testing.T) *site {
	dir := t.TempDir()
	s := &site{T: t, self: must(node.Init(dir, node.InitOptions{Name: "self"})), setup: must(node.Preview(dir, node.Overrides{}))}
	s.path = s.setup.File("federation")
	return s
}

func (s *site) read() string      { return string(must(os.ReadFile(s.path))) }
func (s *site) write(text string) { check(os.WriteFile(s.path, []byte(text), 0o644)) }

func (s *site) add(text string, replace bool) error {
	entries, err := roster.Read(strings.NewReader(text), "sent.toml")
	if err == nil {
		_, err = roster.Add(s.Context(), s.setup, roster.AddOptions{Replace: replace}, entries)
	}
	return err
}

func (s *site) retire(opts roster.RetireOptions) error {
	_, err := roster.Retire(s.Context(), s.setup, opts)
	return err
}

func (s *site) is(want string) {
	s.Helper()
	if got := s.read(); got != want {
		s.Errorf("the file is:\n%q\nwant:\n%q", got, want)
	}
}

func (s *site) refuses(says string, act func() error) {
	s.Helper()
	before := s.read()
	if err := act(); !errors.As(err, new(roster.Refusal)) || !strings.Contains(err.Error(), says) {
		s.Errorf("got %v, want a refusal that says %q", err, says)
	}
	s.is(before)
}

func entry(name string) federation.Member {
	key := wire.GenerateKey()
	return federation.Member{
		Name: name, Key: key.Public(), URL: "https://" + name + ".example.org",
		Addresses: []string{"/dns4/" + name + ".example.org/tcp/7448/p2p/" + gossip.PeerID(key.Derive("peer"))},
	}
}

var root = strings.Repeat("ab", 32)

func at(name string, size uint64, successor string) roster.RetireOptions {
	return roster.RetireOptions{Name: name, Size: &size, Root: root, Successor: successor}
}

func TestEditsKeepEveryOtherByte(t *testing.T) {
	s, old, added := newSite(t), entry("old"), entry("new")
	// ⟨…⟩ marks what the edits put in, and «…» what they take out.
	layout := fmt.Sprintf(`# [[member]] in a comment
[[ member ]] # the first
  name = 'old'
  key = """%s"""
  URL = ""
  addresses = [
    %q, # until = 3
  ]   # keep me⟨
  until = { size = 7, root = %q }
  successor = "self"⟩

# About us.
[[member]]
name = "self"
«"url"="https://before.example.org"»⟨url = %q⟩ # through the proxy
addresses = [%q]
key = %q

[rules]
screens = 1 # no newline follows⟨

%s⟩`, old.Key, old.Addresses[0], root, s.self.URL, s.self.Addresses[0], s.self.Key, added.TOML())
	without := func(open, shut, keepOpen, keepShut string) (text string) {
		for i, part := range strings.Split(strings.ReplaceAll(layout, shut, open), open) {
			if i%2 == 0 {
				text += part
			}
		}
		return strings.NewReplacer(keepOpen, "", keepShut, "").Replace(text)
	}
	for _, save := range []func(string) string{
		func(text string) string { return text },
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		s.write(save(without("⟨", "⟩", "«", "»")))
		for range 2 { // the second time changes nothing
			check(s.add(save(added.TOML()+s.self.TOML()), true))
			check(s.retire(at("old", 7, "self")))
			s.is(save(without("«", "»", "⟨", "⟩")))
		}
	}
}

func TestMistakenEntriesAreRefusedWithTheCause(t *testing.T) {
	s, north := newSite(t), entry("north")
	check(s.add(north.TOML(), false))
	changed := func(m federation.Member, change func(*federation.Member)) string { change(&m); return m.TOML() }
	good := entry("good").TOML() // nothing is added unless all can be
	for says, text := range map[string]string{
		"has no [[member]]":              "# nothing\n",
		"not UTF-8":                      "\xff\xfe[\x00",
		"as an attachment":               good[:400] + "\n" + good[400:],
		`unknown key "member.title"`:     strings.Replace(good, "name", "title", 1),
		"sent.toml: member 1":            good[:len(good)-10] + "\"\n",
		"list each member once":          good + good,
		"already called north":           good + entry("NORTH").TOML(),
		"same url as north":              changed(entry("x"), func(m *federation.Member) { m.URL = north.URL + "/" }),
		"its peer ID is that of":         changed(entry("x"), func(m *federation.Member) { m.Addresses = north.Addresses }),
		"use --replace":                  changed(north, func(m *federation.Member) { m.Invitations = new(5) }),
		"disagree on its retire":         changed(north, func(m *federation.Member) { m.Until = &federation.Until{Size: 1, Root: root} }),
		"screens is 0 there, and 2 here": "[rules]\nscreens = 0\n" + good,
		"other [rules]":                  "[rules]\nscreens = 0\n" + good,
	} {
		s.refuses(says, func() error { return s.add(text, false) })
	}
	s.refuses("its peer ID", func() error {
		return s.add(changed(s.self, func(m *federation.Member) { m.Addresses = entry("x").Addresses }), true)
	})
	s.write("")
	s.refuses("is empty", func() error { return s.add(good, false) })
	s.write("[rules]\n")
	s.refuses("does not list this node", func() error { return s.add(good, false) })
	s.write("colour = 1\n")
	s.refuses("federation.toml:1: unknown key", func() error { return s.add(good, false) })
	s.write(fmt.Sprintf("member = [{name = 'self', key = %q, addresses = [%q]}]\n", s.self.Key, s.self.Addresses[0]))
	s.refuses("by hand", func() error { return s.add(good, false) })
	s.refuses("by hand", func() error { return s.retire(at("self", 1, "")) })
}

func TestMistakenRetirementsAreRefusedWithTheCause(t *testing.T) {
	s, followed := newSite(t), entry("followed")
	followed.Addresses = nil
	check(s.add(entry("a").TOML()+entry("b").TOML()+followed.TOML()+entry("gone").TOML()+
		fmt.Sprintf("until.size = 3\nuntil.root = %q # agreed\nsuccessor = 'a'\n", root), false))
	for says, opts := range map[string]roster.RetireOptions{
		"the members are: self, a": at("z", 1, ""),
		"no node is running":       {Name: "a"},
		"must be added first":      at("a", 1, "z"),
		"cannot succeed itself":    at("a", 1, "a"),
		"gone is retired too":      at("a", 1, "gone"),
		"only followed":            at("a", 1, "followed"),
		"not a size and its root":  at("a", 0, ""),
		"already retired":          at("gone", 4, ""),
		"is already a":             {Name: "gone", Successor: "b"},
	} {
		s.refuses(says, func() error { return s.retire(opts) })
	}
	before := s.read()
	correction := at("gone", 4, "b")
	correction.Force, correction.DryRun = true, true
	check(s.retire(correction))
	s.is(before)
	s.write(strings.Replace(before, "until = { size = 3, root = \""+root+"\" }", "until.size = 3\nuntil.root = '"+root+"'", 1))
	correction.DryRun = false
	check(s.retire(correction))
	if m, _ := must(federation.Load(s.path)).MemberByName("gone"); m.Until.Size != 4 || m.Successor != "b" {
		t.Errorf("corrected to %v, %s", m.Until, m.Successor)
	}
}

func TestAStoppedLogEndsAtTheTreeThatTheNodeSuggests(t *testing.T) {
	s, forked, agreed := newSite(t), entry("forked"), federation.Until{Size: 5, Root: root}
	check(s.add(forked.TOML(), false))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply any = client.Federation{Members: []client.Member{{Log: forked.LogID(), State: "stopped", Size: 9, SuggestedUntil: agreed.String()}}}
		if r.Method == http.MethodPost {
			tree := federation.Until{Root: root}
			check(json.NewDecoder(r.Body).Decode(&tree))
			reply = tree
		}
		check(json.NewEncoder(w).Encode(reply))
	}))
	check(server.Listener.Close())
	server.Listener, s.setup.Running = must(local.Listen(s.setup.Dir)), true
	server.Start()
	defer server.Close()

	r := must(roster.Retire(t.Context(), s.setup, roster.RetireOptions{Name: "forked", Successor: "self"}))
	if *r.Member.Until != agreed || !strings.Contains(s.read(), agreed.String()) || !strings.Contains(fmt.Sprint(r.Notes), "4 of the 9 entries") {
		t.Errorf("retired at %v, with the notes %q", r.Member.Until, r.Notes)
	}
}

func TestEditsAtOnceLoseNothing(t *testing.T) {
	s := newSite(t)
	var adding sync.WaitGroup
	for i := range 8 {
		adding.Go(func() {
			if err := s.add(entry(fmt.Sprint("m", i)).TOML(), false); err != nil {
				t.Error(err)
			}
		})
	}
	adding.Wait()
	if n := len(must(roster.Load(s.setup)).Members); n != 9 {
		t.Errorf("there are %d members", n)
	}
}

func TestALinkedFileStaysLinkedAndKeepsItsMode(t *testing.T) {
	s, target := newSite(t), filepath.Join(t.TempDir(), "shared.toml")
	check(errors.Join(os.Rename(s.path, target), os.Chmod(target, 0o640)))
	if err := os.Symlink(target, s.path); err != nil {
		t.Skip("this user cannot make links:", err)
	}
	mode := must(os.Stat(target)).Mode()
	check(s.add(entry("north").TOML(), false))
	if must(os.Readlink(s.path)) != target || must(os.Stat(target)).Mode() != mode || len(must(federation.Load(target)).Members) != 2 {
		t.Errorf("the target has mode %v, and is:\n%s", must(os.Stat(target)).Mode(), s.read())
	}
}

func TestASuccessorWithAQuotaIsWarned(t *testing.T) {
	s := newSite(t)
	check(s.add(entry("a").TOML()+entry("b").TOML(), false))
	for _, c := range []struct {
		quota, successor string
		warned           bool
	}{{"50GB", "self", true}, {"0", "self", false}, {"50GB", "b", false}} {
		opts := at("a", 1, c.successor)
		opts.DryRun = true
		r := must(roster.Retire(t.Context(), must(node.Preview(s.setup.Dir, node.Overrides{Set: []string{"quota.size=" + c.quota}})), opts))
		if strings.Contains(fmt.Sprint(r.Notes), "has a quota") != c.warned {
			t.Errorf("%+v gives %q", c, r.Notes)
		}
	}
}
