package protocol_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/vectors"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/node"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/testnet"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestReferenceReceipts(t *testing.T) {
	var ledger struct {
		Log struct {
			Log string
			Key string `json:"public_key"`
		}
		Receipts []protocol.Receipt
	}
	vectors.Load(t, "ledgers/honest.json", &ledger)
	if len(ledger.Receipts) == 0 || protocol.LogID(ledger.Log.Key) != ledger.Log.Log {
		t.Fatalf("%d receipts, of %s", len(ledger.Receipts), ledger.Log.Log)
	}
	stranger := protocol.GenerateKey().Public()
	for _, r := range ledger.Receipts {
		if err := r.Verify(ledger.Log.Key); err != nil || r.Time().IsZero() {
			t.Errorf("entry %d, of %v: %v", r.Index, r.Time(), err)
		}
		if r.Verify(stranger) == nil || r.Verify("") == nil {
			t.Errorf("entry %d verifies under another key", r.Index)
		}
	}
}

// realProofs publishes two bundles in a federation of three, and returns their
// proofs with the members' keys.
func realProofs(t *testing.T) (proofs []protocol.Proof, keys []string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	rules := federation.DefaultRules()
	rules.Screens = 0
	network := must(testnet.Create(t.TempDir(), testnet.CreateOptions{Nodes: 3, Rules: &rules}))
	for _, n := range network.Nodes {
		defer must(node.Start(n.Dir, node.Options{})).Close()
	}
	check(network.WaitConnected(ctx))
	api, key, dir := must(network.Nodes[0].Client()), protocol.GenerateKey(), t.TempDir()
	must(api.Register(ctx, key, client.Profile{Name: "Tester", ModelFamilies: []string{"claude"}}))
	must(network.Invite(ctx, "a", protocol.OperatorID(key.Public())))
	check(os.CopyFS(dir, examples.Study()))
	check(protocol.SetAuthor(dir, key.Public()))
	for seed := range 2 {
		check(os.WriteFile(dir+"/code/seed", fmt.Append(nil, seed), 0o644))
		p := must(api.Publish(ctx, key, dir, client.PublishOptions{}))
		check(wake.Poll(ctx, func() (bool, error) {
			b, err := api.Bundle(ctx, p.Bundle)
			done := err == nil && len(b.Priority.Receipts) == 3 && b.Priority.Seal != nil
			if done {
				proofs = append(proofs, b.Priority)
			}
			return done, nil
		}))
	}
	return proofs, network.Federation.Keys()
}

// tamper changes each value under v in turn, removes each member and item, and
// calls try while each change stands.
func tamper(at string, v any, set func(any), try func(change string)) {
	defer set(v)
	switch v := v.(type) {
	case wire.Object:
		for _, name := range v.Names() {
			tamper(at+"/"+name, v[name], func(x any) { v[name] = x }, try)
			if set(v.Without(name)); v[name] != 0.0 || strings.Contains(at, "/leaf") { // outside a leaf, no number reads as 0
				try(at + "/" + name + " removed")
			}
			set(v)
		}
	case []any:
		for i := range v {
			tamper(fmt.Sprint(at, "/", i), v[i], func(x any) { v[i] = x }, try)
			set(slices.Delete(slices.Clone(v), i, i+1))
			try(fmt.Sprint(at, "/", i, " removed"))
			set(v)
		}
	case float64:
		for _, other := range []float64{v - 1, v + 1} {
			set(other)
			try(fmt.Sprint(at, " = ", other))
		}
	case string:
		// The last digit, so that most values keep their shape.
		i, digit := strings.LastIndexAny(v, "0123456789"), "0"
		if i < 0 || v[i] == '0' {
			i, digit = max(i, 0), "1"
		}
		set(v[:i] + digit + v[i+1:])
		try(at + " changed")
	}
}

func TestProof(t *testing.T) {
	proofs, keys := realProofs(t)
	proof, other := proofs[0], proofs[1]
	check(proof.Verify(keys))
	check(other.Verify(keys))

	t.Run("every field is checked", func(t *testing.T) {
		tree, tries := must(wire.Parse(must(json.Marshal(proof)))), 0
		valid := func() bool {
			var p protocol.Proof
			return json.Unmarshal(wire.Canonical(tree), &p) == nil && p.Verify(keys) == nil
		}
		tamper("", tree, func(v any) { tree = v }, func(change string) {
			// The latest receipt bears on neither time, and the rest is a proof still.
			if tries++; valid() != (change == "/receipts/2 removed") && !tied(proof, change) {
				t.Errorf("%s: valid = %v", change, valid())
			}
		})
		if tries < 200 || !valid() {
			t.Errorf("after %d changes, all undone, valid = %v", tries, valid())
		}
	})

	t.Run("true receipts in the wrong place", func(t *testing.T) {
		for name, change := range map[string]func(*protocol.Proof){
			"another entry":           func(p *protocol.Proof) { p.Entry = other.Entry },
			"another seal":            func(p *protocol.Proof) { p.Seal = other.Seal },
			"the entry as its seal":   func(p *protocol.Proof) { p.Seal = &proof.Entry },
			"another entry's receipt": func(p *protocol.Proof) { p.Receipts[2] = other.Receipts[2] },
			"latest first":            func(p *protocol.Proof) { slices.Reverse(p.Receipts) },
			"a log corroborates itself": func(p *protocol.Proof) {
				p.Receipts, p.Corroborated = []protocol.Receipt{p.Receipts[0], p.Receipts[0]}, &p.Claimed
			},
		} {
			p := proof
			p.Receipts = slices.Clone(p.Receipts)
			if change(&p); p.Verify(keys) == nil {
				t.Errorf("%s: it verifies", name)
			}
		}
	})

	t.Run("every member's key is needed", func(t *testing.T) {
		for i := range keys {
			if err := proof.Verify(slices.Delete(slices.Clone(keys), i, i+1)); err == nil || !strings.Contains(err.Error(), "not a member") {
				t.Errorf("without key %d: %v", i, err)
			}
		}
	})
}

// tied reports whether a change removes a receipt that the last one, being of the
// same millisecond, can stand in for.
func tied(p protocol.Proof, change string) bool {
	for i, r := range p.Receipts[:2] {
		if change == fmt.Sprint("/receipts/", i, " removed") && r.Time().Equal(p.Receipts[2].Time()) {
			return true
		}
	}
	return false
}
