package blockstore

import (
	"bytes"
	"slices"
	"testing"
)

// A peer's question, its answer and a large file's root are each taken only within their limits.
func FuzzExchange(f *testing.F) {
	const size = 2*blockSize + 1
	root, _ := dag{size: size, leaves: []hash{{1}, {2}, {3}}}.encode()
	f.Add(root, int64(size))
	f.Add(offer{size: 7}.append(offer{size: size, root: hash{9}}.append(offer{size: absent}.append(nil))), int64(0))
	f.Add(append([]byte{0, 2}, make([]byte, 64)...), int64(-1))
	f.Fuzz(func(t *testing.T, data []byte, size int64) {
		if files, err := readAsk(bytes.NewReader(data)); err == nil && (len(files) > maxDigests || len(data) < 2+32*len(files)) {
			t.Fatalf("it asks about %d files", len(files))
		}
		asked := []hash{{1}, {2}, {3}}
		offers, _ := readOffers(bytes.NewReader(data), asked)
		for _, o := range offers {
			if o.size < 0 || o.size > MaxFileSize || !slices.Contains(asked, o.file) || !bytes.Contains(data, o.append(nil)) {
				t.Fatalf("it offers %+v", o)
			}
		}
		if size <= blockSize || size > MaxFileSize { // no root is asked for
			return
		}
		if d, err := decodeDAG(data, size); err == nil {
			total := int64(0)
			for i := range d.leaves {
				total += int64(leafSize(size, i))
			}
			if total != size {
				t.Fatalf("its leaves have %d bytes", total)
			}
		}
	})
}
