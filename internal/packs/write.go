package packs

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/kv"
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

// Put durably stores those of the files that are not there.
func (s *Store) Put(files []File) error {
	for _, f := range files {
		if len(f.Data) > MaxSize || len(f.Key) < sha256.Size || len(f.Key) > sha256.Size+255 {
			return fmt.Errorf("a pack cannot take %d bytes under a key of %d", len(f.Data), len(f.Key))
		}
	}
	for some := range slices.Chunk(files, maxKeys) {
		if err := s.puts.Do(some, len(some)); err != nil {
			return err
		}
	}
	return nil
}

// put appends, syncs and only then indexes, so a row never points to what a crash can lose.
func (s *Store) put(groups [][]File) error {
	if err := kv.Room(s.dir); err != nil { // here, since a commit that fails ends all writing
		return err
	}
	var fresh []File
	rows := map[string][]byte{}
	for _, f := range slices.Concat(groups...) {
		_, found, err := s.find(f.Key)
		if _, again := rows[rowFile+string(f.Key)]; err != nil {
			return err
		} else if !found && !again {
			fresh, rows[rowFile+string(f.Key)] = append(fresh, f), nil
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	pack, start, err := s.room()
	if err != nil {
		return err
	}
	w, end := writers.Get().(*bufio.Writer), start
	defer writers.Put(w)
	w.Reset(io.NewOffsetWriter(s.tail, int64(start)))
	for _, f := range fresh {
		at := extent{pack, end, uint32(headerSize + len(f.Key) + len(f.Data))}
		rows[rowFile+string(f.Key)], end = at.encode(), end+at.length
		header := append(append(w.AvailableBuffer(), s.mark[:]...), byte(len(f.Key)-sha256.Size))
		_, _ = w.Write(append(binary.BigEndian.AppendUint32(header, uint32(len(f.Data))), f.Key...))
		_, _ = w.Write(f.Data) // Flush has the error
	}
	if err = w.Flush(); err == nil {
		err = s.tail.Sync()
	}
	if err != nil {
		// No later sync could vouch for these pages, and nothing would ever erase them.
		return errors.Join(err, s.tail.Truncate(int64(start)))
	}
	return s.commit(rows, func(tallies map[uint32]tally) []uint32 {
		tallies[pack] = tally{end, tallies[pack].live + uint32(len(fresh))}
		return []uint32{pack}
	})
}

// room opens the pack to append to, and returns where it ends.
func (s *Store) room() (pack, end uint32, err error) {
	s.mu.Lock()
	t, exists := s.tallies[s.newest]
	if !exists || t.end >= packSize {
		s.newest, t = s.newest+1, tally{}
		if s.tallies[s.newest] = t; s.tail != nil {
			_ = s.tail.Close()
			s.tail = nil
		}
	}
	pack, err = s.newest, s.failed
	s.mu.Unlock()
	if s.tail == nil && err == nil {
		err = s.openTail(pack, t.end < markSize)
	}
	return pack, max(t.end, markSize), err
}

func (s *Store) openTail(pack uint32, fresh bool) error {
	f, err := os.OpenFile(s.path(pack), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if fresh {
		rand.Read(s.mark[:])
		s.mark[0] |= 1 // so that zeros are no mark
		_, err = f.WriteAt(s.mark[:], 0)
		err = errors.Join(err, f.Sync(), durable.SyncDir(s.dir))
	} else {
		_, err = f.ReadAt(s.mark[:], 0)
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	s.tail = f
	return nil
}

// Delete durably erases those of the files that are there. It finishes any erasure that
// failed, even with no keys, since [Store.Keys] no longer lists those.
func (s *Store) Delete(keys []Key) error {
	if len(keys) == 0 {
		return s.deletes.Do(nil, 1)
	}
	for some := range slices.Chunk(keys, maxKeys) {
		if err := s.deletes.Do(some, len(some)); err != nil {
			return err
		}
	}
	return nil
}

// delete takes files out of the index, and then overwrites them. A row for each stays until
// that is synced, so a crash leaves neither a file that is half there, nor its bytes.
func (s *Store) delete(groups [][]Key) error {
	if err := kv.Room(s.dir); err != nil {
		return err
	}
	var gone []extent
	rows := map[string][]byte{}
	for _, key := range slices.Concat(groups...) {
		at, found, err := s.find(key)
		if _, again := rows[rowFile+string(key)]; err != nil {
			return err
		} else if found && !again {
			gone, rows[rowFile+string(key)] = append(gone, at), nil
		}
	}
	if len(gone) > 0 {
		for _, at := range s.cleared {
			rows[rowDoomed+string(at.encode())] = nil
		}
		doomed := joined(gone)
		for _, at := range doomed {
			rows[rowDoomed+string(at.encode())] = []byte{}
		}
		err := s.commit(rows, func(tallies map[uint32]tally) (changed []uint32) {
			for _, at := range gone {
				t := tallies[at.pack]
				tallies[at.pack], changed = tally{t.end, t.live - 1}, append(changed, at.pack)
			}
			return slices.Compact(changed)
		})
		if err == nil {
			err = s.sync()
		}
		if err != nil {
			return err
		}
		s.doomed, s.cleared = append(s.doomed, doomed...), nil
	}
	s.mu.Lock()
	failed := s.failed // a pack may then hold bytes that only a restart will find
	s.mu.Unlock()
	if err := errors.Join(s.overwrite(), failed); err != nil {
		return err
	}
	return s.reap()
}

// joined merges extents that touch, as the files of one bundle do.
func joined(extents []extent) (all []extent) {
	for _, at := range slices.SortedFunc(slices.Values(extents), func(a, b extent) int { return cmp.Or(cmp.Compare(a.pack, b.pack), cmp.Compare(a.offset, b.offset)) }) {
		if last := len(all) - 1; last >= 0 && all[last].pack == at.pack && all[last].offset+all[last].length == at.offset {
			all[last].length += at.length
		} else {
			all = append(all, at)
		}
	}
	return all
}

var zeros [256 << 10]byte

// overwrite clears every doomed extent, those of an erasure that failed included.
func (s *Store) overwrite() error {
	for len(s.doomed) > 0 {
		pack := s.doomed[0].pack
		count := slices.IndexFunc(s.doomed, func(at extent) bool { return at.pack != pack })
		if count < 0 {
			count = len(s.doomed)
		}
		if err := clearIn(s.path(pack), s.doomed[:count]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.cleared, s.doomed = append(s.cleared, s.doomed[:count]...), s.doomed[count:]
	}
	return nil
}

func clearIn(path string, extents []extent) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for _, at := range extents {
		for done := uint32(0); done < at.length && err == nil; done += uint32(len(zeros)) {
			_, err = f.WriteAt(zeros[:min(at.length-done, uint32(len(zeros)))], int64(at.offset+done))
		}
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// reap removes the packs that are all zeros. The newest stays, so no number is used twice.
func (s *Store) reap() error {
	var empty []uint32
	s.mu.Lock()
	for pack, t := range s.tallies {
		if t.live == 0 && pack != s.newest {
			empty = append(empty, pack)
		}
	}
	s.mu.Unlock()
	// One that a reader holds open on Windows goes the next time.
	if empty = slices.DeleteFunc(empty, func(pack uint32) bool {
		err := os.Remove(s.path(pack))
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}); len(empty) == 0 {
		return nil
	}
	return s.commit(map[string][]byte{}, func(tallies map[uint32]tally) []uint32 {
		for _, pack := range empty {
			delete(tallies, pack)
		}
		return empty
	})
}
