package tiles

import (
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	height    = 8
	fullWidth = 1 << height
	maxLevel  = 63
	// maxPath is longer than any path of a tile, whose index has at most 7 groups.
	maxPath = 64
)

// A tile is a run of hashes at one level, or the entries under a run at level 0.
type tile struct {
	entries      bool
	level        uint
	index, width uint64
}

// parsePath accepts only the one spelling of each tile. The layout is that of
// Go's checksum database, without the height and with "entries" for "data".
func parsePath(path string) (tile, bool) {
	rest, ok := strings.CutPrefix(path, "tile/")
	if !ok || len(path) > maxPath {
		return tile{}, false
	}
	index, entries := strings.CutPrefix(rest, "entries/")
	if entries {
		rest = "0/" + index
	}
	t, err := tlog.ParseTilePath("tile/8/" + rest)
	if err != nil || t.L < 0 || t.L > maxLevel || t.N < 0 {
		return tile{}, false
	}
	return tile{entries, uint(t.L), uint64(t.N), uint64(t.W)}, true
}

// within reports whether a log of this size has all of the tile. A partial tile
// stays there as the log grows, so every older checkpoint can still be checked.
func (t tile) within(size uint64) bool {
	count := size >> (t.level * height)
	return t.index <= count/fullWidth && t.end() <= count // the first keeps end from overflowing
}

func (t tile) start() uint64 { return t.index * fullWidth }
func (t tile) end() uint64   { return t.start() + t.width }
