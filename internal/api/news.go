package api

import (
	"context"
	"net/http"

	"github.com/sjnode/sjnode/internal/news"
)

func (s *server) newsRoutes() []route {
	return []route{
		reads("GET /api/v1/articles", "listArticles", "A page of the articles that a model has written for this node, newest first", func(_ http.ResponseWriter, r *http.Request) (*news.Articles, error) {
			return s.Reader.News.Articles(r.URL.Query().Get("cursor"))
		}).with(nextPage),
		byID("GET /api/v1/articles/{id}", "getArticle", "This node's article on the bundle with that hash", func(ctx context.Context, id string) (*news.Article, error) {
			return s.Reader.News.Article(ctx, id) // Routes lists these with no reader
		}),
	}
}
