package readapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const content = "<html>a file</html>"

var digest, damaged = wire.DigestBytes([]byte(content)), wire.DigestBytes([]byte("damaged"))

type file struct{ *strings.Reader }

func (file) Close() error { return nil }

// grow returns a log with a signed head at each of the sizes.
func grow(t *testing.T, sizes ...uint64) *tlog.Log {
	key := wire.GenerateKey()
	log := must(tlog.Open(kv.NewMemory(), key.Public()))
	sequencer := must(tlog.NewSequencer(log, tlog.SequencerOptions{Signer: key}))
	defer sequencer.Close()
	for _, size := range sizes {
		if err := sequencer.Do(t.Context(), func(tx *tlog.Tx) (err error) {
			for err == nil && tx.Size() < size {
				entry := wire.Object{"n": float64(tx.Size()), "text": "<&>\u2028"}
				err = tx.Append(tlog.Entry{Leaf: wire.Canonical(wire.Object{"entry": entry}), Signed: wire.Canonical(entry)})
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	return log
}

type site struct {
	*testing.T
	url string
}

// serve lists files at every fiftieth entry.
func serve(t *testing.T, log Log) site {
	routes := httpjson.Routes{}
	for path, handler := range (Source{
		Log: func(*http.Request) (Log, error) { return log, nil },
		Listing: func(_ *http.Request, _ Log, index uint64) (*Listing, error) {
			switch index % 100 {
			case 0:
				return &Listing{Index: index, Bundle: digest, Files: map[string]string{"a": digest}}, nil
			case 50:
				return &Listing{Index: index, Digests: []string{digest}}, nil
			}
			return nil, nil
		},
		File: func(asked string) (blockstore.File, error) {
			switch asked {
			case digest:
				return file{strings.NewReader(content)}, nil
			case damaged:
				return nil, errors.New("the disk failed")
			}
			return nil, blockstore.ErrNotFound
		},
	}).Routes() {
		routes["GET "+path] = handler
	}
	server := httptest.NewServer(httpjson.Mux(routes, slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	return site{t, server.URL + "/api/v1/"}
}

// ask checks the status, and that a failure is JSON that no cache keeps.
func (s site) ask(method, path string, status int, header ...string) (http.Header, []byte) {
	s.Helper()
	request := must(http.NewRequest(method, s.url+path, nil))
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if response.StatusCode != status {
		s.Errorf("%s %s: %d, want %d: %.200s", method, path, response.StatusCode, status, body)
	} else if o, _ := wire.ParseObject(body); status >= 400 && method != http.MethodHead &&
		(o.Str("error") == "" || o.Str("code") == "" || response.Header.Get("Content-Type") != "application/json" || response.Header.Get("Cache-Control") != "") {
		s.Errorf("%s %s: %v %s", method, path, response.Header, body)
	}
	return response.Header, body
}

func (s site) get(format string, args ...any) wire.Object {
	s.Helper()
	_, body := s.ask("GET", fmt.Sprintf(format, args...), 200)
	return must(wire.ParseObject(body))
}

func TestMethodsAndSlashes(t *testing.T) {
	s := serve(t, grow(t, 3))
	for _, path := range []string{
		"log", "log/entries?start=0", "log/entries/1", "log/entries/1/signed", "log/proofs/inclusion?index=0&size=3",
		"log/proofs/consistency?first=1&second=3", "log/checkpoint", "files?start=0&end=3", "files/" + digest,
	} {
		header, body := s.ask("GET", path, 200)
		route, query, _ := strings.Cut(path, "?")
		if _, slashed := s.ask("GET", route+"/?"+query, 200); !bytes.Equal(slashed, body) {
			t.Errorf("%s differs with a trailing slash", path)
		}
		head, none := s.ask("HEAD", path, 200)
		if len(none) > 0 || head.Get("Content-Type") != header.Get("Content-Type") || head.Get("Content-Length") != fmt.Sprint(len(body)) {
			t.Errorf("HEAD %s: %v", path, head)
		}
		for _, method := range []string{"POST", "PUT", "DELETE", "OPTIONS"} {
			s.ask(method, path, 405)
		}
	}
}

func TestParameters(t *testing.T) {
	s := serve(t, grow(t, 3))
	malformed := []string{"", "01", "-1", "%2B1", "1.0", "1e0", "%201", "one", "9007199254740992"}
	for _, path := range []string{
		"log/entries?start=N", "log/entries?start=0&end=N", "files?start=N&end=3", "files?start=0&end=N", "log/checkpoint?size=N",
		"log/proofs/inclusion?index=N&size=3", "log/proofs/inclusion?index=0&size=N",
		"log/proofs/consistency?first=N&second=3", "log/proofs/consistency?first=0&second=N",
	} {
		for _, value := range append(malformed, "%zz", "1;") {
			s.ask("GET", strings.Replace(path, "N", value, 1), 400)
		}
	}
	for _, index := range append(malformed[1:], "3", "9007199254740991") {
		s.ask("GET", "log/entries/"+index, 404)
		s.ask("GET", "log/entries/"+index+"/signed", 404)
	}
	for _, path := range []string{
		"log/entries", "log/entries?end=1", "log/entries?start=2&end=1", "log/entries?start=0&end=101", "log/entries?start=0&start=1",
		"files", "files?start=0", "files?end=1", "files?start=2&end=1", "files?start=0&end=101",
		"log/proofs/inclusion?index=0", "log/proofs/inclusion?size=1", "log/proofs/consistency?first=0", "log/proofs/consistency?second=1",
	} {
		s.ask("GET", path, 400)
	}
	for _, path := range []string{"", "log/proofs", "log/entries/0/leaf", "LOG"} {
		s.ask("GET", path, 404)
	}
}

func TestPages(t *testing.T) {
	log := grow(t, 130)
	s := serve(t, log)
	for query, want := range map[string][2]uint64{
		"start=0": {0, 100}, "start=7": {7, 107}, "start=29&end=129": {29, 129}, "start=100": {100, 130},
		"start=5&end=5": {}, "start=130": {}, "start=500&end=600": {}, "start=9007199254740991": {},
	} {
		items, isList := s.get("log/entries?%s", query)["entries"].([]any)
		if !isList || uint64(len(items)) != want[1]-want[0] {
			t.Fatalf("%s: %d entries", query, len(items))
		}
		for i, v := range items {
			item, index := v.(wire.Object), want[0]+uint64(i)
			if leaf := must(log.Leaf(index)); item.Uint("index") != index || !bytes.Equal(wire.Canonical(item["leaf"]), leaf) || item.Str("leaf_hash") != wire.LeafHash(leaf) {
				t.Errorf("%s: entry %d is %v", query, index, item)
			}
		}
	}
	for query, want := range map[string]string{
		"start=0&end=100":   `[{"bundle":"D","files":{"a":"D"},"index":0},{"digests":["D"],"index":50}]`,
		"start=1&end=50":    `[]`,
		"start=101&end=201": `[]`, // 150 and 200 lie past the head
	} {
		if got := string(wire.Canonical(s.get("files?%s", query)["entries"])); got != strings.ReplaceAll(want, "D", digest) {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestEveryProofAndReceipt(t *testing.T) {
	const size = 9
	log := grow(t, size)
	s := serve(t, log)
	for a := range uint64(size + 2) {
		for b := range uint64(size + 2) {
			inclusion := fmt.Sprintf("log/proofs/inclusion?index=%d&size=%d", a, b)
			if a >= b || b > size {
				s.ask("GET", inclusion, 400)
			} else if o := s.get("%s", inclusion); o.Uint("index") != a || o.Uint("size") != b || o["proof"] == nil ||
				!wire.VerifyInclusion(a, b, wire.LeafHash(must(log.Leaf(a))), must(log.Root(b)), o.Strs("proof")) {
				t.Errorf("%s: %v", inclusion, o)
			}
			consistency := fmt.Sprintf("log/proofs/consistency?first=%d&second=%d", a, b)
			if a > b || b > size {
				s.ask("GET", consistency, 400)
			} else if o := s.get("%s", consistency); o.Uint("first") != a || o.Uint("second") != b || o["proof"] == nil ||
				!wire.VerifyConsistency(a, b, must(log.Root(a)), must(log.Root(b)), o.Strs("proof")) {
				t.Errorf("%s: %v", consistency, o)
			}
		}
	}
	for index := range uint64(size) {
		var r protocol.Receipt
		_, body := s.ask("GET", fmt.Sprint("log/entries/", index), 200)
		if err := errors.Join(json.Unmarshal(body, &r), r.Verify(log.PublicKey())); err != nil || r.Index != index || r.TreeHead.Size != size {
			t.Errorf("receipt %d: %v", index, err)
		}
		if o := s.get("log/entries/%d/signed", index); o.Uint("index") != index || !bytes.Equal(wire.Canonical(o["entry"]), must(log.Signed(index))) {
			t.Errorf("entry %d is signed as %v", index, o)
		}
	}
	if o := serve(t, grow(t, 1)).get("log/entries/0"); o["inclusion_proof"] == nil {
		t.Error("the proof of a lone leaf is null")
	}
}

// behind is a copy that serves less than it holds, as a mirror may.
type behind struct {
	*tlog.Log
	head tlog.Head
}

func (b behind) Head() tlog.Head      { return b.head }
func (behind) CheckpointKeys() []byte { return nil }

func TestHeadsAndCheckpoints(t *testing.T) {
	empty := serve(t, grow(t))
	if o := empty.get("log"); !o.Has("tree_head") || o["tree_head"] != nil {
		t.Errorf("an empty log's head is %v", o["tree_head"])
	}
	empty.ask("GET", "log/checkpoint", 404)
	empty.ask("GET", "log/entries/0", 404)

	log := grow(t, 2, 5)
	s := serve(t, log)
	o := s.get("log")
	head := must(wire.ParseHead(o["tree_head"]))
	if o.Str("log") != log.ID() || head.Size != 5 || head.Verify(nil, o.Str("public_key")) != nil {
		t.Errorf("got %v", o)
	}
	keys := must(wire.ParseCheckpointKeys(nil, log.PublicKey(), o["checkpoint_keys"]))
	for query, size := range map[string]uint64{"": 5, "size=5": 5, "size=2": 2} {
		header, body := s.ask("GET", "log/checkpoint?"+query, 200)
		c := must(wire.ParseCheckpoint(string(body)))
		if err := c.VerifyLog(log.ID(), keys); err != nil || c.Size != size || header.Get("Content-Type") != "text/plain; charset=utf-8" {
			t.Errorf("%q: %v, %v, %s", query, err, header, body)
		}
	}
	for _, size := range []string{"0", "3", "6"} {
		s.ask("GET", "log/checkpoint?size="+size, 404)
	}

	head.Size = 2
	s = serve(t, behind{log, tlog.Head(head)})
	if s.get("log").Has("checkpoint_keys") {
		t.Error("checkpoint_keys is there, though the log has none")
	}
	s.ask("GET", "log/checkpoint?size=5", 404)
}

func TestFiles(t *testing.T) {
	s := serve(t, grow(t))
	hex := wire.Hex(digest)
	for _, name := range []string{digest, "sha256%3A" + hex, "sha256%3a" + hex, hex} {
		header, body := s.ask("GET", "files/"+name, 200)
		if string(body) != content || header.Get("Content-Type") != "application/octet-stream" || header.Get("Content-Length") != fmt.Sprint(len(content)) ||
			header.Get("Cache-Control") != "public, max-age=31536000, immutable" || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s: %v %s", name, header, body)
		}
	}
	for _, name := range []string{hex[1:], hex + "0", strings.ToUpper(hex), "sha256:", "sha256:" + digest, "sha1:" + hex, "sha256%253A" + hex} {
		s.ask("GET", "files/"+name, 400)
	}
	s.ask("GET", "files/"+wire.DigestBytes(nil), 404)
	s.ask("GET", "files/"+damaged, 500)
	if _, rest := s.ask("GET", "files/"+digest, 206, "Range", "bytes=6-"); string(rest) != content[6:] {
		t.Errorf("from byte 6: %q", rest)
	}
	s.ask("GET", "files/"+digest, 304, "If-None-Match", `"`+digest+`"`)
	s.ask("GET", "files/"+digest, 412, "If-Match", `"another"`)
	s.ask("GET", "files/"+digest, 416, "Range", "bytes=999-")
}
