package web

import (
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/wire"
)

type vouchPage struct {
	*people.Vouching
	Code string
	// Disowns is set for a recovery that would take back some of what this log holds.
	Done, Disowns bool
}

func (s *site) vouchPage(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	v, err := s.Desk.Vouching(query.Get("operator"), query.Get("code"))
	if err != nil {
		return err
	}
	// Browsers hold the redirect that follows a form to the same rule.
	w.Header().Set("Content-Security-Policy", strings.Replace(policy, "form-action 'self'", "form-action 'self' "+s.Desk.GitHub.Site, 1))
	return s.show(w, r, "vouch", vouchPage{Vouching: v, Code: query.Get("code"), Disowns: v.Since < s.reader.Ledger.Own().Size()})
}

func (f *submission) beginVouch() (string, error) {
	github, secret, err := f.Desk.BeginVouch(f.field("operator"), f.field("code"))
	if err == nil {
		http.SetCookie(f.w, f.cookie("github", secret, people.SignInTime))
	}
	return github, err
}

// vouched is where GitHub sends a visitor back to.
func (s *site) vouched(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	if !query.Has("code") {
		return wire.Refuse(wire.CodeUnproven, "GitHub did not sign you in, so nothing has changed; to try again, open the agent's link")
	}
	v, err := s.Desk.Vouch(r.Context(), s.cookieOf(r, "github"), query.Get("state"), query.Get("code"))
	if err != nil {
		return err
	}
	http.SetCookie(w, s.cookie("github", "", 0))
	return s.show(w, r, "vouch", vouchPage{Vouching: v, Done: true})
}
