package api

import (
	"cmp"
	"net/http"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
)

func (s *server) federation(http.ResponseWriter, *http.Request) (any, error) {
	view := client.Federation{Screens: s.Record.Screens(), Role: s.Role}
	for _, m := range s.Federation.Status() {
		log := s.Ledger.Log(m.Log())
		if log == nil { // dropped by a reload since
			continue
		}
		head := log.Head()
		member := client.Member{
			Name: m.Name, URL: m.URL, Log: log.ID(), PublicKey: m.Key, Size: head.Size, Root: cmp.Or(head.Root, wire.EmptyRoot),
			State: m.State, Problem: m.Problem, Self: m.Self, OtherFile: m.OtherFile, Followed: len(m.Addresses) == 0 && m.Until == nil, Successor: m.Successor,
		}
		switch m.State {
		case federation.StateRetired:
			member.Size, member.Root = m.Until.Size, m.Until.Root
		case federation.StateStopped:
			size, root, err := s.Record.Agreed(log.ID())
			if err != nil {
				return nil, err
			}
			member.SuggestedUntil = federation.Until{Size: size, Root: root}.String()
		}
		view.Members = append(view.Members, member)
	}
	return view, nil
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
