package api

import (
	"context"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// A mirror lists each range once, so files that are left out for being a moment
// late would never reach it. The list of a young entry therefore waits for them.
const (
	youngEntry  = time.Minute
	listingWait = 5 * time.Second
)

func (s *server) readRoutes() map[string]httpjson.Handler {
	source := readapi.Source{Log: s.log, Listing: s.listing, File: s.Archive.Open}
	routes := source.Routes()
	routes["/api/health"] = s.health
	routes["/api/v1/log/entries/{index}/receipts"] = source.With(s.receipts)
	return routes
}

func (s *server) log(r *http.Request) (readapi.Log, error) {
	id := r.PathValue("log")
	if id == "" {
		return s.Ledger.Own(), nil
	}
	if log := s.Ledger.Log(id); log != nil {
		return log, nil
	}
	return nil, wire.Refuse(wire.CodeNotFound, "that is not a member's log; they are listed at /api/v1/federation")
}

func (s *server) receipts(c readapi.Call) (any, error) {
	index, err := c.Index()
	if err != nil {
		return nil, err
	}
	return s.Record.Proof(rules.Ref{Log: c.Log.ID(), Index: index})
}

func (s *server) listing(r *http.Request, log readapi.Log, index uint64) (*readapi.Listing, error) {
	leaf, err := s.Ledger.Leaf(log.ID(), index)
	if err != nil || leaf.Obj("entry").Type() != "bundle" {
		return nil, err
	}
	hash := leaf.Obj("entry").Str("bundle")
	stamped, _ := wire.ParseTime(leaf.Str("timestamp"))
	ctx, cancel := context.WithTimeoutCause(r.Context(), listingWait,
		wire.Refuse(wire.CodeUnavailable, "the files of entry %d are on their way; ask again shortly", index).After(2))
	defer cancel()
	var b *rules.Bundle
	err = wake.Poll(ctx, func() (bool, error) {
		if err := s.Record.CatchUp(ctx, s.Ledger.Log(log.ID())); err != nil {
			return false, err
		}
		b, err = s.Record.Bundle(hash)
		return b == nil || !b.Screened || b.Contents != nil || s.Ledger.Now().Sub(stamped) > youngEntry, err
	})
	if err != nil || b == nil || !archive.Readable(b) {
		return nil, err
	}
	files, err := s.Archive.Files(b, rules.Ref{Log: log.ID(), Index: index})
	return &readapi.Listing{Index: index, Bundle: hash, Files: files}, err
}
