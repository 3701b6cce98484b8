package witness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	defaultInterval = time.Minute
	// refreshAfter is when an unchanged checkpoint is cosigned again, since
	// verifiers take an old cosignature for a withheld update.
	refreshAfter = 10 * time.Minute
	// firstRetry follows a failure, and doubles up to refreshAfter.
	firstRetry = 5 * time.Second
	// maxWitnesses keeps a checkpoint within the protocol's 64 signature lines.
	maxWitnesses = 32
)

// A Log is the log whose checkpoints are cosigned. A *tlog.Log is one.
type Log interface {
	ID() string
	Size() uint64
	Checkpoint(size uint64) (string, error)
	ProveConsistency(first, second uint64) ([]string, error)
}

// A Remote is a witness to ask.
type Remote struct {
	Key string // its vkey, of type 0x04
	URL string // its submission prefix
}

// CollectorConfig says whom a [Collector] asks, and how often.
type CollectorConfig struct {
	Log       Log
	Witnesses []Remote
	Store     kv.Store
	// Changed returns a channel that is closed when a log next grows.
	Changed func() <-chan struct{}
	// Interval is the least time between rounds; 0 means one minute.
	Interval time.Duration
	HTTP     *http.Client // nil means http.DefaultClient; redirects are never followed
	Logger   *slog.Logger // nil discards
}

// A Collector gathers cosignatures beside a log, which never waits for it. Each
// round offers all the witnesses the same checkpoint, so that their lines fit on
// one note however fast the log grows.
type Collector struct {
	config CollectorConfig
	client http.Client
	peers  []*peer

	mu sync.Mutex // guards each peer's held against readers other than its worker
}

// A peer is a witness, with a worker of its own.
type peer struct {
	key      wire.NoteKey
	url, row string
	held     cosigned // the last that it gave
}

// cosigned is a checkpoint with the log's lines, and one witness's verified line.
type cosigned struct {
	size       uint64
	note, line string
}

// NewCollector checks the configuration and loads the cosignatures held.
func NewCollector(config CollectorConfig) (*Collector, error) {
	switch {
	case config.Log == nil || config.Store == nil || config.Changed == nil:
		return nil, errors.New("a collector needs a log, a store and a signal of growth")
	case config.Interval < 0:
		return nil, errors.New("the interval between asking witnesses must not be negative")
	case len(config.Witnesses) > maxWitnesses:
		return nil, fmt.Errorf("%d witnesses are listed; list at most %d", len(config.Witnesses), maxWitnesses)
	}
	config.Interval = cmp.Or(config.Interval, defaultInterval)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	c := &Collector{config: config, client: *cmp.Or(config.HTTP, http.DefaultClient)}
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for i, remote := range config.Witnesses {
		if err := c.add(remote); err != nil {
			return nil, fmt.Errorf("witness %d: %w", i+1, err)
		}
	}
	return c, nil
}

func (c *Collector) add(remote Remote) error {
	key, err := wire.ParseNoteKey(remote.Key, wire.NoteWitness)
	if err != nil {
		return err
	}
	for _, other := range c.peers {
		// A cosignature does not cover the name, so these would be one witness.
		if other.key.Public.Equal(key.Public) {
			return fmt.Errorf("%s has the same key as %s; list each witness once", key.Name, other.key.Name)
		}
	}
	prefix, err := wire.NodeURL(remote.URL)
	if err != nil {
		return fmt.Errorf(`%s is not a submission prefix; write it like "https://witness.example.org", with http or https and no query`, wire.Quote(remote.URL))
	}
	p := &peer{key: key, url: prefix + "/add-checkpoint", row: cosignedRows + c.config.Log.ID() + "/" + wire.Hash([]byte(remote.Key))}
	c.peers = append(c.peers, p)

	stored, err := c.config.Store.Get(p.row)
	if err != nil || stored == nil {
		return err
	}
	if p.held, err = c.verify(p, string(stored)); err != nil {
		c.config.Logger.Warn("ignoring a stored cosignature", "witness", key.Name, "error", err)
	}
	return nil
}

// verify checks that a note is one of the log's own checkpoints, cosigned by p.
// It drops every other line.
func (c *Collector) verify(p *peer, text string) (cosigned, error) {
	parsed, err := wire.ParseCheckpoint(text)
	if err != nil {
		return cosigned{}, err
	}
	sig, err := parsed.Verify(p.key)
	if err != nil {
		return cosigned{}, err
	}
	if [8]byte(sig) == [8]byte{} {
		return cosigned{}, errors.New("the cosignature has no time")
	}
	own, err := c.config.Log.Checkpoint(parsed.Size)
	if err != nil {
		return cosigned{}, err
	}
	if ours, err := wire.ParseCheckpoint(own); err != nil || ours.Body() != parsed.Body() {
		return cosigned{}, fmt.Errorf("the log does not have the cosigned checkpoint of size %d", parsed.Size)
	}
	return cosigned{parsed.Size, own, p.key.Line(sig)}, nil
}

// Cosigned returns the newest checkpoint that a witness has cosigned, with every
// cosignature held for it, or "" if there is none.
func (c *Collector) Cosigned() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var newest cosigned
	for _, p := range c.peers {
		switch {
		case p.held.size > newest.size:
			newest = p.held
		case p.held.size == newest.size:
			newest.line += p.held.line
		}
	}
	return newest.note + newest.line
}

// Run collects until ctx ends. It must not run twice at once.
func (c *Collector) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	offers := make([]chan uint64, len(c.peers))
	for i, p := range c.peers {
		offers[i] = make(chan uint64, 1)
		workers.Go(func() { c.work(ctx, p, offers[i]) })
	}
	var offered uint64
	var refresh time.Time
	for ctx.Err() == nil {
		changed := c.config.Changed()
		switch size := c.config.Log.Size(); {
		case size == 0: // an empty log has no checkpoint
			wake.Sleep(ctx, wake.Never, changed)
		case size == offered && time.Now().Before(refresh):
			wake.Sleep(ctx, time.Until(refresh), changed)
		default:
			offered, refresh = size, time.Now().Add(refreshAfter)
			for _, offer := range offers {
				select {
				case <-offer: // a worker that is still busy skips a round
				default:
				}
				offer <- size
			}
			wake.Sleep(ctx, c.config.Interval, nil)
		}
	}
}

// work asks one witness at each offer, and again after each failure.
func (c *Collector) work(ctx context.Context, p *peer, offers <-chan uint64) {
	logger := c.config.Logger.With("witness", p.key.Name)
	var size uint64
	var retry <-chan time.Time
	var reported time.Time
	var diverged bool
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case size = <-offers:
		case <-retry:
		}
		err := c.collect(ctx, p, size)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			if failures > 0 {
				logger.Info("a witness is cosigning again")
			}
			failures, retry = 0, nil
			continue
		}
		failures++
		retry = time.After(wake.Backoff(failures, firstRetry, refreshAfter))
		// A failure that goes on is logged only now and then, unless it turns grave.
		if grave := errors.Is(err, errDiverged); failures == 1 || grave != diverged || time.Since(reported) >= refreshAfter {
			level := slog.LevelWarn
			if reported, diverged = time.Now(), grave; grave {
				level = slog.LevelError
			}
			logger.Log(ctx, level, "a witness did not cosign", "failures", failures, "error", err)
		}
	}
}
