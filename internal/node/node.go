// Package node creates, starts and stops a node in a data directory. It wires
// the parts together, and holds no rules. The public package of the same name
// promises a small part of it.
package node

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/backup"
	"github.com/sjnode/sjnode/internal/bucket"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/edge"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/metrics"
	"github.com/sjnode/sjnode/internal/wire"
)

// Options are what a program adds to a node's own settings.
type Options struct {
	// Log receives the node's log, at the level that node.toml sets. Nil discards.
	Log io.Writer
	// JSON writes the log as JSON lines.
	JSON bool
	// Logger, if set, takes the place of those two, and has its own level.
	Logger *slog.Logger
	// Overrides take precedence over node.toml.
	Overrides Overrides

	hooks hooks
}

// A Node is a running node.
type Node struct {
	dir    string
	config *config
	key    *wire.Key
	logger *slog.Logger
	alarms *alarm.Board
	host   *gossip.Host
	core   *core.Core
	public *blockstore.Public
	bucket *bucket.Bucket // nil for none, like mover
	mover  *bucket.Mover
	url    string

	controls  *controls // nil except on a testnet
	hooks     hooks
	serving   atomic.Pointer[ledger.Ledger] // set once the core is whole
	backups   *backup.Source
	backingUp sync.Mutex

	metrics    *metrics.Metrics
	metricsURL string

	certificate *edge.Certificate // nil for plain HTTP
	chosen      *chosen           // config, and where each setting came from
	reloading   sync.Mutex        // so that an older file never replaces a newer

	upkeep sync.Mutex // held by a check or a rebuild

	closing sync.Once
	closers []func() error // run in reverse
}

// Start starts the node in a directory that [Init] made. It is serving when
// Start returns.
func Start(dir string, opts Options) (*Node, error) {
	c, err := choose(dir, opts.Overrides)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir, config: c.config, chosen: c, logger: newLogger(c.config, opts), hooks: opts.hooks}
	n.alarms, n.metrics = alarm.NewBoard(n.logger), metrics.New()
	c.warn(n.logger)
	if err := n.start(); err != nil {
		return nil, errors.Join(c.explain(err), n.Close())
	}
	n.logger.Info("serving", "url", n.url, "log", n.LogID(), "p2p", n.host.Addrs())
	return n, nil
}

func newLogger(c *config, opts Options) *slog.Logger {
	level, _ := c.level()
	switch handlerOptions := (&slog.HandlerOptions{Level: level}); {
	case opts.Logger != nil:
		return opts.Logger
	case opts.Log == nil:
		return slog.New(slog.DiscardHandler)
	case opts.JSON:
		return slog.New(slog.NewJSONHandler(opts.Log, handlerOptions))
	default:
		return slog.New(slog.NewTextHandler(opts.Log, handlerOptions))
	}
}

func (n *Node) path(name string) string { return filepath.Join(n.dir, filepath.FromSlash(name)) }

func (n *Node) onClose(fn func() error) { n.closers = append(n.closers, fn) }

// claim locks the directory, and reads its key, its settings and its federation file.
func (n *Node) claim() (parts core.Parts, err error) {
	lock := flock.New(n.path(lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return parts, err
	} else if !locked {
		return parts, fmt.Errorf("a node is already running in %s, or has yet to finish stopping; two would fork its log", n.dir)
	}
	n.onClose(lock.Close)
	if n.key, err = keyfile.Read(n.path(keyFile)); errors.Is(err, os.ErrNotExist) {
		return parts, fmt.Errorf("%w; restore it from a backup, since a log cannot change keys", err)
	} else if err != nil {
		return parts, err
	}
	if err := n.joinTestnet(); err != nil {
		return parts, err
	}
	parts, err = n.settings()
	if err != nil {
		return parts, fmt.Errorf("%s: %w", n.path(configFile), err)
	}
	if parts.Federation, err = n.loadFederation(true); err != nil {
		return parts, err
	}
	parts.Disk, parts.Scrub = n.disk(), n.config.Scrub.pace()
	return parts, fsck.FinishRewrite(n.path(stateDir))
}

func (n *Node) start() error {
	parts, err := n.claim()
	if err != nil {
		return err
	}
	self, _ := parts.Federation.MemberByLog(n.LogID())
	if err := n.openAlarms(cmp.Or(self.Name, n.LogID())); err != nil {
		return err
	}
	// Before anything else is opened, since a port in use is the commonest failure.
	listener, err := n.listenHTTP()
	if err != nil {
		return err
	}
	parts.Listening = n.url
	if err := n.openStores(&parts); err != nil {
		return err
	}
	if err := n.guardStores(&parts); err != nil {
		return err
	}
	if err := n.openNetwork(&parts); err != nil {
		return err
	}
	if n.core, err = core.New(parts); err != nil {
		return err
	}
	n.onClose(func() error {
		err := n.host.Close() // so that no peer's call outlives the parts
		n.core.Close()
		return err
	})
	n.serving.Store(n.core.Ledger)
	if err := n.watch(); err != nil {
		return err
	}
	if err := n.runMover(); err != nil {
		return err
	}
	socket, err := local.Listen(n.dir)
	if err != nil {
		return err
	}
	n.catchEdit()
	n.serve(socket, n.withControl(n.metrics.Local(n.core.Local)))
	n.serve(listener, n.metrics.Count(n.core.Public), n.guard)
	return nil
}

// The bytes of rows that are kept in memory.
const (
	stateCache  = 32 << 20
	recordCache = 24 << 20
)

func (n *Node) openStores(parts *core.Parts) (err error) {
	if _, err := os.Stat(n.path(stateDir)); err != nil {
		return fmt.Errorf("%w; restore it, because starting the log again with the same key would fork it", err)
	}
	state, err := kv.Open(n.path(stateDir), kv.Options{Sync: true, Logger: n.logger})
	if err != nil {
		return err
	}
	parts.State = kv.Cached(state, stateCache)
	n.onClose(parts.State.Close)
	options := kv.Options{Logger: n.logger}
	record, err := kv.Open(n.path(recordDir), options)
	if err != nil && !errors.Is(err, kv.ErrFull) {
		// It is not synced, so a power cut can damage it.
		n.logger.Warn("rebuilding the record from the logs", "reason", err)
		if err = os.RemoveAll(n.path(recordDir)); err == nil {
			record, err = kv.Open(n.path(recordDir), options)
		}
	}
	if err != nil {
		return err
	}
	parts.Record = kv.Buffered(kv.Cached(record, recordCache), kv.Large)
	n.onClose(parts.Record.Close)
	parts.SnapshotDir = n.path(snapshotDir)
	if n.public, err = blockstore.OpenPublic(n.path(publicDir)); err != nil {
		return err
	}
	n.onClose(n.public.Close)
	if err := n.openBucket(); err != nil {
		return err
	}
	sealed, err := blockstore.OpenSealed(n.path(sealedDir))
	if err != nil {
		return err
	}
	n.onClose(sealed.Close)
	n.backups = &backup.Source{Key: n.key, State: parts.State, Sealed: sealed, Public: n.public}
	if n.mover != nil {
		parts.Disk.Bucket = n.mover
	}
	parts.Public, parts.Sealed = n.public, n.backups.Watch(files.OnDisk(sealed, n.public))
	return nil
}

// URL returns the address that the API listens on.
func (n *Node) URL() string { return n.url }

// LogID returns the ID of the node's log.
func (n *Node) LogID() string { return wire.LogID(n.key.Public()) }

// Close lets requests in flight finish, and stops the node.
func (n *Node) Close() (err error) {
	n.closing.Do(func() {
		for _, fn := range slices.Backward(n.closers) {
			err = errors.Join(err, fn())
		}
	})
	return err
}
