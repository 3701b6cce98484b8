package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

const patience = time.Minute

var salt = strings.Repeat("5", 64)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A cluster is real nodes: libp2p on loopback, and badger on disk.
type cluster struct {
	*testing.T
	net     *testnet.Testnet
	members []*member
}

type member struct {
	*node.Node // nil while it is stopped
	c          *cluster
	name, dir  string
	log        string
}

// newCluster creates the nodes, and starts none. Each pair of settings replaces a
// line of every node.toml.
func newCluster(t *testing.T, nodes, screens int, settings ...string) *cluster {
	t.Parallel()
	rules := federation.DefaultRules()
	rules.Qualification, rules.ImportanceEdition = federation.QualificationOff, 0 // so that an idle verifier gets no job
	rules.Screens = screens
	rules.CanaryOneIn = 0 // so that a round has the same jobs every time
	c := &cluster{T: t, net: must(testnet.Create(t.TempDir(), testnet.CreateOptions{Nodes: nodes, Rules: &rules}))}
	for _, n := range c.net.Nodes {
		path := filepath.Join(n.Dir, "node.toml")
		before := string(must(os.ReadFile(path)))
		after := strings.NewReplacer(settings...).Replace(before)
		if len(settings) > 0 && after == before {
			t.Fatal("the settings changed nothing")
		}
		check(os.WriteFile(path, []byte(after), 0o600))
		m := &member{c: c, name: n.Name, dir: n.Dir, log: n.Log}
		c.members = append(c.members, m)
		t.Cleanup(m.stop)
	}
	return c
}

func (c *cluster) start(members ...*member) {
	for _, m := range members {
		m.Node = must(node.Start(m.dir, node.Options{}))
	}
}

func (c *cluster) up() {
	c.start(c.members...)
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	check(c.net.WaitConnected(ctx))
}

func (m *member) stop() {
	if m.Node != nil {
		if err := m.Close(); err != nil {
			m.c.Error(err)
		}
		m.Node = nil
	}
}

// link cuts or mends the links between one member and some others.
func (m *member) link(connected bool, others ...*member) {
	for _, other := range others {
		m.Host().SetBlocked(other.Host().ID(), !connected)
		other.Host().SetBlocked(m.Host().ID(), !connected)
	}
}

// addPeer lists a member that is only a libp2p host. Call it before any starts.
func (c *cluster) addPeer(name string, key *wire.Key) *gossip.Host {
	host := must(gossip.New(gossip.Options{Seed: key.Derive("peer"), Listen: []string{"/ip4/127.0.0.1/tcp/0"}}))
	c.Cleanup(func() { host.Close() })
	c.net.Federation.Members = append(c.net.Federation.Members, federation.Member{Name: name, Key: key.Public(), Addresses: host.Addrs()})
	check(os.WriteFile(filepath.Join(c.net.Dir, "federation.toml"), []byte(c.net.Federation.TOML()), 0o600))
	return host
}

// until waits for lacking to return "", and fails with what it last said.
func (c *cluster) until(lacking func() string) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), patience)
	defer cancel()
	var reason string
	if wake.Poll(ctx, func() (bool, error) { reason = lacking(); return reason == "", nil }) != nil {
		c.Fatal(reason)
	}
}

func (m *member) do(path string, body wire.Object) agenttest.Reply {
	return agenttest.Do(m.Core().Public, path, body)
}

func (m *member) get(path string) agenttest.Reply { return m.do(path, nil) }

func (m *member) must(path string, body wire.Object) agenttest.Reply {
	m.c.Helper()
	reply := m.do(path, body)
	if !reply.OK() {
		m.c.Fatalf("%s at %s: %v", path, m.name, reply)
	}
	return reply
}

func (m *member) enroll(name string) *agenttest.Agent {
	m.c.Helper()
	a := agenttest.New(name)
	m.must("/api/v1/entries", a.Registration(m.log))
	must(node.Invite(m.c.Context(), m.dir, a.ID))
	return a
}

// job waits for one: a host that is slow to answer is passed over.
func (m *member) job(verifier *agenttest.Agent, family string) (job agenttest.Reply) {
	m.c.Helper()
	m.c.until(func() string {
		if job = m.must("/api/v1/jobs", verifier.Call("job_request", time.Now(), wire.Object{"model_family": family}).Obj("entry")); !job.Has("kind") {
			return "there is no job: " + string(job.Body)
		}
		return ""
	})
	return job
}

// serves waits until the member has all of a study, with so many receipts, and
// returns its verified proof.
func (m *member) serves(s *agenttest.Study, receipts int) *protocol.Proof {
	m.c.Helper()
	var reply agenttest.Reply
	m.c.until(func() string {
		if reply = m.get("/api/v1/bundles/" + s.Hash); reply.Str("files_state") != "complete" || len(reply.Obj("priority").List("receipts")) < receipts {
			return fmt.Sprintf("at %s: %v", m.name, reply)
		}
		return ""
	})
	for path, digest := range s.Files {
		if got := m.must("/api/v1/files/"+digest, nil).Body; string(got) != string(s.Content[path]) {
			m.c.Errorf("%s at %s is %q", path, m.name, got)
		}
	}
	var b struct{ Priority protocol.Proof }
	check(json.Unmarshal(reply.Body, &b))
	if err := b.Priority.Verify(m.c.net.Federation.Keys()); err != nil {
		m.c.Errorf("the proof at %s: %v", m.name, err)
	}
	return &b.Priority
}

// heads returns the member's copy of every log's head.
func (m *member) heads() (heads string) {
	for _, log := range m.Core().Ledger.Logs() {
		heads += fmt.Sprintln(log.Head().Size, log.Head().Root)
	}
	return heads
}

// settle waits until every member holds the same heads, with nothing left to file
// or to cross-log.
func (c *cluster) settle() {
	c.Helper()
	c.until(func() string {
		before := c.members[0].heads()
		for _, m := range c.members {
			check(m.Core().Record.CatchUp(c.Context()))
			if must(m.Core().Ledger.CrossLog(c.Context())) || m.heads() != before {
				return fmt.Sprintf("%s has\n%sand %s had\n%s", m.name, m.heads(), c.members[0].name, before)
			}
		}
		return ""
	})
}

// agree returns the answer that every member gives.
func (c *cluster) agree(path string) (first agenttest.Reply) {
	c.Helper()
	c.settle()
	c.until(func() string {
		first = c.members[0].get(path)
		for _, m := range c.members {
			if reply := m.get(path); !reply.OK() || string(reply.Body) != string(first.Body) {
				return fmt.Sprintf("%s is %v\nand at %s %v", path, first, m.name, reply)
			}
		}
		return ""
	})
	return first
}
