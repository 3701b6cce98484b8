package blockstore

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// flip changes one bit of a stored file, a few bytes before its end.
func flip(t *testing.T, dir string, data []byte) {
	t.Helper()
	path := filepath.Join(dir, hashOf(data).hex())
	if !exists(path) {
		path = filepath.Join(filepath.Dir(dir), packsDir, "00000001.pack")
	}
	stored, err := os.ReadFile(path)
	must(t, err)
	stored[bytes.Index(stored, data)+len(data)-5] ^= 1
	must(t, os.WriteFile(path, stored, fileMode))
}

func TestAFlippedBitIsNeverReadAndIsReplaced(t *testing.T) {
	for _, size := range []int{100, 200 << 10, 2*blockSize + 100} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			data := content("flipped", size)
			n, peers := newClient(t, newNode(t, data).host)
			p, digest := n.public, digestOf(data)
			var told []string
			p.OnDamage(func(digest string) { told = append(told, digest) })
			s, _ := newStores(t)
			must(t, p.Put(data))
			must(t, s.Put("a", data))
			flip(t, p.files, data)
			flip(t, filepath.Join(s.dir, "a"), data)

			for _, open := range []func(string) (File, error){p.Open, holder(s, "a")} {
				for _, from := range []int64{0, int64(size) - 10} {
					var got bytes.Buffer
					f, err := open(digest)
					if err == nil {
						_, _ = f.Seek(from, io.SeekStart)
						_, err = io.Copy(&got, f)
						must(t, f.Close())
					}
					if wantError(t, err, ErrMismatch); !bytes.HasPrefix(data[from:], got.Bytes()) {
						t.Errorf("a reader from %d was given the damaged byte", from)
					}
				}
			}
			if !slices.Equal(told, []string{digest, digest}) {
				t.Errorf("told of %v", told)
			}
			if wantError(t, n.Replace(t.Context(), nil, digest), ErrNotFound); !p.Has(digest) {
				t.Fatal("the only copy was deleted")
			}
			must(t, n.Replace(t.Context(), peers, digest))
			wantFiles(t, p.Open, data)
			var listed []string
			list := func(digest string) error { listed = append(listed, digest); return nil }
			must(t, p.Digests(list))
			if must(t, s.Digests("a", list)); !slices.Equal(listed, []string{digest, digest}) {
				t.Errorf("the stores list %v", listed)
			}
		})
	}
}

func TestADamagedIndexIsMadeAgainFromItsFile(t *testing.T) {
	data := content("indexed", blockSize+1)
	n, digest := newNode(t, data), digestOf(data)
	for _, path := range []string{n.public.dagPath(hashOf(data)), filepath.Join(n.public.blocks, hashOf(data[:blockSize]).hex())} {
		if !n.public.Indexed(digest) {
			t.Fatal("a sound index fails")
		}
		if must(t, os.RemoveAll(path)); n.public.Indexed(digest) {
			t.Errorf("the loss of %s is not found", path)
		}
		wantFiles(t, n.public.Open, data)
		must(t, n.Replace(t.Context(), nil, digest))
	}
	other, peers := newClient(t, n.host)
	must(t, other.Fetch(t.Context(), Sources{Peers: peers}, MaxFileSize, digest))
}
