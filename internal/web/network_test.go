package web_test

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const patience = 3 * time.Minute

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// network is a federation of real nodes in this process.
type network struct {
	*testnet.Testnet
	ctx     context.Context
	running []*node.Node
}

func startNetwork(t *testing.T, screens int) *network { return startNodes(t, 2, screens) }

func startNodes(t *testing.T, nodes, screens int, changes ...func(*federation.Rules)) *network {
	rules := federation.DefaultRules()
	rules.Qualification, rules.ImportanceEdition = federation.QualificationOff, 0 // so that an idle verifier gets no job
	rules.Screens, rules.CanaryOneIn = screens, 1
	for _, change := range changes {
		change(&rules)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience) // for the whole test
	t.Cleanup(cancel)
	n := &network{Testnet: must(testnet.Create(t.TempDir(), testnet.CreateOptions{Nodes: nodes, Rules: &rules})), ctx: ctx, running: make([]*node.Node, nodes)}
	for i := range n.Nodes {
		n.start(i)
		t.Cleanup(func() { n.stop(i) })
	}
	check(n.WaitConnected(ctx))
	return n
}

func (n *network) start(i int) { n.running[i] = must(node.Start(n.Nodes[i].Dir, node.Options{})) }

func (n *network) stop(i int) {
	if n.running[i] != nil {
		check(n.running[i].Close())
		n.running[i] = nil
	}
}

func (n *network) eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wake.Poll(n.ctx, func() (bool, error) { return done(), nil }) != nil {
		t.Fatal("gave up waiting until " + what)
	}
}

// await returns a page once it has a text.
func (n *network) await(t *testing.T, url, text string) (page reply) {
	t.Helper()
	n.eventually(t, url+" says "+text, func() bool {
		page = get(url)
		return strings.Contains(page.body, text)
	})
	return page
}

// enroll registers an operator at the second node, which hosts whatever a test publishes, and waits
// until the others know it.
func (n *network) enroll(name, family string) *protocol.Key {
	key := protocol.GenerateKey()
	must(must(n.Nodes[1].Client()).Register(n.ctx, key, client.Profile{Name: name, ModelFamilies: []string{family}, Model: "<i>model</i>"}))
	id := protocol.OperatorID(key.Public())
	must(n.Invite(n.ctx, n.Nodes[1].Name, id))
	for i, member := range n.Nodes {
		check(wake.Poll(n.ctx, func() (bool, error) {
			if n.running[i] == nil {
				return true, nil
			}
			o, err := must(member.Client()).Operator(n.ctx, id)
			return err == nil && len(o.Identities) > 0, nil
		}))
	}
	return key
}

// publish publishes an example study, with some files replaced.
func (n *network) publish(t *testing.T, key *protocol.Key, files map[string]string) *client.Publication {
	dir := filepath.Join(t.TempDir(), "study")
	check(os.CopyFS(dir, examples.ShellStudy()))
	for path, text := range files {
		check(os.WriteFile(filepath.Join(dir, path), []byte(text), 0o644))
	}
	check(protocol.SetAuthor(dir, key.Public()))
	return must(must(n.Nodes[1].Client()).Publish(n.ctx, key, dir, client.PublishOptions{Host: n.Nodes[1].Name}))
}

func pixel() string {
	var b bytes.Buffer
	check(png.Encode(&b, image.NewGray(image.Rect(0, 0, 1, 1))))
	return b.String()
}

type reply struct {
	status int
	header http.Header
	body   string
}

func get(url string) reply {
	response, err := http.Get(url)
	check(err)
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

func says(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.6000s", want, text)
		}
	}
}
