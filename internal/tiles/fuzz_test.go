package tiles

import (
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

// A tile has one path, and none reaches past the log.
func FuzzPath(f *testing.F) {
	f.Add("tile/0/x001/x234/067.p/8", uint64(1<<40))
	f.Add("tile/entries/000", uint64(256))
	f.Add("tile/63/x009/x223/x372/x036/x854/x775/807", uint64(1<<53))
	f.Fuzz(func(t *testing.T, path string, size uint64) {
		tile, ok := parsePath(path)
		if !ok {
			return
		}
		spelled := strings.Replace(tlog.Tile{H: height, L: int(tile.level), N: int64(tile.index), W: int(tile.width)}.Path(), "tile/8/", "tile/", 1)
		if tile.entries {
			spelled = strings.Replace(spelled, "tile/0/", "tile/entries/", 1)
		}
		if size %= 1 << 53; spelled != path || tile.width == 0 || tile.width > fullWidth || tile.within(size) && (tile.start() >= tile.end() || tile.end() > size>>(height*tile.level)) {
			t.Fatalf("it is read as %+v", tile)
		}
	})
}
