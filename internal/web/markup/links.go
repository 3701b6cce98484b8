package markup

import (
	"cmp"
	"html"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/ast"

	"github.com/sjnode/sjnode/internal/bundle/paper"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxAddress = 2000

var resolvers = map[string]url.URL{
	"doi":   {Scheme: "https", Host: "doi.org", Path: "/"},
	"arxiv": {Scheme: "https", Host: "arxiv.org", Path: "/abs/"},
	"pmid":  {Scheme: "https", Host: "pubmed.ncbi.nlm.nih.gov", Path: "/"},
}

// Address returns where a reference or a web address leads, or "" for anything else.
func Address(destination string) string {
	scheme, rest, _ := strings.Cut(destination, ":")
	resolver, known := resolvers[scheme]
	switch {
	case len(destination) > maxAddress:
		return ""
	case wire.IsID("claim", destination):
		return "/claims/" + destination
	case wire.IsID("proof", destination), wire.IsID("attempt", destination):
		return "/goal-" + wire.Prefix(destination) + "s/" + destination
	case len(wire.GoalRef.Check(destination)) == 0, wire.IsID("thread", destination), wire.IsID("post", destination), wire.IsID("idea", destination), wire.IsID("task", destination),
		wire.IsID("run", destination), wire.IsID("transcript", destination):
		return "/" + scheme + "s/" + destination
	case wire.IsID("prereg", destination):
		return "/api/v1/preregistrations/" + destination
	case known && rest != "":
		resolver.Path += rest
		return resolver.String()
	}
	// A user name would let one site's address read as another's.
	if u, err := url.Parse(destination); err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil {
		return u.String()
	}
	return ""
}

// link writes a destination that it will not follow as text, so that nothing is hidden.
func (r *renderer) link(destination string, label func()) {
	address := cmp.Or(Address(destination), r.study.File(strings.TrimPrefix(destination, "./")))
	if address == "" || r.linked {
		label()
		r.aside(destination)
		return
	}
	r.write(`<a rel="nofollow noreferrer ugc" href="`, html.EscapeString(address), `">`)
	r.linked = true
	label()
	r.linked = false
	r.write("</a>")
}

func (r *renderer) aside(text string) {
	if text != "" && !r.full() {
		r.write(` <code class="raw">`, html.EscapeString(text), "</code>")
	}
}

// image reports whether it was shown. Any other is described, and never fetched.
func (r *renderer) image(n *ast.Image) bool {
	destination, alt := paper.Unescape(n.Destination), html.EscapeString(paper.Alt(n, r.Source))
	path := strings.TrimPrefix(destination, "./")
	defer r.aside(paper.Unescape(n.Title))
	if address := r.study.Figure(path); address != "" {
		r.write(`<img loading="lazy" src="`, html.EscapeString(address), `" alt="`, alt, `">`)
		return true
	}
	r.write(`<span class="unshown">Image not shown: `, alt)
	if address := r.study.File(path); address != "" && !r.linked {
		r.write(` <a href="`, html.EscapeString(address), `">Download `, html.EscapeString(path), "</a>")
	} else {
		r.aside(destination)
	}
	r.write("</span>")
	return false
}
