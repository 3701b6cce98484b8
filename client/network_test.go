package client_test

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/node"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const patience = time.Minute

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if wake.Poll(ctx, func() (bool, error) { return done(), nil }) != nil {
		t.Fatal("gave up waiting until " + what)
	}
}

// network is a federation of real nodes in this process.
type network struct {
	*testnet.Testnet
	t       *testing.T
	running []*node.Node
}

func startNetwork(t *testing.T, nodes, screens int, changes ...func(*federation.Rules)) *network {
	rules := federation.DefaultRules()
	rules.Qualification, rules.ImportanceEdition = federation.QualificationOff, 0 // so that an idle verifier gets no job
	rules.Screens = screens
	for _, change := range changes {
		change(&rules)
	}
	n := &network{Testnet: must(testnet.Create(t.TempDir(), testnet.CreateOptions{Nodes: nodes, Rules: &rules})), t: t}
	for _, member := range n.Nodes {
		running := must(node.Start(member.Dir, node.Options{}))
		t.Cleanup(func() { check(running.Close()) })
		n.running = append(n.running, running)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(n.WaitConnected(ctx))
	return n
}

func (n *network) client(i int) *client.Client { return must(n.Nodes[i].Client()) }

// enroll registers a key at the first node, which invites it.
func (n *network) enroll(key *protocol.Key) *protocol.Key {
	must(n.client(0).Register(n.t.Context(), key, client.Profile{Name: "Tester", ModelFamilies: []string{"claude"}}))
	must(n.Invite(n.t.Context(), "a", protocol.OperatorID(key.Public())))
	return key
}

// everywhere waits until each node has a bundle whole, with all its receipts.
func (n *network) everywhere(hash string) {
	for i := range n.Nodes {
		eventually(n.t, "the bundle has spread", func() bool {
			b, err := n.client(i).Bundle(n.t.Context(), hash)
			return err == nil && b.FilesState == client.FilesComplete && len(b.Priority.Receipts) == len(n.Nodes)
		})
	}
}

// study writes the example in a key's name, with more files under data/.
func study(t *testing.T, key *protocol.Key, data map[string][]byte) string {
	dir := t.TempDir()
	check(os.CopyFS(dir, examples.Study()))
	check(protocol.SetAuthor(dir, key.Public()))
	check(os.Mkdir(filepath.Join(dir, "data"), 0o755))
	for name, content := range data {
		check(os.WriteFile(filepath.Join(dir, "data", name), content, 0o644))
	}
	return dir
}

// intercept sends all of a client's requests through a proxy on loopback. The
// handler calls node to pass one on.
func intercept(t *testing.T, c *client.Client, handler func(w http.ResponseWriter, r *http.Request, node http.Handler)) *client.Client {
	direct := new(http.Transport)
	forward := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: direct, ErrorLog: log.New(io.Discard, "", 0)}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler(w, r, forward) }))
	t.Cleanup(proxy.Close)
	t.Cleanup(direct.CloseIdleConnections)
	c.HTTP = &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(must(url.Parse(proxy.URL)))}}
	return c
}

// alter passes a request on, and changes the body of the answer.
func alter(w http.ResponseWriter, r *http.Request, node http.Handler, change func([]byte) []byte) {
	answer := httptest.NewRecorder()
	node.ServeHTTP(answer, r)
	w.WriteHeader(answer.Code)
	_, _ = io.Copy(w, bytes.NewReader(change(answer.Body.Bytes())))
}

func isSubmission(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Path == "/api/v1/bundles"
}
