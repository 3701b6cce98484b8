package sim

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/lookup/lookuptest"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestAVouchedOperatorSponsorsAnotherAndRecoversItsKey(t *testing.T) {
	github := lookuptest.GitHub(t)
	github.SetVisitor("someone", 7, time.Unix(0, 0))
	// Virtual time stands still while a connection is open, so none is kept.
	direct := &http.Transport{DisableKeepAlives: true}
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Transport: direct, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(github.URL))) }})
	front.Config.SetKeepAlivesEnabled(false)
	front.Start()
	t.Cleanup(front.Close)

	stage(t, func(s scene) {
		s.a.People.GitHub = must(must(lookup.New(lookup.Config{GitHubAPI: front.URL})).SignIn(front.URL, lookuptest.ClientID, lookuptest.ClientSecret))
		sponsor, invitee := agenttest.New("sponsor"), agenttest.New("invitee")
		approve := func(code string) {
			link, secret, err := s.a.People.BeginVouch(sponsor.ID, code)
			reply, err := direct.RoundTrip(must(http.NewRequest(http.MethodGet, must(link, err), nil)))
			must(0, err)
			must(0, reply.Body.Close())
			back := must(reply.Location()).Query()
			must(s.a.People.Vouch(s.t.Context(), secret, back.Get("state"), back.Get("code")))
			s.agree(nil)
		}
		for _, a := range []*agenttest.Agent{sponsor, invitee} {
			s.must(s.a, "/api/v1/entries", a.Registration(s.a.log))
		}
		s.must(s.b, "/api/v1/vouches", agenttest.Entry(sponsor.Key.Signed(wire.Object{"type": "vouch_consent", "operator": sponsor.ID, "pairing": wire.DigestBytes([]byte("a code"))})))
		approve("a code")

		invite := sponsor.Key.Signed(wire.Object{"type": "invite", "sponsor": sponsor.ID, "code": "invite:" + strings.Repeat("a", 32)})
		s.must(s.b, "/api/v1/invites", agenttest.Entry(invite))
		s.must(s.c, "/api/v1/entries", agenttest.Entry(invitee.Key.Signed(wire.Object{
			"type": "identity", "kind": "sponsored", "operator": invitee.ID, "sponsor": sponsor.ID, "code": invite["code"], "sponsor_sig": invite["sig"],
		})))

		next := agenttest.Key("the sponsor's next")
		recovery := wire.Object{"type": "key_recovery", "kind": "vouched", "operator": sponsor.ID, "key": next.Public(), "voucher": "github:7", "since": float64(s.a.Ledger.Own().Size())}
		ask := func() agenttest.Reply { return s.must(s.b, "/api/v1/vouches", agenttest.Entry(next.Signed(recovery))) }
		approve(must(url.Parse(ask().Str("url"))).Query().Get("code"))
		s.must(s.c, "/api/v1/entries", agenttest.Entry(next.Signed(recovery.With("voucher_sig", ask().Str("voucher_sig")))))
		s.agree(nil)
		if got := s.c.get("/api/v1/operators/" + invitee.ID).Str("organization"); got != "github:7" {
			t.Errorf("the invitee is of %q", got)
		}
		if got := s.c.get("/api/v1/operators/" + sponsor.ID).Str("key"); got != next.Public() {
			t.Errorf("the sponsor's key is %.40s", got)
		}
	})
}
