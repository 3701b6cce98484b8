package tiles

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	sumdb "golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/tlog"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a real log behind a real server.
type site struct {
	t         *testing.T
	log       *tlog.Log
	sequencer *tlog.Sequencer
	url       string
	leaves    [][]byte
}

func newSite(t *testing.T, store kv.Store) *site {
	key := wire.GenerateKey()
	s := &site{t: t, log: must(tlog.Open(store, key.Public()))}
	s.sequencer = must(tlog.NewSequencer(s.log, tlog.SequencerOptions{Signer: key}))
	t.Cleanup(s.sequencer.Close)
	server := httptest.NewServer(httpjson.Mux(httpjson.Routes{"GET /tiles/{path...}": func(w http.ResponseWriter, r *http.Request) (any, error) {
		return nil, Serve(w, r, s.log, r.PathValue("path"))
	}}, slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	s.url = server.URL + "/tiles/"
	return s
}

func (s *site) add(leaves ...[]byte) {
	s.t.Helper()
	s.leaves = append(s.leaves, leaves...)
	for batch := range slices.Chunk(leaves, 1000) {
		err := s.sequencer.Do(s.t.Context(), func(tx *tlog.Tx) (err error) {
			for _, leaf := range batch {
				err = errors.Join(err, tx.Append(tlog.Entry{Leaf: leaf}))
			}
			return err
		})
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *site) growTo(size int) {
	var leaves [][]byte
	for i := len(s.leaves); i < size; i++ {
		leaves = append(leaves, fmt.Append(nil, "leaf ", i))
	}
	s.add(leaves...)
}

func (s *site) get(path string) ([]byte, error) {
	reply, err := http.Get(s.url + path)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, reply.Status, body)
	}
	return body, err
}

func (s *site) missing(path, want string) {
	s.t.Helper()
	reply := httptest.NewRecorder()
	err := Serve(reply, httptest.NewRequest("GET", "/", nil), s.log, path)
	if refusal, ok := errors.AsType[*wire.Refusal](err); !ok || refusal.Code != wire.CodeNotFound || !strings.Contains(refusal.Message, want) {
		s.t.Errorf("%s: got %v, want %q", path, err, want)
	}
	if reply.Body.Len()+len(reply.Header()) > 0 {
		s.t.Errorf("%s: wrote %v %q", path, reply.Header(), reply.Body)
	}
}

// A site is a sumdb.TileReader.
func (s *site) Height() int                      { return 8 }
func (s *site) SaveTiles([]sumdb.Tile, [][]byte) {}

func (s *site) ReadTiles(tiles []sumdb.Tile) (data [][]byte, _ error) {
	for _, t := range tiles {
		body, err := s.get(strings.Replace(t.Path(), "tile/8/", "tile/", 1))
		if err != nil {
			return nil, err
		}
		data = append(data, body)
	}
	return data, nil
}

func split(bundle []byte) (leaves [][]byte) {
	for len(bundle) > 0 {
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		leaves, bundle = append(leaves, bundle[2:end]), bundle[end:]
	}
	return leaves
}

func (s *site) tree() sumdb.Tree {
	lines := strings.Split(string(must(s.get("checkpoint"))), "\n")
	return sumdb.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(sumdb.ParseHash(lines[2]))}
}

// verify has an independent client prove, from tiles alone, that the tree has
// every leaf that was added.
func (s *site) verify(tree sumdb.Tree) {
	s.t.Helper()
	indexes := make([]int64, tree.N)
	for i := range indexes {
		indexes[i] = sumdb.StoredHashIndex(0, int64(i))
	}
	hashes, err := sumdb.TileHashReader(tree, s).ReadHashes(indexes)
	if err != nil {
		s.t.Fatalf("size %d: %v", tree.N, err)
	}
	for i, hash := range hashes {
		if hash != sumdb.RecordHash(s.leaves[i]) {
			s.t.Fatalf("size %d: hash %d is wrong", tree.N, i)
		}
	}
}

func TestIndependentClient(t *testing.T) {
	s := newSite(t, kv.NewMemory())
	var trees []sumdb.Tree
	for _, size := range []int{1, 2, 255, 256, 257, 511, 512, 70_000} {
		s.growTo(size)
		tree := s.tree()
		if trees = append(trees, tree); tree.N != int64(size) {
			t.Fatalf("the checkpoint of size %d says %d", size, tree.N)
		}
		s.verify(tree)
		var leaves [][]byte
		for _, tile := range sumdb.NewTiles(8, 0, tree.N) {
			if tile.L == 0 {
				leaves = append(leaves, split(must(s.get(strings.Replace(tile.Path(), "8/0/", "entries/", 1))))...)
			}
		}
		if !slices.EqualFunc(leaves, s.leaves, bytes.Equal) {
			t.Errorf("size %d: the bundles are wrong", size)
		}
	}
	for _, older := range trees[:len(trees)-1] {
		s.verify(older)
	}
	for path, width := range map[string]int{"0/272": 256, "0/273.p/112": 112, "1/000": 256, "1/001.p/17": 17, "2/000.p/1": 1} {
		if got := len(must(s.get("tile/" + path))); got != 32*width {
			t.Errorf("%s has %d bytes", path, got)
		}
	}
	for _, path := range []string{"0/273", "0/273.p/113", "entries/273", "entries/274.p/1", "1/001.p/18", "2/000.p/2", "3/000.p/1"} {
		s.missing("tile/"+path, "too few")
	}
}

func TestPaths(t *testing.T) {
	s := newSite(t, kv.NewMemory())
	s.missing("checkpoint", "empty")
	s.missing("tile/0/000.p/1", "too few")
	s.growTo(300)
	for _, path := range []string{
		"", "checkpoint/", "/checkpoint", "tile", "tile/0", "tile/0/0", "tile/0/0000", "tile/00/000", "tile/+0/000", "tile/-1/000", "tile/64/000",
		"tile/0/x000/000", "tile/0/001/000", "tile/0/x000", "tile/0/000/", "tile/0/000.p", "tile/0/000.p/0", "tile/0/000.p/01", "tile/0/000.p/256",
		"tile/0/.p/1", "tile/0.p/1", "tile/data/000", "tile/8/0/000", "tile/entries/", "tile/entries/0/000",
		"tile/0/x018/x446/x744/x073/x709/x551/616", // 2^64
	} {
		s.missing(path, "not a tile's path")
	}
	s.missing("tile/63/000.p/1", "too few")
	s.missing("tile/0/x072/x057/x594/x037/x927/936", "too few") // 2^56, whose first leaf is 2^64

	if got, _ := parsePath("tile/entries/x001/x234/067.p/8"); got != (tile{true, 0, 1234067, 8}) {
		t.Errorf("got %+v", got)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := sumdb.Tile{H: 8, L: random.IntN(64), N: random.Int64() >> random.IntN(63), W: 1 + random.IntN(256)}
		if got, ok := parsePath(strings.Replace(want.Path(), "8/", "", 1)); !ok || got != (tile{false, uint(want.L), uint64(want.N), uint64(want.W)}) {
			t.Fatalf("%s: got %+v", want.Path(), got)
		}
	}
}

func TestHeaders(t *testing.T) {
	s := newSite(t, kv.NewMemory())
	s.growTo(256)
	const bundle, immutable = "tile/entries/000", "public, max-age=31536000, immutable"
	for _, c := range []struct{ path, accept, contentType, caching, encoding string }{
		{"checkpoint", "gzip", "text/plain; charset=utf-8", "public, max-age=2", ""},
		{"tile/0/000", "gzip", binaryType, immutable, ""},
		{bundle, "", binaryType, immutable, ""},
		{bundle, "br, GZIP ; q=0.5", binaryType, immutable, "gzip"},
		{bundle, "*", binaryType, immutable, "gzip"},
		{bundle, "*, gzip;q=0", binaryType, immutable, ""},
	} {
		for _, method := range []string{"GET", "HEAD"} {
			reply, request := httptest.NewRecorder(), httptest.NewRequest(method, "/", nil)
			request.Header.Set("Accept-Encoding", c.accept)
			err := Serve(reply, request, s.log, c.path)
			h, body, want := reply.Header(), reply.Body.Bytes(), must(s.get(c.path))
			if err != nil || h.Get("Content-Type") != c.contentType || h.Get("Cache-Control") != c.caching || h.Get("Content-Encoding") != c.encoding ||
				(h.Get("Vary") == "Accept-Encoding") != (c.path == bundle) || (h.Get("Content-Length") == strconv.Itoa(len(want))) != (c.encoding == "") {
				t.Errorf("%s %+v: got %v, %v", method, c, h, err)
			}
			if method == "HEAD" {
				want = nil
			} else if c.encoding == "gzip" {
				body = must(io.ReadAll(must(gzip.NewReader(reply.Body))))
			}
			if !bytes.Equal(body, want) {
				t.Errorf("%s %+v: wrong body", method, c)
			}
		}
	}
}

func TestLargeLeaf(t *testing.T) {
	s := newSite(t, kv.NewMemory())
	s.add(nil, make([]byte, 65535), make([]byte, 65536))
	s.growTo(257)
	s.verify(s.tree())
	if got := split(must(s.get("tile/entries/000.p/2"))); !slices.EqualFunc(got, s.leaves[:2], bytes.Equal) {
		t.Error("the bundle before the large leaf is wrong")
	}
	s.missing("tile/entries/000.p/3", "entry 2 has 65536 bytes")
	s.missing("tile/entries/000", "entries 0 to 255")
	if got := split(must(s.get("tile/entries/001.p/1"))); !slices.EqualFunc(got, s.leaves[256:], bytes.Equal) {
		t.Error("the bundle after the large leaf is wrong")
	}
}

// failing fails one read, when its countdown reaches 0.
type failing struct {
	kv.Store
	countdown atomic.Int64
}

func (f *failing) Get(key string) ([]byte, error) {
	if f.countdown.Add(-1) == 0 {
		return nil, errors.New("disk trouble")
	}
	return f.Store.Get(key)
}

func TestFailedReadNeverGivesAShortBundle(t *testing.T) {
	store := &failing{Store: kv.NewMemory()}
	s := newSite(t, store)
	s.growTo(3)
	for read := range int64(6) {
		store.countdown.Store(read + 1)
		// The client retries by itself when a connection that it had used is cut.
		if body, err := s.get("tile/entries/000.p/3"); err == nil && len(split(body)) != 3 || store.countdown.Load() > 0 {
			t.Errorf("read %d: got %q, %v", read, body, err)
		}
	}
}
