package packs

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// recover makes the index and the packs agree, whichever has lost something.
func (s *Store) recover() error {
	sizes, err := s.listPacks()
	var malformed error
	err = errors.Join(err, s.index.Scan(rowPack, "", func(_ string, row []byte) bool {
		var at extent
		at, malformed = parseExtent(row)
		s.tallies[at.pack], s.newest = tally{at.offset, at.length}, max(s.newest, at.pack)
		return malformed == nil
	}), s.index.Scan(rowDoomed, "", func(rest string, _ []byte) bool {
		at, err := parseExtent([]byte(rest))
		s.doomed, malformed = append(s.doomed, at), errors.Join(malformed, err)
		s.newest = max(s.newest, at.pack) // the row would clear a new pack of that number
		return malformed == nil
	}))
	if err = errors.Join(err, malformed); err != nil {
		return err
	}
	if err := errors.Join(s.overwrite(), s.forget(sizes)); err != nil {
		return err
	}
	if sizes, err = s.listPacks(); err != nil { // forgetting may have removed some
		return err
	}
	for _, pack := range slices.Sorted(maps.Keys(sizes)) {
		s.newest = max(s.newest, pack)
		if t, known := s.tallies[pack]; !known || int64(t.end) < sizes[pack] {
			if err := s.learn(pack, t.end); err != nil {
				return err
			}
		}
	}
	return s.reap()
}

func (s *Store) listPacks() (map[uint32]int64, error) {
	entries, err := os.ReadDir(s.dir)
	sizes := map[uint32]int64{}
	for _, entry := range entries {
		digits, isPack := strings.CutSuffix(entry.Name(), ".pack")
		if pack, parseErr := strconv.ParseUint(digits, 10, 32); isPack && parseErr == nil {
			info, err := entry.Info()
			if err != nil {
				return nil, err
			}
			sizes[uint32(pack)] = info.Size()
		}
	}
	return sizes, err
}

// forget drops the files of packs that are missing or cut short, so that they can be stored again.
func (s *Store) forget(sizes map[uint32]int64) error {
	var short []uint32
	for pack, t := range s.tallies {
		if sizes[pack] < int64(t.end) {
			short = append(short, pack)
		}
	}
	if len(short) == 0 {
		return nil
	}
	var lost []Key
	err := s.index.Scan(rowFile, "", func(key string, row []byte) bool {
		if at, err := parseExtent(row); err == nil && sizes[at.pack] < int64(at.offset+at.length) {
			lost = append(lost, Key(key))
		}
		return true
	})
	if slices.Contains(short, s.newest) { // appending to it would leave a gap
		s.newest++
		s.tallies[s.newest] = tally{}
	}
	return errors.Join(err, s.Delete(lost))
}

// learn indexes a pack's records from an offset on: those that a crash kept out of the index,
// or all of them if it was lost. Whatever is no whole record is erased.
func (s *Store) learn(pack, from uint32) error {
	data, err := os.ReadFile(s.path(pack))
	if err != nil {
		return err
	}
	if len(data) < markSize { // the crash came as it was being made
		return s.commit(map[string][]byte{}, func(tallies map[uint32]tally) []uint32 {
			tallies[pack] = tally{}
			return []uint32{pack}
		})
	}
	for end := max(from, markSize); ; {
		var junk []extent
		rows := map[string][]byte{}
		for int(end) < len(data) && len(rows) < maxKeys {
			key, length := parseRecord(data[:markSize], data[end:])
			at := extent{pack, end, length}
			_, found, err := s.find(key)
			switch _, again := rows[rowFile+string(key)]; {
			case err != nil:
				return err
			case key != "" && !found && !again:
				rows[rowFile+string(key)] = at.encode()
			case bytes.Count(data[end:end+length], []byte{0}) < int(length):
				junk = append(junk, at)
			}
			end += length
		}
		// This also syncs the records, which the crash may have left in memory alone.
		if err := clearIn(s.path(pack), junk); err != nil {
			return err
		}
		live := uint32(len(rows))
		err := s.commit(rows, func(tallies map[uint32]tally) []uint32 {
			tallies[pack] = tally{end, tallies[pack].live + live}
			return []uint32{pack}
		})
		if err != nil || int(end) == len(data) {
			return err
		}
	}
}

// parseRecord returns the key and length of the record that b starts with, or else "" and how
// far it is to the next mark.
func parseRecord(mark, b []byte) (Key, uint32) {
	if len(b) >= headerSize && bytes.HasPrefix(b, mark) {
		start, size := headerSize+int(b[markSize])+sha256.Size, binary.BigEndian.Uint32(b[markSize+1:])
		if size <= MaxSize && start+int(size) <= len(b) && sha256.Sum256(b[start:start+int(size)]) == [sha256.Size]byte(b[start-sha256.Size:]) {
			return Key(b[headerSize:start]), uint32(start) + size
		}
	}
	if next := bytes.Index(b[1:], mark); next >= 0 {
		return "", uint32(next + 1)
	}
	return "", uint32(len(b))
}
