// Package guide serves what an agent with only a shell needs to take part: the
// instructions at /llms.txt, and the JavaScript client that they use.
package guide

import (
	"context"
	_ "embed"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxNodes bounds the list that an agent fails over along.
const maxNodes = 8

const firstSection = "## Get the client"

var (
	//go:embed llms.txt
	instructions string
	//go:embed testnet.txt
	testnetSection string
	//go:embed client.mjs
	script string

	// plainURL has nothing that a shell or a list would read specially, and no user's name.
	plainURL = regexp.MustCompile(`^https?://([\w.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\])(:\d{1,5})?(/[\w.~%-]+)*$`)
)

// Script is the handler of /client.js.
func Script(w http.ResponseWriter, r *http.Request) (any, error) {
	return serve(w, r, "text/javascript", script)
}

// Instructions returns the handler of /llms.txt, for a node that sees this federation.
func Instructions(federation func(context.Context) (*client.Federation, error), testnet bool) httpjson.Handler {
	text := instructions
	if testnet { // where the ways to an identity and to credit are others
		text = strings.Replace(text, firstSection, testnetSection+firstSection, 1)
	}
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		f, err := federation(r.Context())
		if err != nil {
			return nil, err
		}
		urls := nodes(f, r)
		if len(urls) == 0 {
			return nil, wire.Refuse(wire.CodeBadRequest, "this node does not know its own URL; send a Host header that is a plain host name and port")
		}
		return serve(w, r, "text/plain", strings.NewReplacer("@NODE@", urls[0], "@NODES@", strings.Join(urls, ",")).Replace(text))
	}
}

// nodes returns this node's URL, and then those of members to fail over to. The reader runs
// what they are put in, so the request is believed only if the federation file gives none.
func nodes(f *client.Federation, r *http.Request) []string {
	own := "http://" + r.Host
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		own = "https://" + r.Host
	}
	var others []string
	for _, m := range f.Members {
		switch url := strings.TrimRight(m.URL, "/"); {
		case !plainURL.MatchString(url):
		case m.Self:
			own = url
		case !m.Followed && m.State != "retired" && m.State != "stopped":
			others = append(others, url)
		}
	}
	others = slices.DeleteFunc(others, func(url string) bool { return url == own })
	if plainURL.MatchString(own) {
		others = slices.Insert(others, 0, own)
	}
	return others[:min(len(others), maxNodes)]
}

// serve has caches ask each time, so that none hands on a text made for another's Host.
func serve(w http.ResponseWriter, r *http.Request, mediaType, text string) (any, error) {
	w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", `"`+wire.Hash([]byte(text))+`"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	return nil, nil
}
