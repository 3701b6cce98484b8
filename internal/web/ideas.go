package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *site) ideaRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/ideas":       s.page("ideas", (*visit).ideas),
		"/ideas/{id}":  s.page("idea", (*visit).idea),
		"/ideas/new":   s.personal(true, s.page("suggest", (*visit).suggest)),
		"/people/{id}": s.page("ideas", (*visit).person),
	}
}

func (s *site) ideaForms() map[string]http.Handler {
	about := func(done string, act func(f *submission, id string) error) http.Handler {
		return s.form(true, func(f *submission) (string, error) {
			id := f.PathValue("id")
			return "/ideas/" + url.PathEscape(id) + "?done=" + done, act(f, id)
		})
	}
	return map[string]http.Handler{
		"/ideas/new": s.ceremony(true, func(f *submission) (any, error) {
			words, err := people.IdeaWords(f.field("title"), f.field("details"))
			if err != nil {
				return nil, err
			}
			return f.Desk.BeginSignature(f.me, people.IdeaEntry(words))
		}, func(f *submission) (string, error) {
			words, err := people.IdeaWords(f.field("title"), f.field("details"))
			if err != nil {
				return "", err
			}
			id, err := f.Desk.Suggest(f.Context(), f.me, words, f.field("replaces"), f.answer())
			return "/ideas/" + id, err
		}),
		"/ideas/{id}/vote": about("", func(f *submission, id string) error {
			return f.Desk.Vote(f.Context(), f.me, id, f.field("vote") == "yes")
		}),
		"/ideas/{id}/report":   about("reported", func(f *submission, id string) error { return f.Door.Report(f.Context(), f.me, id, f.field("reason")) }),
		"/ideas/{id}/withdraw": about("withdrawn", func(f *submission, id string) error { return f.Desk.Withdraw(f.Context(), f.me, id) }),
	}
}

// Person returns what to call an observer, as the member with a log has it.
func (v *visit) Person(log, observer string) string {
	return cmp.Or(v.reader.PersonName(v.request.Context(), log, observer), short(observer))
}

// IdeasOf returns the ideas that a study takes up.
func (v *visit) IdeasOf(hash string) ([]client.Idea, error) { return v.reader.IdeasOf(hash) }

// Drafts returns those of a person's ideas that are not on the board.
func (v *visit) Drafts(observer string) ([]client.Idea, error) { return v.reader.Drafts(observer) }

type ideasPage struct {
	*client.Ideas
	Query client.IdeaQuery
	// Person is set on a person's own page.
	Person *client.Observer
	Areas  []string
	More   string
}

func (v *visit) ideas() (any, error) { return v.listIdeas(nil) }

func (v *visit) person() (any, error) {
	person, err := v.reader.Observer(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return v.listIdeas(person)
}

func (v *visit) listIdeas(of *client.Observer) (*ideasPage, error) {
	query := v.request.URL.Query()
	q := client.IdeaQuery{Area: query.Get("area"), Sort: query.Get("sort"), Cursor: query.Get("cursor")}
	if of != nil {
		q.Observer = of.ID
	}
	ideas, err := v.reader.Ideas(v.request.Context(), q)
	if err != nil {
		return nil, err
	}
	p := &ideasPage{Ideas: ideas, Query: q, Person: of, Areas: wire.IdeaAreas}
	if ideas.Next != nil {
		p.More = withQuery(v.Path(), url.Values{"area": {q.Area}, "sort": {q.Sort}, "cursor": {*ideas.Next}})
	}
	return p, nil
}

// A draft is what only its person sees of an idea that is not on the board.
type draft struct {
	client.IdeaWords
	// Advice and Better are a screener's.
	Advice string
	Better *client.IdeaWords
}

// draftOf returns nil unless an idea is the visitor's own, and is waiting.
func (v *visit) draftOf(id string) (*draft, error) {
	me, err := v.Me()
	if me == nil || !wire.IsID("idea", id) {
		return nil, err
	}
	idea, err := v.reader.Record.Idea(id)
	if !v.site.Desk.Owns(me.Person, idea) || idea.State != rules.Waiting {
		return nil, err
	}
	data, err := v.reader.Words.Read(idea.Words)
	if errors.Is(err, blockstore.ErrNotFound) {
		err = nil
	}
	words, _ := wire.ParseObject(data)
	said, remarksErr := v.site.Desk.Rounds.Remarks(id)
	d := &draft{IdeaWords: client.IdeaWords{Title: words.Str("title"), Details: words.Str("details")}}
	for _, remarks := range said {
		if better := remarks.Obj("suggestion"); better != nil {
			d.Advice, d.Better = remarks.Str("advice"), &client.IdeaWords{Title: better.Str("title"), Details: better.Str("details")}
		}
	}
	return d, errors.Join(err, remarksErr)
}

type ideaPage struct {
	*client.Idea
	Draft   *draft
	Voted   bool
	Reasons []string
}

func (v *visit) idea() (any, error) {
	idea, err := v.reader.Idea(v.request.Context(), v.request.PathValue("id"))
	if err != nil {
		return nil, err
	}
	me, err := v.Me()
	d, draftErr := v.draftOf(idea.ID)
	return ideaPage{idea, d, me != nil && slices.Contains(me.Votes, idea.ID), wire.FlagReasons}, errors.Join(err, draftErr)
}

// suggest is the form. To replace an idea it starts from a screener's version, or else from the old words.
func (v *visit) suggest() (any, error) {
	var p struct {
		client.IdeaWords
		Replaces string
	}
	id := v.request.URL.Query().Get("replaces")
	d, err := v.draftOf(id)
	if d != nil {
		p.Replaces, p.IdeaWords = id, *cmp.Or(d.Better, &d.IdeaWords)
	}
	return p, err
}
