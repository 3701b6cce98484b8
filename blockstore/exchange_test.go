package blockstore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/packs"
)

var largeSize = flag.Int64("large", 128<<20, "size in bytes of the file that TestLargeFile moves")

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ok(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func newHost(t testing.TB) host.Host {
	h, err := libp2p.New(
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"),
		libp2p.ResourceManager(new(network.NullResourceManager)),
		libp2p.DisableRelay(), libp2p.DisableMetrics())
	must(t, err)
	t.Cleanup(func() { h.Close() })
	return h
}

func connect(t testing.TB, a, b host.Host) {
	must(t, a.Connect(t.Context(), peer.AddrInfo{ID: b.ID(), Addrs: b.Addrs()}))
	eventually(t, "both ends are connected", func() bool { return b.Network().Connectedness(a.ID()) == network.Connected })
}

type node struct {
	*Exchange
	sealed *Sealed
}

func newNodeOn(t testing.TB, h host.Host, files ...[]byte) node {
	s, p := newStores(t)
	must(t, p.Put(files...))
	e, err := NewExchange(h, p, ExchangeOptions{})
	must(t, err)
	t.Cleanup(func() {
		must(t, e.Close())
		if len(e.waiting) > 0 {
			t.Errorf("%d wants outlived their fetches", len(e.waiting))
		}
	})
	return node{e, s}
}

func newNode(t testing.TB, files ...[]byte) node { return newNodeOn(t, newHost(t), files...) }

// newClient returns an empty node connected to the hosts, and their IDs.
func newClient(t testing.TB, hosts ...host.Host) (n node, peers []string) {
	n = newNode(t)
	for _, h := range hosts {
		connect(t, n.host, h)
		peers = append(peers, h.ID().String())
	}
	return n, peers
}

func TestFetchThroughTwoHops(t *testing.T) {
	x, y := content("x", blockSize), content("y", blockSize)
	files := [][]byte{nil, {1}, x, slices.Concat(x, []byte{1}), slices.Concat(x, y), slices.Concat(y, y, x, y, y, y, y, y, y, x, x[:9])}
	a := newNode(t)
	must(t, errors.Join(a.sealed.Put("bundle", files...), a.public.Publish(a.sealed, "bundle")))
	b, fromA := newClient(t, a.host)
	c, fromB := newClient(t, b.host)

	digests := digestsOf(append(files, x)...)
	wantError(t, c.Fetch(t.Context(), Sources{Peers: append(fromA, fromB...)}, MaxFileSize, digests...), ErrNotFound)
	wantEmpty(t, c.public)
	must(t, b.Fetch(t.Context(), Sources{Peers: fromA}, MaxFileSize, digests...))
	must(t, c.Fetch(t.Context(), Sources{Peers: fromB}, MaxFileSize, digests...))
	wantFiles(t, c.public.Open, files...)
	must(t, c.Fetch(t.Context(), Sources{}, MaxFileSize, digests...))
}

func TestFetchStoresWhatItCan(t *testing.T) {
	one, two, big, late := content("1", 100), content("2", 100), content("big", 101), content("late", 100)
	a, b := newNode(t, one, big), newNode(t, two)
	c, peers := newClient(t, a.host, b.host)

	wantError(t, c.Fetch(t.Context(), Sources{Peers: peers[:1]}, 100, digestOf(two)), ErrNotFound) // only the peers given
	err := c.Fetch(t.Context(), Sources{Peers: peers}, 100, digestsOf(late, big, one, two)...)
	wantError(t, err, ErrNotFound)
	wantError(t, err, ErrTooLarge)
	wantFiles(t, c.public.Open, one, two)
	if c.public.Has(digestOf(big)) {
		t.Error("stored a file over the limit")
	}
	must(t, b.public.Put(late))
	must(t, c.Fetch(t.Context(), Sources{Peers: peers}, 100, digestOf(late)))

	wantError(t, c.Fetch(t.Context(), Sources{Peers: peers}, 99, digestOf(one)), ErrTooLarge)
	wantError(t, c.Fetch(t.Context(), Sources{Peers: peers}, 100, "sha256:"), ErrInvalid)
	wantError(t, c.Fetch(t.Context(), Sources{Peers: []string{"nobody"}}, 100), ErrInvalid)
	wantError(t, c.Fetch(t.Context(), Sources{Peers: peers}, 100, slices.Repeat(digestsOf(one), maxDigests+1)...), ErrInvalid)
}

func TestFetchManyFiles(t *testing.T) {
	var files, unheld [][]byte
	for i := range maxDigests {
		if data := fmt.Append(nil, i); i < 1100 {
			files = append(files, data)
		} else {
			unheld = append(unheld, data)
		}
	}
	a, b := newNode(t, files...), newNode(t, files[:200]...)
	c, peers := newClient(t, a.host, b.host)
	wantError(t, c.Fetch(t.Context(), Sources{Peers: peers}, 100, digestsOf(append(unheld, files...)...)...), ErrNotFound)
	wantFiles(t, c.public.Open, files...)
}

func TestConcurrentFetchesShareFiles(t *testing.T) {
	files := [][]byte{content("large", 2*blockSize+1), content("common", 100)}
	for i := range 16 {
		files = append(files, fmt.Append(nil, i))
	}
	c, peers := newClient(t, newNode(t, files...).host)
	var fetches errgroup.Group
	for _, own := range files[2:] {
		fetches.Go(func() error {
			return c.Fetch(t.Context(), Sources{Peers: peers}, MaxFileSize, digestsOf(files[0], files[1], own)...)
		})
	}
	must(t, fetches.Wait())
	wantFiles(t, c.public.Open, files...)
	for _, data := range files {
		must(t, c.public.Delete(digestOf(data)))
	}
	wantEmpty(t, c.public)
}

func TestConnectionsComeAndGo(t *testing.T) {
	files := [][]byte{{1}, {2}, {3}}
	hostA, hostB := newHost(t), newHost(t)
	connect(t, hostA, hostB) // before either has an exchange
	a, b := newNodeOn(t, hostA, files...), newNodeOn(t, hostB)
	fetch := func(i int) error {
		return b.Fetch(t.Context(), Sources{Peers: []string{hostA.ID().String()}}, 1, digestOf(files[i]))
	}
	must(t, fetch(0))

	must(t, hostB.Network().ClosePeer(hostA.ID()))
	wantError(t, fetch(1), ErrNotFound) // it knows the address, and does not dial
	connect(t, hostB, hostA)
	must(t, fetch(1))

	if _, err := NewExchange(hostA, a.public, ExchangeOptions{}); err == nil {
		t.Error("a host took a second exchange")
	}
	must(t, a.Close())
	wantError(t, fetch(2), ErrNotFound)
	newNodeOn(t, hostA, files...)
	must(t, fetch(2))

	must(t, b.Close())
	wantError(t, fetch(2), errClosed)
}

func TestDamagedFileIsNotServed(t *testing.T) {
	for _, size := range []int{100, packs.MaxSize + 1} {
		data := content("rot", size)
		a := newNode(t, data)
		path := traceOf(t, a.public.dir(), data)
		stored, err := os.ReadFile(path)
		must(t, err)
		stored[len(stored)-1] ^= 1
		must(t, os.WriteFile(path, stored, fileMode))
		b, peers := newClient(t, a.host)
		wantError(t, b.Fetch(t.Context(), Sources{Peers: peers}, blockSize, digestOf(data)), ErrNotFound)
		wantEmpty(t, b.public)
	}
}

func TestOthersAreAskedOnlyForWhatTheLikelyPeerLacks(t *testing.T) {
	both, theirs := content("both", 10), content("theirs", 10)
	likely, other := newNode(t, both), newNode(t, both, theirs)
	var asked atomic.Int32
	other.host.SetStreamHandler(askProtocol, func(s network.Stream) {
		asked.Add(1)
		other.handleAsk(s)
	})
	n, peers := newClient(t, other.host, likely.host)
	n.patience = time.Hour
	if must(t, n.Fetch(t.Context(), Sources{Peers: peers, Likely: peers[1]}, 10, digestOf(both))); asked.Load() != 0 {
		t.Error("another peer was asked")
	}
	must(t, n.Fetch(t.Context(), Sources{Peers: peers, Likely: peers[1]}, 10, digestOf(theirs)))

	likely.host.SetStreamHandler(askProtocol, func(network.Stream) {})
	n, peers = newClient(t, other.host, likely.host)
	n.patience = 100 * time.Millisecond
	eventually(t, "a silent peer is passed over", func() bool {
		return n.Fetch(t.Context(), Sources{Peers: peers, Likely: peers[1]}, 10, digestOf(both)) == nil
	})
}

func TestConcurrentFetchesEachGetTheirOwn(t *testing.T) {
	var files [][]byte
	for i := range 100 {
		files = append(files, content("many", i))
	}
	n, peers := newClient(t, newNode(t, files[1:]...).host)
	var all errgroup.Group
	for i := 1; i < len(files); i++ {
		all.Go(func() error {
			return n.Fetch(t.Context(), Sources{Peers: peers}, 100, digestsOf(files[i], files[1+i/2])...)
		})
	}
	wantError(t, n.Fetch(t.Context(), Sources{Peers: peers}, 100, digestOf(files[0])), ErrNotFound)
	must(t, all.Wait())
	wantFiles(t, n.public.Open, files[1:]...)
}

func TestLocalFailureIsNotAMissingFile(t *testing.T) {
	for _, size := range []int{100, packs.MaxSize + 1} {
		data := content("disk", size)
		b, peers := newClient(t, newNode(t, data).host)
		must(t, errors.Join(os.Remove(b.public.tmp), os.Symlink("nowhere/at/all", filepath.Join(b.public.dir(), packsDir, "00000001.pack"))))
		if err := b.Fetch(t.Context(), Sources{Peers: peers}, blockSize, digestOf(data)); !errors.Is(err, os.ErrNotExist) || errors.Is(err, ErrNotFound) {
			t.Errorf("got %v, want the disk's error", err)
		}
	}
}

// TestLargeFile uploads, publishes and fetches a file, with both ends in this
// process, and checks that the live heap stays far below its size. For the
// largest file, run it with -v -large=5368709120 and 11 GB of free disk.
func TestLargeFile(t *testing.T) {
	const heapLimit = 80 << 20
	size := *largeSize
	stream := func() io.Reader { return io.LimitReader(randomStream("large"), size) }
	sum := func(r io.Reader) string {
		h := sha256.New()
		_, err := io.Copy(h, r)
		must(t, err)
		return hash(h.Sum(nil)).String()
	}
	digest := sum(stream())
	a := newNode(t)
	b, peers := newClient(t, a.host)

	liveHeap := func() int64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	runtime.GC()
	runtime.GC() // the second empties pools that earlier tests filled
	base := liveHeap()
	step := func(name string, fn func() error) {
		var peak int64
		var sampler sync.WaitGroup
		done := make(chan struct{})
		sampler.Go(func() {
			for tick := time.Tick(2 * time.Millisecond); ; {
				select {
				case <-tick:
					peak = max(peak, liveHeap())
				case <-done:
					return
				}
			}
		})
		start := time.Now()
		err := fn()
		close(done)
		sampler.Wait()
		must(t, err)
		t.Logf("%s: %v, peak live heap %.1f MiB", name, time.Since(start).Round(time.Millisecond), float64(peak)/(1<<20))
		if peak-base > heapLimit {
			t.Errorf("%s grew the live heap by %d bytes", name, peak-base)
		}
	}
	step("upload", func() error {
		_, err := a.sealed.Append("a", digest, size, 0, stream())
		return err
	})
	step("publish", func() error { return a.public.Publish(a.sealed, "a") })
	step("fetch", func() error { return b.Fetch(t.Context(), Sources{Peers: peers}, size, digest) })
	f, err := b.public.Open(digest)
	must(t, err)
	if got := sum(f); got != digest {
		t.Errorf("fetched %s, want %s", got, digest)
	}
	must(t, f.Close())
	step("delete", func() error { return b.public.Delete(digest) })
	wantEmpty(t, b.public)
}

// BenchmarkBundle times each step for a bundle of ten 2 KiB files.
func BenchmarkBundle(b *testing.B) {
	host := newNode(b)
	replica, peers := newClient(b, host.host)
	var seal, publish, fetch time.Duration
	timed := func(total *time.Duration, fn func() error) {
		start := time.Now()
		must(b, fn())
		*total += time.Since(start)
	}
	n := 0
	for b.Loop() {
		n++
		var files [][]byte
		for i := range 10 {
			files = append(files, bytes.Repeat(fmt.Appendf(nil, "%14d %d", n, i), 128))
		}
		name := fmt.Sprint(n)
		timed(&seal, func() error { return host.sealed.Put(name, files...) })
		timed(&publish, func() error { return host.public.Publish(host.sealed, name) })
		timed(&fetch, func() error {
			return replica.Fetch(b.Context(), Sources{Peers: peers}, blockSize, digestsOf(files...)...)
		})
	}
	b.ReportMetric(seal.Seconds()*1e3/float64(n), "seal-ms")
	b.ReportMetric(publish.Seconds()*1e3/float64(n), "publish-ms")
	b.ReportMetric(fetch.Seconds()*1e3/float64(n), "fetch-ms")
}
