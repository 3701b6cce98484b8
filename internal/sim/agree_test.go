package sim

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// audited is the collusion audit, which speaks of every study.
const audited = "/api/v1/collusion?all=true"

// routes returns where the record speaks of some studies and their authors.
func routes(studies ...*agenttest.Study) (paths []string) {
	for _, s := range studies {
		paths = append(paths, "/api/v1/operators/"+s.Author.ID, "/api/v1/bundles/"+s.Hash)
		for _, claim := range s.Claims {
			paths = append(paths, "/api/v1/claims/"+claim)
		}
	}
	return append(append(paths, audited), ranked...)
}

// withoutHeads drops what may rightly differ: a retired log's receipts are under
// whichever later head each node holds.
func withoutHeads(v any) any {
	switch v := v.(type) {
	case wire.Object:
		delete(v, "tree_head")
		delete(v, "inclusion_proof")
		for _, member := range v {
			withoutHeads(member)
		}
	case []any:
		for _, item := range v {
			withoutHeads(item)
		}
	}
	return v
}

func (m *machine) answer(path string) string {
	reply := m.get(path)
	return fmt.Sprint(reply.Status, " ", string(wire.Canonical(withoutHeads(reply.Without("board"))))) // which is no part of the record
}

func (w *world) up() (machines []*machine) {
	for _, m := range w.machines {
		if m.Core != nil {
			machines = append(machines, m)
		}
	}
	return machines
}

// sizes describes every copy of every log, or says which two differ.
func (w *world) sizes() (all, difference string) {
	up := w.up()
	for _, listed := range w.config.Members {
		first := up[0].view(listed.Name)
		for _, m := range up {
			if view := m.view(listed.Name); view.Str("root") != first.Str("root") || view.Str("state") == "behind" {
				return "", fmt.Sprintf("the log of %s is %v at %s, and %v at %s", listed.Name, first.Without("public_key"), up[0].name, view.Without("public_key"), m.name)
			}
		}
		all += first.Str("root")
	}
	return all, ""
}

// agree waits until the running machines hold the same logs, those have stopped
// growing, and every machine gives the same answers. It returns the answers.
func (w *world) agree(paths []string, also ...func() string) map[string]string {
	w.t.Helper()
	answers, before := map[string]string{}, ""
	w.until(func() string {
		sizes, difference := w.sizes()
		if still := sizes == before; difference != "" || !still {
			before = sizes
			return "the logs are moving: " + difference
		}
		for _, lacking := range also {
			if reason := lacking(); reason != "" {
				return reason
			}
		}
		for i, m := range w.up() {
			for _, path := range paths {
				if answer := m.answer(path); i == 0 {
					answers[path] = answer
				} else if answer != answers[path] {
					return fmt.Sprintf("%s differs:\n%.1500s\nat %s:\n%.1500s", path, answers[path], m.name, answer)
				}
			}
		}
		return ""
	})
	for _, m := range w.up() {
		w.checkIndex(m, paths)
		w.checkMerits(m, paths)
	}
	return answers
}

// checkRebuild has one machine work its record out again, cut off from the rest.
func (w *world) checkRebuild(m *machine, answers map[string]string) {
	w.t.Helper()
	w.stop(m)
	m.record = kv.NewMemory()
	w.split(m)
	w.start(m)
	w.until(func() string {
		for path, want := range answers {
			if got := m.answer(path); got != want {
				return fmt.Sprintf("rebuilt at %s, %s is\n%.1500s\nand was\n%.1500s", m.name, path, got, want)
			}
		}
		return ""
	})
	w.split()
}

// checkAudit puts a machine's own log to the reference's audit, with no trusted
// keys and no knowledge of our entry types.
func (w *world) checkAudit(m *machine, verifier *wire.Verifier) {
	w.t.Helper()
	own := m.Ledger.Own()
	entries := make([]audit.Entry, own.Size())
	for i := range entries {
		entries[i].Leaf, _ = m.Ledger.Leaf(m.log, uint64(i))
		entries[i].Signed, _ = m.Ledger.Signed(m.log, uint64(i))
	}
	result, err := audit.Log{Key: own.PublicKey(), Verifier: verifier}.Run(kv.NewOverlay(kv.NewMemory()), 0, entries)
	if err != nil || len(result.Problems) > 0 {
		w.t.Errorf("the log of %s fails the plain audit: %v, %v", m.name, result.Problems, err)
	}
	for _, other := range w.up() {
		if reason, _ := other.Ledger.Halted(m.log); reason != "" && other.view(m.name).Str("state") != "retired" {
			w.t.Errorf("%s has halted the honest log of %s: %s", other.name, m.name, reason)
		}
	}
}

// proof returns a bundle's proof, verified with nothing but the members' keys.
func (w *world) proof(m *machine, hash string) *protocol.Proof {
	w.t.Helper()
	var b struct{ Priority protocol.Proof }
	if err := json.Unmarshal(w.must(m, "/api/v1/bundles/"+hash, nil).Body, &b); err != nil {
		w.t.Fatal(err)
	}
	if err := b.Priority.Verify(w.config.Keys()); err != nil {
		w.t.Errorf("the proof of %s at %s: %v", hash, m.name, err)
	}
	return &b.Priority
}

// holding names a machine that still has a study's own file, or returns "".
func (w *world) holding(s *agenttest.Study) string {
	for _, m := range w.machines {
		for name, data := range m.files.Snapshot() {
			if bytes.Equal(data, s.Content["data/notes.txt"]) {
				return fmt.Sprintf("%s holds %s of the withdrawn %s", m.name, name, s.Hash)
			}
		}
	}
	return ""
}

// lacking names a running machine that does not serve all of a study, or returns "".
func (w *world) lacking(s *agenttest.Study) string {
	for _, m := range w.up() {
		if b := m.get("/api/v1/bundles/" + s.Hash); b.Str("files_state") != "complete" {
			return fmt.Sprintf("%s has %s as %v", m.name, s.Hash, b)
		}
		for path, digest := range s.Files {
			if !bytes.Equal(m.get("/api/v1/files/"+digest).Body, s.Content[path]) {
				return fmt.Sprintf("%s does not serve %s of %s", m.name, path, s.Hash)
			}
		}
	}
	return ""
}
