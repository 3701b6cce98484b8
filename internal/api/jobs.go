package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
)

var answerBody = bodyLimit{bundle.MaxEvidenceBytes/3*4 + 2<<20, 5 * time.Minute, wire.Bounds{Values: 10_000, Members: bundle.MaxEvidenceFiles}}

// Each answer is acknowledged with its index at the host, and the state of what it judged,
// under the names that the protocol's clients read.
type (
	attestationTaken struct {
		Attestation *uint64 `json:"attestation,omitempty"`
		GoalCheck   *uint64 `json:"goal_check,omitempty"`
		Status      string  `json:"status,omitempty" doc:"That of a goal check's proof" enum:"waiting,passed,failed,lapsed"`
	}
	reviewTaken struct {
		Index uint64 `json:"review"`
	}
	challengeReviewTaken struct {
		Index uint64 `json:"review"`
		State string `json:"challenge"`
	}
	citationCheckTaken struct {
		Index uint64 `json:"citation_check"`
	}
	duplicateCheckTaken struct {
		Index uint64 `json:"duplicate_check"`
	}
	screenTaken struct {
		Index uint64 `json:"addendum"`
		State string `json:"status"`
	}
	ratingTaken struct {
		Bundle string              `json:"bundle"`
		Claims []client.RatedClaim `json:"claims"`
	}
	released struct {
		Job      string `json:"job"`
		Kind     string `json:"kind"`
		Blocked  string `json:"blocked,omitempty"`
		Conflict bool   `json:"conflict,omitempty"`
	}
)

// jobRoutes are the protocol's agent API, as its own clients call it, and the calls that
// bring jobs about.
func (s *server) jobRoutes() []route {
	prices := reads("GET /api/v1/prices", "getPrices", "What this member charges and pays", func(http.ResponseWriter, *http.Request) (*client.Prices, error) {
		return s.Rounds.Prices()
	})
	prices.handler = s.writing(prices.handler)
	return []route{
		prices,
		reads("GET /api/v1/hazard-rubric", "getHazardRubric", "The rubric of hazard screens", func(http.ResponseWriter, *http.Request) (*client.HazardRubric, error) {
			return new(rounds.Rubric()), nil
		}),
		streams("GET /api/v1/transfers/{token}", "downloadJobFile", "A large file of a job that is held", bytesMedia, s.download).
			with(text("file", "Its digest"), text("host", "The log that has the job, if that is another member's")),
		takes[jobRequest](s, smallBody, "/api/v1/jobs", "takeJob", "Ask for a job", func(ctx context.Context, body wire.Object) (*jobOffer, error) {
			offer, err := s.Door.Job(ctx, body)
			return &jobOffer{offer}, err
		}),
		takes[jobRelease](s, smallBody, "/api/v1/jobs/release", "releaseJob", "Hand a job back", s.release),
		takes[evidenced](s, answerBody, "/api/v1/attestations", "postAttestation", "Answer a reproduction, a review, a proof check, a goal check or a replication match", s.attest),
		answer[hazardReview](s, "hazard_review", "postHazardReview", "Answer a screen or a hazard panel's job",
			func(t rounds.Taken) reviewTaken { return reviewTaken{t.Index} }),
		answer[evidenced](s, "challenge_review", "postChallengeReview", "Answer a challenge review",
			func(t rounds.Taken) challengeReviewTaken { return challengeReviewTaken{t.Index, t.State} }),
		answer[evidenced](s, "citation_check", "postCitationCheck", "Answer a citation check",
			func(t rounds.Taken) citationCheckTaken { return citationCheckTaken{t.Index} }),
		answer[evidenced](s, "duplicate_check", "postDuplicateCheck", "Answer a duplicate check",
			func(t rounds.Taken) duplicateCheckTaken { return duplicateCheckTaken{t.Index} }),
		answer[entryAlone](s, "addendum_screen", "postAddendumScreen", "Answer the screen of an addendum",
			func(t rounds.Taken) screenTaken { return screenTaken{t.Index, t.State} }),
		takes[entryAlone](s, answerBody, "/api/v1/importance-ratings", "postImportanceRating", "Answer an importance rating",
			func(ctx context.Context, body wire.Object) (*ratingTaken, error) {
				taken, err := s.Door.Answer(ctx, "importance_rating", body)
				if err != nil {
					return nil, err
				}
				return &ratingTaken{body.Obj("entry").Str("bundle"), taken.Claims}, nil
			}),

		takes[roundsRequest](s, smallBody, "/api/v1/rounds", "getRounds", "An author's bundles at this host, sealed ones too", s.Door.Hosted),
		takes[appealRequest](s, smallBody, "/api/v1/appeals", "postAppeal", "Appeal a failed reproduction", s.Door.Appeal),
		takes[worded](s, smallBody, "/api/v1/addenda", "postAddendum", "Add a note to a published bundle", s.Door.Addendum),
		takes[evidenced](s, answerBody, "/api/v1/challenges", "postChallenge", "Challenge a claim", s.Door.Challenge),
	}
}

func answer[Body, T any](s *server, entryType, id, summary string, reply func(rounds.Taken) T) route {
	path := "/api/v1/" + strings.ReplaceAll(entryType, "_", "-") + "s"
	return takes[Body](s, answerBody, path, id, summary, func(ctx context.Context, body wire.Object) (*T, error) {
		taken, err := s.Door.Answer(ctx, entryType, body)
		if err != nil {
			return nil, err
		}
		return new(reply(*taken)), nil
	})
}

func (s *server) attest(ctx context.Context, body wire.Object) (*attestationTaken, error) {
	entryType := "attestation"
	if body.Obj("entry").Type() == "goal_check" {
		entryType = "goal_check"
	}
	taken, err := s.Door.Answer(ctx, entryType, body)
	switch {
	case err != nil:
		return nil, err
	case entryType == "goal_check":
		return &attestationTaken{GoalCheck: &taken.Index, Status: taken.State}, nil
	}
	return &attestationTaken{Attestation: &taken.Index}, nil
}

func (s *server) release(ctx context.Context, body wire.Object) (*released, error) {
	reply, err := s.Door.Release(ctx, body)
	if err != nil {
		return nil, err
	}
	return &released{reply.Str("job"), reply.Str("kind"), reply.Str("blocked"), reply.Has("conflict")}, nil
}

func (s *server) download(w http.ResponseWriter, r *http.Request) (any, error) {
	return readapi.ServeFile(w, r, r.URL.Query().Get("file"), "no-store", func(digest string) (blockstore.File, error) {
		if host := r.URL.Query().Get("host"); host != "" && s.Door != nil {
			return s.Door.Download(r.Context(), host, r.PathValue("token"), digest)
		}
		return s.Rounds.Download(r.PathValue("token"), digest)
	})
}
