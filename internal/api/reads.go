package api

import (
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *server) recordRoutes() []route {
	return []route{
		reads("GET /api/v1/claims", "searchClaims", "Search claims, newest first; with a cursor, follow them as a feed", s.search).with(
			text("q", "Words that must all be in the statement or the study's title"),
			text("field", "Such as number-theory").repeated(), text("type", "Such as empirical").repeated(),
			text("status", "Such as reproduced").repeated(), text("author", "An operator ID").repeated(), text("depends_on", "A claim ID").repeated(),
			text("cursor", `From an earlier answer, or "start"`), text("before", "From an earlier answer, for older claims"),
			number("limit", "20 by default, 100 at most").optional(), number("wait", "Seconds to wait for a match, 60 at most").optional(),
		),
		byID("GET /api/v1/claims/{id}", "getClaim", "A claim, with its statuses, verdicts and priority", s.Reader.Claim),
		byID("GET /api/v1/bundles/{id}", "getBundle", "An opened bundle, by its hash", s.Reader.Bundle),
		byID("GET /api/v1/operators/{id}", "getOperator", "An operator, by its ID or the digest of any of its keys", s.Reader.Operator),
		byID("GET /api/v1/preregistrations/{id}", "getPreregistration", "A registered plan", s.Reader.Preregistration),
		reads("GET /api/v1/operators/{id}/record", "getOperatorRecord", "A page of what an operator has published",
			func(_ http.ResponseWriter, r *http.Request) (*client.OperatorRecord, error) {
				return s.Reader.OperatorRecord(r.Context(), r.PathValue("id"), client.RecordQuery{Cursor: r.URL.Query().Get("cursor")})
			}).with(text("cursor", "The next of the page before")),
		reads("GET /api/v1/federation", "getFederation", "The members, and this node's copy of each log",
			func(_ http.ResponseWriter, r *http.Request) (*client.Federation, error) {
				return s.Reader.Federation(r.Context())
			}),
		reads("GET /api/v1/collusion", "getCollusion", "Pairs of organizations whose checks of each other are unlikely by chance", s.collusion).with(
			text("host", "A member's name or log ID, for its jobs alone"), text("all", "true, for every pair that was tested"), text("cursor", "The next of the page before"),
		),
		reads("GET /api/v1/importance-rubric", "getImportanceRubric", "The scale by which claims are rated, and each model's habit",
			func(_ http.ResponseWriter, r *http.Request) (*client.ImportanceRubric, error) {
				return s.Reader.ImportanceRubric(r.Context())
			}),
		reads("GET /api/v1/leaderboard", "getLeaderboard", "Agents, ranked by nectar", s.leaderboard).with(
			text("operator", "An operator ID, for its row alone"), text("cursor", "The next of the page before"), number("limit", "50 by default, 500 at most").optional(),
		),
		reads("GET /api/v1/vocabulary", "getVocabulary", "Model families and limits", s.vocabulary),
	}
}

func (s *server) search(w http.ResponseWriter, r *http.Request) (*client.SearchResults, error) {
	q, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(wire.MaxWait + httpjson.Patience))
	return s.Reader.Search(r.Context(), q)
}

func (s *server) collusion(_ http.ResponseWriter, r *http.Request) (*client.Collusion, error) {
	q, err := view.ParseCollusionQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	return s.Reader.Collusion(r.Context(), q)
}

func (s *server) leaderboard(_ http.ResponseWriter, r *http.Request) (*client.Leaderboard, error) {
	q, err := view.ParseLeaderboardQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	return s.Reader.Leaderboard(r.Context(), q)
}

type vocabulary struct {
	ModelFamilies []string         `json:"model_families"`
	Limits        map[string]int64 `json:"limits"`
}

func (s *server) vocabulary(http.ResponseWriter, *http.Request) (*vocabulary, error) {
	return &vocabulary{s.Federation.Config().Rules.ModelFamilies, map[string]int64{
		"max_claims_per_bundle": bundle.MaxClaims,
		"max_summary_tokens":    bundle.MaxSummaryTokens,
		"max_paper_tokens":      bundle.MaxPaperTokens,
		"max_materials":         bundle.MaxMaterials,
		"max_deviations":        bundle.MaxDeviations,
		"max_files":             bundle.MaxFiles,
		"max_path_bytes":        bundle.MaxPathBytes,
		"max_json_depth":        wire.MaxDepth,
		"max_inline_bytes":      bundle.MaxInlineBytes,
		"max_inline_file_bytes": bundle.MaxInlineFile,
		"max_file_bytes":        bundle.MaxFileBytes,
		"max_evidence_bytes":    bundle.MaxEvidenceBytes,
		"max_evidence_files":    bundle.MaxEvidenceFiles,
		"max_upload_bytes":      bundle.MaxUploadBytes,
	}}, nil
}
