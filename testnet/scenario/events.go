package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

var repeats = []string{"every", "times"}

// eventKinds has the keys of each kind, besides "do" and "at".
var eventKinds = map[string]struct{ needs, takes []string }{
	"partition":  {[]string{"sides"}, repeats},
	"heal":       {nil, repeats},
	"crash":      {[]string{"node"}, repeats},
	"restart":    {[]string{"node"}, repeats},
	"skew":       {[]string{"node", "by"}, repeats},
	"fork":       {[]string{"node"}, nil},
	"retire":     {[]string{"node"}, []string{"successor"}},
	"add_node":   {[]string{"node"}, nil},
	"add_agents": {[]string{"agents"}, append([]string{"count"}, repeats...)},
	"race":       {[]string{"rivals"}, append([]string{"lead"}, repeats...)},
}

// An idle event is one that can do nothing as things stand. The run goes on, and its table says why.
type idle string

func (i idle) Error() string { return string(i) }

// moments returns what one occurrence of an event does.
func (w *world) moments(e *event, at time.Duration) []moment {
	happen := func(at time.Duration, detail string, do func() error) moment {
		return moment{at, func() error {
			w.pull()
			var why idle
			if err := do(); err != nil && !errors.As(err, &why) {
				return fmt.Errorf("%s: %w", e.Do, err)
			}
			w.events = append(w.events, happening{at, e.Do, detail, string(why)})
			w.settle()
			return w.readFeeds()
		}}
	}
	if e.Do != "race" {
		return []moment{happen(at, e.detail(), func() error { return w.carryOut(e) })}
	}
	r := new(race)
	return []moment{
		happen(at, e.Rivals[0], func() error { return w.enter(r, e.Rivals[0]) }),
		happen(at+e.Lead.Duration, e.Rivals[1], func() error { return w.enter(r, e.Rivals[1]) }),
	}
}

func (e *event) detail() string {
	switch e.Do {
	case "partition":
		var sides []string
		for _, side := range e.Sides {
			sides = append(sides, strings.Join(side, " "))
		}
		return strings.Join(sides, " | ")
	case "skew":
		return e.Node + " by " + conf.FormatSpan(e.By.Duration)
	case "add_agents":
		return fmt.Sprint(e.Agents, " by ", e.Count)
	}
	return e.Node
}

func (w *world) carryOut(e *event) (err error) {
	n := w.node(e.Node)
	switch e.Do {
	case "partition", "heal":
		sides := map[string]int{} // nodes that are not named make one more
		for i, side := range e.Sides {
			for _, name := range side {
				sides[w.node(name).peer] = i + 1
			}
		}
		w.partition(sides)
	case "crash":
		if n.Core == nil {
			return idle("it is down already")
		}
		w.stop(n)
		w.net.Change(func() {})
	case "restart":
		w.stop(n)
		return w.start(n)
	case "skew":
		n.skew.Store(int64(e.By.Duration))
		w.skewed = w.skewed || e.By.Duration != 0
		w.net.Change(func() {}) // so that the others read its clock
	case "fork":
		return w.fork(n)
	case "retire":
		return w.retire(n, e.Successor)
	case "add_node":
		return w.addNodes(e.Node)
	case "add_agents":
		for range e.Count {
			err = cmp.Or(err, w.join(w.group(e.Agents)))
		}
	}
	return err
}

// fork has a node sign one history for half of its peers, go back to a copy of its databases, and sign
// another for the rest.
func (w *world) fork(n *node) error {
	sides := w.sides()
	peers := slices.DeleteFunc(slices.Clone(w.nodes), func(p *node) bool { return p == n || !p.serving() || sides[p.peer] != sides[n.peer] })
	if !n.serving() || len(peers) == 0 {
		return idle("it is not signing, or reaches no other node")
	}
	w.stop(n)
	state, stateErr := copyOf(n.state)
	record, recordErr := copyOf(n.record)
	if err := errors.Join(stateErr, recordErr); err != nil {
		return err
	}
	var refused error
	for i, half := range [][]*node{peers[:(len(peers)+1)/2], peers[(len(peers)+1)/2:]} {
		if w.stop(n); i == 1 {
			n.state, n.record = state, record
		}
		shown := w.sides()
		for _, p := range append(slices.Clone(half), n) {
			shown[p.peer] = -1 - i
		}
		w.partition(shown)
		if err := w.start(n); err != nil {
			return err
		}
		w.settle()
		stranger := &person{Agent: agenttest.New(fmt.Sprint("stranger ", w.seed, n.name, i)), world: w, family: w.Families[0], name: "stranger"}
		if reply := post(n.Public, "/api/v1/entries", stranger.registration(n)); !reply.OK() {
			refused = idle("it would not sign: " + reply.Str("code"))
		}
		w.settle()
	}
	w.partition(sides)
	return refused
}

func copyOf(store kv.Store) (kv.Store, error) {
	other := kv.NewMemory()
	var failed error
	err := store.Scan("", "", func(key string, value []byte) bool {
		failed = other.Commit(map[string][]byte{key: append([]byte{}, value...)})
		return failed == nil
	})
	return other, errors.Join(err, failed)
}

// retire gives a member an until line: the one that another member suggests, or else that one's copy of its head.
func (w *world) retire(n *node, successor string) error {
	i := slices.IndexFunc(w.nodes, func(other *node) bool { return other != n && other.serving() })
	switch heir := w.node(successor); {
	case n.retired || i < 0:
		return idle("it is retired already, or no other node is serving")
	case heir != nil && heir.retired:
		return idle("its successor is retired")
	}
	var seen client.Federation
	if err := w.nodes[i].get("/api/v1/federation", &seen); err != nil {
		return err
	}
	members, place := slices.Clone(w.config.Members), slices.Index(w.nodes, n)
	until := &federation.Until{Size: seen.Members[place].Size, Root: cmp.Or(seen.Members[place].Root, wire.EmptyRoot)}
	if line := seen.Members[place].SuggestedUntil; line != "" {
		if err := conf.Decode("the suggestion", []byte(line), &struct {
			Until *federation.Until `toml:"until"`
		}{until}); err != nil {
			return err
		}
	}
	members[place].Until, members[place].Successor, n.retired = until, successor, true
	w.stop(n)
	defer time.Sleep(retryWait) // each node rebuilds its record, and which of its workers meet that is chance
	return w.reload(members)
}
