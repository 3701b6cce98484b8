// Package lasthead keeps the size and root of a log's last signed head in a small file outside
// its database, so that an older database is noticed even with no peer in reach.
//
// The file is overwritten in place after each commit, before any receipt under that head is
// given, and synced apart from the commits. It is therefore never ahead of the database. It covers
// every receipt if the process dies, and all but about the last second's if the machine does.
package lasthead

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	syncEvery = time.Second
	// The record has one length, and fits a sector, which a disk writes whole.
	layout = "log %s\nsize %020d\nroot %s\n"
	sector = 512
)

// A Tree is what a head signed.
type Tree struct {
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

// ErrDamaged means that the file does not say what was last signed.
var ErrDamaged = errors.New("the file that keeps the last signed head is damaged, or is another log's")

// A File is safe for concurrent use. A nil one keeps nothing.
type File struct {
	file    *os.File
	log     string
	logger  *slog.Logger
	written wake.Signal
	failing atomic.Bool
	stop    context.CancelFunc
	syncer  sync.WaitGroup
}

func encode(log string, t Tree) []byte {
	text := fmt.Appendf(nil, layout, log, t.Size, t.Root)
	return fmt.Appendf(text, "crc32 %08x\n", crc32.ChecksumIEEE(text))
}

// Open opens the file of a log, or creates it with the empty tree.
func Open(path, log string, logger *slog.Logger) (*File, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := durable.Replace(path, encode(log, Tree{Root: wire.EmptyRoot}), 0o600); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	f := &File{file: file, log: log, logger: logger, stop: stop}
	written := f.written.Next()
	f.syncer.Go(func() {
		for wake.Sleep(ctx, wake.Never, written) && wake.Sleep(ctx, syncEvery, nil) {
			written = f.written.Next()
			f.note(file.Sync())
		}
	})
	return f, nil
}

// Read returns the tree that was last kept.
func (f *File) Read() (t Tree, err error) {
	if f == nil {
		return Tree{Root: wire.EmptyRoot}, nil
	}
	data, err := io.ReadAll(io.NewSectionReader(f.file, 0, sector))
	if err != nil {
		return t, err
	}
	// Only the start counts, so that writing mends a file that has grown.
	_, _ = fmt.Sscanf(string(data), "log %s\nsize %d\nroot %s\n", new(string), &t.Size, &t.Root)
	if !strings.HasPrefix(string(data), string(encode(f.log, t))) {
		return Tree{}, ErrDamaged
	}
	return t, nil
}

// Keep does not wait for the disk. A failure is only logged: the database has the head.
func (f *File) Keep(t Tree) {
	if f != nil {
		_, err := f.file.WriteAt(encode(f.log, t), 0)
		f.note(err)
		f.written.Fire()
	}
}

func (f *File) note(err error) {
	if !f.failing.Swap(err != nil) && err != nil {
		f.logger.Error("cannot keep the last signed head outside the database", "error", err)
	}
}

// Close syncs the file. No call may be under way.
func (f *File) Close() error {
	f.stop()
	f.syncer.Wait()
	return errors.Join(f.file.Sync(), f.file.Close())
}
