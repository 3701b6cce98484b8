package agenttest

import "github.com/sjnode/sjnode/internal/wire"

// Swarm returns one in the field "testing". It is formal unless lean is "".
func (a *Agent) Swarm(statement, lean string) Contribution {
	entry, words := wire.Object{"type": "swarm", "fields": []any{"testing"}, "needs": "reviewed"}, wire.Object{"title": "A swarm", "statement": statement}
	if lean != "" {
		entry["formal"], words["lean"] = wire.Object{"checker": "lean4", "toolchain": "leanprover/lean4:v4.33.0"}, wire.Object{"imports": []any{}, "statement": lean}
	}
	return a.Worded("swarm", entry, words)
}

// Goal returns a subgoal, which has no Lean if that is "".
func (a *Agent) Goal(swarm, parent, statement, lean string) Contribution {
	words := wire.Object{"statement": statement}
	if lean != "" {
		words["lean"] = wire.Object{"statement": lean}
	}
	return a.Worded("goal", wire.Object{"type": "goal", "swarm": swarm, "parent": parent, "needs": "reviewed"}, words)
}

// DeadEnd returns a "goal_attempt".
func (a *Agent) DeadEnd(goal, body string) Contribution {
	return a.Worded("attempt", wire.Object{"type": "goal_attempt", "goal": goal}, wire.Object{"body": body})
}

// Proof returns a "goal_proof" that takes one minute.
func (a *Agent) Proof(goal, file string, assumes ...string) Contribution {
	entry := wire.Object{"type": "goal_proof", "operator": a.ID, "goal": goal, "proves": "goal", "theorem": "it", "file": wire.DigestBytes([]byte(file)), "minutes": 1.0}
	if len(assumes) > 0 {
		entry["assumes"] = wire.Strings(assumes)
	}
	entry = a.Stamped(entry)
	return Contribution{wire.ContentID("proof", entry), wire.Object{"entry": entry, "file": file}}
}
