// Package floor turns a node read-only while a disk has less room than a set floor, and
// writable again once it has more.
package floor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

// lookEvery bounds how much can be written after the floor is crossed.
const lookEvery = 250 * time.Millisecond

// Config says what to watch.
type Config struct {
	// Dirs may be on different disks. One that cannot be asked counts as having room.
	Dirs          []string
	Bytes, Inodes uint64
	Free          func(dir string) (diskfree.Space, error) // nil means diskfree.At
	Alarms        *alarm.Board
}

// A Floor is safe for concurrent use. A nil one is never reached.
type Floor struct {
	config  Config
	low     atomic.Bool
	changed wake.Signal
	looking sync.Mutex
}

// New takes the first look.
func New(config Config) *Floor {
	if config.Free == nil {
		config.Free = diskfree.At
	}
	f := &Floor{config: config}
	f.Look()
	return f
}

// Run keeps looking until ctx ends.
func (f *Floor) Run(ctx context.Context) {
	for wake.Sleep(ctx, lookEvery, nil) {
		f.Look()
	}
}

// Look reads the disks now. To end the pause takes a quarter more than the floor, or the
// first writes would begin the next.
func (f *Floor) Look() {
	f.looking.Lock()
	defer f.looking.Unlock()
	c, low := f.config, false
	bytes, inodes := c.Bytes+c.Bytes/4, c.Inodes+c.Inodes/4
	for _, dir := range c.Dirs {
		free, err := c.Free(dir)
		if low = err == nil && (free.Below(c.Bytes, c.Inodes) || f.low.Load() && free.Below(bytes, inodes)); !low {
			continue
		}
		lack := fmt.Sprintf("%s is free for %s, and it needs %s (disk.min_free, and a quarter)", humanize.IBytes(free.Bytes), dir, humanize.IBytes(bytes))
		if free.Bytes >= bytes || free.Bytes >= c.Bytes && !f.low.Load() {
			lack = fmt.Sprintf("there are inodes for %d more files in %s, and it needs %d (disk.min_free_inodes, and a quarter)", free.Inodes, dir, inodes)
		}
		c.Alarms.Raise(alarm.Disk, "space", "this node is read-only: "+lack+"; make room, and it goes on by itself")
		break
	}
	if !low {
		c.Alarms.Clear(alarm.Disk, "space")
	}
	if f.low.Swap(low) != low {
		f.changed.Fire()
	}
}

// ErrLow is what a write gets. It names no path, since anyone may be told.
var ErrLow = wire.Refuse(wire.CodeUnavailable, "this node is short of disk space, and is read-only until its administrator makes room; use another member").After(60)

// Err returns [ErrLow] while the node is read-only.
func (f *Floor) Err() error {
	if f != nil && f.low.Load() {
		return ErrLow
	}
	return nil
}

// Changed returns a channel that is closed when Err next changes.
func (f *Floor) Changed() <-chan struct{} {
	if f == nil {
		return nil
	}
	return f.changed.Next()
}

// While runs work that takes up space, unless the node is read-only, and cancels it if the
// node becomes so.
func (f *Floor) While(ctx context.Context, work func(context.Context) error) error {
	changed := f.Changed()
	if err := f.Err(); err != nil {
		return err
	} else if f == nil {
		return work(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		wake.Sleep(ctx, wake.Never, changed)
		cancel()
	}()
	err := work(ctx)
	if low := f.Err(); err != nil && low != nil {
		return low
	}
	return err
}

type urgentKey struct{}

// Urgent marks work that takes content down. It may use the room below the floor.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// Admit is [Floor.Err] for anything but [Urgent] work.
func (f *Floor) Admit(ctx context.Context) error {
	if err := f.Err(); err != nil && ctx.Value(urgentKey{}) == nil {
		return err
	}
	return nil
}
