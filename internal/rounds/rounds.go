// Package rounds checks the bundles that this node hosts, and the challenges and addenda
// that it takes. It keeps each bundle sealed, hands out its jobs, takes and pays for the
// verdicts, and opens them all when its round is over. Nothing sealed is reachable but
// by its author, and by the verifier that holds a job on it.
package rounds

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/words"
)

// This package's rows in the state database, and its holders in the sealed store. Each
// is followed by 64 hex digits for everything that its comment names.
const (
	rowRound     = "rounds/round/"     // its ID
	rowJobs      = "rounds/jobs/"      // a tier's digit, and the ID of a round that has jobs in it
	rowDue       = "rounds/due/"       // 8 bytes of time, and the ID of an open round to look at then
	rowAbout     = "rounds/about/"     // a bundle, and the ID of an unfinished challenge or addendum
	rowAuthor    = "rounds/author/"    // an operator, and 8 bytes that put its newest first: an ID
	rowLodged    = "rounds/lodged/"    // a commitment
	rowUpload    = "rounds/upload/"    // a token
	rowAllowance = "rounds/allowance/" // an operator
	rowLease     = "rounds/lease/"     // an operator: the ID of its job's round
	rowLapsed    = "rounds/lapsed/"    // an operator: the last job that it let lapse, until it hands that back
	rowDownload  = "rounds/download/"  // a token: the operator
	rowDaily     = "rounds/daily/"     // the hash of what is counted
	rowBacklog   = "rounds/backlog/"   // a pool's name
	rowVerdict   = "rounds/verdict/"   // an entry's digest
)

// Parts are what rounds work with.
type Parts struct {
	Ledger  *ledger.Ledger
	Record  *record.Record
	Sealed  files.Sealed
	Public  files.Public
	Custody *files.Custody
	Words   *words.Store
	Flags   *integrity.Memo
	// Credit is nil at a node that hosts nothing.
	Credit *credit.Bank
	Rules  func() *federation.Rules
	// Owners is held by whoever makes a bundle's files public or erases them.
	Owners *wake.Locks
	Alarms *alarm.Board
	Chance *chance.Source
	Logger *slog.Logger
	// Withholds, in a simulation, keeps a bundle's jobs from a verifier that may have them.
	Withholds func(bundle, operator string) bool
}

// Rounds is safe for concurrent use.
type Rounds struct {
	Parts
	locks   wake.Locks // by the digits of a holder, while its files and row may disagree
	sweep   wake.Signal
	spent   chan string // the IDs of published rounds that still have sealed copies
	decoded *lru.Cache[string, decodedRound]
	started atomic.Pointer[time.Time] // when it last began to take answers
	lodgers *lru.Cache[string, *rate.Limiter]
	// waiting is the digits of evidence whose verdict is still secret. A rating may be so for weeks, so
	// sweeps pass over it until its round is settled, unless one is to be thorough.
	waiting  *lru.Cache[string, struct{}]
	thorough atomic.Bool
}

// New returns the rounds of a node.
func New(parts Parts) *Rounds {
	lodgers, _ := lru.New[string, *rate.Limiter](maxLodgers)
	decoded, _ := lru.New[string, decodedRound](maxDecoded)
	waiting, _ := lru.New[string, struct{}](maxWaiting)
	r := &Rounds{Parts: parts, lodgers: lodgers, waiting: waiting, decoded: decoded, spent: make(chan string, maxSpent)}
	r.RenewLeases()
	return r
}

// A Round is the jobs on a bundle, a challenge or an addendum. It holds IDs and digests,
// and no text that a withdrawal must erase.
type Round struct {
	// ID is 64 hex digits: those of Bundle, unless this is a challenge, an addendum or an idea, which has no bundle.
	// For the proof of a goal, Bundle is the proof's ID.
	ID, Bundle string
	Fields     []string
	rules.Work
	// Ended is why it is over for good, or "": the reason for its bundle's withdrawal, or
	// that the bundle opened at another host.
	Ended string `json:",omitempty"`

	// Sig is "" unless this node sealed the bundle, under Salt and at Index.
	Sig, Salt string `json:",omitempty"`
	Index     uint64
	Voided    uint64 `json:",omitempty"` // the index of its void
	Replaces  string `json:",omitempty"`
	// Rests says that it builds on, or repeats, what other logs may hold.
	Rests bool `json:",omitempty"`

	// Hours is how long a replication takes, and Rate its pool's when it was priced.
	Hours float64 `json:",omitempty"`
	Rate  int64
	// Price is what it prepaid: Paid by its payer, and the rest by Source.
	Price, Paid int64
	Source      credit.Source `json:",omitempty"`
	// Repaid is what an author has given back to a challenger.
	Repaid int64 `json:",omitempty"`

	// What other rows say of it.
	Backlog float64   `json:",omitempty"`
	Tiers   []int     `json:",omitempty"`
	Due     time.Time `json:",omitzero"`
}

const openedElsewhere = "opened_elsewhere"

// Find returns the round of a bundle, or the one with an ID, or nil. Tell only its author.
func (r *Rounds) Find(id string) (*Round, error) { return r.get(r.Ledger.State(), id) }

func (r *Rounds) get(rows kv.Getter, id string) (*Round, error) {
	round, err := kv.GetJSON[Round](rows, rowRound+wire.Hex(id))
	if round != nil {
		r.underRules(round)
	}
	return round, err
}

// underRules gives a round the figures that the federation may change. Only the host that sealed a bundle has it rated.
func (r *Rounds) underRules(round *Round) {
	if round.Screens = r.Record.Screens(); round.Sig != "" {
		round.Edition = r.Record.Rubric()
	}
}

// Every job request reads many of the same rounds, so some are kept decoded.
const (
	maxDecoded    = 256
	maxDecodedRow = 16 << 10
)

type decodedRound struct {
	row   []byte
	round Round
}

// peek is [Rounds.Find] for a round that exists, and of which the caller changes at most the
// leases and who is barred.
func (r *Rounds) peek(id string) (*Round, error) {
	row, err := r.Ledger.State().Get(rowRound + id)
	if err != nil {
		return nil, err
	}
	known, ok := r.decoded.Get(id)
	if !ok || !bytes.Equal(known.row, row) {
		if known = (decodedRound{row: row}); kv.DecodeJSON(row, &known.round) != nil {
			return nil, fmt.Errorf("the row of round %s is damaged", id)
		}
		if len(row) <= maxDecodedRow {
			r.decoded.Add(id, known)
		}
	}
	round := &known.round
	round.Leases, round.Barred = slices.Clone(round.Leases), slices.Clip(round.Barred)
	r.underRules(round)
	return round, nil
}

// locked runs fn while nothing else can change a round, or the files under some digits.
func (r *Rounds) locked(ctx context.Context, id string, fn func() error) error {
	return r.locks.With(ctx, id, fn)
}

// tidy does what is left after a change to a round whose lock the caller holds. The change
// stands, even if its caller has left, so a failure here is for the sweep.
func (r *Rounds) tidy(ctx context.Context, id string) {
	ctx = context.WithoutCancel(ctx)
	if errors.Join(r.settle(ctx, id), r.Record.CatchUp(ctx, r.Ledger.Own())) != nil {
		r.Sweep()
	}
}

func (r *Rounds) own(index uint64) rules.Ref {
	return rules.Ref{Log: r.Ledger.Own().ID(), Index: index}
}

// commitTo returns a signed commitment to an entry.
func (r *Rounds) commitTo(entry wire.Object, salt string) wire.Object {
	return r.Ledger.Sign(wire.Object{"type": "sealed", "commitment": wire.Commitment(wire.Detach(entry), salt)})
}

func opening(index uint64, salt string) wire.Object {
	return wire.Object{"index": float64(index), "salt": salt}
}
