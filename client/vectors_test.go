package client_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

type reference struct {
	Bundle      string
	Files       map[string]string
	EntryDigest string `json:"entry_digest"`
	Claims      []protocol.ClaimRef
	TestKey     struct {
		Secret   string `json:"secret_key"`
		Operator string `json:"operator_id"`
	} `json:"test_key"`

	dir string
	key *protocol.Key
}

func loadReference(t *testing.T, name string) *reference {
	r := &reference{dir: vectors.Path(t, "bundles/"+name)}
	vectors.Load(t, "bundles/"+name+".expected.json", r)
	r.key = must(protocol.NewKey(must(hex.DecodeString(r.TestKey.Secret))))
	return r
}

// post sends the bundle as a client in another language would.
func (r *reference) post(url string, withSignature bool) (s client.Submission) {
	files := map[string][]byte{} // which encode as base64
	for path := range r.Files {
		files[path] = must(os.ReadFile(filepath.Join(r.dir, path)))
	}
	entry := map[string]string{"type": "bundle", "bundle": r.Bundle, "sig": string(bytes.TrimSpace(files["signature"]))}
	if !withSignature {
		delete(files, "signature")
	}
	fetch(url+"/api/v1/bundles", map[string]any{"entry": entry, "files": files}, &s)
	return s
}

// fetch makes a GET, or a POST if there is a body.
func fetch(url string, body, reply any) {
	request := must(http.NewRequest(http.MethodGet, url, nil))
	if body != nil {
		request = must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(json.Marshal(body)))))
	}
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	var text json.RawMessage
	if check(json.NewDecoder(response.Body).Decode(&text)); response.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: %s", url, text))
	}
	check(json.Unmarshal(text, reply))
}

func TestReferenceBundlesPublish(t *testing.T) {
	for way, publish := range map[string]func(*network, *reference) client.Submission{
		"client": func(n *network, r *reference) client.Submission {
			return must(n.client(0).Publish(t.Context(), r.key, r.dir, client.PublishOptions{Host: "b"})).Submission
		},
		"raw":                          func(n *network, r *reference) client.Submission { return r.post(n.Nodes[1].URL, true) },
		"raw, less the signature file": func(n *network, r *reference) client.Submission { return r.post(n.Nodes[1].URL, false) },
	} {
		t.Run(way, func(t *testing.T) {
			n := startNetwork(t, 2, 0)
			for _, name := range []string{"pendulum-fit", "prime-counts", "quadrature-chain"} {
				want := loadReference(t, name)
				n.enroll(want.key)
				got := publish(n, want)
				if !got.Open || got.Bundle != want.Bundle || !slices.Equal(got.Claims, want.Claims) {
					t.Fatalf("%s: got %s, %v", name, got.Bundle, got.Claims)
				}
				if again := publish(n, want); again.Receipt.LeafHash != got.Receipt.LeafHash {
					t.Errorf("%s: sending it again sealed it again", name)
				}

				n.everywhere(want.Bundle)
				b := must(n.client(0).DownloadBundle(t.Context(), want.Bundle, filepath.Join(t.TempDir(), name)))
				if b.Author != want.TestKey.Operator || !maps.Equal(b.Files, want.Files) {
					t.Errorf("%s: by %s, with %v", name, b.Author, b.Files)
				}
				var signed struct{ Entry json.RawMessage }
				fetch(fmt.Sprintf("%s/logs/%s/api/v1/log/entries/%d/signed", n.Nodes[0].URL, b.Host, b.Index), nil, &signed)
				if digest := wire.Digest(must(wire.Parse(signed.Entry))); digest != want.EntryDigest {
					t.Errorf("%s: the entry's digest is %s, want %s", name, digest, want.EntryDigest)
				}
			}
		})
	}
}

func TestRepublishingUnderAnotherSignature(t *testing.T) {
	want := loadReference(t, "prime-counts")
	n := startNetwork(t, 2, 0)
	n.enroll(want.key)
	first := want.post(n.Nodes[1].URL, true)
	n.everywhere(want.Bundle)

	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS(want.dir)))
	check(os.WriteFile(filepath.Join(dir, "signature"), []byte(want.key.Sign([]byte("an earlier draft"))), 0o644))
	for _, host := range []string{"a", "b"} {
		p, err := n.client(0).Publish(t.Context(), want.key, dir, client.PublishOptions{Host: host})
		if err != nil || p.HostName != "b" || p.Receipt.LeafHash != first.Receipt.LeafHash {
			t.Errorf("sent to %s: %v", host, err)
		}
	}
}
