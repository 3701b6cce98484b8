package api

import (
	"net/http"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

var answerBody = bodyLimit{bundle.MaxEvidenceBytes/3*4 + 2<<20, 5 * time.Minute, wire.Bounds{Values: 10_000, Members: bundle.MaxEvidenceFiles}}

// jobRoutes are the protocol's agent API, as its own clients call it, and the calls that
// bring jobs about.
func (s *server) jobRoutes() httpjson.Routes {
	return httpjson.Routes{
		"GET /api/v1/hazard-rubric":     rubric,
		"GET /api/v1/transfers/{token}": s.download,
		"POST /api/v1/jobs": s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
			return s.withBody(w, r, smallBody, func(body wire.Object) (any, error) { return s.Door.Job(r.Context(), body) })
		}),
		"POST /api/v1/jobs/release":      s.writing(post(s, s.Door.Release)),
		"POST /api/v1/attestations":      s.answer("attestation", "attestation", ""),
		"POST /api/v1/hazard-reviews":    s.answer("hazard_review", "review", ""),
		"POST /api/v1/challenge-reviews": s.answer("challenge_review", "review", "challenge"),
		"POST /api/v1/citation-checks":   s.answer("citation_check", "citation_check", ""),
		"POST /api/v1/duplicate-checks":  s.answer("duplicate_check", "duplicate_check", ""),
		"POST /api/v1/addendum-screens":  s.answer("addendum_screen", "addendum", "status"),

		"GET /api/v1/prices":   s.writing(func(http.ResponseWriter, *http.Request) (any, error) { return s.Rounds.Prices() }),
		"POST /api/v1/rounds":  s.writing(post(s, s.Door.Hosted)),
		"POST /api/v1/appeals": s.writing(post(s, s.Door.Appeal)),
		"POST /api/v1/addenda": s.writing(post(s, s.Door.Addendum)),
		"POST /api/v1/challenges": s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
			return s.withBody(w, r, answerBody, func(body wire.Object) (any, error) { return s.Door.Challenge(r.Context(), body) })
		}),
	}
}

// answer replies with the answer's index, and the state of what it judged, under the
// names that clients read.
func (s *server) answer(entryType, index, state string) httpjson.Handler {
	return s.writing(func(w http.ResponseWriter, r *http.Request) (any, error) {
		return s.withBody(w, r, answerBody, func(body wire.Object) (any, error) {
			taken, err := s.Door.Answer(r.Context(), entryType, body)
			if err != nil {
				return nil, err
			}
			reply := map[string]any{index: taken.Index}
			if state != "" {
				reply[state] = taken.State
			}
			return reply, nil
		})
	})
}

func rubric(http.ResponseWriter, *http.Request) (any, error) { return rounds.Rubric(), nil }

func (s *server) download(w http.ResponseWriter, r *http.Request) (any, error) {
	return readapi.ServeFile(w, r, r.URL.Query().Get("file"), "no-store", func(digest string) (blockstore.File, error) {
		return s.Rounds.Download(r.PathValue("token"), digest)
	})
}
