package lookuptest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The one OAuth app that the server knows.
const (
	ClientID     = "Ov23liTestClientId00"
	ClientSecret = "not-a-real-client-secret"
)

// signIn is GitHub's web application flow.
type signIn struct {
	visitor *account // nil for one who refuses
	codes   map[string]grant
	tokens  map[string]account
}

type grant struct {
	account
	callback, challenge string
}

// SetVisitor says who is signed in at GitHub, and authorizes whatever app asks. With the ID 0,
// the visitor refuses.
func (s *GitHubServer) SetVisitor(login string, id int64, created time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signIn.visitor = (&account{login, id, created}); id == 0 {
		s.signIn.visitor = nil
	}
}

func (s *signIn) route(mux *http.ServeMux) {
	s.codes, s.tokens = map[string]grant{}, map[string]account{}
	mux.HandleFunc("GET /login/oauth/authorize", s.authorize)
	mux.HandleFunc("POST /login/oauth/access_token", s.exchange)
	mux.HandleFunc("GET /user", s.user)
}

func (s *signIn) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("client_id") != ClientID || query.Get("code_challenge_method") != "S256" {
		notFound(w, r)
		return
	}
	back := url.Values{"state": {query.Get("state")}, "error": {"access_denied"}}
	if s.visitor != nil {
		back.Del("error")
		back.Set("code", rand.Text())
		s.codes[back.Get("code")] = grant{*s.visitor, query.Get("redirect_uri"), query.Get("code_challenge")}
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

// exchange answers with a form unless JSON is asked for, and with status 200 even for an error.
func (s *signIn) exchange(w http.ResponseWriter, r *http.Request) {
	g, known := s.codes[r.FormValue("code")]
	delete(s.codes, r.FormValue("code"))
	challenge, answer := sha256.Sum256([]byte(r.FormValue("code_verifier"))), url.Values{}
	switch {
	case r.FormValue("client_id") != ClientID || r.FormValue("client_secret") != ClientSecret:
		answer.Set("error", "incorrect_client_credentials")
	case !known || base64.RawURLEncoding.EncodeToString(challenge[:]) != g.challenge:
		answer.Set("error", "bad_verification_code")
	case r.FormValue("redirect_uri") != g.callback:
		answer.Set("error", "redirect_uri_mismatch")
	default:
		answer = url.Values{"access_token": {"gho_" + rand.Text()}, "scope": {""}, "token_type": {"bearer"}}
		s.tokens[answer.Get("access_token")] = g.account
	}
	if strings.Contains(r.Header.Get("Accept"), "application/json") {
		body := object{}
		for name := range answer {
			body[name] = answer.Get(name)
		}
		reply(w, http.StatusOK, body)
		return
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	_, _ = w.Write([]byte(answer.Encode()))
}

func (s *signIn) user(w http.ResponseWriter, r *http.Request) {
	if a, known := s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; known {
		reply(w, http.StatusOK, object{"login": a.login, "id": a.id, "type": "User", "created_at": a.created.UTC().Format(time.RFC3339)})
	} else {
		reply(w, http.StatusUnauthorized, object{"message": "Bad credentials", "documentation_url": "https://docs.github.com/rest", "status": "401"})
	}
}
