package tiles

import (
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

// tampering serves the tiles of a tree, with one byte of one of them changed.
type tampering struct {
	hashes []tlog.Hash
	target int // counted over all that are asked for
	served int
}

func (s *tampering) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, i := range indexes {
		hashes = append(hashes, s.hashes[i])
	}
	return hashes, nil
}

func (*tampering) Height() int                     { return 2 }
func (*tampering) SaveTiles([]tlog.Tile, [][]byte) {}

func (s *tampering) ReadTiles(tiles []tlog.Tile) (all [][]byte, _ error) {
	for _, tile := range tiles {
		data, err := tlog.ReadTileData(tile, s)
		if err != nil {
			return nil, err
		}
		if s.served++; s.served == s.target {
			data[0] ^= 1
		}
		all = append(all, data)
	}
	return all, nil
}

// Older versions of golang.org/x/mod left some tiles unchecked.
func TestTileReaderRefusesEveryTamperedTile(t *testing.T) {
	s := new(tampering)
	for size := int64(1); size <= 70; size++ {
		more, _ := tlog.StoredHashes(size-1, fmt.Append(nil, size), s)
		s.hashes = append(s.hashes, more...)
		root, _ := tlog.TreeHash(size, s)
		for leaf := range size {
			for s.target = 1; ; s.target++ {
				s.served = 0
				_, err := tlog.TileHashReader(tlog.Tree{N: size, Hash: root}, s).ReadHashes([]int64{tlog.StoredHashIndex(0, leaf)})
				if tampered := s.target <= s.served; tampered != (err != nil) {
					t.Fatalf("leaf %d of %d, with tile %d of %d changed: %v", leaf, size, s.target, s.served, err)
				} else if !tampered {
					break
				}
			}
		}
	}
}
