package web

import (
	"cmp"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/clip"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/web/markup"
)

const maxKeepers = 3

// A visit is one request for a page, and what its template starts from.
type visit struct {
	Page any
	// Section is the first segment of the path.
	Section    string
	Federation *client.Federation

	site    *site
	reader  *view.Reader
	request *http.Request
	names   map[string]string
	titles  *titles
}

// titles are those of one page.
type titles struct {
	*view.Titles
	shown map[string]template.HTML
}

func (s *site) visit(r *http.Request) (*visit, error) {
	f, err := s.reader.Federation(r.Context())
	return &visit{
		Section: firstSegment(r.URL.Path), Federation: f, site: s, reader: s.reader, request: r, names: map[string]string{},
		titles: &titles{s.reader.Titles(), map[string]template.HTML{}},
	}, err
}

// Self returns the name of the member that answers, or "".
func (v *visit) Self() string {
	if i := slices.IndexFunc(v.Federation.Members, func(m client.Member) bool { return m.Self }); i >= 0 {
		return v.Federation.Members[i].Name
	}
	return ""
}

// Member returns the name of a log's member.
func (v *visit) Member(log string) string {
	if i := slices.IndexFunc(v.Federation.Members, func(m client.Member) bool { return m.Log == log }); i >= 0 {
		return v.Federation.Members[i].Name
	}
	return short(log)
}

// Name returns what an operator calls itself.
func (v *visit) Name(operator string) (name string, err error) {
	name, known := v.names[operator]
	if !known {
		name, err = v.reader.Name(operator)
		name = cmp.Or(clip.After(name, 100), short(operator))
		v.names[operator] = name
	}
	return name, err
}

// Title returns a study's title with its declared results, or the start of its hash.
func (v *visit) Title(hash string) (template.HTML, error) {
	if shown, known := v.titles.shown[hash]; known {
		return shown, nil
	}
	title, err := v.titles.Of(hash)
	v.titles.shown[hash] = markup.Title(cmp.Or(clip.After(title, maxTitle), short(hash)))
	return v.titles.shown[hash], err
}

// OpenedAt returns when a study opened, or zero.
func (v *visit) OpenedAt(hash string) (time.Time, error) {
	b, err := v.reader.Record.Bundle(hash)
	if b == nil {
		return time.Time{}, err
	}
	return b.Host.Time, err
}

// Keepers returns the members at which a follower's reader can find words.
func (v *visit) Keepers() []client.Member {
	return first(maxKeepers, slices.DeleteFunc(slices.Clone(v.Federation.Members), func(m client.Member) bool {
		return m.URL == "" || m.Followed || m.State == federation.StateRetired || m.State == federation.StateStopped
	}))
}

// Path returns that of the page.
func (v *visit) Path() string { return v.request.URL.Path }

// Statement returns the start of a claim's statement, or of its ID.
func (v *visit) Statement(claim string) (string, error) {
	briefs, err := v.reader.Briefs(claim)
	if err != nil {
		return "", err
	}
	return cmp.Or(clip.After(briefs[0].Claim.Str("statement"), 100), short(claim)), nil
}

// Newer returns the newest version of a study that has been corrected, or "".
func (v *visit) Newer(hash string) (string, error) { return v.reader.Newer(hash) }

// With lets a shared template see the visit beside its own value.
func (v *visit) With(page any) *visit {
	inner := *v
	inner.Page = page
	return &inner
}
