package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"google.golang.org/protobuf/proto"
)

// Badger's tables are checked here, from outside, because its own check cannot be paced, stops
// at the first fault, and needs a database that opens. A table is
//
//	BLOCK… INDEX length CHECKSUM length
//
// and a block is DATA CHECKSUM length. Each length has four bytes.

// maxTablePart bounds what a damaged length can have read.
const maxTablePart = 64 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Tables returns the paths of the tables of the store in dir, oldest first. The store may be
// open, and may then replace any of them.
func Tables(dir string) (paths []string, err error) {
	f, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	manifest, _, err := badger.ReplayManifestFile(f, 0, badger.DefaultOptions(dir).WithLogger(nil))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read (%w): %w", f.Name(), err, ErrDamaged)
	}
	for _, id := range slices.Sorted(maps.Keys(manifest.Tables)) {
		paths = append(paths, table.NewFilename(id, dir))
	}
	return paths, nil
}

// CheckTable checks every block of one of [Tables], and calls read with the size of each. The
// error is read's, or wraps [ErrDamaged]. A table that has since been replaced passes.
func CheckTable(path string, read func(bytes int) error) error {
	err := checkTable(path, false, read)
	if errors.Is(err, ErrDamaged) {
		if now, listErr := Tables(filepath.Dir(path)); listErr == nil && !slices.Contains(now, path) {
			return nil
		}
	}
	return err
}

// checkOpenable checks what badger reads as it opens a store, where a fault would be a panic
// on a goroutine of its own.
func checkOpenable(dir string) error {
	paths, err := Tables(dir)
	for _, path := range paths {
		if err == nil {
			err = checkTable(path, true, func(int) error { return nil })
		}
	}
	return err
}

func checkTable(path string, opening bool, read func(bytes int) error) error {
	damaged := func(what string) error { return fmt.Errorf("%s %s: %w", path, what, ErrDamaged) }
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("is missing")
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	r := backwards{f, info.Size()}
	sum := r.counted()
	data := r.counted()
	if !matches(data, sum) {
		return damaged("has an index that fails its checksum")
	}
	index, first := fb.GetRootAsTableIndex(data, 0), 0
	if opening {
		first = max(index.OffsetsLength()-1, 0)
	}
	for i := first; i < index.OffsetsLength(); i++ {
		var at fb.BlockOffset
		index.Offsets(&at, i)
		r.end = int64(at.Offset()) + int64(at.Len())
		sum := r.counted()
		data := r.take(r.end - int64(at.Offset()))
		if !matches(data, sum) && (!opening || sum == nil || !lastRowFits(data)) {
			return damaged(fmt.Sprintf("fails its checksum at byte %d", at.Offset()))
		}
		if err := read(int(at.Len())); err != nil {
			return err
		}
	}
	return nil
}

// lastRowFits reports whether badger can read a block's last key, so that damage to a value
// does not keep a store from opening and being repaired. A block ends with the offsets of its
// rows and their number. A row starts with how much of the first row's key it shares, and how
// much follows.
func lastRowFits(block []byte) (ok bool) {
	defer func() { _ = recover() }() // any length that is out of range
	block = slices.Clip(block)
	rows := int(binary.BigEndian.Uint32(block[len(block)-4:]))
	data := slices.Clip(block[:len(block)-4-4*rows])
	last := data[binary.NativeEndian.Uint32(block[len(block)-8:]):]
	base, shared, own := int(binary.NativeEndian.Uint16(data[2:])), int(binary.NativeEndian.Uint16(last)), int(binary.NativeEndian.Uint16(last[2:]))
	const header, version = 4, 8
	return rows > 0 && header+base <= len(data) && shared <= base && header+own <= len(last) && shared+own > version
}

func matches(data, checksum []byte) bool {
	var want pb.Checksum
	return data != nil && checksum != nil && proto.Unmarshal(checksum, &want) == nil &&
		want.Algo == pb.Checksum_CRC32C && want.Sum == uint64(crc32.Checksum(data, castagnoli))
}

// backwards reads a file towards its start. What cannot be read is nil.
type backwards struct {
	file *os.File
	end  int64
}

func (b *backwards) take(n int64) []byte {
	if n < 0 || n > b.end || n > maxTablePart {
		return nil
	}
	data := make([]byte, n)
	b.end -= n
	if _, err := b.file.ReadAt(data, b.end); err != nil {
		return nil
	}
	return data
}

// counted takes a length, and then that many bytes.
func (b *backwards) counted() []byte {
	length := b.take(4)
	if length == nil {
		return nil
	}
	return b.take(int64(binary.BigEndian.Uint32(length)))
}
