package blockstore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sjnode/sjnode/internal/packs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func randomStream(seed string) io.Reader { return rand.NewChaCha8(sha256.Sum256([]byte(seed))) }

func content(seed string, size int) []byte {
	data := make([]byte, size)
	_, _ = io.ReadFull(randomStream(seed), data)
	return data
}

func hashOf(data []byte) hash     { return sha256.Sum256(data) }
func digestOf(data []byte) string { return hashOf(data).String() }

func digestsOf(files ...[]byte) (digests []string) {
	for _, data := range files {
		digests = append(digests, digestOf(data))
	}
	return digests
}

func newStores(t testing.TB) (*Sealed, *Public) {
	dir := t.TempDir()
	s, err := OpenSealed(filepath.Join(dir, "sealed"))
	must(t, err)
	p, err := OpenPublic(filepath.Join(dir, "public"))
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(s.Close(), p.Close())) })
	return s, p
}

func (p *Public) dir() string { return filepath.Dir(p.files) }

func holder(s *Sealed, name string) func(string) (File, error) {
	return func(digest string) (File, error) { return s.Open(name, digest) }
}

func wantFiles(t testing.TB, open func(digest string) (File, error), files ...[]byte) {
	t.Helper()
	for _, data := range files {
		f, err := open(digestOf(data))
		must(t, err)
		got, err := io.ReadAll(f)
		must(t, errors.Join(err, f.Close()))
		if !bytes.Equal(got, data) || f.Size() != int64(len(data)) {
			t.Fatalf("read %d bytes of a stated %d, which are not the %d stored", len(got), f.Size(), len(data))
		}
	}
}

// wantEmpty checks that nothing is left in p but its directories, and packs that are all zeros after their marks.
func wantEmpty(t *testing.T, p *Public) {
	t.Helper()
	left, err := filepath.Glob(filepath.Join(p.dir(), "*", "*"))
	left = slices.DeleteFunc(left, func(path string) bool {
		data, _ := os.ReadFile(path)
		return filepath.Base(path) == "index" || filepath.Ext(path) == ".pack" && len(bytes.Trim(data[8:], "\x00")) == 0
	})
	must(t, p.packs.Keys("", "", func(key packs.Key) bool { left = append(left, string(key)); return true }))
	if err != nil || len(left) > 0 {
		t.Fatalf("the store holds %v (%v)", left, err)
	}
}

// traceOf returns a path under dir that has needle in its name or its bytes.
func traceOf(t *testing.T, dir string, needle []byte) (found string) {
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !d.IsDir() {
			data, err = os.ReadFile(path)
		}
		if bytes.Contains(data, needle) || strings.Contains(path, string(needle)) {
			found = path
		}
		return err
	}))
	return found
}

func TestBadNames(t *testing.T) {
	s, p := newStores(t)
	good := digestOf(nil)
	for _, name := range []string{"", ".", "..", "a/b", "A", "a\n", strings.Repeat("a", 81)} {
		wantError(t, s.Put(name), ErrInvalid)
		wantError(t, s.Remove(name), ErrInvalid)
		wantError(t, s.Link("a", name, good), ErrInvalid)
		wantError(t, p.Publish(s, name), ErrInvalid)
	}
	for _, digest := range []string{"", good[7:], good[:70], good + "0", "sha256:" + strings.ToUpper(good[7:]), "sha256:../" + good[10:]} {
		_, err := s.Open("a", digest)
		wantError(t, err, ErrInvalid)
		_, err = p.Open(digest)
		wantError(t, err, ErrInvalid)
		wantError(t, p.Delete(digest), ErrInvalid)
	}
}

func TestHoldersAreSeparate(t *testing.T) {
	s, _ := newStores(t)
	secret, other := content("secret", 100), content("other", 100)
	for range 2 {
		must(t, s.Put("a", secret, nil, secret))
	}
	must(t, s.Put("b", other))
	wantFiles(t, holder(s, "a"), secret, nil)
	_, err := s.Open("b", digestOf(secret))
	wantError(t, err, ErrNotFound)
	if held, complete, err := s.Progress("b", digestOf(secret)); held != 0 || complete || err != nil {
		t.Errorf("another holder's progress is %d, %v, %v", held, complete, err)
	}
	wantError(t, s.Link("b", "never", digestOf(secret)), ErrNotFound)

	for range 2 {
		must(t, s.Link("a", "c", digestOf(secret)))
	}
	for range 2 {
		must(t, s.Remove("a"))
	}
	wantFiles(t, holder(s, "c"), secret)
	if names, err := s.Holders(); err != nil || !slices.Equal(names, []string{"b", "c"}) {
		t.Errorf("holders are %v, %v", names, err)
	}
	must(t, s.Remove("c"))
	if path := traceOf(t, s.dir, secret); path != "" {
		t.Errorf("%s outlived its holders", path)
	}
}

func TestAPackedFileIsAsGoodAsAnUpload(t *testing.T) {
	s, p := newStores(t)
	data := content("packed", 10)
	must(t, s.Put("a", data))
	if held, err := s.Append("a", digestOf(data), 10, 10, strings.NewReader("")); held != 10 || err != nil {
		t.Errorf("holds %d: %v", held, err)
	}
	// What is set aside for a person to hand over is a plain file.
	must(t, errors.Join(s.Link("a", "q", digestOf(data)), p.Publish(s, "a"), p.Publish(s, "q")))
	if plain, err := os.ReadFile(filepath.Join(s.dir, "q", hashOf(data).hex())); !bytes.Equal(plain, data) {
		t.Errorf("the link is not the file: %v", err)
	}
	must(t, p.Delete(digestOf(data)))
	wantEmpty(t, p)
	wantFiles(t, holder(s, "a"), data)
}

func TestAppend(t *testing.T) {
	s, _ := newStores(t)
	const data = "0123456789"
	digest := digestOf([]byte(data))
	broken := errors.New("connection lost")
	text := strings.NewReader
	for i, step := range []struct {
		size, offset int64
		r            io.Reader
		held         int64
		complete     bool
		err          error
	}{
		{10, 1, text("1"), 0, false, ErrOffset},
		{-1, 0, text(""), 0, false, ErrInvalid},
		{MaxFileSize + 1, 0, text(""), 0, false, ErrTooLarge},
		{10, 0, text("012"), 3, false, nil},
		{10, 3, text("XXXXXXX"), 0, false, ErrMismatch},
		{10, 0, io.MultiReader(text("0123"), iotest.ErrReader(broken)), 4, false, broken},
		{10, 0, text(data), 4, false, ErrOffset},
		{3, 4, text(""), 4, false, ErrTooLarge},
		{10, 4, text("456789!"), 4, false, ErrTooLarge},
		{10, 4, text("456789"), 10, true, nil},
		{10, 4, text("456789"), 10, true, ErrOffset},
		{10, 10, text(""), 10, true, nil},
		{10, 10, text("!"), 10, true, ErrTooLarge},
		{11, 10, text(""), 10, true, ErrMismatch},
	} {
		held, err := s.Append("a", digest, step.size, step.offset, step.r)
		if held != step.held || !errors.Is(err, step.err) {
			t.Fatalf("step %d: got %d, %v; want %d, %v", i, held, err, step.held, step.err)
		}
		must(t, s.Close()) // an upload survives a restart
		s.packs, err = openPacks(s.dir)
		must(t, err)
		if held, complete, err := s.Progress("a", digest); held != step.held || complete != step.complete || err != nil {
			t.Fatalf("step %d: progress is %d, %v, %v", i, held, complete, err)
		}
		if step.complete {
			wantFiles(t, holder(s, "a"), []byte(data))
		} else if _, err := s.Open("a", digest); !errors.Is(err, ErrNotFound) {
			t.Fatalf("step %d: opening a partial file gave %v", i, err)
		}
	}
}

func TestAppendInRandomPieces(t *testing.T) {
	s, _ := newStores(t)
	rng := rand.New(rand.NewPCG(1, 2))
	for size := 0; size < 200_000; size = 3*size + 1 {
		data := content("pieces", size)
		for held, done := 0, false; !done; done = held == size {
			end := held + rng.IntN(size-held+1)
			got, err := s.Append("a", digestOf(data), int64(size), int64(held), bytes.NewReader(data[held:end]))
			if err != nil || got != int64(end) {
				t.Fatalf("appending %d to %d of %d: got %d, %v", held, end, size, got, err)
			}
			held = end
		}
		wantFiles(t, holder(s, "a"), data)
	}
}

func TestConcurrentAppendIsRefused(t *testing.T) {
	s, _ := newStores(t)
	data := []byte("ab")
	r, w := io.Pipe()
	done := make(chan error)
	go func() {
		_, err := s.Append("a", digestOf(data), 2, 0, r)
		done <- err
	}()
	_, err := w.Write(data[:1])
	must(t, err)
	_, err = s.Append("a", digestOf(data), 2, 1, strings.NewReader("X"))
	wantError(t, err, ErrBusy)
	_, err = w.Write(data[1:])
	must(t, errors.Join(err, w.Close(), <-done))
	wantFiles(t, holder(s, "a"), data)
}

func TestPublish(t *testing.T) {
	s, p := newStores(t)
	small, large, partial := content("small", 10), content("large", blockSize+1), content("partial", 10)
	wantError(t, p.Publish(s, "a"), ErrNotFound)
	must(t, s.Put("a", small, large))
	_, err := s.Append("a", digestOf(partial), 10, 0, bytes.NewReader(partial[:5]))
	must(t, err)
	for range 2 {
		must(t, p.Publish(s, "a"))
	}
	if p.Has(digestOf(partial)) {
		t.Error("a partial file was published")
	}
	sealed, err := os.Stat(filepath.Join(s.dir, "a", hashOf(large).hex()))
	must(t, err)
	if public, err := os.Stat(p.path(hashOf(large))); err != nil || !os.SameFile(sealed, public) {
		t.Errorf("the file was copied (%v)", err)
	}
	must(t, s.Remove("a"))
	wantFiles(t, p.Open, small, large)
}

func TestCopyInPlaceOfLink(t *testing.T) {
	s, p := newStores(t)
	data := content("copy", packs.MaxSize+1)
	must(t, s.Put("a", data))
	must(t, copyFile(p.tmp, filepath.Join(s.dir, "a", hashOf(data).hex()), p.path(hashOf(data))))
	wantFiles(t, p.Open, data)
}

func TestDeleteErases(t *testing.T) {
	_, p := newStores(t)
	shared, own, small := content("shared", blockSize), content("own", 100), content("small", 100)
	doomed, kept := slices.Concat(shared, own), slices.Concat(content("kept", blockSize), shared)
	must(t, p.Put(doomed, kept, small))
	if traceOf(t, p.dir(), own) == "" {
		t.Fatal("the search misses bytes that are there")
	}
	for range 2 {
		must(t, errors.Join(p.Delete(digestOf(doomed)), p.Delete(digestOf(small))))
	}
	ownHash := hashOf(own)
	for _, needle := range [][]byte{own, small, ownHash[:], []byte(ownHash.hex()), []byte(hashOf(doomed).hex())} {
		if path := traceOf(t, p.dir(), needle); path != "" {
			t.Errorf("%s has a trace of a deleted file", path)
		}
	}
	if data, err := p.block(blockID{hash: hashOf(shared)}); err != nil || !bytes.Equal(data, shared) {
		t.Errorf("the shared block is lost: %v", err)
	}
	must(t, p.Delete(digestOf(kept)))
	wantEmpty(t, p)
}

func TestOpenClearsDebris(t *testing.T) {
	_, p := newStores(t)
	data := content("debris", blockSize+1)
	must(t, p.Put(data))
	// As a crash would leave things just before the last step of adding the
	// file, or just after the first of deleting it.
	must(t, os.Rename(p.path(hashOf(data)), filepath.Join(p.tmp, "tmp-1")))
	if _, ok := p.locate(blockID{hash: hashOf(data[:blockSize])}); ok {
		t.Error("a block is served without its file")
	}
	must(t, p.Close())
	again, err := OpenPublic(p.dir())
	must(t, err)
	p.packs = again.packs
	wantEmpty(t, p)
}

func TestFailedAddLeavesNoIndex(t *testing.T) {
	_, p := newStores(t)
	data := content("full", blockSize+1)
	full := errors.New("disk full")
	wantError(t, p.add(hashOf(data), bytes.NewReader(data), blockSize+1, func() error { return full }), full)
	wantEmpty(t, p)
}

func TestLargestRootIsOneBlock(t *testing.T) {
	d := dag{size: MaxFileSize, leaves: make([]hash, leafCount(MaxFileSize))}
	for i := range d.leaves {
		d.leaves[i] = hashOf([]byte{byte(i), byte(i >> 8)})
	}
	root, err := d.encode()
	must(t, err)
	got, err := decodeDAG(root, MaxFileSize)
	if err != nil || !slices.Equal(got.leaves, d.leaves) {
		t.Fatalf("a root of %d bytes does not decode to its leaves: %v", len(root), err)
	}
	_, err = decodeDAG(root, MaxFileSize-1)
	wantError(t, err, errBadRoot)
}
