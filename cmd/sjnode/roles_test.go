//go:build unix

package main_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

// copied waits until the second log s has as many entries as the first, and checks
// that they are the same.
func (l *league) copied(first string) {
	l.Helper()
	size := func(url string) uint64 { return l.getJSON(url + "/api/v1/log").Obj("tree_head").Uint("size") }
	least := size(first)
	l.eventually("the second log is level", func() bool { return size(l.urls["s"]) >= least })
	if r := l.json(0, "monitor", "compare-logs", first, l.urls["s"]); r.Uint("matched") < least || r.Uint("waiting_on_second") > 0 {
		l.Errorf("got %v", r)
	}
}

func TestSecondLogOfTheReference(t *testing.T) {
	l := newLeague(t)
	r := replay.Load(t, "honest")
	server := l.follow(r)
	l.says(l.add("s", "second-log"), "s/federation.toml", "[[member]]", "sjnode run --dir s")
	l.says(l.text(2, "run", "--dir", "s"), "list only the one that it copies")
	server.SetSize(64)
	l.run("s")
	l.node = l.urls["s"]
	for _, size := range []uint64{64, 87} {
		server.SetSize(size)
		l.copied(server.URL)
		if got := l.reports(0, "monitor", "check", l.node, "--trust", r.PublicKey); got.Uint("size") != size || got.Str("log") == r.Log {
			t.Errorf("got %v", got)
		}
	}
	l.reports(1, "monitor", "check", l.node, "--state", "untrusting.json")
	l.json(0, "key", "new")
	l.fails(1, "read_only", "send yours to "+server.URL, "key", "register", "--name", "Tester", "--family", "claude")
}

func TestFollower(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.fails(2, "usage", "leave it out", "init", "--dir", "f", "--role", "follower", "--name", "f")
	l.says(l.add("f", "follower"), "Replace f/federation.toml")
	l.says(l.text(2, "run", "--dir", "f"), "put the federation's file there")
	l.run("a", "b", "f")
	l.node = l.urls["f"]

	alice := l.enrol("alice", "a")
	l.eventually("f has the key", func() bool { return l.start("identity", "show", "--key", "alice").succeeds() })
	l.proveDomain("alice", "example.org")
	l.earn("alice")
	w := l.publish("alice", "study")
	l.served(w, "f")
	l.says(l.text(0, "bundle", "get", w.hash, "got"), "Wrote the 9 files")
	l.says(l.text(0, "status"), "This node is a follower")
	l.says(l.text(1, "admin", "invite", alice, "--dir", "f"), l.urls["a"])
	for _, route := range []string{"entries", "bundles", "commitments", "invites"} {
		response, err := http.Post(l.node+"/api/v1/"+route, "application/json", strings.NewReader("{}"))
		check(err)
		l.says(string(must(io.ReadAll(response.Body))), `"read_only"`, l.urls["a"], l.urls["b"])
		check(response.Body.Close())
	}

	// It has no head of its own, and no receipt is its.
	for _, route := range []string{"/api/v1/log", "/api/v1/log/checkpoint", "/tiles/checkpoint"} {
		if status, body := get(l.node + route); status != http.StatusNotFound {
			t.Errorf("%s: %d %s", route, status, body)
		}
	}
	l.json(0, "receipt", "get", w.hash, "--out", "r.json")
	l.says(l.text(0, "receipt", "verify", "r.json", "--federation", "f/federation.toml"), "2 of 2 members")
	l.reports(0, "monitor", "check", l.node, "--federation", "f/federation.toml")
	host := must(l.api("f").Bundle(t.Context(), w.hash)).Host
	if l.reports(0, "mirror", "sync", l.node+"/logs/"+host, "m"); !l.holds("m", w.mark) {
		t.Error("a mirror of the follower lacks the files")
	}
	l.json(0, "admin", "ban", alice, "--dir", "a", "--yes")
	l.erased(w, "banned", "f")
}

func TestOneNodeWitnessesAnother(t *testing.T) {
	l := newLeague(t, "b", "a")
	l.edit("b", "# [witnessing]", "[witnessing]\nname = \"b.example.org/witness\"")
	l.run("b")
	prefix := l.urls["b"] + "/witness"
	_, body := get(prefix + "/key")
	vkey := strings.TrimSpace(string(body))
	l.running["b"].await(vkey, 1)
	l.edit("a", "# [[witness]]", fmt.Sprintf("[[witness]]\nkey = %q\nurl = %q", vkey, prefix))
	l.run("a")
	l.invite("frank", "a")
	l.served(l.publish("frank", "study", "--host", "a"), l.members...)

	l.eventually("the checkpoint is cosigned", func() bool {
		_, body := get(l.node + "/api/v1/log/checkpoint")
		return strings.Contains(string(body), "— b.example.org/witness ")
	})
	if r := l.reports(0, "monitor", "check", l.node, "--witness", vkey+" "+prefix); len(r.List("cosigned")) == 0 || len(r.List("unchecked")) > 0 {
		t.Errorf("got %v", r)
	}
	if text := l.text(0, "monitor", "check", l.node, "--witness", vkey); strings.Count(text, "by b.example.org/witness") != 1 {
		t.Errorf("got:\n%s", text)
	}

	verifier := must(note.NewVerifier(l.getJSON(l.node + "/api/v1/log").Obj("checkpoint_keys").Strs("keys")[0]))
	for _, site := range []tileSite{tileSite(l.node + "/tiles/"), tileSite(l.urls["b"] + "/logs/" + l.log("a") + "/tiles/")} {
		_, signed := get(string(site) + "checkpoint")
		lines := strings.Split(must(note.Open(signed, note.VerifierList(verifier))).Text, "\n")
		tree := tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
		if tree.N < 5 {
			t.Errorf("%s has only %d entries", site, tree.N)
		}
		for i := range tree.N {
			leaf := wire.Canonical(l.getJSON(fmt.Sprint(l.node, "/api/v1/log/entries/", i))["leaf"])
			proof := must(tlog.ProveRecord(tree.N, i, tlog.TileHashReader(tree, site)))
			check(tlog.CheckRecord(proof, tree.N, tree.Hash, i, tlog.RecordHash(leaf)))
		}
	}
}

// A tileSite is the prefix of a log's tiles, as a tlog.TileReader.
type tileSite string

func (tileSite) Height() int                     { return 8 }
func (tileSite) SaveTiles([]tlog.Tile, [][]byte) {}

func (s tileSite) ReadTiles(tiles []tlog.Tile) (data [][]byte, _ error) {
	for _, tile := range tiles {
		status, body := get(string(s) + strings.Replace(tile.Path(), "tile/8/", "tile/", 1))
		if status != http.StatusOK {
			return nil, fmt.Errorf("%s: %d %s", tile.Path(), status, body)
		}
		data = append(data, body)
	}
	return data, nil
}
