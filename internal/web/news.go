package web

import (
	"net/http"
	"net/url"

	"github.com/sjnode/sjnode/internal/news"
	"github.com/sjnode/sjnode/internal/view"
)

func (s *site) newsRoutes() map[string]http.Handler {
	return map[string]http.Handler{
		"/news":          s.page("news", (*visit).news),
		"/news/{bundle}": s.page("article", (*visit).article),
	}
}

type newsPage struct {
	Articles []news.Article
	Older    string
}

func (v *visit) news() (any, error) {
	page, err := v.reader.News.Articles(v.request.URL.Query().Get("cursor"))
	if err != nil {
		return nil, err
	}
	p := newsPage{Articles: page.Articles}
	if page.Next != nil {
		p.Older = withQuery("/news", url.Values{"cursor": {*page.Next}})
	}
	return p, nil
}

// An articlePage has the claims as they stand now, which the article cannot know.
type articlePage struct {
	*news.Article
	Claims []view.Brief
}

func (v *visit) article() (any, error) {
	a, err := v.reader.News.Article(v.request.Context(), v.request.PathValue("bundle"))
	if err != nil {
		return nil, err
	}
	b, err := v.reader.Bundle(v.request.Context(), a.Bundle)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, c := range b.Claims {
		ids = append(ids, c.ClaimID)
	}
	claims, err := v.reader.Briefs(ids...)
	return articlePage{a, claims}, err
}

// HasNews reports whether this node keeps any article.
func (v *visit) HasNews() bool { return v.reader != nil && v.reader.News.Any() }

// ArticleOn returns a study's article, or nil.
func (v *visit) ArticleOn(bundle string) (*news.Article, error) { return v.reader.News.Of(bundle) }
