// Package view puts together what readers are shown of the record: the same
// values for the API, the pages and the MCP tools. A Reader's methods are those of
// [client.Client], so code that only reads can take either.
package view

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/news"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
	"github.com/sjnode/sjnode/protocol"
)

// A Reader answers from this node's own copy. Its refusals are [wire.Refusal]s.
type Reader struct {
	Ledger   *ledger.Ledger
	Record   *record.Record
	Members  *federation.Federation
	Archive  *archive.Archive
	Identity *identity.Service
	Words    *words.Store
	// Names asks the member with a log what it calls an observer. It is nil unless the node is a member.
	Names  func(ctx context.Context, log, observer string) string
	Desk   *swarm.Desk
	Memory *memory.Desk
	News   *news.Store
	// Role is "member", "follower" or "second-log".
	Role string
	// Closing is done once the node starts to stop, which ends every wait.
	Closing context.Context

	audited  costly[audits]
	boards   costly[board]
	leagues  costly[league]
	needed   neededCounts
	searches gate
	waiting  atomic.Int64 // feeds
}

// Proof returns every member's receipt for an entry of a member's log.
func (r *Reader) Proof(_ context.Context, log string, index uint64) (*protocol.Proof, error) {
	if index >= r.Ledger.Counted(log) {
		return nil, wire.Refuse(wire.CodeNotFound, "that entry is no part of the federation's record; check the log's ID, or ask for that log's own receipt")
	}
	return r.Record.Proof(rules.Ref{Log: log, Index: index})
}

// DownloadFile streams a public file to w.
func (r *Reader) DownloadFile(_ context.Context, digest string, w io.Writer) error {
	if err := checkID(digest, "sha256"); err != nil {
		return err
	}
	f, err := r.Archive.Open(digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		return notFound("file")
	} else if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
