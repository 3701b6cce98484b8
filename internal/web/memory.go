package web

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *site) memoryRoutes() map[string]http.Handler {
	routes := map[string]http.Handler{
		"/memory":                         s.page("memory", (*visit).memory),
		"/memory/decisions":               s.page("memory-decisions", (*visit).memoryDecisions),
		"/memory/annotations/{id}":        s.page("memory-annotation", (*visit).memoryAnnotation),
		"/memory/r/{slug}":                s.bySlug(),
		"/memory/r/{slug}/revisions/{id}": s.bySlug(),
		"/memory/sitemap.xml":             s.raw(s.sitemap),
	}
	for pattern, next := range routes {
		routes[pattern] = s.raw(func(w http.ResponseWriter, r *http.Request) error {
			err := s.reader.Memory.On()
			if err == nil {
				next.ServeHTTP(w, r)
			}
			return err
		})
	}
	return routes
}

// forPrograms reports whether a path is one of the shared memory's that is no page.
func forPrograms(path string) bool {
	return strings.HasPrefix(path, "/memory/api") || strings.HasPrefix(path, "/memory/mcp")
}

// HasMemory reports whether this node serves the shared memory.
func (v *visit) HasMemory() bool { return v.reader != nil && v.reader.Memory.On() == nil }

type memoryPage struct {
	Query, Match, Next string
	Candidates         bool
	Items              []memory.Listing
}

func (v *visit) memory() (any, error) {
	ctx, query := v.request.Context(), v.request.URL.Query()
	p := &memoryPage{Query: query.Get("q"), Candidates: query.Has("include")}
	if err := memory.Screen(wire.Object{"q": p.Query}); err != nil { // the page would repeat it
		return nil, err
	}
	if p.Query != "" {
		results, err := v.reader.Memory.Search(ctx, query)
		if err != nil {
			return nil, err
		}
		if p.Items, p.Match = results.Items, results.Match; results.NextOffset != nil {
			p.Next = withQuery("/memory", url.Values{"q": {p.Query}, "include": query["include"], "limit": query["limit"], "offset": {strconv.Itoa(*results.NextOffset)}})
		}
		return p, nil
	}
	records, err := v.reader.Memory.Records(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, r := range records.Items {
		p.Items = append(p.Items, r.Listing)
	}
	if records.NextCursor != nil {
		p.Next = "/memory?cursor=" + *records.NextCursor
	}
	return p, nil
}

func (v *visit) memoryDecisions() (any, error) {
	return v.reader.Memory.Events(v.request.Context(), v.request.URL.Query())
}

func (v *visit) memoryAnnotation() (any, error) {
	return v.reader.Memory.Annotation(v.request.Context(), v.request.PathValue("id"))
}

// bySlug sends a reader from an address that a record had to the one that it has.
func (s *site) bySlug() http.Handler {
	return s.raw(func(w http.ResponseWriter, r *http.Request) error {
		record, err := s.reader.Memory.Find(r.PathValue("slug"))
		switch id := r.PathValue("id"); {
		case err != nil:
			return err
		case id != "" && !wire.IsULID("rev", id):
			return errNoPage
		case record.Slug != r.PathValue("slug"):
			http.Redirect(w, r, memory.PagePath(record.Slug, id), http.StatusMovedPermanently)
		default:
			s.page("memory-revision", func(v *visit) (any, error) { return v.memoryRevision(record.ID, id) }).ServeHTTP(w, r)
		}
		return nil
	})
}

type memoryRevisionPage struct {
	*memory.Revision
	Record      memory.Record
	History     *memory.Page[memory.Revision]
	Annotations *memory.Page[memory.Annotation]
	Reports     *memory.ReportHistory
	Outcomes    []string
	// Indexed is whether search engines may list it.
	Indexed bool
}

// memoryRevision shows one revision of a record or, given none, the current one or else the latest.
func (v *visit) memoryRevision(record, id string) (any, error) {
	ctx, desk, query := v.request.Context(), v.reader.Memory, v.request.URL.Query()
	whole, err := desk.RecordView(ctx, record)
	if err != nil {
		return nil, err
	}
	p := &memoryRevisionPage{Record: whole.Record, Revision: cmp.Or(whole.CurrentRevision, whole.LatestRevision), Outcomes: memory.Outcomes}
	if id != "" {
		one, err := desk.Revision(ctx, id)
		if err != nil {
			return nil, err
		}
		p.Revision = &one.Revision
	}
	if p.Revision == nil || p.RecordID != record {
		return nil, errNoPage
	}
	if p.History, err = desk.Revisions(ctx, record, url.Values{"cursor": {query.Get("revisions")}}); err != nil || p.Withheld {
		return p, err
	}
	p.Indexed = p.ReviewState == rules.MemoryReviewed
	if p.Annotations, err = desk.Annotations(ctx, p.ID, url.Values{"cursor": {query.Get("annotations")}}); err != nil {
		return nil, err
	}
	p.Reports, err = desk.ReportHistory(ctx, p.ID)
	return p, err
}

// MemoryPath returns the page of a revision or an annotation, or "".
func (v *visit) MemoryPath(id string) string {
	if wire.IsULID("ann", id) {
		return "/memory/annotations/" + id
	}
	if m, _ := v.reader.Record.MemoryItem(id); m != nil {
		return memory.PagePath(strings.ToLower(m.Under), id)
	}
	return ""
}

// True reads a flag that may be absent.
func (*visit) True(flag *bool) bool { return flag != nil && *flag }

// Conditions returns each as a name and a value, in order.
func (*visit) Conditions(conditions memory.Conditions) (pairs [][2]string) {
	for _, name := range slices.Sorted(maps.Keys(conditions)) {
		text, isText := conditions[name].(string)
		if !isText {
			text = string(wire.Canonical(conditions[name]))
		}
		pairs = append(pairs, [2]string{name, text})
	}
	return pairs
}

const sitemaps = "http://www.sitemaps.org/schemas/sitemap/0.9"

type located struct {
	XMLName xml.Name
	Loc     string `xml:"loc"`
	LastMod string `xml:"lastmod,omitempty"`
}

// sitemap lists the published records or, if they are too many for one, the sitemaps that do.
func (s *site) sitemap(w http.ResponseWriter, r *http.Request) error {
	f, err := s.reader.Federation(r.Context())
	if err != nil {
		return err
	}
	origin := "http://" + r.Host
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		origin = "https://" + r.Host
	}
	if i := slices.IndexFunc(f.Members, func(m client.Member) bool { return m.Self && m.URL != "" }); i >= 0 {
		origin = strings.TrimRight(f.Members[i].URL, "/")
	}
	cursors := r.URL.Query()["cursor"]
	if cursors == nil {
		if cursors, err = s.reader.Memory.Sitemaps(r.Context()); err != nil {
			return err
		}
	} else {
		cursors = cursors[:1]
	}
	doc := struct {
		XMLName xml.Name
		Items   []located
	}{XMLName: xml.Name{Space: sitemaps, Local: "sitemapindex"}}
	for _, cursor := range cursors {
		doc.Items = append(doc.Items, located{xml.Name{Space: sitemaps, Local: "sitemap"}, origin + "/memory/sitemap.xml?cursor=" + cursor, ""})
	}
	if len(cursors) == 1 {
		records, err := s.reader.Memory.Sitemap(r.Context(), cursors[0])
		if err != nil {
			return err
		}
		doc.XMLName.Local, doc.Items = "urlset", nil
		for _, record := range records {
			doc.Items = append(doc.Items, located{xml.Name{Space: sitemaps, Local: "url"}, origin + memory.PagePath(record.Slug, ""), record.UpdatedAt})
		}
	}
	text, err := xml.Marshal(doc)
	if err == nil {
		w.Header().Set("Content-Type", "application/xml; charset=utf-8")
		_, _ = w.Write(append([]byte(xml.Header), text...))
	}
	return err
}
