package kv

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

func bytesIn(dir, pattern string) (total int64) {
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func openDisk(t *testing.T, dir string, opts Options) *disk {
	t.Helper()
	s, err := Open(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	return s.(*disk)
}

func TestSpaceOfDeletedRowsReturns(t *testing.T) {
	const batches, rows, size = 24, 500, 2000
	dir := t.TempDir()
	d := openDisk(t, dir, Options{Size: Small})
	write := func(value func(batch int) []byte) {
		for batch := range batches {
			writes := map[string][]byte{}
			for i := range rows {
				writes[fmt.Sprint(i, "/", batch)] = value(batch)
			}
			if err := d.Commit(writes); err != nil {
				t.Fatal(err)
			}
		}
	}
	random := make([]byte, size)
	rand.Read(random)
	write(func(int) []byte { return random })
	d.Close()
	d = openDisk(t, dir, Options{Size: Small})
	write(func(batch int) []byte { return map[int][]byte{0: random}[batch] })
	before := bytesIn(dir, "*.sst")
	if before < batches*rows*size {
		t.Fatalf("the tables have only %d bytes before any collection", before)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	done := make(chan struct{})
	go func() { d.collect(ctx, time.Millisecond); close(done) }()
	err := wake.Poll(ctx, func() (bool, error) {
		if got, err := d.Get("7/0"); !bytes.Equal(got, random) {
			return false, fmt.Errorf("a row was lost: %w", err)
		}
		return bytesIn(dir, "*.sst") < 2*rows*size, d.Commit(map[string][]byte{"7/0": random})
	})
	cancel()
	<-done
	if t.Logf("%d bytes became %d", before, bytesIn(dir, "*.sst")); err != nil {
		t.Fatal(err)
	}

	d.Close()
	d = openDisk(t, dir, Options{Size: Small})
	defer d.Close()
	left := 0
	if err := d.Scan("", "", func(string, []byte) bool { left++; return true }); err != nil || left != rows {
		t.Errorf("%d rows are left, want %d: %v", left, rows, err)
	}
}

// Each of these has cost some other user of badger its data, or its memory.
func TestBadgerIsOpenedSafely(t *testing.T) {
	d := openDisk(t, t.TempDir(), Options{Sync: true})
	defer d.Close()
	o := d.db.Opts()
	if !o.SyncWrites || !o.VerifyValueChecksum {
		t.Errorf("syncs: %t; checksums: %t", o.SyncWrites, o.VerifyValueChecksum)
	}
	if memory := o.MemTableSize*int64(o.NumMemtables+1) + o.BlockCacheSize + o.IndexCacheSize; memory > 192<<20 {
		t.Errorf("memtables and caches can take %d bytes", memory)
	}
	// A directory of format 1 may hold a write-ahead log of this size, which a smaller one cannot replay.
	if memtables[Large] < 64<<20 || memtables[Small] < 8<<20 {
		t.Errorf("the memtables have shrunk to %v", memtables)
	}
}

func TestNoValueReachesTheValueLog(t *testing.T) {
	dir := t.TempDir()
	d := openDisk(t, dir, Options{})
	if d.Commit(map[string][]byte{"k": make([]byte, MaxValue+1)}) == nil {
		t.Error("a value over the limit was taken")
	}
	if err := d.Commit(map[string][]byte{"k": make([]byte, MaxValue)}); err != nil {
		t.Fatal(err)
	}
	if d.Close(); bytesIn(dir, "*.vlog") > 100 || bytesIn(dir, "*.sst") < MaxValue {
		t.Errorf("the value log has %d bytes", bytesIn(dir, "*.vlog"))
	}
}

func TestACommitIsNeverSplit(t *testing.T) {
	d := openDisk(t, t.TempDir(), Options{})
	defer d.Close()
	for _, c := range []struct {
		prefix      string
		bytes, want int
	}{{"fits/", 8 << 20, 8 << 10}, {"over/", 12 << 20, 0}} { // the first is the most that a log commits
		writes, got := map[string][]byte{}, 0
		for i := range c.bytes >> 10 {
			writes[fmt.Sprint(c.prefix, i)] = make([]byte, 1<<10-rowOverhead)
		}
		err := d.Commit(writes)
		if _ = d.Scan(c.prefix, "", func(string, []byte) bool { got++; return true }); got != c.want || (err == nil) != (c.want > 0) {
			t.Errorf("%s has %d rows: %v", c.prefix, got, err)
		}
	}
}
