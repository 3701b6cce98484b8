package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/wake"
)

const (
	workers = 4 // that move files, and as many that erase them
	// checkInterval is how often an idle node looks at the bucket, and how long a busy one
	// trusts that the prefix is still its own.
	checkInterval = time.Minute
	// passPause keeps a stream of changes, or of failed reads, from causing a pass each.
	passPause      = 200 * time.Millisecond
	lastRetry      = 30 * time.Second
	surveyInterval = 24 * time.Hour
	// firstResurvey is the first pause after a survey that found strays.
	firstResurvey = time.Second
	damagePause   = time.Hour
	// maxBacklog is how far the files that wait on the disk may grow before Crowded.
	maxBacklog = 8 << 30
)

// A Mover takes a store's files to its bucket, or back, and erases there what the store has
// deleted. All that it has to do is on the disk, so it can be stopped at any moment.
type Mover struct {
	// Floor, if it is set before Run, keeps files that come back from filling the disk.
	Floor *floor.Floor

	bucket  *Bucket
	store   *blockstore.Public
	alarms  *alarm.Board
	logger  *slog.Logger
	changed func() <-chan struct{}

	moving  sync.Map     // digests
	damaged sync.Map     // a digest to when it was found so
	moved   wake.Signal  // a move has failed or been overtaken, and may have left a mark
	listed  wake.Signal  // a check has found strays, and may have removed some
	least   atomic.Int64 // the least backlog since the start
	strays  atomic.Int64

	mu       sync.Mutex
	problems [3]string // of erasing, moving and surveying
}

// NewMover makes a bucket the store's remote.
func NewMover(b *Bucket, store *blockstore.Public, alarms *alarm.Board, logger *slog.Logger) (m *Mover, err error) {
	m = &Mover{bucket: b, store: store, alarms: alarms, logger: logger}
	m.least.Store(store.Usage().Movable)
	m.changed, err = store.SetRemote(b)
	return m, err
}

// Claim is [Bucket.Claim] for the store.
func (m *Mover) Claim(ctx context.Context) error { return m.bucket.Claim(ctx, m.inUse()) }

func (m *Mover) inUse() bool {
	u := m.store.Usage()
	return u.Remote > 0 || u.Unsettled > 0
}

// Crowded reports whether the bucket is so far behind that no more large files should be
// fetched. What a node held before it had a bucket does not count.
func (m *Mover) Crowded() bool {
	backlog := m.store.Usage().Movable
	if backlog < m.least.Load() {
		m.least.Store(backlog)
	}
	return !m.bucket.MoveBack && backlog > m.least.Load()+maxBacklog
}

// State returns why the bucket cannot be used, or "", and how many of its files the last
// survey could not account for.
func (m *Mover) State() (problem string, strays int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.problem(), m.strays.Load()
}

func (m *Mover) problem() string {
	for _, problem := range m.problems {
		if problem != "" {
			return problem
		}
	}
	return ""
}

func (m *Mover) report(job int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.problems[job] = ""; err != nil {
		m.problems[job] = err.Error()
	}
	if problem := m.problem(); problem == "" {
		m.alarms.Clear(alarm.Disk, "bucket")
	} else {
		m.alarms.Raise(alarm.Disk, "bucket", problem+`; new files wait on the disk, and erasures are repeated; run "sjnode doctor"`)
	}
}

// A Keeper runs store if the node needs a file, and reports whether it does.
type Keeper func(digest string, store func() error) (needed bool, err error)

// Run works until ctx ends. Erasures have a loop of their own, so that no upload delays one.
func (m *Mover) Run(ctx context.Context, keep Keeper) {
	var wg sync.WaitGroup
	often, fruitless := func() time.Duration { return checkInterval }, 0
	// What needs a stray may be about to arrive, and the bucket may have its only copy.
	seldom := func() time.Duration {
		if m.strays.Load() == 0 {
			fruitless = 0
			return surveyInterval
		}
		fruitless++
		return wake.Backoff(fruitless, firstResurvey, surveyInterval)
	}
	wg.Go(func() { m.repeat(ctx, 0, often, m.erase, m.changed, m.moved.Next, m.bucket.troubled.Next) })
	wg.Go(func() { m.repeat(ctx, 1, often, m.move, m.changed) })
	wg.Go(func() {
		m.repeat(ctx, 2, seldom, func(ctx context.Context) error { return m.survey(ctx, keep) }, m.listed.Next)
	})
	wg.Wait()
}

func (m *Mover) repeat(ctx context.Context, job int, every func() time.Duration, pass func(context.Context) error, signals ...func() <-chan struct{}) {
	for failures := 0; ; {
		var early [3]<-chan struct{}
		for i, next := range signals {
			early[i] = next()
		}
		err := pass(ctx)
		if ctx.Err() != nil {
			return
		}
		var pause time.Duration
		if errors.Is(err, errDoubt) {
			err, pause = nil, m.bucket.doubtTime/4
		} else if err == nil {
			pause = every()
		}
		if m.report(job, err); err != nil {
			failures++
			pause, early = wake.Backoff(failures, passPause, lastRetry), [3]<-chan struct{}{}
		} else {
			failures = 0
		}
		wake.Sleep(ctx, passPause, nil)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-early[0]:
		case <-early[1]:
		case <-early[2]:
		}
	}
}

// maxFailures ends a pass. One file that the bucket will not take does not hold up the rest.
const maxFailures = 2 * workers

// each does something for every file in a place, while the prefix is known to be ours.
func (m *Mover) each(ctx context.Context, in blockstore.Place, do func(digest string) error) error {
	var (
		g        errgroup.Group
		checked  time.Time
		failures atomic.Int64
		doubted  atomic.Bool
	)
	g.SetLimit(workers)
	err := m.store.Each(in, func(digest string, _ int64) error {
		if time.Since(checked) > checkInterval {
			if err := m.Claim(ctx); err != nil {
				return err
			}
			checked = time.Now()
		}
		if failures.Load() >= maxFailures {
			return io.EOF
		}
		g.Go(func() error {
			err := do(digest)
			if errors.Is(err, errDoubt) {
				doubted.Store(true)
				return nil
			} else if err != nil {
				failures.Add(1)
			}
			return err
		})
		return ctx.Err()
	})
	if first := g.Wait(); first != nil {
		return first
	} else if err == nil && doubted.Load() {
		return errDoubt
	}
	return err
}

func (m *Mover) erase(ctx context.Context) error {
	if m.store.Usage().Unsettled == 0 {
		return m.Claim(ctx)
	}
	return m.each(ctx, blockstore.Unsettled, func(digest string) error {
		if _, busy := m.moving.Load(digest); busy {
			return nil
		}
		return m.store.Settle(ctx, digest)
	})
}

func (m *Mover) move(ctx context.Context) error {
	from, move := blockstore.OnDisk, m.store.MoveOut
	if m.bucket.MoveBack {
		from, move = blockstore.InRemote, func(ctx context.Context, digest string) error {
			return m.withRoom(ctx, digest, m.store.MoveBack)
		}
	}
	mended := func(digest string) {
		m.damaged.Delete(digest)
		m.alarms.Clear(alarm.Damage, "moving "+digest)
	}
	m.damaged.Range(func(digest, _ any) bool {
		if !m.store.Has(digest.(string)) {
			mended(digest.(string))
		}
		return true
	})
	return m.each(ctx, from, func(digest string) error {
		if since, known := m.damaged.Load(digest); known && time.Since(since.(time.Time)) <= damagePause {
			return nil
		}
		m.moving.Store(digest, nil)
		err := move(ctx, digest)
		if m.moving.Delete(digest); err != nil || m.bucket.MoveBack || !m.store.Has(digest) {
			m.moved.Fire()
		}
		if errors.Is(err, blockstore.ErrMismatch) {
			m.damaged.Store(digest, time.Now())
			m.alarms.Raise(alarm.Damage, "moving "+digest, fmt.Sprintf(`%v, so it is not moved; run "sjnode fsck"`, err))
			return nil
		} else if err == nil {
			mended(digest)
		}
		return err
	})
}

var errNoRoom = errors.New("the disk has no room for the files that must come from the bucket")

func (m *Mover) withRoom(ctx context.Context, digest string, bring func(context.Context, string) error) error {
	err := m.Floor.While(ctx, func(ctx context.Context) error { return bring(ctx, digest) })
	if errors.Is(err, floor.ErrLow) {
		return errNoRoom
	}
	return err
}

// survey takes back the files that the bucket has and the store has forgotten, as after the
// loss of a disk. It only counts those that the node does not need: after a restore, they
// may be of entries that have yet to come back.
func (m *Mover) survey(ctx context.Context, keep Keeper) error {
	if err := m.Claim(ctx); err != nil {
		return err
	}
	var strays int64
	err := m.eachUnknown(ctx, func(digest string) error {
		needed, err := keep(digest, func() error { return m.withRoom(ctx, digest, m.recover) })
		switch {
		case codeOf(err) == "NoSuchKey": // erased since it was listed
		case !needed && err == nil || errors.Is(err, blockstore.ErrMismatch) || errors.Is(err, blockstore.ErrTooLarge):
			strays++
		case err != nil:
			return err
		}
		return nil
	})
	if err == nil {
		m.strays.Store(strays)
	}
	return err
}

func (m *Mover) knows(digest string) bool { return m.store.Has(digest) || m.store.IsUnsettled(digest) }

func (m *Mover) eachUnknown(ctx context.Context, visit func(digest string) error) error {
	for after := ""; ; {
		digests, err := m.bucket.page(ctx, after, pageSize)
		if err != nil || len(digests) == 0 {
			return err
		}
		for _, after = range digests {
			if m.knows(after) {
				continue
			}
			if err := visit(after); err != nil {
				return err
			}
		}
	}
}

// EachUnknown visits the files that the bucket lists, and of which the store knows nothing. It
// writes nothing to the bucket.
func (m *Mover) EachUnknown(ctx context.Context, visit func(digest string) error) error {
	if err := m.bucket.Check(ctx, m.inUse()); err != nil {
		return err
	}
	if m.strays.Load() > 0 {
		defer m.listed.Fire()
	}
	return m.eachUnknown(ctx, visit)
}

// Unknown returns the size of such a file, or 0 if it is no longer one.
func (m *Mover) Unknown(ctx context.Context, digest string) (size int64, err error) {
	if m.knows(digest) {
		return 0, nil
	}
	b, key := m.bucket, m.bucket.fileKey(digest)
	err = b.call(ctx, 0, "look for "+key, func(ctx context.Context) error {
		info, err := b.s3.StatObject(ctx, b.Bucket, key, minio.StatObjectOptions{})
		size = info.Size
		return err
	})
	if codeOf(err) == minio.NoSuchKey {
		return 0, nil
	}
	return size, err
}

// Read is [Bucket.Read].
func (m *Mover) Read(digest string, offset, length int64) (io.ReadCloser, error) {
	return m.bucket.Read(digest, offset, length)
}

// recover reads a file through the store, which checks and indexes it.
func (m *Mover) recover(ctx context.Context, digest string) error {
	body, err := m.bucket.get(ctx, m.bucket.fileKey(digest), 0, blockstore.MaxFileSize)
	if err != nil {
		return err
	}
	defer body.Close()
	if err = m.store.Write(digest, blockstore.MaxFileSize, body); err == nil {
		m.logger.Info("took back a file that only the bucket had", "file", digest)
	}
	return err
}
