//go:build unix

package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

// listed returns a recording's file list as it is at a size, and the files that
// the list names.
func listed(r *replay.Recording, size uint64) (listings []replay.Listing, files map[string]bool) {
	listings, files = slices.Clone(r.Files), map[string]bool{}
	for _, w := range r.Withdrawn {
		if size <= w.At {
			listings = append(listings, w.Listing)
		}
	}
	listings = slices.DeleteFunc(listings, func(l replay.Listing) bool { return l.Index >= size })
	slices.SortFunc(listings, func(a, b replay.Listing) int { return int(a.Index) - int(b.Index) })
	for _, l := range listings {
		for _, digest := range l.Files {
			files[digest] = true
		}
	}
	return listings, files
}

// copies waits until the node serves a recording's list, files and claims as they
// are at a size.
func (l *league) copies(r *replay.Recording, size uint64) {
	l.Helper()
	want, files := listed(r, size)
	l.eventually(fmt.Sprint("it lists the files at size ", size), func() bool {
		var got struct{ Entries []replay.Listing }
		_, body := get(l.node + "/logs/" + r.Log + "/api/v1/files?start=0&end=100")
		return json.Unmarshal(body, &got) == nil && reflect.DeepEqual(got.Entries, want)
	})
	for digest := range files {
		l.eventually("it serves "+digest, func() bool {
			status, body := get(l.node + "/api/v1/files/" + digest)
			return status == http.StatusOK && slices.Equal(body, r.Blobs[digest])
		})
	}
	claims := 0
	for _, listing := range want {
		if text, ok := listing.Files["claims.json"]; ok {
			for i, id := range r.Entries[listing.Index].Leaf.Strs("claims") {
				got := l.getJSON(l.node + "/api/v1/claims/" + id)
				original := must(wire.Parse(r.Blobs[text])).([]any)[i]
				if claims++; got.Str("host") != r.Log || got.Str("bundle") == listing.Bundle && wire.Digest(got["claim"]) != wire.Digest(original) {
					l.Errorf("%s is served as %v", id, got["claim"])
				}
			}
		}
	}
	if claims == 0 {
		l.Error("the recording has no claims")
	}
}

func TestMemberFollowsTheReference(t *testing.T) {
	l := newLeague(t, "a")
	r := replay.Load(t, "honest")
	server := l.follow(r)
	server.SetSize(64)
	l.run("a")
	l.copies(r, 64)
	_, before := listed(r, 64)
	server.SetSize(87)
	l.copies(r, 87)

	_, kept := listed(r, 87)
	var gone []string
	shared, held := 0, 0
	for _, w := range r.Withdrawn {
		for _, digest := range w.Listing.Files {
			if kept[digest] {
				shared++
				continue
			} else if before[digest] {
				held++
			}
			l.eventually("it erases "+digest, func() bool {
				status, _ := get(l.node + "/api/v1/files/" + digest)
				return status == http.StatusNotFound
			})
			// A bundle's signature is also its entry's, which is never erased.
			if digest != w.Listing.Files["signature"] {
				gone = append(gone, string(r.Blobs[digest]))
			}
		}
	}
	if shared == 0 || held == 0 {
		t.Fatalf("the withdrawal covers %d shared files, and %d others that the node held", shared, held)
	}
	l.eventually("the withdrawn bytes are gone", func() bool { return !l.holds("a", gone...) })
	l.copies(r, 87)
	l.says(l.text(0, "status"), "ok (followed)")

	claim := r.Entries[r.Files[0].Index].Leaf.Strs("claims")[0]
	for _, id := range []string{r.Log + "/86", claim} {
		l.eventually("a has cross-logged "+id, func() bool { return l.json(0, "receipt", "get", id, "--out", "r.json").Uint("receipts") == 2 })
		l.says(l.text(0, "receipt", "verify", "r.json", "--federation", "a/federation.toml"), "of honest", "2 of 2 members", "x_cross_log")
	}
	l.reports(0, "monitor", "check", l.node, "--federation", "a/federation.toml")
	if files := l.reports(0, "mirror", "sync", l.node+"/logs/"+r.Log, "m").Obj("files"); files.Uint("fetched") != uint64(len(kept)) {
		t.Errorf("a mirror of the replica got %v, of %d files", files, len(kept))
	}
	if server.Peak() > 8 {
		t.Errorf("%d requests were in flight", server.Peak())
	}
}

// metronome follows a sound log, and returns a wait for so many polls of it: a
// measure of time that slows down with the node.
func (l *league) metronome() func(polls int) {
	server := l.follow(replay.Write("metronome").Fill(1, "tick").Sign().Recording)
	return func(polls int) {
		end := server.Requests() + polls
		l.eventually("the node polls", func() bool { return server.Requests() >= end })
	}
}

func TestFollowingIsBounded(t *testing.T) {
	l := newLeague(t, "a")
	r := replay.Load(t, "honest")
	server, wait := l.follow(r), l.metronome()
	// Nothing that is held is answered, so the node piles up all that it will.
	var files, entries atomic.Int32
	var grown atomic.Bool
	release := make(chan struct{})
	server.Intercept(func(_ http.ResponseWriter, request *http.Request) bool {
		switch path := request.URL.Path; {
		case strings.HasPrefix(path, "/api/v1/files/"):
			files.Add(1)
		case strings.HasSuffix(path, "/signed") && grown.Load():
			entries.Add(1)
		default:
			return false
		}
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return false
	})
	server.SetSize(64)
	l.run("a")
	l.eventually("it asks for files", func() bool { return files.Load() > 0 && l.sees("a", r.Name).Size == 64 })
	grown.Store(true)
	server.SetSize(87)
	l.eventually("it asks for entries", func() bool { return entries.Load() > 0 })
	wait(30)
	close(release)
	l.copies(r, 87)
	if peak := server.Peak(); peak < 2 || peak > 8 {
		t.Errorf("%d requests were in flight", peak)
	}
}

func TestFollowingBacksOff(t *testing.T) {
	l := newLeague(t, "a")
	wait, servers := l.metronome(), map[string]*replay.Server{}
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		name := fmt.Sprint("answers-", status)
		servers[name] = l.follow(replay.Write(name).Fill(3, name).Sign().Recording)
		servers[name].Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "not now", status)
			return true
		})
	}
	l.run("a")
	wait(100)
	l.says(l.text(0, "status"), "unreachable (followed)", "answered 403")
	for name, server := range servers {
		if n := server.Requests(); n == 0 || n > 15 {
			t.Errorf("%s was asked %d times while a sound member was asked 100", name, n)
		}
		server.Intercept(nil)
	}
	for name := range servers {
		l.eventually(name+" is followed again", func() bool { m := l.sees("a", name); return m.State == "ok" && m.Size == 3 })
	}
}

func TestFollowingStoresNoWrongBytes(t *testing.T) {
	l := newLeague(t, "a")
	r := replay.Load(t, "honest")
	server := l.follow(r)
	const wrong = "bytes that no digest names"
	study, evidence := r.Files[0], r.Files[1]
	asked := map[string]*atomic.Int32{study.Files["code/run.py"]: {}, evidence.Files[slices.Sorted(maps.Keys(evidence.Files))[0]]: {}}
	server.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		count := asked[strings.TrimPrefix(request.URL.Path, "/api/v1/files/")]
		if count != nil {
			count.Add(1)
			_, _ = io.WriteString(w, wrong)
		}
		return count != nil
	})
	l.run("a")
	for digest, count := range asked {
		l.eventually("it asks again for "+digest, func() bool { return count.Load() >= 2 })
		if status, _ := get(l.node + "/api/v1/files/" + digest); status != http.StatusNotFound {
			t.Errorf("%s is answered with %d", digest, status)
		}
	}
	if b := must(l.api("a").Bundle(t.Context(), study.Bundle)); b.FilesState != client.FilesPending {
		t.Errorf("the bundle's files are %s", b.FilesState)
	}
	server.Intercept(nil)
	l.copies(r, 87)
	if l.holds("a", wrong) {
		t.Error("the wrong bytes are on the disk")
	}
}

func TestFollowingBadLogs(t *testing.T) {
	l := newLeague(t, "a")
	servers := map[*replay.Recording]*replay.Server{}
	for _, name := range replay.Names(t) {
		if strings.HasPrefix(name, "bad-") {
			r := replay.Load(t, name)
			if servers[r] = l.follow(r); r.Before != nil {
				servers[r].Before()
			}
		}
	}
	if len(servers) < 14 {
		t.Fatalf("only %d recordings are bad", len(servers))
	}
	l.run("a")
	for r, server := range servers {
		if r.Before != nil {
			l.eventually("it has the first history", func() bool { return l.sees("a", r.Name).Size == uint64(len(r.Before.Entries)) })
			server.After()
		}
		l.eventually(r.Name+" is caught", func() bool { return l.sees("a", r.Name).Problem != "" })
	}

	l.invite("frank", "a")
	l.served(l.publish("frank", "study"), "a")
	l.reports(0, "monitor", "check", l.node)
	status := l.text(0, "status")
	for r := range servers {
		// What is served with no signature over it is refused, and proves nothing.
		want := map[string]string{"leaf": "paused", "root": "unreachable", "consistency": "unreachable", "signed_entry": "unreachable"}[r.Expect.Problems[0].Check]
		if want == "" {
			want = "stopped"
		}
		m, bad := l.sees("a", r.Name), r.Entries[2] // where no entry is blamed, this is the one replaced
		if index := r.Expect.Problems[0].Index; index != nil {
			bad = r.Entries[*index]
		}
		if l.says(status, r.Name+": "+m.Problem); m.State != want || r.Before == nil && m.Size > bad.Index || r.Before != nil && m.Root != r.Before.Root(m.Size) {
			t.Errorf("%s is %s at size %d: %s", r.Name, m.State, m.Size, m.Problem)
		}
		for _, route := range []string{fmt.Sprint("/", bad.Index), "?start=0&end=100"} {
			if _, body := get(l.node + "/logs/" + r.Log + "/api/v1/log/entries" + route); strings.Contains(string(body), wire.LeafHash(wire.Canonical(bad.Leaf))) {
				t.Errorf("%s: the bad entry is shown at %s", r.Name, route)
			}
		}
	}
}
