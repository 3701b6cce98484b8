package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/bucket"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	leastQuota = 10e6
	// bucketPatience bounds the look at the bucket at a start, and a doctor's.
	bucketPatience = 20 * time.Second
	// smallFetch is the most that a fetch may ask for while the bucket is far behind: enough
	// for all that the record reads.
	smallFetch = 8 << 20
)

// quota is the [quota] table.
type quota struct {
	Size conf.Size     `toml:"size"`
	Stay conf.Duration `toml:"stay"`
}

const storageText = `[quota]
# With a size, such as "500GB", others' files of over 1 MiB are kept only while there
# is room, and otherwise fetched when they are read. What this node hosts always stays.
size = "0"

# How long a file that was fetched for a reader is safe from eviction.
stay = "10m"

[s3]
# With an endpoint, public files of over 128 KiB move to this bucket. The prefix must
# be this node's alone.
# endpoint = "https://s3.example.org"
# bucket = "sjnode"
# prefix = "north"
# region = "us-east-1"
# path_style = true

# Lines that set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. With no file, those
# variables of the environment.
# credentials_file = "s3.keys"

# Brings the files back to the disk, and empties the prefix.
# move_back = false
`

func (c *config) storageProblems() []error {
	found := c.S3.Problems()
	if size := c.Quota.Size; size.Bytes != 0 && size.Bytes < leastQuota {
		found = append(found, fmt.Errorf(`quota.size is %v; write "10MB" or more, or "0" for none`, size))
	}
	if d := c.Quota.Stay.Duration; d < 0 || d > 24*time.Hour {
		found = append(found, fmt.Errorf(`quota.stay is %v; write from "0s" to "24h"`, d))
	}
	return found
}

func (c *chosen) openBucket(dir, log string) (*bucket.Bucket, error) {
	o := bucket.Options{Config: c.S3, Environ: c.overrides.Environ, Node: log, Dir: filepath.Join(dir, filepath.FromSlash(publicDir))}
	if o.CredentialsFile != "" {
		o.CredentialsFile = c.path(dir, o.CredentialsFile)
	}
	return bucket.Open(o)
}

// openBucket gives the public store its bucket. It writes nothing there, since the directory may
// be a copy that is only being checked.
func (n *Node) openBucket() (err error) {
	if !n.config.S3.Set() {
		if u := n.public.Usage(); u.Remote > 0 || u.Unsettled > 0 {
			return fmt.Errorf(`this node has files in a bucket, and no [s3] in %s; put that back with move_back = true, and remove it once "sjnode status" says that the bucket is empty`, n.path(configFile))
		}
		if err := os.Remove(filepath.Join(n.path(publicDir), bucket.ClaimFile)); !errors.Is(err, os.ErrNotExist) {
			return err
		}
		return nil
	}
	if n.bucket, err = n.chosen.openBucket(n.dir, n.LogID()); err != nil {
		return err
	}
	n.onClose(n.bucket.Close)
	if n.mover, err = bucket.NewMover(n.bucket, n.public, n.alarms, n.logger); err != nil {
		return err
	}
	return n.tryBucket(n.bucket.Check)
}

// tryBucket fails for settings that have never worked, and not for an outage.
func (n *Node) tryBucket(try func(ctx context.Context, inUse bool) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), bucketPatience)
	defer cancel()
	used := n.bucket.Used()
	if err := try(ctx, blockstore.UsesRemote(n.bucket.Dir)); err != nil && (!used || errors.As(err, new(bucket.NotOurs))) {
		return fmt.Errorf("%w; the settings are [s3], in %s", err, n.path(configFile))
	}
	return nil
}

// joinStorage completes the parts once there is an exchange.
func (n *Node) joinStorage(parts *core.Parts, exchange *blockstore.Exchange) {
	parts.Quota = archive.Quota{
		Bytes: n.config.Quota.Size.Bytes, Stay: n.config.Quota.Stay.Duration, Member: n.config.Role == core.Member,
		Store: n.public, Peers: n.host.Peers, Sizes: exchange.Sizes,
	}
	if n.mover != nil {
		parts.Crowded = func(maxSize int64) bool { return maxSize > smallFetch && n.mover.Crowded() }
	}
}

// runMover takes the prefix. A restored node waits for its administrator, since the node that it is
// a copy of may still be running.
func (n *Node) runMover() error {
	if n.mover == nil {
		return nil
	}
	ledger := n.core.Ledger
	if ledger.Restored() == nil && !n.bucket.Used() {
		if err := n.tryBucket(n.bucket.Claim); err != nil {
			return err
		}
	}
	n.mover.Floor = n.core.Archive.Floor
	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	running.Go(func() {
		for changed := ledger.Changed(); ledger.Restored() != nil; changed = ledger.Changed() {
			if !wake.Sleep(ctx, wake.Never, changed) {
				return
			}
		}
		n.mover.Run(ctx, n.core.Archive.Custody.Keep)
	})
	n.onClose(func() error { stop(); running.Wait(); return nil })
	return nil
}

// Storage is where a node's public files are. Sizes are in bytes, and counts are since it started.
type Storage struct {
	// Disk and Bucket together are what it holds.
	Disk   int64 `json:"disk_bytes"`
	Bucket int64 `json:"bucket_bytes"`

	// Quota is 0 for none. Cached is the part of what it holds that it may evict.
	Quota     int64 `json:"quota_bytes"`
	Cached    int64 `json:"cached_bytes"`
	Evictions int64 `json:"evictions"`
	// Missing files were left out under a quota, must now be here, and have yet to come.
	Missing int64 `json:"missing_files"`
	// Fetches on demand either brought a file, failed since no member supplied it, or were
	// refused for want of room.
	Fetches       int64 `json:"fetches"`
	FetchFailures int64 `json:"fetch_failures"`
	FetchRefusals int64 `json:"fetch_refusals"`

	// Location is the bucket's URL with the prefix, or "".
	Location   string `json:"location,omitempty"`
	MovingBack bool   `json:"moving_back,omitempty"`
	// Waiting is what has yet to move.
	Waiting int64 `json:"waiting_bytes"`
	// Unsettled files are being sent to the bucket, or have yet to be erased from it.
	Unsettled int64 `json:"unsettled_files"`
	// Strays are files in the bucket that the node cannot account for.
	Strays int64 `json:"stray_files"`
	// Problem says why the bucket cannot be used.
	Problem string `json:"problem,omitempty"`
}

// Storage returns the present figures. It asks the bucket nothing.
func (n *Node) Storage() Storage {
	u, q := n.public.Usage(), n.core.Archive.Usage()
	s := Storage{
		Disk: u.Disk, Bucket: u.Remote, Quota: n.config.Quota.Size.Bytes, Cached: q.Cached, Missing: q.Missing,
		Evictions: q.Evictions, Fetches: q.Fetches, FetchFailures: q.Failures, FetchRefusals: q.Refusals,
	}
	if n.mover != nil {
		s.Location, s.MovingBack, s.Waiting, s.Unsettled = n.config.S3.String(), n.config.S3.MoveBack, u.Movable, u.Unsettled
		if s.Problem, s.Strays = n.mover.State(); s.MovingBack {
			s.Waiting = u.Remote
		}
	}
	return s
}

// StorageOf is [Node.Storage] for the node that runs in dir.
func StorageOf(ctx context.Context, dir string) (*Storage, error) {
	return control[Storage](ctx, dir, "storage", nil)
}

// CheckBucket writes, reads and erases an object in the bucket of the node in dir, and checks
// that the prefix is the node's or free. A node that is running does so itself, with its own
// credentials. versioned says that the bucket keeps old versions.
func CheckBucket(ctx context.Context, dir string, o Overrides) (versioned bool, err error) {
	if found, err := control[bool](ctx, dir, "bucket", nil); err == nil {
		return *found, nil
	} else if !errors.As(err, new(local.Absent)) {
		return false, err
	}
	c, err := choose(dir, o)
	if err != nil || !c.S3.Set() {
		return false, err
	}
	key, err := keyfile.Read(filepath.Join(dir, keyFile))
	if err != nil {
		return false, err
	}
	b, err := c.openBucket(dir, wire.LogID(key.Public()))
	if err != nil {
		return false, err
	}
	defer b.Close()
	return probe(ctx, b, blockstore.UsesRemote(b.Dir))
}

func probe(ctx context.Context, b *bucket.Bucket, inUse bool) (versioned bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, bucketPatience)
	defer cancel()
	if err := b.Probe(ctx, inUse); err != nil {
		return false, err
	}
	return b.Versioned(ctx)
}

func (n *Node) serveBucketCheck(_ http.ResponseWriter, r *http.Request) (any, error) {
	if n.bucket == nil {
		return false, nil
	}
	versioned, err := probe(r.Context(), n.bucket, blockstore.UsesRemote(n.bucket.Dir))
	if err != nil {
		return nil, wire.Refuse(wire.CodeConflict, "%v", err)
	}
	return versioned, nil
}
