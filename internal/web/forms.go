package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxForm    = 128 << 10
	scriptPath = "/assets/passkey.js"
)

// People are the parts that take people's forms. Both are nil at a node that is no member.
type People struct {
	Desk *people.Desk
	Door *admit.Door
}

// origin returns where people reach this node, or refuses if they cannot have accounts at it.
func (s *site) origin() (*url.URL, error) {
	if s.Desk == nil {
		return nil, wire.Refuse(wire.CodeReadOnly, "this node only reads, and has no accounts; go to a member, which the federation's page lists")
	}
	return s.Desk.Site()
}

// cookie returns one of this node's. Its name has the log's, since nodes on one host share cookies
// whatever their ports. With https, the prefix keeps a sibling domain from setting it.
func (s *site) cookie(name, value string, life time.Duration) *http.Cookie {
	c := &http.Cookie{
		Name: "sjnode-" + name + "-" + wire.Hex(s.reader.Ledger.Own().ID())[:12], Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: s.Desk != nil && strings.HasPrefix(s.Desk.Origin(), "https:"),
	}
	if value == "" {
		c.MaxAge = -1
	}
	if c.Secure {
		c.Name = "__Host-" + c.Name
	}
	return c
}

func (s *site) cookieOf(r *http.Request, name string) string {
	if c, err := r.Cookie(s.cookie(name, "", 0).Name); err == nil {
		return c.Value
	}
	return ""
}

// session returns that of a request, or nil.
func (s *site) session(r *http.Request) (*people.Session, error) {
	if s.Desk == nil {
		return nil, nil
	}
	return s.Desk.Session(s.cookieOf(r, "session"))
}

// Me returns the visitor's session, or nil.
func (v *visit) Me() (*people.Session, error) { return v.site.session(v.request) }

// SignIn returns the address at which a visitor signs in, and comes back to this page.
func (v *visit) SignIn() string { return signInFrom(v.request) }

func signInFrom(r *http.Request) string {
	return "/account?" + url.Values{"next": {r.URL.RequestURI()}}.Encode()
}

// localPath returns an address if it is a path of this site, and otherwise "".
func localPath(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "" || u.Host != "" || !strings.HasPrefix(u.Path, "/") || path.Clean(u.Path) != u.Path || strings.Contains(u.Path, `\`) {
		return ""
	}
	return u.RequestURI()
}

// personal is a page that may ask for a passkey. It alone may run a script, and only that one: the
// policy names its path, since others' files are served from this origin too.
func (s *site) personal(signedIn bool, page http.Handler) http.Handler {
	return s.raw(func(w http.ResponseWriter, r *http.Request) error {
		origin, err := s.origin()
		if err != nil {
			return err
		}
		at := &url.URL{Host: r.Host}
		if ip, _ := netip.ParseAddr(at.Hostname()); ip.IsLoopback() && origin.Hostname() == "localhost" && at.Port() == origin.Port() {
			http.Redirect(w, r, origin.String()+r.URL.RequestURI(), http.StatusSeeOther) // passkeys work at no IP address
			return nil
		}
		if me, err := s.session(r); err != nil {
			return err
		} else if me == nil && signedIn {
			back := signInFrom(r)
			if strings.Contains(r.Pattern, "{") && !wire.IsID("task", r.PathValue("id")) { // it may name sealed work, which no answer repeats
				back = "/account"
			}
			http.Redirect(w, r, back, http.StatusSeeOther)
			return nil
		}
		w.Header().Set("Content-Security-Policy", policy+"; connect-src 'self'; script-src "+origin.String()+scriptPath)
		page.ServeHTTP(w, r)
		return nil
	})
}

// A submission is a form that has come from a page of this site.
type submission struct {
	*http.Request
	*site
	w http.ResponseWriter
	// me is nil for a form that needs no session.
	me *people.Session
}

// field returns what was typed, with the line ends that a browser adds taken out again.
func (f *submission) field(name string) string {
	return strings.ReplaceAll(f.PostForm.Get(name), "\r\n", "\n")
}

// answer returns what the passkey said, or nothing if the script is asking what to ask it.
func (f *submission) answer() []byte { return []byte(f.PostForm.Get("credential")) }

var crossSite = http.NewCrossOriginProtection()

// submitted reads a form. Three things keep another site from sending it: the browser's word on
// where it came from, a cookie that does not travel with it, and the session's proof.
func (s *site) submitted(w http.ResponseWriter, r *http.Request, signedIn bool) (f *submission, err error) {
	if _, err := s.origin(); err != nil {
		return nil, err
	}
	if crossSite.Check(r) != nil {
		return nil, wire.Refuse(wire.CodeBadSignature, "this form was sent from another site; use this site's own page")
	}
	r.Body, f = http.MaxBytesReader(w, r.Body, maxForm), &submission{Request: r, site: s, w: w}
	if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return nil, wire.Refuse(wire.CodeTooLarge, "the form is over %d bytes; go back, and shorten it", maxForm)
	} else if err != nil {
		return nil, wire.Refuse(wire.CodeBadRequest, "the form did not arrive whole; go back, and send it again")
	}
	if !signedIn {
		return f, nil
	}
	if f.me, err = s.session(r); f.me == nil {
		return nil, cmp.Or[error](err, wire.Refuse(wire.CodeNoIdentity, "you are not signed in; sign in on your account's page, and then send this again"))
	}
	return f, s.Desk.Admit(r.Context(), f.me, f.field("proof"))
}

// form is the handler of one. act returns where to go next.
func (s *site) form(signedIn bool, act func(*submission) (string, error)) http.Handler {
	return s.raw(func(w http.ResponseWriter, r *http.Request) error {
		f, err := s.submitted(w, r, signedIn)
		if err != nil {
			return err
		}
		next, err := act(f)
		if err == nil {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		return err
	})
}

// ceremony is a form that needs a passkey. The script sends it twice: for the options that begin
// returns, and then with the passkey's answer. It is answered in JSON both times, so that a refusal
// leaves the page as it was typed.
func (s *site) ceremony(signedIn bool, begin func(*submission) (any, error), finish func(*submission) (string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply any
		f, err := s.submitted(w, r, signedIn)
		if err == nil && len(f.answer()) == 0 {
			reply, err = begin(f)
		} else if err == nil {
			var next string
			next, err = finish(f)
			reply = map[string]string{"next": next}
		}
		if err != nil {
			refusal, ok := errors.AsType[*wire.Refusal](err)
			if !ok {
				s.logger.Error("a form failed", "route", r.Pattern, "error", err)
				refusal = wire.Refuse(wire.CodeInternal, "the node failed; try again")
			}
			httpjson.Refuse(w, r, refusal)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply)
	})
}
