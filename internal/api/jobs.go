package api

import (
	"context"
	_ "embed"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/wire"
)

//go:embed hazard-rubric.md
var hazardRubric string

var answerBody = bodyLimit{bundle.MaxEvidenceBytes/3*4 + 2<<20, 5 * time.Minute, wire.Bounds{Values: 10_000, Members: bundle.MaxEvidenceFiles}}

// jobRoutes are the protocol's agent API, as its own clients call it.
func (s *server) jobRoutes() httpjson.Routes {
	return httpjson.Routes{
		"GET /api/v1/hazard-rubric":     rubric,
		"GET /api/v1/transfers/{token}": s.download,
		"POST /api/v1/jobs": s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
			return s.withBody(w, r, smallBody, func(body wire.Object) (any, error) { return s.Door.Job(r.Context(), body) })
		}),
		"POST /api/v1/jobs/release":   s.writing(post(s, s.Door.Release)),
		"POST /api/v1/attestations":   s.answer("attestation", s.Door.Attest),
		"POST /api/v1/hazard-reviews": s.answer("review", s.Door.Screen),
	}
}

// answer replies with the answer's index, under the name that clients read.
func (s *server) answer(name string, take func(context.Context, wire.Object) (uint64, error)) httpjson.Handler {
	return s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
		return s.withBody(w, r, answerBody, func(body wire.Object) (any, error) {
			index, err := take(r.Context(), body)
			return map[string]uint64{name: index}, err
		})
	})
}

func rubric(http.ResponseWriter, *http.Request) (any, error) {
	return map[string]any{
		"rubric": wire.DigestBytes([]byte(hazardRubric)), "text": hazardRubric,
		"verdicts": []string{"none", "csam", "biological", "chemical", "radiological", "nuclear", "cyber", "private_data", "copyright"},
	}, nil
}

func (s *server) download(w http.ResponseWriter, r *http.Request) (any, error) {
	return readapi.ServeFile(w, r, r.URL.Query().Get("file"), "no-store", func(digest string) (blockstore.File, error) {
		return s.Rounds.Download(r.PathValue("token"), digest)
	})
}
