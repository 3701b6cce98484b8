package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/readapi"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/tiles"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

// A mirror lists each range once, so files that are left out for being a moment
// late would never reach it. The list of a young entry therefore waits for them.
const (
	youngEntry  = time.Minute
	listingWait = 5 * time.Second
)

var errOnTheirWay = errors.New("the files are on their way")

// logRoutes are the protocol's read API: for the node's own log, and under a prefix for
// each member's, so that a monitor can check any log at any node.
func (s *server) logRoutes() []route {
	source := readapi.Source{Log: func(r *http.Request) (readapi.Log, error) { return s.log(r) }, Listing: s.listing, File: s.Archive.Open}
	handlers, receipts := source.Routes(), source.With(s.receipts)
	// Files belong to no one log, so a follower serves them without a prefix too.
	source.Log = func(r *http.Request) (readapi.Log, error) {
		if r.PathValue("log") == "" {
			return s.Ledger.Own(), nil
		}
		return s.log(r)
	}
	start, end := number("start", "The first index"), number("end", "The index after the last, at most 100 on")
	routes := []route{
		claims[readapi.Description]("/api/v1/log", "getLog", "The log's key and newest signed head", nil),
		claims[readapi.Entries]("/api/v1/log/entries", "getEntries", "Leaves", nil).with(start, end.optional()),
		claims[protocol.Receipt]("/api/v1/log/entries/{index}", "getReceipt", "An entry's receipt", nil),
		claims[readapi.Signed]("/api/v1/log/entries/{index}/signed", "getSignedEntry", "An entry with its signatures", nil),
		claims[protocol.Proof]("/api/v1/log/entries/{index}/receipts", "getReceipts", "Every member's receipt for an entry", receipts),
		claims[readapi.Inclusion]("/api/v1/log/proofs/inclusion", "proveInclusion", "An inclusion proof", nil).
			with(number("index", "The leaf"), number("size", "The tree")),
		claims[readapi.Consistency]("/api/v1/log/proofs/consistency", "proveConsistency", "A consistency proof", nil).
			with(number("first", "The smaller tree"), number("second", "The larger tree")),
		streams("/api/v1/log/checkpoint", "getCheckpoint", "A C2SP checkpoint", textMedia, s.cosigned(handlers["/api/v1/log/checkpoint"])).
			with(number("size", "That of a head that this node has served").optional()),
		claims[readapi.Listings]("/api/v1/files", "listFiles", "The files of some entries", nil).with(start, end),
		streams("/api/v1/files/{digest}", "getFile", "A public file", bytesMedia, source.Routes()["/api/v1/files/{digest}"]),
		reads("/api/health", "getHealth", "Whether this node is signing", s.health),
		reads("/api/ready", "getReady", "Whether a load balancer should send this node work", s.ready).with(text("for", `"reads", the default, or "writes"`)),
		streams("/tiles/{path...}", "getTile", "The log as C2SP tiles", bytesMedia, s.tiles),
		{at: "/tiles", handler: s.tiles}, // or the mux would redirect to the slash
	}
	for i, own := range routes {
		if own.handler == nil {
			own.handler = handlers[own.at]
		}
		member := own
		if own.at, member.at = "GET "+own.at, "GET /logs/{log}"+own.at; own.id != "" {
			member.id, member.summary = own.id+"OfMember", own.summary+", from this node's copy of a member's log"
		}
		routes[i] = own
		routes = append(routes, member)
	}
	return routes
}

// log picks the log that a request is about. A follower has none of its own; if it
// follows just one, it stands in for that, as a mirror does.
func (s *server) log(r *http.Request) (*tlog.Log, error) {
	switch id, logs := r.PathValue("log"), s.Ledger.Logs(); {
	case s.Role != "follower" && (id == "" || id == s.Ledger.Own().ID()):
		return s.Ledger.Own(), nil
	case id == "" && len(logs) == 1:
		return logs[0], nil
	case id == "":
		return nil, wire.Refuse(wire.CodeNotFound, "this node is a follower, with no log of its own; put /logs/{log ID} before the route, with an ID from /api/v1/federation")
	default:
		if log := s.Ledger.Log(id); log != nil {
			return log, nil
		}
		return nil, wire.Refuse(wire.CodeNotFound, "that is not a member's log; they are listed at /api/v1/federation")
	}
}

// cosigned makes the own log's default checkpoint the newest that has a witness.
func (s *server) cosigned(plain httpjson.Handler) httpjson.Handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		if log, _ := s.log(r); log == s.Ledger.Own() && !r.URL.Query().Has("size") {
			if text := s.Cosigned(); text != "" {
				w.Header().Set("Content-Type", "text/plain; charset=utf-8")
				_, _ = w.Write([]byte(text))
				return nil, nil
			}
		}
		return plain(w, r)
	}
}

func (s *server) tiles(w http.ResponseWriter, r *http.Request) (any, error) {
	log, err := s.log(r)
	if err != nil {
		return nil, err
	}
	return nil, tiles.Serve(w, r, log, r.PathValue("path"))
}

func (s *server) receipts(c readapi.Call) (any, error) {
	index, err := c.Index()
	if err != nil {
		return nil, err
	}
	return s.Reader.Proof(context.Background(), c.Log.ID(), index)
}

func (s *server) listing(r *http.Request, log readapi.Log, index uint64) (listing *readapi.Listing, err error) {
	ref := rules.Ref{Log: log.ID(), Index: index}
	leaf, err := s.Ledger.Leaf(ref.Log, index)
	entry := leaf.Obj("entry")
	if err != nil || entry.Type() != "bundle" && !entry.Has("evidence") {
		return nil, err
	}
	stamped, _ := wire.ParseTime(leaf.Str("timestamp"))
	ctx, cancel := context.WithTimeoutCause(r.Context(), listingWait,
		wire.Refuse(wire.CodeUnavailable, "the files of entry %d are on their way; ask again shortly", index).After(2))
	defer cancel()
	err = wake.Poll(ctx, func() (bool, error) {
		if err := s.Record.CatchUp(ctx); err != nil {
			return false, cmp.Or(context.Cause(ctx), err)
		}
		if entry.Type() == "bundle" {
			listing, err = s.bundleListing(ref, entry.Str("bundle"))
		} else {
			listing, err = s.evidenceListing(ref, entry)
		}
		if errors.Is(err, errOnTheirWay) {
			return s.Ledger.Now().Sub(stamped) > youngEntry, nil
		}
		return true, err
	})
	return listing, err
}

func (s *server) bundleListing(ref rules.Ref, hash string) (*readapi.Listing, error) {
	// A log's own withdrawal takes the item out of its list, host or not.
	if withdrawn, err := audit.Withdrawn(s.Ledger.Audit(ref.Log), hash); withdrawn || err != nil {
		return nil, err
	}
	b, err := s.Record.Bundle(hash)
	switch {
	case b == nil || b.Down() || !b.Screened:
		return nil, err
	case b.Contents == nil:
		return nil, errOnTheirWay
	}
	files, err := s.Archive.Files(b, ref)
	if errors.Is(err, blockstore.ErrNotFound) { // erased a moment ago, or lost
		_, err = s.Archive.Study(b)
		return nil, cmp.Or(err, errOnTheirWay)
	}
	return &readapi.Listing{Index: ref.Index, Bundle: hash, Files: files}, err
}

func (s *server) evidenceListing(ref rules.Ref, entry wire.Object) (*readapi.Listing, error) {
	e, err := s.Record.EvidenceOf(ref, entry)
	if e == nil || !e.Allowed || err != nil {
		return nil, err
	}
	switch files, err := s.Archive.Evidence(e.Digest); {
	case errors.Is(err, blockstore.ErrNotFound):
		return nil, errOnTheirWay
	case errors.As(err, new(wire.Issues)):
		return nil, nil
	default:
		return &readapi.Listing{Index: ref.Index, Bundle: e.Bundle, Files: files}, err
	}
}
