package api

import (
	"net/http"

	"github.com/sjnode/sjnode/internal/wire"
)

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) (*health, error) {
	w.Header().Set("Cache-Control", "no-store")
	if s.Ledger.Err() != nil || s.Federation.Dropped() {
		return nil, wire.Refuse(wire.CodeUnavailable, `this node has stopped signing or is retired; "sjnode status" says why`)
	} else if s.Vitals.Look().Err != nil {
		return nil, wire.Refuse(wire.CodeUnavailable, `this node cannot read its database; "sjnode alarms" says why`)
	}
	return &health{"ok"}, nil
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) (*health, error) {
	w.Header().Set("Cache-Control", "no-store")
	use := r.URL.Query().Get("for")
	if use != "" && use != "reads" && use != "writes" {
		return nil, wire.Refuse(wire.CodeBadRequest, `the parameter for is "reads" or "writes"`)
	}
	if err := s.Vitals.Ready(r.Context(), use == "writes"); err != nil {
		return nil, err
	}
	return &health{"ok"}, nil
}
