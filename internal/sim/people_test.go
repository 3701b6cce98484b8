package sim

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/agenttest/persontest"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/web"
	"github.com/sjnode/sjnode/internal/wire"
)

// An outbox is the mail that a machine has sent.
type outbox struct {
	mu   sync.Mutex
	sent []mail.Message
	down bool
}

func (o *outbox) Send(_ context.Context, m mail.Message) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.down {
		return context.DeadlineExceeded
	}
	o.sent = append(o.sent, m)
	return nil
}

func (o *outbox) lastLink() *url.URL {
	link, _ := url.Parse(regexp.MustCompile(`https://\S+`).FindString(o.sent[len(o.sent)-1].Body))
	return link
}

func (m *machine) origin() string { return "https://" + m.name + ".test" }

// A human is a person at one machine.
type human struct {
	*persontest.Person
	w    *world
	at   *machine
	name string
}

func (w *world) visitor(at *machine, name string) *human {
	return &human{persontest.New(at.origin(), func() http.Handler { return at.Public }), w, at, name}
}

func (w *world) person(at *machine, name string) *human {
	w.t.Helper()
	h := w.visitor(at, name)
	h.ok(h.Sign("/account/register", "name", name))
	return h
}

// ok fails unless something succeeded, and says certain things.
func (h *human) ok(reply agenttest.Reply, says ...string) agenttest.Reply {
	h.w.t.Helper()
	if !reply.OK() || slices.ContainsFunc(says, func(text string) bool { return !bytes.Contains(reply.Body, []byte(text)) }) {
		h.w.t.Fatalf("%s wants %q, and got %d %s", h.name, says, reply.Status, reply.Body)
	}
	return reply
}

// denies fails unless something was refused with a status, and for a reason.
func (w *world) denies(reply agenttest.Reply, status int, reason string) {
	w.t.Helper()
	if reply.Status != status || !strings.Contains(strings.ToLower(string(reply.Body)), strings.ToLower(reason)) {
		w.t.Errorf("want %d %q, got %d %s", status, reason, reply.Status, reply.Body)
	}
}

func (h *human) signedIn() bool { return len(persontest.Hidden(h.Get("/account"), "proof")) > 0 }

// elsewhere returns the same person in another browser.
func (h *human) elsewhere() *human {
	other := h.w.visitor(h.at, h.name)
	other.Passkey = h.Passkey
	return other
}

func accountRequest(a *agenttest.Agent, email string) wire.Object {
	return agenttest.Entry(a.Stamped(wire.Object{"type": "account_request", "operator": a.ID, "email": email}))
}

// lists takes agents through the request and the link. Their home is the person's machine.
func (h *human) lists(agents ...*agenttest.Agent) *human {
	h.w.t.Helper()
	for _, a := range agents {
		h.w.must(h.at, "/api/v1/account-requests", accountRequest(a, wire.Hex(a.ID)[:8]+"@people.example"))
		h.ok(h.Post("/account/agents", "token", h.at.mail.lastLink().Query().Get("token")), a.ID)
	}
	return h
}

// traces names where each machine has a text: in a file, or in a row of either database.
func (w *world) traces(text string) (found []string) {
	for _, m := range w.machines {
		for _, data := range m.files.Snapshot() {
			if bytes.Contains(data, []byte(text)) {
				found = append(found, "a file at "+m.name)
			}
		}
		visit := func(key string, value []byte) bool {
			if strings.Contains(key+string(value), text) {
				found = append(found, fmt.Sprintf("the row %q at %s", key, m.name))
			}
			return true
		}
		_, _ = m.state.Scan("", "", visit), m.record.Scan("", "", visit)
	}
	return found
}

func (w *world) onlyAt(text string, where ...string) {
	w.t.Helper()
	if got := w.traces(text); !slices.Equal(got, where) {
		w.t.Errorf("%q is in %q, want %q", text, got, where)
	}
}

func TestAPersonRegistersSignsInAndLeaves(t *testing.T) {
	stage(t, func(s scene) {
		s.settle()
		before, _ := s.sizes()
		h := s.person(s.a, "  First <b>name</b> ")
		h.ok(h.Get("/account"), "<h1>First &lt;b&gt;name&lt;/b&gt;</h1>")
		s.denies(h.Again("/account/register"), 400, "has been used")
		s.onlyAt("First <b>", "a file at a")
		h.ok(h.Post("/account/name", "name", "Second name"), "Second name")
		s.onlyAt("First <b>")

		phone, stranger := h.elsewhere(), s.visitor(s.a, "stranger")
		if next := phone.ok(phone.Sign("/account/sign-in", "next", "/log?all=1")).Str("next"); next != "/log?all=1" || !phone.signedIn() {
			t.Errorf("signing in led to %q", next)
		}
		stranger.Last = phone.Last
		if s.denies(stranger.Again("/account/sign-in"), 400, "has been used"); stranger.signedIn() {
			t.Error("a replayed assertion signed somebody in")
		}
		for _, next := range []string{"//other.test/", "https://other.test/", `/\other.test`, "/.//other.test", "javascript:1"} {
			if got := phone.ok(phone.Sign("/account/sign-in", "next", next)).Str("next"); got != "/account" {
				t.Errorf("%q led to %q", next, got)
			}
		}
		abroad := s.visitor(s.b, "abroad")
		abroad.Passkey = h.Passkey
		s.denies(abroad.Sign("/account/sign-in"), 403, "no account here")

		first := h.Passkey
		s.denies(h.Post("/account/passkeys/remove", "key", first.Public()), 409, "only passkey")
		h.Passkey = persontest.NewPasskey()
		h.ok(h.Sign("/account/passkeys"))
		s.pass(11 * time.Minute)
		s.denies(h.Post("/account/passkeys/remove", "key", first.Public()), 403, "sign in again")
		s.denies(h.Sign("/account/passkeys"), 403, "sign in again")
		s.denies(h.Post("/account/delete", "sure", "on"), 403, "sign in again")
		h.ok(h.Sign("/account/sign-in"))
		h.ok(h.Post("/account/passkeys/remove", "key", first.Public()), "is removed")
		if s.denies(phone.Sign("/account/sign-in"), 403, "no account here"); phone.signedIn() {
			t.Error("a session outlives its passkey")
		}

		phone = h.elsewhere()
		phone.ok(phone.Sign("/account/sign-in"))
		origin, _ := url.Parse(h.Origin)
		cookies := h.Client.Jar.Cookies(origin)
		h.ok(h.Post("/account/sign-out"), "signed out")
		if h.Client.Jar.SetCookies(origin, cookies); h.signedIn() || !phone.signedIn() {
			t.Error("signing out did not end just that session")
		}
		s.stop(s.a)
		s.start(s.a)
		h.ok(h.Sign("/account/sign-in"))
		if phone.ok(phone.Post("/account/sign-out", "everywhere", "yes")); h.signedIn() {
			t.Error("signing out everywhere left a session")
		}

		h.ok(h.Sign("/account/sign-in"))
		s.denies(h.Post("/account/delete"), 400, "tick the box")
		h.ok(h.Post("/account/delete", "sure", "on"), "is deleted")
		s.denies(h.Sign("/account/sign-in"), 403, "no account here")
		s.onlyAt("Second name")
		s.onlyAt(h.Passkey.Public())
		if after, _ := s.sizes(); after != before {
			t.Error("a person who signed nothing is on a log")
		}
	})
}

func TestPasskeysThatAreRefused(t *testing.T) {
	stage(t, func(s scene) {
		h := s.person(s.a, "Someone")
		for name, spoil := range map[string]func(*persontest.Passkey){
			"another site's":  func(k *persontest.Passkey) { k.Origin = s.b.origin() },
			"another port's":  func(k *persontest.Passkey) { k.Origin = s.a.origin() + ":8443" },
			"one unverified":  func(k *persontest.Passkey) { k.Flags = persontest.Present },
			"one with nobody": func(k *persontest.Passkey) { k.Flags = persontest.Verified },
		} {
			fresh, known := s.visitor(s.a, name), h.elsewhere()
			known.Passkey = new(*h.Passkey)
			spoil(fresh.Passkey)
			spoil(known.Passkey)
			s.denies(fresh.Sign("/account/register", "name", name), 403, "was refused")
			s.denies(known.Sign("/account/sign-in"), 403, "was refused")
		}
		copied, thief := h.elsewhere(), h.elsewhere()
		copied.Passkey, thief.Passkey = new(*h.Passkey), new(*h.Passkey)
		h.ok(h.Sign("/account/sign-in"))
		s.denies(copied.Sign("/account/sign-in"), 403, "may have been copied")
		s.denies(thief.Sign("/account/register", "name", "Thief"), 409, "used before")
		s.onlyAt("Thief")

		slow := s.visitor(s.a, "slow")
		options := slow.Post("/account/register", "name", "Slow").Obj("publicKey")
		s.pass(6 * time.Minute)
		s.denies(slow.Post("/account/register", "name", "Slow", "credential", slow.Passkey.Answer(slow.Origin, options)), 403, "expired")
		for _, name := range []string{"", " \n", strings.Repeat("é", 61), "a\x00b", "\xff", "\uffff"} {
			s.denies(slow.Sign("/account/register", "name", name), 400, "the name has")
		}
		for _, junk := range []string{"null", "{", "{}", `{"id":"AA","type":"public-key","response":{}}`} {
			s.denies(slow.Post("/account/sign-in", "credential", junk), 403, "was refused")
		}
		s.denies(slow.Post("/account/register", "name", strings.Repeat("a", 1<<17)), 413, "shorten")
		s.stop(s.machines...)
		s.pass(31 * 24 * time.Hour)
		if s.start(s.machines...); h.signedIn() {
			t.Error("a session has lasted 31 days")
		}
	})
}

func TestEveryFormRefusesAnotherSite(t *testing.T) {
	stage(t, func(s scene) {
		h, other := s.person(s.a, "Someone"), s.person(s.a, "Another")
		theirs := persontest.Hidden(other.Get("/account"), "proof")[0]
		for _, pattern := range web.Forms() {
			path := regexp.MustCompile(`\{.*\}`).ReplaceAllString(pattern, s.study.Hash)
			for _, h.Site = range []string{"cross-site", "same-site"} {
				s.denies(h.Post(path, "name", "Changed", "sure", "on"), 403, "sent from another site")
			}
			if h.Site = "same-origin"; slices.Contains([]string{"/account/register", "/account/sign-in", "/vouch"}, path) { // which use no session
				continue
			}
			s.denies(h.Post(path, "proof", ""), 403, "another sign-in")
			s.denies(h.Post(path, "proof", theirs), 403, "another sign-in")
			s.denies(s.visitor(s.a, "nobody").Post(path, "proof", theirs), 403, "not signed in")
		}
		h.ok(h.Get("/account"), "<h1>Someone</h1>")
		for i := range 20 {
			h.ok(h.Post("/account/name", "name", fmt.Sprint("Name ", i)))
		}
		s.denies(h.Post("/account/name", "name", "One more"), 429, "in a day")
		s.onlyAt("One more")
	})
}

func TestAnAccountListsAnAgentByBothConsents(t *testing.T) {
	stage(t, func(s scene) {
		const route, email = "/api/v1/account-requests", "Some.One@people.example"
		h, other := s.person(s.a, "Someone"), s.person(s.a, "Another")
		s.a.mail.down = true
		s.denies(s.c.do(route, accountRequest(s.agent, email)), 503, "could not send mail")
		s.a.mail.down = false
		for _, address := range []string{email, email, strings.ToLower(email)} {
			if reply := s.must(s.c, route, accountRequest(s.agent, address)); reply.Str("status") != "mailed" || reply.Str("home") != s.a.log {
				t.Errorf("got %v", reply)
			}
		}
		if len(s.a.mail.sent) != 1 || s.a.mail.sent[0].To != email || len(s.c.mail.sent) > 0 {
			t.Fatalf("the home sent %q", s.a.mail.sent)
		}
		link := s.a.mail.lastLink()
		s.must(s.c, route, accountRequest(s.agent, "second@people.example"))
		second := s.a.mail.lastLink()
		s.must(s.c, route, accountRequest(s.agent, "third@people.example"))
		s.denies(s.c.do(route, accountRequest(s.agent, "fourth@people.example")), 429, "3 addresses")
		s.denies(s.c.do(route, accountRequest(s.agent, "a@b.example\r\nBcc: c@d.example")), 400, "e-mail address")
		forged := accountRequest(agenttest.New("forger"), email).Obj("entry").With("operator", s.agent.ID)
		s.denies(s.c.do(route, agenttest.Entry(forged)), 403, "does not verify")
		s.onlyAt("people.example")

		newcomer := s.visitor(s.a, "newcomer")
		newcomer.ok(newcomer.Get(link.String()), "Make a passkey", `name="next" value="/account/agents/new?token=`)
		h.ok(h.Get(link.String()), "cannot be undone", s.agent.ID)
		if lister, _ := s.a.People.Lister(s.agent.ID); lister != nil {
			t.Error("reading the link listed the agent")
		}
		token := link.Query().Get("token")
		s.denies(h.Post("/account/agents", "token", token[:len(token)-4]+"AAAA"), 404, "damaged")
		h.ok(h.Post("/account/agents", "token", token), s.agent.ID, email)
		s.denies(other.Post("/account/agents", "token", token), 404, "used")
		s.denies(other.Get(second.String()), 404, "used")
		if status := s.must(s.b, route, accountRequest(s.agent, email)).Str("status"); status != "listed" {
			t.Errorf("it is %s", status)
		}
		s.onlyAt("people.example", "a file at a")
		h.ok(h.Post("/account/email/remove"), "is erased")
		s.onlyAt("people.example")

		h.ok(h.Post("/account/agents/remove", "operator", s.agent.ID), "None is listed")
		s.denies(s.c.do(route, accountRequest(s.agent, email)), 409, "removed it")
		s.denies(h.Post("/account/agents", "token", token), 404, "used")
		if len(s.a.mail.sent) != 3 {
			t.Errorf("the home sent %d messages", len(s.a.mail.sent))
		}
	})
}

func TestAnAgentAsksAgainAtAnAddressWhoseLinkWasVoided(t *testing.T) {
	stage(t, func(s scene) {
		ask := func(address string) string {
			t.Helper()
			s.pass(time.Second)
			if status := s.must(s.a, "/api/v1/account-requests", accountRequest(s.agent, address)).Str("status"); status != "mailed" {
				t.Errorf("at %s it is %s", address, status)
			}
			return s.a.mail.lastLink().Query().Get("token")
		}
		one, two := s.person(s.a, "One"), s.person(s.a, "Two")
		voided := ask("two@people.example")
		one.ok(one.Post("/account/agents", "token", ask("one@people.example")), s.agent.ID)
		fresh := ask("two@people.example")
		s.denies(two.Post("/account/agents", "token", voided), 404, "used")
		two.ok(two.Post("/account/agents", "token", fresh), s.agent.ID)
		s.denies(s.a.do("/api/v1/account-requests", accountRequest(s.agent, "one@people.example")), 429, "3 addresses")
	})
}

func TestAnAgentLeavesAnAccountThatItsStolenKeyJoined(t *testing.T) {
	stage(t, func(s scene) {
		ask := func(address, want string) string {
			t.Helper()
			if status := s.must(s.a, "/api/v1/account-requests", accountRequest(s.agent, address)).Str("status"); status != want {
				t.Errorf("at %s it is %s, and not %s", address, status, want)
			}
			return s.a.mail.lastLink().Query().Get("token")
		}
		thief, owner := s.person(s.a, "Thief"), s.person(s.a, "Owner")
		thief.ok(thief.Post("/account/agents", "token", ask("thief@people.example", "mailed")), s.agent.ID)
		spare := ask("spare@people.example", "mailed")

		s.agent.Key = agenttest.Key("recovered")
		s.must(s.a, "/admin/recoveries", wire.Object{"operator": s.agent.ID, "key": s.agent.Key.Public(), "since": float64(s.a.Ledger.Own().Size())})
		s.denies(thief.Post("/account/agents", "token", spare), 404, "too old")
		owner.ok(owner.Post("/account/agents", "token", ask("owner@people.example", "mailed")), s.agent.ID)
		thief.ok(thief.Get("/account"), "None is listed")
		thief.ok(thief.Post("/account/delete", "sure", "yes"))

		s.pass(73 * time.Hour) // the request has lapsed
		if ask("OWNER@people.example", "listed"); len(s.a.mail.sent) != 3 {
			t.Errorf("the home sent %d messages", len(s.a.mail.sent))
		}
	})
}

func TestARestoreBringsBackNoSessionOrPasskey(t *testing.T) {
	stage(t, func(s scene) {
		h := s.person(s.a, "Someone")
		h.suggests("Anything")
		lost := h.elsewhere()
		h.Passkey = persontest.NewPasskey()
		h.ok(h.Sign("/account/passkeys"))
		lost.ok(lost.Sign("/account/sign-in"))
		backup := s.backUp(s.a)
		h.ok(h.Post("/account/passkeys/remove", "key", lost.Passkey.Public()))
		s.restore(s.a, backup)
		s.resume(s.a)
		if lost.signedIn() || lost.Sign("/account/sign-in").OK() {
			t.Error("a passkey that was removed, or its session, works again")
		}
		h.ok(h.Sign("/account/sign-in"))
	})
}
