package scenario

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing/synctest"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/credit"
	"github.com/sjnode/sjnode/internal/wire"
)

// A person is an operator, with the agent that chooses for it.
type person struct {
	*agenttest.Agent
	world                      *world
	group                      *group
	chooser                    Agent
	name, organization, family string
	home                       *node
	joined                     time.Duration
	registered                 bool

	random               *rand.Rand // for what happens to it; its agent has another
	asks, writes, audits arrivals
	lastCall             time.Time
	job                  *assignment
	jobs                 map[string]*assignment // all that it has had

	// As the observer has it at the end, if it knows the operator.
	reputation float64
	nectar     float64
	rated      bool
	level      int // of the qualification test
}

// join adds an agent to a group. Families and organizations are dealt out in turn, and each home gets one of every family.
func (w *world) join(g *group) error {
	if err := w.interrupted(); err != nil {
		return err
	}
	i := w.members[g]
	w.members[g]++
	families, homes := g.Families, w.among(g.Homes)
	if len(families) == 0 {
		families = w.Families
	}
	if len(homes) == 0 { // none of its own has joined yet
		homes = w.among(nil)
	}
	name := fmt.Sprint(g.Name, "_", i+1)
	p := &person{
		Agent: agenttest.New(fmt.Sprint("agent ", w.seed, " ", name)), world: w, group: g, name: name, organization: name, joined: w.now, jobs: map[string]*assignment{},
		family: families[i%len(families)], home: homes[i/len(families)%len(homes)], random: w.chance.For("luck", name),
		asks:   newArrivals(w.chance.For("asks", name), g.AsksPerDay, w.now),
		writes: newArrivals(w.chance.For("writes", name), g.StudiesPerDay, w.now),
		audits: newArrivals(w.chance.For("audits", name), g.AuditsPerDay, w.now),
	}
	if g.Orgs > 0 {
		p.organization = fmt.Sprint(g.Name, "-", i%g.Orgs+1, ".example")
	}
	p.chooser = w.behaviours[g.Behaviour](&Self{
		ID: p.ID, Name: name, Group: g.Name, Organization: p.organization, ModelFamily: p.family, Options: g.Options, Random: w.chance.For("agent", name), person: p,
	})
	w.people, w.byID[p.ID] = append(w.people, p), p
	return p.register()
}

// among returns the members with some names, or all if there are no names.
func (w *world) among(names []string) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool {
		return n.retired && len(names) == 0 || len(names) > 0 && !slices.Contains(names, n.name)
	})
}

func (p *person) registration(home *node) wire.Object {
	return wire.Object{
		"entry": p.Key.Signed(wire.Object{"type": "key", "key": p.Key.Public(), "name": p.name, "model_families": []any{p.family}}),
		"home":  p.Key.Signed(wire.Object{"type": "x_home", "operator": p.ID, "log": home.log}),
	}
}

// register gets the operator an identity and its credit. If its home will not, the next step tries again.
func (p *person) register() error {
	if !p.home.serving() {
		return nil
	}
	steps := []request{{"/api/v1/entries", p.registration(p.home)}, {"/admin/invitations", wire.Object{"operator": p.ID}}}
	if p.group.Orgs > 0 {
		steps[1] = request{"/api/v1/entries", agenttest.Entry(p.Key.Signed(wire.Object{"type": "identity", "kind": "domain", "operator": p.ID, "domain": p.organization}))}
	}
	if p.group.Credit > 0 {
		steps = append(steps, request{"/admin/grants", wire.Object{"operator": p.ID, "amount": float64(p.group.Credit), "reference": "scenario"}})
	}
	for _, step := range steps {
		if reply := post(p.home.Local, step.route, step.body); !reply.OK() {
			return p.refused("register", p.home, reply)
		}
	}
	p.registered = true
	return nil
}

type request struct {
	route string
	body  wire.Object
}

// post makes a call, and lets the nodes come to rest.
func post(handler http.Handler, route string, body wire.Object) agenttest.Reply {
	defer synctest.Wait()
	return agenttest.Do(handler, route, body)
}

// reach returns the nodes that an agent can use, its home first. It is on its home's side of a partition.
func (p *person) reach() (nodes []*node) {
	w := p.world
	for i, first := 0, slices.Index(w.nodes, p.home); i < len(w.nodes); i++ {
		if n := w.nodes[(first+i)%len(w.nodes)]; n.serving() && w.net.Side[n.peer] == w.net.Side[p.home.peer] {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// call tries some nodes in turn, as a client does, until one is not unavailable. It returns the one that took
// the call, or nil.
func (p *person) call(what string, nodes []*node, sign func(*node) request) (taker *node, reply agenttest.Reply, err error) {
	if len(nodes) == 0 {
		p.world.refusals = append(p.world.refusals, refusal{p.world.now, p, what, "", "unreachable"})
	}
	for _, n := range nodes {
		r := sign(n)
		if reply = post(n.Public, r.route, r.body); reply.OK() {
			return n, reply, nil
		}
		if err = p.refused(what, n, reply); reply.Status != http.StatusServiceUnavailable && reply.Str("code") != string(wire.CodeStale) {
			break
		}
	}
	return nil, reply, err
}

// refused notes a refusal. One that no scenario should cause ends the run, whose figures would be wrong.
func (p *person) refused(what string, n *node, reply agenttest.Reply) error {
	switch code := wire.Code(reply.Str("code")); {
	case reply.Status == http.StatusInternalServerError, code == "", code == wire.CodeBadRequest, code == wire.CodeInvalidEntry, code == wire.CodeInvalidBundle:
		return fmt.Errorf("node %s failed a call by %s to %s: %v", n.name, p.name, what, reply)
	default:
		p.world.refusals = append(p.world.refusals, refusal{p.world.now, p, what, n.name, string(code)})
		return nil
	}
}

// signedCall gives each call a time of its own, since a request works once.
func (p *person) signedCall(callType string, members wire.Object) wire.Object {
	if p.lastCall = p.lastCall.Add(time.Millisecond); time.Now().After(p.lastCall) {
		p.lastCall = time.Now()
	}
	return p.Call(callType, p.lastCall, members.With("model_family", p.family)).Obj("entry")
}

// account adds up the operator's credit in the books of the members, running or not. A retired one's is lost.
func (p *person) account() (sum credit.Account) {
	for _, n := range p.world.among(nil) {
		a, _ := credit.AccountOf(n.state, p.ID) // memory does not fail
		sum.Balance, sum.Held = sum.Balance+a.Balance, sum.Held+a.Held
	}
	return sum
}

func (p *person) allied(other *person) bool {
	return p.group.ring() != "" && p.group.ring() == other.group.ring()
}
