package rules

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/wire"
)

func leanText(most int, statement bool) wire.Schema {
	return wire.Trimmed(most).Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		for _, token := range integrity.Forbidden(v.(string), statement) {
			remedy := "remove it; a goal only defines and states"
			if statement {
				remedy = "write one term of type Prop, and put its definitions in context"
			}
			issues.Add(at, fmt.Sprintf("%s, at line %d, column %d, is forbidden here", wire.Quote(token.Keyword), token.Line, token.Column), remedy)
		}
	})
}

var (
	leanContext, leanStatement = leanText(wire.MaxLeanContext, false), leanText(wire.MaxLeanStatement, true)
	leanModule                 = wire.Pattern(`a module such as "Mathlib.Data.Nat.Basic"`, `[A-Z][A-Za-z0-9_]*(\.[A-Z][A-Za-z0-9_']*)*`)
)

// GoalWords has the schema of the words of each type of entry that states a goal.
var GoalWords = map[string]wire.Schema{
	"swarm": wire.Closed(wire.Members{
		"title": wire.Line(wire.MaxTitle), "statement": wire.Trimmed(wire.MaxStatement), "body?": wire.Trimmed(wire.MaxBody), "nonce": wire.Nonce,
		"lean?": wire.Closed(wire.Members{"imports": wire.Set(leanModule, 0, 20), "context?": leanContext, "statement": leanStatement}),
	}),
	"goal": wire.Closed(wire.Members{
		"statement": wire.Trimmed(wire.MaxStatement), "body?": wire.Trimmed(wire.MaxBody), "nonce": wire.Nonce,
		"lean?": wire.Closed(wire.Members{"context?": leanContext, "statement": leanStatement}),
	}),
	"idea": wire.IdeaWords,
}
