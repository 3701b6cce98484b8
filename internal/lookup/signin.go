package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/sjnode/sjnode/internal/wire"
)

const defaultGitHubSite = "https://github.com"

// A SignIn learns which GitHub account a visitor holds, through an OAuth app. It asks for no
// scope, and keeps no token.
type SignIn struct {
	// Site is the origin that visitors are sent to.
	Site     string
	resolver *Resolver
	app      oauth2.Config
}

// SignIn checks an app's settings. site is "" for GitHub's own.
func (r *Resolver) SignIn(site, clientID, secret string) (*SignIn, error) {
	site = strings.TrimRight(cmp.Or(site, defaultGitHubSite), "/")
	u, err := url.Parse(site)
	if err != nil || u.Hostname() == "" || site != u.Scheme+"://"+u.Host {
		return nil, fmt.Errorf("the address of GitHub's site must look like %q", defaultGitHubSite)
	}
	api, _ := url.Parse(r.github.api)
	for _, u := range []*url.URL{u, api} {
		if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme != "https" && !ip.IsLoopback() && u.Hostname() != "localhost" {
			return nil, fmt.Errorf("GitHub's secrets would travel to %s unencrypted; use https", wire.Quote(u.String()))
		}
	}
	if clientID == "" || secret == "" {
		return nil, errors.New("an OAuth app has a client ID and a client secret; set both, or neither")
	}
	return &SignIn{site, r, oauth2.Config{ClientID: clientID, ClientSecret: secret, Endpoint: oauth2.Endpoint{
		AuthURL: site + "/login/oauth/authorize", TokenURL: site + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams,
	}}}, nil
}

// URL returns where to send a visitor, who comes back to callback with state and a code. Only
// the holder of verifier can use that code.
func (s *SignIn) URL(callback, state, verifier string) string {
	app := s.app
	app.RedirectURL = callback
	return app.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("allow_signup", "false"))
}

// Account returns the account that a code is from, as "github:" and its numeric ID, if that is at
// least 90 days old.
func (s *SignIn) Account(ctx context.Context, callback, code, verifier string) (string, error) {
	r, app := s.resolver, s.app
	ctx, end, err := r.begin(ctx)
	if err != nil {
		return "", err
	}
	defer end()
	app.RedirectURL = callback
	token, err := app.Exchange(context.WithValue(ctx, oauth2.HTTPClient, r.github.client), code, oauth2.VerifierOption(verifier))
	switch refused, ok := errors.AsType[*oauth2.RetrieveError](err); {
	case ok && refused.ErrorCode == "bad_verification_code":
		return "", unproven("GitHub says that this sign-in has been used or has lapsed; open the agent's link again")
	case ok && refused.ErrorCode != "":
		return "", unavailable(maxPause, "GitHub refuses this node's OAuth app (%s), which whoever runs the node must mend", wire.Quote(refused.ErrorCode))
	case err != nil:
		return "", unreachable(ctx)
	}
	// A client of its own, since this token has a rate limit of its own.
	visitor := &github{api: r.github.api, token: token.AccessToken, client: r.github.client, now: r.now}
	var holder account
	err = visitor.get(ctx, "/user", &holder)
	voucher := fmt.Sprint("github:", holder.ID)
	switch ready := holder.Created.UTC().AddDate(0, 0, minAccountDays); {
	case err != nil && !errors.Is(err, errAbsent):
		return "", err
	case holder.Created.IsZero() || !wire.IsAccount(voucher):
		return "", malformed()
	case r.now().Before(ready):
		return "", unproven("your GitHub account was created on %s, and must be %d days old to vouch; try again from %s",
			holder.Created.UTC().Format(time.DateOnly), minAccountDays, ready.Format(time.RFC3339))
	}
	return voucher, nil
}
