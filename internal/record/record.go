// Package record reads the members' logs into facts, and answers questions
// about operators, bundles and claims from them. It never appends.
//
// It stores facts and computes conclusions when asked. Filing commutes across
// logs, so an entry that arrives late undoes nothing, and nodes that hold the
// same logs and files give the same answers. Its database is disposable.
package record

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/postings"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

// The record's rows. <x> is the wire.Scope of an ID.
const (
	rowBasis       = "basis"    // what it was filed under: the format, and the retired logs
	rowCursor      = "cursor/"  // <log>: how far it has been read
	rowFact        = "f/"       // topic, <subject>: a shelf; and then <log>, index: a fact that did not fit
	rowCover       = "x/"       // <log>, <member>, size: a member's x_cross_log of a log
	rowCoverMost   = "xmax/"    // <log>, <member>: the largest such size
	rowAdopted     = "adopted/" // <log>, <operator>: the log's key entry is a copy
	rowInvitations = "invited/" // <log>: how many invitations of its own it has made
	rowContents    = "files/"   // <bundle>
	rowDropped     = "dropped/" // <bundle>: its contents have been dropped before
	rowRests       = "rests/"   // <claim>, <a claim that it depends on>
	rowBears       = "bears/"   // <claim>, <a claim that depends on it>
	rowStems       = "stems/"   // the start of <bundle>: the hashes of its claims' word stems
	rowPair        = "p/"       // two such hashes: sketches of the claims that have both
	rowDeed        = "deed/"    // <operator>, age, <log>, index: a bundle's hash, or a pre-registration's ID
	rowEdition     = "edition"
	rowQueue       = "q/" // name, due time, serial, subject

	// The search index.
	rowTerms       = "terms/"   // <bundle>, <claim>: the hashes that its files let it be found by
	rowTouch       = "touch/"   // serial: subjects that have changed
	rowTouches     = "touches"  // the last such serial
	rowTouchesDone = "followed" // the last that the index has followed
	rowListing     = "l/"       // <claim>
	rowWatch       = "w/"       // <subject>: it has been watched; and then <claim>
	rowDue         = "due/"     // time, <claim>
	rowNumbered    = "n/"       // number: the claim that has it
	rowNumber      = "number"   // the last that was given
	rowRun         = "run/"     // name: the last number that the run gave
	rowPostings    = "i/"
	rowSpilled     = "spilled" // the last number whose postings are all in those rows
	rowPolicy      = "policy"  // what the claims were examined under
)

// A step ends at either limit, so that it fits one transaction.
const (
	maxStepEntries = 512
	maxStepBytes   = 2 << 20
)

const retry = 5 * time.Second

// Policy is what the record reads from the federation file.
type Policy struct {
	Screens int
	Edition int // of the importance rubric
	// Invitations is each member's cap by log ID; negative means none.
	Invitations map[string]int
	// Retired has the root that each retired log ends at, and Successors the log
	// that inherits from it, if any.
	Retired, Successors map[string]string
	// ReplicaOf is the log whose withdrawals a follower takes for its own, if any. It is the node's
	// own setting.
	ReplicaOf string
}

// heeded returns the logs whose withdrawals bind this node, whoever hosts the bundle.
func (r *Record) heeded() []string {
	if p := r.policy.Load(); p.ReplicaOf != "" {
		return p.lineage(p.ReplicaOf)
	}
	return []string{r.ledger.Own().ID()}
}

// lineage returns a log and its successors, in order.
func (p *Policy) lineage(log string) []string {
	logs := []string{log}
	for next := p.Successors[log]; next != "" && !slices.Contains(logs, next); next = p.Successors[next] {
		logs = append(logs, next)
	}
	return logs
}

// A Record is safe for concurrent use.
type Record struct {
	*shared
	trace *trace            // nil, unless this is the indexer's reading of one claim
	sizes map[string]uint64 // nil, unless this is a reading of the past
}

type shared struct {
	store   kv.Store
	ledger  *ledger.Ledger
	logger  *slog.Logger
	policy  atomic.Pointer[Policy]
	epoch   atomic.Uint64 // odd while the record is being rebuilt
	emptied wake.Signal
	filing  sync.Mutex // held from reading a row to committing its successor

	contents *lru.Cache[string, decodedFiles]
	covers   *lru.Cache[coverKey, *cover]
	fits     fits

	stirred, listed wake.Signal // the index has work; it has changed
	edited          wake.Signal
	run             atomic.Pointer[string]
	numbering       sync.RWMutex                    // keeps a commit of the index out of the middle of a search
	recent          atomic.Pointer[postings.Recent] // changed under numbering
	followed, late  atomic.Pointer[followed]        // how far the index is exact; how far a reader last waited for in vain
	advanced        wake.Signal                     // followed has changed
	dueFloor        string                          // the indexer's own: no due row sorts below it

	// Work that the logs call for, by subject.
	queues       []*Queue
	Operators    *Queue // whose key or identity changed
	Contents     *Queue // bundles whose claims have not been read from their files
	Files        *Queue // bundles that have been read, and lack other files
	Erasures     *Queue // bundles that may have come down; nothing here waits for a peer
	Evidence     *Queue // verdicts and challenges, as LOG/INDEX, whose files are to get or erase
	Sanctions    *Queue // operators that have been banned, or have disowned something
	Grants       *Queue // operators that have passed a level of the qualification test
	Regroups     *Queue // operators that this node has given an identity, which an account may list
	Accusations  *Queue // x_evidence entries, as LOG/INDEX
	Cases        *Queue // bundles that have been retracted or withdrawn, or judged as replications
	Words        *Queue // digests of words whose state may have changed, or the contribution or operator that has them
	MissingWords *Queue // digests of words that are up, and that this node lacks
	Goals        *Queue // proofs that have a new check, and whatever is in Moderated
	Moderated    *Queue // contributions that have been ruled on, and operators whose own may have come down
}

type cursor struct {
	Size uint64
	Root string
}

// Open opens the record of a ledger.
func Open(store kv.Store, l *ledger.Ledger, policy Policy, logger *slog.Logger) (*Record, error) {
	r := &Record{shared: &shared{store: store, ledger: l, logger: logger}}
	r.contents, _ = lru.New[string, decodedFiles](cachedContents)
	r.covers, _ = lru.New[coverKey, *cover](cachedCovers)
	r.Operators, r.Contents, r.Files = r.queue("operators"), r.queue("contents"), r.queue("files")
	r.Erasures, r.Evidence, r.Sanctions, r.Accusations = r.queue("erasures"), r.queue("evidence"), r.queue("sanctions"), r.queue("accusations")
	r.Grants = r.queue("grants")
	r.Moderated, r.Goals = r.queue("moderated"), r.queue("goals")
	r.Regroups = r.queue("regroups")
	r.Cases, r.Words, r.MissingWords = r.queue("cases"), r.queue("words"), r.queue("missing_words")
	return r, r.SetPolicy(policy)
}

// Screens returns how many clean hazard screens a bundle needs.
func (r *Record) Screens() int { return r.policy.Load().Screens }

func (r *Record) cursor(log *tlog.Log) (cursor, error) {
	row, err := r.store.Get(rowCursor + wire.Scope(log.ID()))
	if len(row) < 8 {
		return cursor{Root: wire.EmptyRoot}, err
	}
	return cursor{kv.ParseUint(row), string(row[8:])}, nil
}

// Run files entries as the logs grow, until ctx ends.
func (r *Record) Run(ctx context.Context) {
	// What has failed, be it a log or the rebuild, waits for again, however often the logs grow.
	failed := map[string]bool{}
	var again time.Time
	fail := func(what string) {
		if failed[what] = true; len(failed) == 1 {
			again = time.Now().Add(retry)
		}
	}
	for ctx.Err() == nil {
		changed, emptied := r.ledger.Changed(), r.emptied.Next()
		if !failed[""] {
			if err := r.fill(ctx); err != nil && ctx.Err() == nil {
				r.logger.Error("cannot rebuild the record", "error", err)
				fail("")
			}
		}
		behind := false
		for _, log := range r.ledger.Logs() {
			if failed[log.ID()] {
				continue
			}
			size := r.ledger.Counted(log.ID())
			read, err := r.step(log.ID(), size)
			if err != nil {
				r.logger.Error("cannot file entries", "log", log.ID(), "error", err)
				fail(log.ID())
			}
			behind = behind || err == nil && read < size
		}
		if !behind {
			var timer <-chan time.Time
			if len(failed) > 0 {
				timer = time.After(time.Until(again))
			}
			select {
			case <-ctx.Done():
			case <-changed:
			case <-emptied:
			case <-timer:
			}
		}
		if !time.Now().Before(again) {
			clear(failed)
		}
	}
}

// CatchUp returns once the record has what the given logs hold now, or what all
// of them hold if none is given. It is how a writer reads its own write.
func (r *Record) CatchUp(ctx context.Context, logs ...*tlog.Log) error {
	if len(logs) == 0 {
		logs = r.ledger.Logs()
	}
	for _, log := range logs {
		for size, read := r.ledger.Counted(log.ID()), uint64(0); read < size; {
			var err error
			if read, err = r.step(log.ID(), size); err != nil {
				return err
			}
			if size = min(size, r.ledger.Counted(log.ID())); read < size && ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
	return nil
}

// step files some of a log's entries, unless the first want of them are filed,
// and returns how many are. The cursor commits with the facts.
func (r *Record) step(id string, want uint64) (uint64, error) {
	log := r.ledger.Log(id)
	if log == nil {
		return want, nil
	}
	if c, err := r.cursor(log); err != nil || c.Size >= want && r.epoch.Load()%2 == 0 { // without waiting for another log's turn
		return c.Size, err
	}
	r.filing.Lock()
	defer r.filing.Unlock()
	if log = r.ledger.Log(id); log == nil {
		return want, nil
	}
	c, err := r.cursor(log)
	if err != nil || c.Size >= want {
		return c.Size, err
	}
	f := r.filer()
	for end := min(r.ledger.Counted(id), c.Size+maxStepEntries); c.Size < end && f.writes.Size() < maxStepBytes; c.Size++ {
		if err := f.entry(log.ID(), c.Size); err != nil {
			return 0, fmt.Errorf("entry %d: %w", c.Size, err)
		}
	}
	if c.Root, err = log.Root(c.Size); err != nil {
		return 0, err
	}
	f.writes.Set(rowCursor+wire.Scope(log.ID()), []byte(kv.Uint(c.Size)+c.Root))
	return c.Size, f.commit()
}
