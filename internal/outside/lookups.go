package outside

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/wire"
)

// The usual catalogues.
const (
	SciCrunch = "https://scicrunch.org/resolver"
	OpenAlex  = "https://api.openalex.org"
	// Off in place of a URL turns those look-ups off.
	Off = "off"
)

const (
	maxLookups    = 100
	atOnce        = 4
	lookupTimeout = 15 * time.Second
	maxRecord     = 4 << 20
	maxText       = 4000 // code points, of any one text that is kept
	maxItems      = 20
)

// A Record is what a catalogue says of an ID. It informs a verifier, and decides nothing.
type Record struct {
	ID string `json:"id"`
	// Status is "found", "unknown", "unreachable" or "skipped", and Why explains the last two.
	Status string `json:"status"`
	Why    string `json:"why,omitempty"`

	Name     string   `json:"name,omitempty"` // a material's, or a work's title
	Citation string   `json:"citation,omitempty"`
	Authors  []string `json:"authors,omitempty"`
	Year     int      `json:"year,omitempty"`
	Abstract string   `json:"abstract,omitempty"`
	OpenURL  string   `json:"open_access_url,omitempty"`
	// Problems are faults of the thing itself, such as a retraction, and where the bundle
	// describes it otherwise.
	Problems []string `json:"problems,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// A Catalogue is the URL of one, or [Off]. Its query, such as an API key, goes with every request.
type Catalogue string

// Check refuses what is neither.
func (c Catalogue) Check() error {
	if u, err := url.Parse(string(c)); c != Off && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		return fmt.Errorf("write a URL with http or https, or %q", Off)
	}
	return nil
}

var errUnknown = errors.New("unknown")

func (c Catalogue) get(ctx context.Context, path string, reply any) error {
	base, query, _ := strings.Cut(string(c), "?")
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+path, nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query
	request.Header.Set("User-Agent", "sjnode")
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // its own text has the query
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errUnknown
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the catalogue answered %d", response.StatusCode)
	case json.NewDecoder(io.LimitReader(response.Body, maxRecord)).Decode(reply) != nil:
		return errors.New("the catalogue's answer is not a record")
	}
	return nil
}

// each looks some IDs up, and gives each a record.
func (c Catalogue) each(ids []string, fill func(i int, r *Record) error) []Record {
	records := make([]Record, len(ids))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, id := range ids {
		switch records[i] = (Record{ID: id, Status: "skipped"}); {
		case c == Off:
			records[i].Why = "look-ups are off"
		case i >= maxLookups:
			records[i].Why = fmt.Sprintf("only the first %d are looked up", maxLookups)
		default:
			group.Go(func() error {
				records[i].Status = "found"
				if err := fill(i, &records[i]); errors.Is(err, errUnknown) {
					records[i].Status = "unknown"
				} else if err != nil {
					records[i].Status, records[i].Why = "unreachable", err.Error()
				}
				return nil
			})
		}
	}
	_ = group.Wait()
	return records
}

func clip(text string) string {
	runes := []rune(wire.Collapse(text))
	return string(runes[:min(len(runes), maxText)])
}

type issue struct{ Comments, Issue any }

func texts(issues []issue) (all []string) {
	for _, i := range issues[:min(len(issues), maxItems)] {
		comments, _ := i.Comments.(string)
		name, _ := i.Issue.(string)
		if text := clip(cmp.Or(comments, name)); text != "" {
			all = append(all, text)
		}
	}
	return all
}

// Materials looks RRIDs up in a resolver like SciCrunch's.
func (c Catalogue) Materials(ctx context.Context, rrids []string) []Record {
	return c.each(rrids, func(i int, r *Record) error {
		type hit struct {
			Source struct {
				Item   struct{ Name string }
				RRID   struct{ Curie, ProperCitation string }
				Issues struct{ Global, Indirect []issue }
			} `json:"_source"`
		}
		var reply struct{ Hits struct{ Hits []hit } }
		if err := c.get(ctx, "/"+url.PathEscape(rrids[i])+".json", &reply); err != nil || len(reply.Hits.Hits) == 0 {
			return cmp.Or(err, errUnknown)
		}
		hits := reply.Hits.Hits
		s := hits[max(0, slices.IndexFunc(hits, func(h hit) bool { return strings.EqualFold(h.Source.RRID.Curie, rrids[i]) }))].Source
		r.Name, r.Citation, r.Problems, r.Notes = clip(s.Item.Name), clip(s.RRID.ProperCitation), texts(s.Issues.Global), texts(s.Issues.Indirect)
		return nil
	})
}

// A Work is a reference as a bundle gives it.
type Work struct {
	ID, Title string
	Year      int
}

var arxivVersion = regexp.MustCompile(`v[0-9]+\z`)

// Works looks DOIs, arXiv IDs and PubMed IDs up in a catalogue like OpenAlex.
func (c Catalogue) Works(ctx context.Context, works []Work) []Record {
	ids := make([]string, len(works))
	for i, w := range works {
		ids[i] = w.ID
	}
	return c.each(ids, func(i int, r *Record) error {
		key := ids[i]
		if id, ok := strings.CutPrefix(key, "arxiv:"); ok { // each has a DOI, which names no version
			key = "doi:10.48550/arXiv." + arxivVersion.ReplaceAllString(id, "")
		}
		var reply struct {
			ID, Title   string
			Year        int              `json:"publication_year"`
			Retracted   bool             `json:"is_retracted"`
			Abstract    map[string][]int `json:"abstract_inverted_index"`
			Authorships []struct {
				Author struct {
					Name string `json:"display_name"`
				}
			}
			OpenAccess struct {
				URL string `json:"oa_url"`
			} `json:"open_access"`
		}
		if err := c.get(ctx, "/works/"+url.PathEscape(key), &reply); err != nil {
			return err
		}
		if reply.ID == "" {
			return errors.New("the catalogue's answer is not a work")
		}
		r.Name, r.Year, r.Abstract, r.OpenURL = clip(reply.Title), reply.Year, abstract(reply.Abstract), clip(reply.OpenAccess.URL)
		for _, a := range reply.Authorships[:min(len(reply.Authorships), maxItems)] {
			r.Authors = append(r.Authors, clip(a.Author.Name))
		}
		if reply.Retracted {
			r.Problems = append(r.Problems, "it has been retracted")
		}
		if r.Name != "" && letters(r.Name) != letters(works[i].Title) {
			r.Problems = append(r.Problems, "the bundle gives another title")
		}
		if gap := r.Year - works[i].Year; r.Year != 0 && (gap > 1 || gap < -1) { // print and online often differ by one
			r.Problems = append(r.Problems, fmt.Sprintf("the bundle gives the year %d", works[i].Year))
		}
		return nil
	})
}

func letters(title string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, title)
}

// abstract puts the words of an inverted index back in order.
func abstract(index map[string][]int) string {
	words := make([]string, maxText)
	for word, places := range index {
		for _, at := range places {
			if 0 <= at && at < len(words) {
				words[at] = word[:min(len(word), 100)]
			}
		}
	}
	return clip(strings.Join(words, " "))
}
