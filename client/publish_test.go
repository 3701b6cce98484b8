package client_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func TestDeadHostCostsNoPriority(t *testing.T) {
	n := startNetwork(t, 3, 0)
	key := n.enroll(protocol.GenerateKey())
	dir := study(t, key, nil)
	check(n.running[1].Close())
	_, err := n.client(0).Publish(t.Context(), key, dir, client.PublishOptions{Host: "b"})
	salt := regexp.MustCompile(`salt ([0-9a-f]{64})`).FindStringSubmatch(fmt.Sprint(err))
	if salt == nil {
		t.Fatalf("got %v, want a failure that gives the salt", err)
	}
	// Whatever a log holds now, it held before the second try.
	before := map[string]uint64{}
	for _, i := range []int{0, 2} {
		before[n.Nodes[i].Log] = must(n.client(i).Federation(t.Context())).Members[i].Size
	}

	p := must(n.client(0).Publish(t.Context(), key, dir, client.PublishOptions{Host: "c", Salt: salt[1]}))
	if p.Salt != salt[1] || p.HostName != "c" || !p.Open {
		t.Fatalf("published with salt %s at %s", p.Salt, p.HostName)
	}
	eventually(t, "priority dates from the first try", func() bool {
		proof := must(n.client(2).Bundle(t.Context(), p.Bundle)).Priority
		check(proof.Verify(n.Federation.Keys()))
		first := proof.Receipts[0]
		return first.Index < before[first.Log] && bytes.Contains(first.Leaf, []byte("x_commitment"))
	})
}

func TestPublishPassesOverABadHost(t *testing.T) {
	n := startNetwork(t, 3, 0)
	key := n.enroll(protocol.GenerateKey())
	for name, fail := range map[string]func(w http.ResponseWriter, salt string, lodging protocol.Receipt){
		"it dies": func(http.ResponseWriter, string, protocol.Receipt) { panic(http.ErrAbortHandler) },
		"it passes the lodging off as its seal": func(w http.ResponseWriter, salt string, lodging protocol.Receipt) {
			check(json.NewEncoder(w).Encode(client.Submission{Salt: salt, Receipt: lodging}))
		},
		"it says that the bundle is open, and it is not": func(w http.ResponseWriter, salt string, lodging protocol.Receipt) {
			lodging.Leaf = bytes.Replace(lodging.Leaf, []byte("x_commitment"), []byte("sealed"), 1)
			check(json.NewEncoder(w).Encode(client.Submission{Open: true, Salt: salt, Receipt: lodging}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var lodging protocol.Receipt
			var firstSalt string
			api := intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
				mu.Lock()
				defer mu.Unlock()
				switch {
				case r.URL.Path == "/api/v1/commitments":
					alter(w, r, node, func(body []byte) []byte { check(json.Unmarshal(body, &lodging)); return body })
				case isSubmission(r) && firstSalt == "":
					firstSalt = must(wire.ParseObject(must(io.ReadAll(r.Body)))).Str("salt")
					fail(w, firstSalt, lodging)
				default:
					node.ServeHTTP(w, r)
				}
			})
			p, err := api.Publish(t.Context(), key, study(t, key, map[string][]byte{"case": []byte(name)}), client.PublishOptions{})
			if err != nil {
				t.Fatal(err)
			}
			n.everywhere(p.Bundle)
			mu.Lock()
			defer mu.Unlock()
			if p.Salt != firstSalt || p.Lodged == nil || p.Lodged.Log == p.Receipt.Log || len(p.Notices) != 1 {
				t.Fatalf("salt %s after %s, sealed at %s, notices %q", p.Salt, firstSalt, p.HostName, p.Notices)
			}
			if got := must(n.client(0).Bundle(t.Context(), p.Bundle)).Priority.Claimed; got != wire.FormatTime(lodging.Time()) {
				t.Errorf("claimed %s, though lodged at %v", got, lodging.Time())
			}
		})
	}
}

func TestPublishingAgainSealsNothingMore(t *testing.T) {
	n := startNetwork(t, 3, 2)
	key := n.enroll(protocol.GenerateKey())
	for _, host := range []string{"", "a", "b", "c"} {
		dir := study(t, key, map[string][]byte{"host": []byte("at " + host)})
		first := must(n.client(0).Publish(t.Context(), key, dir, client.PublishOptions{Host: host}))
		again := client.PublishOptions{}
		if host != "" {
			again.Salt = first.Salt // which names the host
		}
		second := must(n.client(1).Publish(t.Context(), key, dir, again))
		if first.Open || second.Salt != first.Salt || second.Receipt.LeafHash != first.Receipt.LeafHash {
			t.Errorf("host %q: sealed at %s as %d, and then at %s as %d", host, first.HostName, first.Receipt.Index, second.HostName, second.Receipt.Index)
		}
		other := must(n.client(0).Publish(t.Context(), key, dir, client.PublishOptions{Host: first.HostName, Salt: strings.Repeat("0", 64)}))
		if other.Salt != first.Salt || other.Lodged != nil {
			t.Errorf("host %q: with another salt, got salt %s and the lodging %v", host, other.Salt, other.Lodged != nil)
		}
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{seed}).Read(data))
	return data
}

func TestLargeBundlesGoAhead(t *testing.T) {
	n := startNetwork(t, 1, 0)
	key := n.enroll(protocol.GenerateKey())
	large, many := noise(0, bundle.MaxInlineFile+1), map[string][]byte{}
	for i := range 36 {
		many[fmt.Sprint("part ", i)] = noise(byte(1+i), 1<<20)
	}
	for _, c := range []struct {
		name    string
		data    map[string][]byte
		uploads int32
	}{
		{"a file at the inline limit", map[string][]byte{"edge": large[1:], "empty": nil}, 0},
		{"a larger one, twice", map[string][]byte{"large": large, "copy": large}, 1},
		{"small files over the inline total", many, 5}, // the study's own leave room for 31
	} {
		t.Run(c.name, func(t *testing.T) {
			var uploads atomic.Int32
			api := intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
				if r.Method == http.MethodPut {
					uploads.Add(1)
				}
				node.ServeHTTP(w, r)
			})
			p, err := api.Publish(t.Context(), key, study(t, key, c.data), client.PublishOptions{})
			if err != nil || uploads.Load() != c.uploads {
				t.Fatalf("%d uploads, want %d: %v", uploads.Load(), c.uploads, err)
			}
			if _, err := n.client(0).DownloadBundle(t.Context(), p.Bundle, filepath.Join(t.TempDir(), "got")); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestUploadResumes(t *testing.T) {
	const cut = 3_000_000
	n := startNetwork(t, 1, 0)
	key := n.enroll(protocol.GenerateKey())
	large := noise(0, bundle.MaxInlineFile+1)
	var mu sync.Mutex
	var offsets []string
	api := intercept(t, n.client(0), func(w http.ResponseWriter, r *http.Request, node http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPut {
			if offsets = append(offsets, r.URL.Query().Get("offset")); len(offsets) == 1 {
				r.Body, r.ContentLength = io.NopCloser(io.LimitReader(r.Body, cut)), cut
				node.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
		}
		node.ServeHTTP(w, r)
	})
	if _, err := api.Publish(t.Context(), key, study(t, key, map[string][]byte{"large": large}), client.PublishOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := api.DownloadFile(t.Context(), wire.DigestBytes(large), io.Discard); err != nil {
		t.Error(err)
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(offsets, []string{"0", fmt.Sprint(cut)}) {
		t.Errorf("uploaded from the offsets %v", offsets)
	}
}
