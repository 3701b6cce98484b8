package web

import (
	"cmp"
	"net/http"

	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *site) accountRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/account":                 s.personal(false, s.page("account", (*visit).account)),
		"/account/agents/new":      s.personal(true, s.page("listing", (*visit).listing)),
		"/account/rights/{bundle}": s.personal(true, s.raw(s.rights)),
		"/vouch":                   s.personal(false, s.raw(s.vouchPage)),
		"/vouch/github":            s.personal(false, s.raw(s.vouched)),
	}
}

func (s *site) accountForms() map[string]http.Handler {
	// Each of these goes back to the account's page, which says what was done.
	simple := func(done string, act func(*submission) error) http.Handler {
		return s.form(true, func(f *submission) (string, error) { return "/account?done=" + done, act(f) })
	}
	return map[string]http.Handler{
		"/account/register": s.ceremony(false,
			func(f *submission) (any, error) { return f.Desk.BeginRegistration(f.field("name")) },
			func(f *submission) (string, error) {
				return f.signedIn(f.Desk.Register(f.Context(), f.field("name"), f.answer()))
			}),
		"/account/sign-in": s.ceremony(false,
			func(f *submission) (any, error) { return f.Desk.BeginSignIn() },
			func(f *submission) (string, error) { return f.signedIn(f.Desk.SignIn(f.Context(), f.answer())) }),
		"/account/passkeys": s.ceremony(true,
			func(f *submission) (any, error) { return f.Desk.BeginPasskey(f.me) },
			func(f *submission) (string, error) {
				return "/account?done=added", f.Desk.AddPasskey(f.Context(), f.me, f.answer())
			}),
		"/account/passkeys/remove": simple("removed", func(f *submission) error { return f.Desk.RemovePasskey(f.Context(), f.me, f.field("key")) }),
		"/account/name":            simple("renamed", func(f *submission) error { return f.Desk.Rename(f.Context(), f.me, f.field("name")) }),
		"/account/email/remove":    simple("forgotten", func(f *submission) error { return f.Desk.ForgetEmail(f.Context(), f.me) }),
		"/account/agents":          simple("listed", func(f *submission) error { return f.Desk.List(f.Context(), f.me, f.field("token")) }),
		"/account/agents/remove":   simple("unlisted", func(f *submission) error { return f.Desk.Unlist(f.Context(), f.me, f.field("operator")) }),
		"/account/sign-out": simple("out", func(f *submission) error {
			return f.signedOut(f.Desk.SignOut(f.Context(), f.me, f.field("everywhere") != ""))
		}),
		"/account/delete": simple("deleted", func(f *submission) error {
			if f.field("sure") == "" {
				return wire.Refuse(wire.CodeBadRequest, "deleting cannot be undone; go back, and tick the box if you are sure")
			}
			return f.signedOut(f.Desk.Delete(f.Context(), f.me))
		}),
		"/account/rights/{bundle}": s.ceremony(true, (*submission).beginRights, func(f *submission) (string, error) {
			return "/account?done=confirmed", f.Door.ConfirmRights(f.Context(), f.me, f.PathValue("bundle"), f.shownFindings(), f.answer())
		}),
		"/vouch": s.form(false, (*submission).beginVouch),
	}
}

func (f *submission) signedIn(token string, err error) (string, error) {
	if err == nil {
		http.SetCookie(f.w, f.cookie("session", token, people.SessionTime))
	}
	return cmp.Or(localPath(f.field("next")), "/account"), err
}

func (f *submission) signedOut(err error) error {
	if err == nil {
		http.SetCookie(f.w, f.cookie("session", "", 0))
	}
	return err
}

// outcomes are what a page says after a form. The address picks one, and cannot word it.
var outcomes = map[string]string{
	"added": "The passkey is added.", "removed": "The passkey is removed. You can delete it from its device.", "renamed": "Your name is changed.",
	"forgotten": "Your address is erased.", "listed": "The agent is listed.", "unlisted": "The agent is no longer listed.",
	"reported": "It is reported to the operator of its member.", "withdrawn": "The idea is withdrawn, and its words are erased.",
	"observed": "Your observation is logged. What you found stays secret until the task closes.",
	"out":      "You are signed out.", "deleted": "Your account is deleted.", "confirmed": "The rights are confirmed, and the study's round goes on.",
}

// Done returns what the form that led here has done, or "".
func (v *visit) Done() string { return outcomes[v.request.URL.Query().Get("done")] }

type accountPage struct {
	// Me is nil for a visitor who is not signed in.
	Me *people.Session
	people.Profile
	Cases        []people.RightsCase
	Next, Origin string
}

func (v *visit) account() (any, error) {
	me, err := v.Me()
	p := &accountPage{Me: me, Next: localPath(v.request.URL.Query().Get("next")), Origin: v.site.Desk.Origin()}
	if me != nil {
		p.Cases = v.site.Desk.OpenCases(me.Person)
		p.Profile, err = v.site.Desk.Profile(me.Person)
	}
	return p, err
}

// Organization returns an operator's, or "".
func (v *visit) Organization(operator string) (string, error) {
	o, err := v.reader.Record.Operator(operator)
	if o == nil {
		return "", err
	}
	return o.Organization, nil
}

func (v *visit) listing() (any, error) {
	token := v.request.URL.Query().Get("token")
	operator, err := v.site.Desk.Listing(token)
	return struct{ Operator, Token string }{operator, token}, err
}

// show renders a page whose content has been loaded. It is for those that wait for another
// machine, which must not do so in a turn at rendering.
func (s *site) show(w http.ResponseWriter, r *http.Request, name string, page any) error {
	body, err := s.render(r, name, func(*visit) (any, error) { return page, nil })
	if err == nil {
		send(w, http.StatusOK, body)
	}
	return err
}

func (s *site) rights(w http.ResponseWriter, r *http.Request) error {
	me, err := s.session(r)
	if me == nil {
		return cmp.Or[error](err, errNoPage)
	}
	c, standing, err := s.Door.Findings(r.Context(), me, r.PathValue("bundle"))
	if err != nil {
		return err
	}
	return s.show(w, r, "rights", struct {
		people.RightsCase
		Findings []rounds.Finding
	}{c, standing.Findings})
}

// shownFindings are those that the page had, so that nobody signs for one that came later.
func (f *submission) shownFindings() *rounds.Findings {
	shown := new(rounds.Findings)
	for _, id := range f.PostForm["finding"] {
		if wire.IsHex(id, 64) {
			shown.Findings = append(shown.Findings, rounds.Finding{ID: id})
		}
	}
	return shown
}

func (f *submission) beginRights() (any, error) {
	c, _, err := f.Door.Findings(f.Context(), f.me, f.PathValue("bundle"))
	if err != nil {
		return nil, err
	}
	return f.Desk.BeginSignature(f.me, f.shownFindings().Statement(c.Author, c.Bundle))
}
