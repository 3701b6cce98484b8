package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"github.com/sjnode/sjnode/internal/diskfree"
)

// What must be free for a store to be opened, written or closed: a flushed memtable, and as
// much again for compaction. Badger writes through memory maps, so on a full disk it gets no
// error, and dies of SIGBUS.
const (
	Reserve       = 128 << 20
	ReserveInodes = 64
)

// ErrFull means that the disk is into the [Reserve]. Nothing was written.
var ErrFull = errors.New("the disk is full")

// Room returns [ErrFull] unless a store in dir may be written. A system that cannot tell
// is taken to have room.
func Room(dir string) error {
	switch free, err := diskfree.At(dir); {
	case err != nil || !free.Below(Reserve, ReserveInodes):
		return nil
	case free.Bytes < Reserve:
		return fmt.Errorf("%w: %s is free for %s, and a database needs %s; make room", ErrFull, humanize.IBytes(free.Bytes), dir, humanize.IBytes(Reserve))
	default:
		return fmt.Errorf("%w: there are inodes for %d more files in %s, and a database needs %d; make room", ErrFull, free.Inodes, dir, ReserveInodes)
	}
}

func roomToOpen(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return Room(filepath.Dir(dir))
	}
	return Room(dir)
}
