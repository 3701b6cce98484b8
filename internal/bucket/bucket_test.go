package bucket

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/bucket/buckettest"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

var large = flag.Int64("large", 96<<20, "the bytes of the file that is to stream")

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

// A rig is a store with a bucket.
type rig struct {
	*testing.T
	s3      *buckettest.Bucket
	options Options
	needs   bool // every file that a survey finds

	store  *blockstore.Public
	bucket *Bucket
	mover  *Mover
	alarms *alarm.Board
	stop   func()
}

func newRig(t *testing.T, s3 *buckettest.Bucket, node string) *rig {
	r := &rig{T: t, s3: s3, options: Options{Config: Defaults(), Node: node, Dir: t.TempDir()}, stop: func() {}}
	r.options.Endpoint, r.options.Bucket, r.options.Prefix, r.options.CredentialsFile = s3.Endpoint, s3.Name, "n", s3.CredentialsFile
	t.Cleanup(func() { r.stop() })
	return r.open()
}

// open is a restart, with the mover not yet running.
func (r *rig) open() *rig {
	r.stop()
	logger := slog.New(slog.DiscardHandler)
	r.store, r.bucket, r.alarms = must(blockstore.OpenPublic(r.options.Dir)), must(Open(r.options)), alarm.NewBoard(logger)
	r.bucket.doubtTime = 300 * time.Millisecond
	r.mover = must(NewMover(r.bucket, r.store, r.alarms, logger))
	r.stop = sync.OnceFunc(func() { check(errors.Join(r.store.Close(), r.bucket.Close())) })
	return r
}

func (r *rig) run() *rig {
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		r.mover.Run(ctx, func(_ string, store func() error) (bool, error) {
			if !r.needs {
				return false, nil
			}
			return true, store()
		})
	})
	closeStore := r.stop
	r.stop = func() { cancel(); wg.Wait(); closeStore() }
	return r
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	if wake.Poll(ctx, func() (bool, error) { return done(), nil }) != nil {
		r.Fatalf("never %s: %+v, %v, %v", what, r.store.Usage(), r.alarms.Active(), r.s3.Holds(""))
	}
}

func (r *rig) settled() {
	r.Helper()
	r.until("settled", func() bool {
		u := r.store.Usage()
		return u.Unsettled == 0 && len(r.alarms.Active()) == 0 && (u.Movable == 0 && !r.options.MoveBack || u.Remote == 0 && r.options.MoveBack)
	})
}

func (r *rig) put(seed byte, size int64) (digest string, data []byte) {
	data = must(io.ReadAll(noise(seed, size)))
	check(r.store.Put(data))
	return wire.DigestBytes(data), data
}

func (r *rig) read(digest string, offset int64) ([]byte, error) {
	f, err := r.store.Open(digest)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	must(f.Seek(offset, io.SeekStart))
	return io.ReadAll(f)
}

func (r *rig) serves(digest string, data []byte) {
	r.Helper()
	for _, offset := range []int64{0, int64(len(data)) * 2 / 3} {
		if got, err := r.read(digest, offset); err != nil || !bytes.Equal(got, data[offset:]) {
			r.Fatalf("from %d, %d bytes came of %d: %v", offset, len(got), len(data), err)
		}
	}
}

func (r *rig) holds(digests ...string) {
	r.Helper()
	var want []string
	for _, digest := range digests {
		want = append(want, "n/files/"+wire.Hex(digest))
	}
	got := r.s3.Holds("n/files/")
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		r.Fatalf("the bucket holds %v, not %v", got, want)
	}
}

func TestWithSeaweedFS(t *testing.T) {
	server := buckettest.Start(t)
	fresh := func(t *testing.T) *rig { return newRig(t, server.Bucket(t, minio.MakeBucketOptions{}), "log:a") }
	t.Run("flat memory", func(t *testing.T) { flatMemory(fresh(t)) })
	for name, test := range map[string]func(*rig){
		"there and back": thereAndBack, "outage": outage, "every request fails": everyRequestFails, "unfinished upload": unfinishedUpload,
		"late upload": lateUpload, "versions": versions, "one owner": oneOwner, "damage": damage, "lost disk": lostDisk, "broken reads": brokenReads, "keys": wrongKeys,
		"format 1": format1,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(fresh(t))
		})
	}
}

func thereAndBack(r *rig) {
	small, smallData := r.put(1, 128<<10)
	middling, middlingData := r.put(2, 128<<10+1)
	parted, partedData := r.put(3, partSize+5)
	all := func() {
		r.serves(small, smallData)
		r.serves(middling, middlingData)
		r.serves(parted, partedData)
	}
	before := r.store.Usage()
	r.run().settled()
	r.holds(middling, parted)
	if left := must(os.ReadDir(filepath.Join(r.options.Dir, "files"))); len(left) > 0 {
		r.Fatalf("the disk keeps %v", left)
	}
	r.put(3, partSize+5) // which it has
	want := blockstore.Usage{Disk: before.Disk - before.Movable, Remote: before.Movable}
	if running, restarted := r.store.Usage(), r.open().store.Usage(); running != want || restarted != want {
		r.Fatalf("usage is %+v, and then %+v, not %+v", running, restarted, want)
	}
	all()

	r.options.MoveBack = true
	r.open().run().settled()
	r.holds()
	r.s3.Fail(buckettest.Outage)
	if all(); r.store.Usage() != before {
		r.Fatalf("usage is %+v, not %+v", r.store.Usage(), before)
	}
}

func outage(r *rig) {
	kept, keptData := r.put(1, 200<<10)
	withdrawn, _ := r.put(2, 200<<10)
	r.run().settled()
	r.s3.Fail(buckettest.Outage)
	_, err := r.read(kept, 0)
	if refusal, _ := errors.AsType[*wire.Refusal](err); refusal == nil || refusal.Code != wire.CodeUnavailable ||
		errors.Is(err, blockstore.ErrNotFound) || errors.Is(err, blockstore.ErrMismatch) || !r.store.Has(kept) {
		r.Fatalf("in an outage: %v", err)
	}
	r.until("alarmed", func() bool { return len(r.alarms.Active()) == 1 && r.alarms.Active()[0].Kind == alarm.Disk })
	fresh, freshData := r.put(3, 200<<10)
	roomy := !r.mover.Crowded()
	r.mover.least.Store(-maxBacklog) // as if that much more had come
	if !roomy || !r.mover.Crowded() {
		r.Error("the backlog does not hold fetches back")
	}
	check(r.store.Delete(withdrawn))
	r.open().run().serves(fresh, freshData)
	if r.store.Has(withdrawn) || r.store.Usage().Unsettled != 1 {
		r.Fatalf("the withdrawn file is public, or counts as erased: %+v", r.store.Usage())
	}
	r.s3.Fail(nil)
	r.settled()
	r.holds(kept, fresh)
	r.serves(kept, keptData)
}

// everyRequestFails has each request in turn be lost, and then take effect with no answer.
func everyRequestFails(r *rig) {
	ctx, size := r.Context(), int64(partSize+1)
	for _, arrives := range []bool{false, true} {
		for step, reached := int64(1), true; reached; step++ {
			var count atomic.Int64
			digest, data := r.put(1, size)
			r.s3.Fail(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
				if n := count.Add(1); n < step {
					server.ServeHTTP(w, request)
					return
				} else if n == step && arrives {
					server.ServeHTTP(httptest.NewRecorder(), request)
				}
				w.WriteHeader(http.StatusForbidden)
			})
			for _, move := range []func(context.Context, string) error{r.store.MoveOut, r.store.MoveBack, r.store.Settle} {
				if move(ctx, digest) != nil {
					break
				}
			}
			reached = count.Load() >= step
			r.s3.Fail(nil)
			check(r.store.Settle(ctx, digest))
			r.serves(digest, data)
			check(errors.Join(r.store.Delete(digest), r.store.Settle(ctx, digest)))
			r.holds()
		}
	}
}

func unfinishedUpload(r *rig) {
	digest, _ := r.put(1, partSize+1)
	check(r.mover.Claim(r.Context()))
	r.s3.Fail(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if request.URL.Query().Get("partNumber") == "2" {
			server = http.NotFoundHandler()
		}
		server.ServeHTTP(w, request)
	})
	if err := r.store.MoveOut(r.Context(), digest); err == nil || !slices.Contains(r.s3.Holds("n/"), "upload:n/files/"+wire.Hex(digest)) {
		r.Fatalf("no upload was left: %v", err)
	}
	check(r.store.Delete(digest))
	r.open().run().settled()
	r.holds()
}

func lateUpload(r *rig) {
	digest, data := r.put(1, 200<<10)
	check(r.mover.Claim(r.Context()))
	r.bucket.doubtTime = time.Hour
	r.s3.Fail(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	_ = r.store.MoveOut(r.Context(), digest)
	r.s3.Fail(nil)
	check(r.store.Delete(digest))
	if err := r.store.Settle(r.Context(), digest); !errors.Is(err, errDoubt) {
		r.Fatalf("an erasure is believed while an upload may land: %v", err)
	}
	check(r.bucket.putWhole(r.Context(), r.bucket.fileKey(digest), data, minio.PutObjectOptions{}))
	clear(r.bucket.doubts)
	r.run().settled()
	r.holds()
}

func versions(r *rig) {
	before, _ := r.put(1, 200<<10)
	r.run().settled()
	check(r.s3.Admin.EnableVersioning(r.Context(), r.s3.Name))
	after, data := r.put(2, 200<<10)
	r.settled()
	check(r.bucket.putWhole(r.Context(), r.bucket.fileKey(after), data, minio.PutObjectOptions{}))
	r.holds(before, after, after)
	check(r.store.Delete(before, after))
	r.settled()
	r.holds()

	locked := newRig(r.T, r.s3.Bucket(r.T, minio.MakeBucketOptions{ObjectLocking: true}), "log:a")
	locked.refused("has object lock")
}

func (r *rig) refused(why string) {
	r.Helper()
	for _, err := range []error{r.bucket.Probe(r.Context(), r.mover.inUse()), r.mover.Claim(r.Context())} {
		if !errors.As(err, new(NotOurs)) || !strings.Contains(err.Error(), why) {
			r.Fatalf("got %v, want %q", err, why)
		}
	}
}

func oneOwner(r *rig) {
	digest, _ := r.put(1, 200<<10)
	r.run().settled()
	newRig(r.T, r.s3, "log:b").refused("belongs to the node of log:a")

	r.options.Prefix = "typo"
	r.open().refused("is not where this node's files are")
	if _, err := r.read(digest, 0); err == nil || errors.Is(err, blockstore.ErrMismatch) {
		r.Fatalf("under the wrong prefix: %v", err)
	}
	r.options.Prefix = "n"

	twin := newRig(r.T, r.s3, "log:a")
	check(os.WriteFile(twin.bucket.claimPath(), must(os.ReadFile(r.bucket.claimPath())), 0o600))
	check(twin.mover.Claim(r.Context()))
	check(r.open().store.Delete(digest))
	r.run().until("alarmed", func() bool { return len(r.alarms.Active()) > 0 })
	r.refused("another copy of this node")
	r.holds(digest)

	check(r.s3.Admin.RemoveObject(r.Context(), r.s3.Name, "n/owner", minio.RemoveObjectOptions{}))
	newRig(r.T, r.s3, "log:b").refused("has files already")
}

func damage(r *rig) {
	changed, data := r.put(1, 200<<10)
	lost, _ := r.put(2, 200<<10)
	rotten, _ := r.put(3, 200<<10)
	data[7]++
	check(os.WriteFile(filepath.Join(r.options.Dir, "files", wire.Hex(rotten)), data, 0o600))
	r.run().until("alarmed", func() bool {
		return len(r.alarms.Active()) == 1 && r.alarms.Active()[0].Kind == alarm.Damage && r.store.Usage().Remote == 400<<10
	})
	r.holds(changed, lost)
	check(r.bucket.putWhole(r.Context(), r.bucket.fileKey(changed), data, minio.PutObjectOptions{}))
	check(r.s3.Admin.RemoveObject(r.Context(), r.s3.Name, r.bucket.fileKey(lost), minio.RemoveObjectOptions{}))
	for _, digest := range []string{changed, lost} {
		got, err := r.read(digest, 0)
		if !errors.Is(err, blockstore.ErrMismatch) || len(got) == len(data) || !errors.Is(r.store.MoveBack(r.Context(), digest), blockstore.ErrMismatch) {
			r.Errorf("%d bytes, %v", len(got), err)
		}
	}
}

func lostDisk(r *rig) {
	wanted, data := r.put(1, 2<<20)
	withdrawn, _ := r.put(2, 200<<10)
	r.run().settled()
	r.options.Dir = r.TempDir()
	r.open().run().until("counted", func() bool { _, strays := r.mover.State(); return strays == 2 })
	check(r.store.Delete(withdrawn))
	r.settled()
	r.holds(wanted)
	r.open().needs = true
	r.run().until("recovered", func() bool { return r.store.Has(wanted) })
	r.serves(wanted, data)
}

// cut ends an answer after some of its body.
type cut struct {
	http.ResponseWriter
	left int
}

func (c *cut) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

func brokenReads(r *rig) {
	digest, data := r.put(1, 1<<20)
	r.run().settled()
	r.open().s3.Fail(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		server.ServeHTTP(&cut{w, 300 << 10}, request)
	})
	r.serves(digest, data)

	r.bucket.callTimeout = 50 * time.Millisecond
	r.s3.Fail(func(_ http.ResponseWriter, request *http.Request, _ http.Handler) { <-request.Context().Done() })
	_, err := r.read(digest, 0)
	for _, err := range []error{err, r.mover.Claim(r.Context()), r.bucket.Erase(r.Context(), digest)} {
		if !strings.Contains(fmt.Sprint(err), "did not answer in time") {
			r.Errorf("from a silent server: %v", err)
		}
	}
}

func wrongKeys(r *rig) {
	good := must(os.ReadFile(r.s3.CredentialsFile))
	check(os.WriteFile(r.s3.CredentialsFile, bytes.Replace(good, []byte(r.s3.Secret), []byte("hush"), 1), 0o600))
	if said := fmt.Sprint(r.mover.Claim(r.Context())); !strings.Contains(said, "check the secret key") || strings.Contains(said, "hush") || r.bucket.Used() {
		r.Fatal(said)
	}
	check(os.WriteFile(r.s3.CredentialsFile, good, 0o600))
	check(r.bucket.Probe(r.Context(), false))
	if left := r.s3.Holds(""); left != nil {
		r.Fatalf("a probe left %v", left)
	}
}

func flatMemory(r *rig) {
	sum := sha256.New()
	must(io.Copy(sum, noise(1, *large)))
	digest := fmt.Sprintf("sha256:%x", sum.Sum(nil))
	check(r.store.Write(digest, *large, noise(1, *large)))
	live := func() int64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		runtime.GC()
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	var peak atomic.Int64
	base, began := live(), time.Now()
	note := func() { peak.Store(max(peak.Load(), live()-base)) }
	r.s3.Fail(func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		note()
		server.ServeHTTP(w, request)
	})
	check(r.store.MoveOut(r.Context(), digest))
	sent, f := time.Now(), must(r.store.Open(digest))
	defer f.Close()
	for left := *large; left > 0; left -= partSize {
		must(io.CopyN(io.Discard, f, min(left, partSize)))
		note()
	}
	r.Logf("%d bytes: out in %v, in in %v, with %d MiB more live heap", *large, sent.Sub(began), time.Since(sent), peak.Load()>>20)
	if peak.Load() > 3*partSize || r.store.Usage().Remote != *large {
		r.Fatal("it was not streamed")
	}
}
