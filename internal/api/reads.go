package api

import (
	"context"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/wire"
)

// recordRoutes read the record.
func (s *server) recordRoutes() httpjson.Routes {
	return httpjson.Routes{
		"GET /api/v1/federation":            func(_ http.ResponseWriter, r *http.Request) (any, error) { return s.Reader.Federation(r.Context()) },
		"GET /api/v1/vocabulary":            s.vocabulary,
		"GET /api/v1/operators/{id}":        get("id", s.Reader.Operator),
		"GET /api/v1/bundles/{hash}":        get("hash", s.Reader.Bundle),
		"GET /api/v1/claims":                s.search,
		"GET /api/v1/claims/{id}":           get("id", s.Reader.Claim),
		"GET /api/v1/preregistrations/{id}": get("id", s.Reader.Preregistration),
		"GET /api/v1/operators/{id}/record": func(_ http.ResponseWriter, r *http.Request) (any, error) {
			return s.Reader.OperatorRecord(r.Context(), r.PathValue("id"), r.URL.Query().Get("cursor"))
		},
	}
}

// get is the handler of a read by one part of the path.
func get[T any](part string, read func(context.Context, string) (*T, error)) httpjson.Handler {
	return func(_ http.ResponseWriter, r *http.Request) (any, error) { return read(r.Context(), r.PathValue(part)) }
}

func (s *server) vocabulary(http.ResponseWriter, *http.Request) (any, error) {
	return map[string]any{
		"model_families": s.Federation.Config().Rules.ModelFamilies,
		"limits": map[string]int64{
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
		},
	}, nil
}

func (s *server) search(w http.ResponseWriter, r *http.Request) (any, error) {
	q, err := view.ParseQuery(r.URL.Query())
	if err != nil {
		return nil, err
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(client.MaxWait + httpjson.Patience))
	return s.Reader.Search(r.Context(), q)
}
