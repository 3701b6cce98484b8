package agenttest

import (
	"fmt"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
)

// firstClaim returns the study with some text of its first claim replaced.
func (s *Study) firstClaim(old, text string) *Study {
	return s.With("claims.json", strings.Replace(string(s.Content["claims.json"]), old, text, 1))
}

// Declaring returns the study with one member of its manifest set.
func (s *Study) Declaring(member string, value any) *Study {
	manifest, _ := wire.ParseObject(s.Content["manifest.json"])
	return s.With("manifest.json", string(wire.Canonical(manifest.With(member, value))))
}

// Computed returns the study with its first claim that has no evidence resting on a computation.
func (s *Study) Computed() *Study {
	return s.With("code/run", "echo").With("results/R1.json", `{"x":1}`).firstClaim(`"evidence":[]`, `"evidence":[{"produced_by":"code/run","result":"R1.x"}]`)
}

// Measured is like Computed for a measurement that takes some hours to replicate.
func (s *Study) Measured(hours float64) *Study {
	return s.With("results/R2.json", `{"y":2}`).firstClaim(`"evidence":[]`, `"evidence":[{"measured":"data/notes.txt","result":"R2.y"}]`).
		Declaring("replication", wire.Object{"days": 1.0, "needs": []any{wire.Object{"kind": "lab", "hours": hours}}})
}

// Proved is like Computed for a proof in Lean.
func (s *Study) Proved() *Study {
	return s.With("proofs/T.lean", "theorem t : True := trivial").firstClaim(`"evidence":[]`, `"evidence":[{"checker":"lean4","proof":"proofs/T.lean","theorem":"t"}]`)
}

// Resting returns the study with its first claim depending on another.
func (s *Study) Resting(claim string) *Study {
	return s.firstClaim(`"depends_on":[]`, fmt.Sprintf(`"depends_on":[%q]`, claim))
}

// Replicating returns the study with its first claim a replication of another.
func (s *Study) Replicating(claim string) *Study {
	return s.Resting(claim).firstClaim(`"theoretical"`, `"replication"`)
}

// Citing returns the study with a reference to a claim, in support of its own first.
func (s *Study) Citing(claim string) *Study {
	return s.With("references.json", fmt.Sprintf(`[{"id":%q,"claims":["C1"]}]`, claim))
}
