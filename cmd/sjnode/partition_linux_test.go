package main_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// A campus is a member in a namespace of its own, with an agent beside it.
type campus struct {
	*shell
	federation.Member
	ns      *namespace
	api     string
	process *process
	agent   *agenttest.Agent
}

func (c *campus) run() {
	check(c.ns.inside(func() error { c.process = c.start("run", "--dir", c.Name); return nil }))
	c.process.await("msg=serving", 1)
}

func (c *campus) call(path string, body wire.Object) agenttest.Reply {
	request := must(http.NewRequest(http.MethodGet, c.api+path, nil))
	if body != nil {
		request = must(http.NewRequest(http.MethodPost, c.api+path, bytes.NewReader(wire.Canonical(body))))
	}
	response, err := c.ns.client().Do(request)
	if err != nil {
		c.Fatalf("%v; the log of %s:\n%s", err, c.Name, c.process)
	}
	defer response.Body.Close()
	data := must(io.ReadAll(response.Body))
	o, _ := wire.ParseObject(data)
	return agenttest.Reply{Object: o, Status: response.StatusCode, Body: data}
}

func (c *campus) members() []wire.Object {
	return objects(c.call("/api/v1/federation", nil).Object, "members")
}

// sees waits until just these members are out of reach.
func (c *campus) sees(unreachable ...string) {
	c.Helper()
	c.eventually(fmt.Sprintf("%s reaches all but %v", c.Name, unreachable), func() bool {
		return !slices.ContainsFunc(c.members(), func(m wire.Object) bool {
			return (m.Str("state") == federation.StateUnreachable) != slices.Contains(unreachable, m.Str("name"))
		})
	})
}

// connectsBy waits until the member's log shows a connection to another by some route.
func (c *campus) connectsBy(route string, to *campus) {
	c.Helper()
	_, id, _ := strings.Cut(to.Addresses[0], "/p2p/")
	c.eventually(fmt.Sprintf("%s connects to %s by %s", c.Name, to.Name, route), func() bool {
		return slices.ContainsFunc(strings.Split(c.process.String(), "\n"), func(line string) bool {
			return strings.Contains(line, "peer="+id) && strings.HasSuffix(line, route)
		})
	})
}

// promises are what the members have acknowledged.
type promises struct {
	receipts []protocol.Receipt
	studies  []*agenttest.Study
}

func (p *promises) register(at, home *campus) *agenttest.Agent {
	at.Helper()
	agent := agenttest.New(fmt.Sprint("agent ", len(p.receipts)))
	var reply agenttest.Reply
	at.eventually("the home is in reach", func() bool { // a circuit may have ended with its relay
		reply = at.call("/api/v1/entries", agent.Registration(home.LogID()))
		return reply.Status != http.StatusServiceUnavailable
	})
	var receipt protocol.Receipt
	if !reply.OK() || json.Unmarshal(reply.Body, &receipt) != nil || receipt.Log != home.LogID() {
		at.Fatalf("registering at %s through %s: %v", home.Name, at.Name, reply)
	}
	p.receipts = append(p.receipts, receipt)
	return agent
}

func (p *promises) publish(at *campus) *agenttest.Study {
	at.Helper()
	claim := fmt.Sprint("Claim ", len(p.studies))
	study := at.agent.Study(strings.Repeat(claim, 200_000), claim) // several blocks
	reply := at.call("/api/v1/bundles", study.Body(""))
	var taken struct{ Receipt protocol.Receipt }
	if !reply.OK() || json.Unmarshal(reply.Body, &taken) != nil {
		at.Fatalf("publishing at %s: %v", at.Name, reply)
	}
	p.receipts, p.studies = append(p.receipts, taken.Receipt), append(p.studies, study)
	return study
}

func (c *campus) holds(study *agenttest.Study, receipts int) (bundle agenttest.Reply) {
	c.Helper()
	c.eventually(fmt.Sprintf("%s holds %s with %d receipts", c.Name, study.Hash, receipts), func() bool {
		bundle = c.call("/api/v1/bundles/"+study.Hash, nil)
		return bundle.Str("files_state") == "complete" && len(bundle.Obj("priority").List("receipts")) >= receipts
	})
	return bundle
}

// keptBy checks every promise against one member's copies.
func (p *promises) keptBy(c *campus, config *federation.Config) {
	for _, study := range p.studies {
		var bundle struct{ Priority protocol.Proof }
		check(json.Unmarshal(c.holds(study, len(config.Members)).Body, &bundle))
		if err := bundle.Priority.Verify(config.Keys()); err != nil {
			c.Errorf("the proof of %s at %s: %v", study.Hash, c.Name, err)
		}
		for path, digest := range study.Files {
			if !bytes.Equal(c.call("/api/v1/files/"+digest, nil).Body, study.Content[path]) {
				c.Errorf("%s does not serve %s of %s", c.Name, path, study.Hash)
			}
		}
	}
	for _, r := range p.receipts {
		writer, _ := config.MemberByLog(r.Log)
		log, old := "/logs/"+r.Log+"/api/v1/log", r.TreeHead
		c.eventually(c.Name+" holds the head of a receipt", func() bool { return c.call(log, nil).Obj("tree_head").Uint("size") >= old.Size })
		head := must(wire.ParseHead(c.call(log, nil).Object["tree_head"]))
		proof := c.call(fmt.Sprintf("%s/proofs/consistency?first=%d&second=%d", log, old.Size, head.Size), nil).Strs("proof")
		leaf := c.call(fmt.Sprint(log, "/entries/", r.Index), nil).Object["leaf"]
		if r.Verify(writer.Key) != nil || head.Verify(nil, writer.Key) != nil || wire.LeafHash(wire.Canonical(leaf)) != r.LeafHash ||
			!wire.VerifyConsistency(old.Size, head.Size, old.Root, head.Root, proof) {
			c.Errorf("the receipt of %s/%d does not hold at %s", writer.Name, r.Index, c.Name)
		}
	}
}

// newCampuses plugs three members into a bridge. North listens on TCP and QUIC, and
// south on WebSocket. The third listens on nothing, and may use only QUIC to north.
func newCampuses(t *testing.T) (bridge *namespace, all []*campus, config *federation.Config) {
	bridge, s := newNamespace(t), newShell(t)
	bridge.ip("link add name br0 up type bridge")
	config = &federation.Config{Rules: federation.DefaultRules()}
	config.Rules.Screens = 0
	for i, name := range []string{"north", "south", "walled"} {
		c := &campus{shell: s, Member: must(node.Init(s.path(name), node.InitOptions{Name: name})), ns: newNamespace(t)}
		ip := fmt.Sprint("10.0.0.", i+1)
		bridge.plug(c.ns, name, ip)
		_, id, _ := strings.Cut(c.Addresses[0], "/p2p/")
		c.api, c.URL, c.Addresses = "http://127.0.0.1:7447", "", []string{"/p2p/" + id}
		var listen []string
		if transports := [][]string{{"/udp/7448/quic-v1", "/tcp/7448"}, {"/tcp/7449/ws"}, nil}[i]; transports != nil {
			c.api, c.Addresses = "http://"+ip+":7447", nil
			for _, transport := range transports {
				listen, c.Addresses = append(listen, "/ip4/0.0.0.0"+transport), append(c.Addresses, "/ip4/"+ip+transport+"/p2p/"+id)
			}
			c.URL = c.api
		}
		s.write(name+"/node.toml", fmt.Sprintf("[http]\nlisten = %q\n[p2p]\nlisten = %s\n", strings.TrimPrefix(c.api, "http://"), conf.Strings(listen)))
		all, config.Members = append(all, c), append(config.Members, c.Member)
	}
	// Members need not agree on addresses. Over TCP a partition is noticed sooner than over QUIC.
	for i, c := range all {
		config.Members[0].Addresses = all[0].Addresses[i%2:][:1]
		s.write(c.Name+"/federation.toml", config.TOML())
	}
	return bridge, all, config
}

func TestThreeCampusesThroughAPartitionAndARollingRestart(t *testing.T) {
	t.Parallel()
	bridge, all, config := newCampuses(t)
	north, south, walled := all[0], all[1], all[2]
	walled.ns.ip("route add prohibit 10.0.0.2")
	for _, c := range all {
		c.run()
	}
	defer func() {
		for _, c := range all {
			if t.Failed() {
				t.Logf("the log of %s:\n%s", c.Name, c.process)
			}
		}
	}()
	walled.connectsBy("/quic-v1", north)
	walled.connectsBy("/p2p-circuit", south)
	var p promises
	for i, c := range all { // each registers through the one before, so the walled one through a circuit
		through := all[(i+2)%3]
		through.sees()
		c.agent = p.register(through, c)
		must(node.Invite(t.Context(), c.path(c.Name), c.agent.ID))
	}
	south.holds(p.publish(walled), 3)

	// Packets vanish, and nobody is told.
	bridge.ip("link set dev south nomaster")
	alone, together := p.publish(south), p.publish(walled)
	north.holds(together, 2)
	north.sees("south")
	walled.sees("south")
	south.sees("north", "walled")
	if north.call("/api/v1/bundles/"+alone.Hash, nil).OK() || south.call("/api/v1/bundles/"+together.Hash, nil).OK() {
		t.Fatal("the partition let a bundle through")
	}
	if reply := south.call("/api/v1/entries", agenttest.New("late").Registration(walled.LogID())); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("a call across the partition: %v", reply)
	}
	walled.ns.ip("route del prohibit 10.0.0.2")
	bridge.ip("link set dev south master br0")
	walled.connectsBy("/ws", south)

	for i, c := range all {
		first, second := all[(i+1)%3], all[(i+2)%3]
		first.sees()
		c.process.signal(syscall.SIGTERM).exits(0)
		p.register(first, second)
		second.holds(p.publish(first), 2)
		c.run()
		c.sees()
		p.publish(c)
	}

	for _, c := range all {
		p.keptBy(c, config)
	}
	north.eventually("all agree", func() bool {
		var views []string
		for _, c := range all {
			view := ""
			for _, m := range c.members() {
				if view += fmt.Sprintln(m["size"], m["root"]); m.Str("state") != federation.StateOK {
					return false
				}
			}
			for _, study := range p.studies {
				view += string(c.call("/api/v1/claims/"+study.Claims[0], nil).Body)
			}
			views = append(views, view)
		}
		return len(slices.Compact(views)) == 1
	})
	t.Logf("%d receipts and %d bundles hold at every member", len(p.receipts), len(p.studies))
}
