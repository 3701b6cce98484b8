package record

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/postings"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// One commit of the index ends at any of these limits.
const (
	maxIndexed  = 256  // claims, and touches
	maxPostings = 2048 // rows, beyond those of its last claim
)

// Index keeps the search index in step with the facts and the time, until ctx ends.
// It is the index's only writer.
func (r *Record) Index(ctx context.Context) {
	for ctx.Err() == nil {
		touched := r.stirred.Next()
		switch pause, err := r.indexSome(ctx); {
		case errors.As(err, new(*wire.Refusal)): // a rebuild, whose end is signalled
			wake.Sleep(ctx, wake.Never, touched)
		case err != nil && ctx.Err() == nil:
			r.logger.Error("cannot update the search index", "error", err)
			wake.Rest(ctx, retry, touched)
		case pause > 0:
			wake.Sleep(ctx, pause, touched)
		}
	}
}

// An indexer gathers commits of the index.
type indexer struct {
	*Record
	epoch    uint64
	now      time.Time
	number   uint64 // the last that was given
	writes   *kv.Overlay
	postings *postings.Batch
	examined map[string]bool // in this commit
	recent   *postings.Recent
	moves    [][2]listing // of this commit: from, and to
}

func (r *Record) postings() postings.Index {
	return postings.Index{Rows: r.store, Prefix: rowPostings, Recent: r.recent.Load()}
}

// recall reads the postings that have not been written out from their claims' listings.
func (r *Record) recall(last uint64) error {
	recent := postings.NewRecent()
	spilled, err := kv.GetUint(r.store, rowSpilled)
	for number := spilled + 1; number <= last && err == nil; number++ {
		var l *listing
		if _, l, err = r.numbered(number); l != nil {
			recent.Add(number, l.Terms)
		}
	}
	r.recent.Store(recent)
	return err
}

// numbered returns the claim that has a number, and its listing, or nil.
func (r *Record) numbered(number uint64) (id string, l *listing, err error) {
	scope, err := r.store.Get(rowNumbered + kv.Uint(number))
	if scope != nil {
		l, err = kv.GetJSON[listing](r.store, rowListing+string(scope))
	}
	return "claim:" + unscope(string(scope)), l, err
}

// indexSome takes the oldest touches and the claims that are due, and says how long it
// is until there is more to do.
func (r *Record) indexSome(ctx context.Context) (pause time.Duration, err error) {
	x := &indexer{Record: r, epoch: r.epoch.Load(), now: r.ledger.Now()}
	if x.epoch%2 == 1 {
		return wake.Never, nil
	}
	x.recent = r.recent.Load()
	x.begin()
	number, err := kv.GetUint(r.store, rowNumber)
	done, doneErr := kv.GetUint(r.store, rowTouchesDone)
	if x.number = number; err != nil || doneErr != nil {
		return 0, errors.Join(err, doneErr)
	}
	// Touches are read before any fact, so each examination sees what caused them.
	touches, last, err := x.touches(done)
	if err != nil {
		return 0, err
	}
	due, pause, err := x.due()
	if err != nil {
		return 0, err
	}
	if touches = append(touches, due...); len(touches) == 0 {
		x.reached(last, x.now.Add(pause-1))
		return pause, nil
	}
	for _, touch := range touches {
		if err := x.follow(ctx, touch[:1], touch[1:]); err != nil {
			return 0, err
		}
	}
	for serial := done + 1; serial <= last; serial++ {
		x.writes.Set(rowTouch+kv.Uint(serial), nil)
	}
	kv.SetUint(x.writes, rowTouchesDone, last)
	if err = x.commit(); err == nil && len(due) < maxIndexed {
		x.reached(last, x.now)
	}
	return 0, err
}

func (x *indexer) touches(done uint64) (touches []string, last uint64, err error) {
	for last = done; len(touches) < maxIndexed; last++ {
		row, err := x.store.Get(rowTouch + kv.Uint(last+1))
		if row == nil {
			return touches, last, err
		}
		for touch := range slices.Chunk(row, touchSize) {
			touches = append(touches, string(touch))
		}
	}
	return touches, last, nil
}

func dueKey(due int64, scope string) string { return rowDue + kv.Uint(uint64(due)) + scope }

func (x *indexer) due() (touches []string, pause time.Duration, err error) {
	pause, first := wake.Never, true
	if x.dueFloor == noHorizon {
		return nil, pause, nil
	}
	err = x.store.Scan(rowDue, x.dueFloor, func(rest string, _ []byte) bool {
		if first {
			x.dueFloor, first = rest, false
		}
		if at := time.UnixMilli(int64(kv.ParseUint(rest))); at.After(x.now) {
			pause = at.Sub(x.now)
			return false
		}
		touches = append(touches, touchClaim+rest[8:])
		return len(touches) < maxIndexed
	})
	if first && err == nil {
		x.dueFloor = noHorizon
	}
	return touches, pause, err
}

// follow examines the claims that a touch is about.
func (x *indexer) follow(ctx context.Context, kind, scope string) error {
	prefix := rowWatch + scope
	switch kind {
	case touchClaim:
		if err := x.examine(scope); err != nil {
			return err
		}
	case touchAll:
		prefix = rowListing
	}
	if watched, err := x.store.Get(prefix); watched == nil && kind != touchAll {
		return err
	}
	for from := "\x00"; ctx.Err() == nil; {
		var claims []string
		err := x.store.Scan(prefix, from, func(claim string, _ []byte) bool {
			claims, from = append(claims, claim), claim+"\x00"
			return len(claims) < maxIndexed
		})
		for i := 0; i < len(claims) && err == nil; i++ {
			err = x.examine(claims[i])
		}
		if err != nil || len(claims) < maxIndexed {
			return err
		}
	}
	return ctx.Err()
}

// examine lists a claim anew. If what it can be found by has changed, it moves to the
// head of the sequence, where every feed will meet it.
func (x *indexer) examine(scope string) error {
	if x.examined[scope] {
		return nil
	}
	x.examined[scope] = true
	old, err := kv.GetJSON[listing](x.store, rowListing+scope)
	l, listErr := x.list(scope, x.now)
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	if old == nil {
		old = new(listing)
	}
	same := slices.Equal(l.Awards, old.Awards)
	if !same {
		if err := errors.Join(x.award(old.Awards, -1), x.award(l.Awards, 1)); err != nil {
			return err
		}
	}
	restaked, err := x.restake(scope, old, &l)
	if err != nil {
		return err
	}
	if l.Number = old.Number; !slices.Equal(l.Terms, old.Terms) {
		if err := x.renumber(scope, old, &l); err != nil {
			return err
		}
	} else if same && !restaked && l.Due == old.Due && slices.Equal(l.Watched, old.Watched) && len(l.Watched) > 0 {
		return nil
	}
	x.hook(scope, old, nil)
	x.hook(scope, &l, []byte{})
	kv.SetJSON(x.writes, rowListing+scope, l)
	if len(x.examined) >= maxIndexed || x.postings.Rows() >= maxPostings || x.writes.Size() >= maxStepBytes/2 {
		return x.commit()
	}
	return nil
}

func (x *indexer) renumber(scope string, old, l *listing) error {
	if l.Number = 0; old.Number != 0 {
		x.writes.Set(rowNumbered+kv.Uint(old.Number), nil)
	}
	if len(l.Terms) > 0 {
		x.number++
		l.Number = x.number
		x.writes.Set(rowNumbered+kv.Uint(l.Number), []byte(scope))
	}
	x.moves = append(x.moves, [2]listing{*old, *l})
	return x.postings.Remove(old.Number, old.Terms)
}

// hook writes the rows that bring a claim back to the indexer, or with nil deletes them.
func (x *indexer) hook(scope string, l *listing, mark []byte) {
	for subject := range slices.Chunk(l.Watched, wire.ScopeSize) {
		if x.writes.Set(rowWatch+string(subject)+scope, mark); mark != nil {
			x.writes.Set(rowWatch+string(subject), mark)
		}
	}
	if l.Due != 0 {
		key := dueKey(l.Due, scope)
		x.writes.Set(key, mark)
		x.dueFloor = min(x.dueFloor, key[len(rowDue):])
	}
}

func (x *indexer) begin() {
	x.writes, x.postings, x.examined, x.moves = kv.NewOverlay(x.store), x.Record.postings().Batch(), map[string]bool{}, nil
}

func (x *indexer) commit() error {
	if err := x.write(); err != nil || !x.recent.Full() {
		return err
	}
	err := x.recent.Spill(x.Record.postings(), maxPostings, func(b *postings.Batch) error {
		x.postings = b
		return x.write()
	})
	if err != nil {
		return err
	}
	kv.SetUint(x.writes, rowSpilled, x.number)
	if err := x.write(); err != nil {
		return err
	}
	x.numbering.Lock()
	defer x.numbering.Unlock()
	*x.recent = *postings.NewRecent()
	return nil
}

func (x *indexer) write() error {
	defer x.begin()
	commits := pieces{x.writes}
	if err := x.postings.Flush(&commits); err != nil {
		return err
	}
	x.filing.Lock()
	defer x.filing.Unlock()
	if x.Record.epoch.Load() != x.epoch { // the record may have been emptied under it
		return ErrRebuilding
	}
	kv.SetUint(x.writes, rowNumber, x.number)
	kv.SetUint(x.writes, rowRun+*x.run.Load(), x.number)
	defer x.listed.Fire()
	x.numbering.Lock()
	defer x.numbering.Unlock()
	for _, writes := range commits {
		if err := x.store.Commit(writes.Writes()); err != nil {
			return err
		}
		for _, move := range x.moves {
			x.recent.Remove(move[0].Number, move[0].Terms)
			x.recent.Add(move[1].Number, move[1].Terms)
		}
		x.moves = nil
	}
	return nil
}

// pieces spreads postings over commits, since one claim's can outgrow one. A crash between
// two leaves postings of a number that no claim has, which a search passes over.
type pieces []*kv.Overlay

func (p *pieces) Set(key string, value []byte) {
	if (*p)[len(*p)-1].Size() >= maxStepBytes {
		*p = append(*p, kv.NewOverlay(nil))
	}
	(*p)[len(*p)-1].Set(key, value)
}
