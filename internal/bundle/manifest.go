package bundle

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sjnode/sjnode/internal/wire"
)

// Families are the model families that every node starts with.
var Families = []string{
	"claude", "gpt", "gemini", "grok", "llama", "muse", "mistral", "qwen", "deepseek", "kimi", "glm", "minimax",
	"nova", "phi", "mai", "command", "beam", "hy", "ling", "longcat", "minicpm", "step", "mimo",
}

// Family returns the family that a name in a logged entry counts as.
func Family(name string) string {
	if name == "gpt-6" {
		return "gpt"
	}
	return name
}

const authorMember = "operator_key_digest"

var spdx = wire.Pattern(`one SPDX licence ID, such as "CC-BY-4.0" or "MIT"`, `[A-Za-z0-9.+-]{1,64}`)

var manifestSchema = wire.Closed(wire.Members{
	authorMember: wire.DigestText,
	"fields":     list(wire.Tag, 1, MaxFields),
	"license": wire.Closed(wire.Members{
		"prose": spdx,
		"code?": spdx,
		"data?": wire.Value("the data's licence in 1 to 200 characters", func(s string) bool {
			n := utf8.RuneCountInString(wire.Trim(s))
			return 1 <= n && n <= 200
		}),
	}),
	"compute": wire.Closed(wire.Members{
		"minutes":   positive(10080),
		"gpu":       wire.Bool,
		"software?": list(wire.Tag, 0, 10),
	}),
	"written_by?":     wire.Enum("agent", "person", "both"),
	"model_families?": wire.Set(wire.Nonblank(60), 1, 10),
	"models?":         wire.Set(wire.Nonblank(100), 1, 10),
	"replaces?":       wire.DigestText,
	"replication?": wire.Closed(wire.Members{
		"needs": keyed("kind", wire.Closed(wire.Members{
			"kind":  wire.Enum("compute", "gpu", "lab", "field"),
			"hours": positive(100_000),
		}), 1, 4),
		"days": positive(3650),
	}),
	"hazard_screen?": wire.Closed(wire.Members{"rubric": wire.DigestText, "model": wire.Nonblank(100)}),
})

// checkModels applies what a node asks of new work beyond the schema.
func checkModels(manifest wire.Object, families []string, issues *wire.Issues) {
	for _, member := range []string{"model_families", "models"} {
		if manifest.Str("written_by") == "person" && manifest.Has(member) {
			issues.Add(root.Member(member), `written_by is "person", and work by people alone names no model`,
				`remove this member, or set written_by to "both"`)
		}
	}
	for i, family := range each[string](manifest.List("model_families")) {
		if wire.Trim(family) == "" || slices.Contains(families, family) {
			continue
		}
		remedy := "write one of " + strings.Join(families, ", ") + "; a fine-tuned model belongs to its source's family"
		if meant := Family(strings.ToLower(wire.Trim(family))); slices.Contains(families, meant) {
			remedy = "write " + wire.Quote(meant)
		}
		issues.Add(root.Member("model_families").Index(i), wire.Quote(family)+" is not a listed model family", remedy)
	}
	checkName := func(at wire.Pointer, model string) {
		if wire.Trim(model) != "" && strings.ContainsFunc(model, wire.IsSpace) {
			issues.Add(at, "the model name "+wire.Quote(model)+" has white space", "write the model's ID as its API takes it, without spaces")
		}
	}
	for i, model := range each[string](manifest.List("models")) {
		checkName(root.Member("models").Index(i), model)
	}
	checkName("/hazard_screen/model", manifest.Obj("hazard_screen").Str("model"))
}

// checkReplication wants a replication plan exactly when a claim has a measurement.
func checkReplication(manifest wire.Object, claims *claimSet, issues *wire.Issues) {
	switch planned, measured := manifest.Has("replication"), claims.measured(); {
	case measured && !planned:
		issues.Add("/replication", "a claim has a measurement, and the manifest does not say what repeating it takes",
			`add it, as in "replication": {"needs": [{"kind": "lab", "hours": 8}], "days": 14}`)
	case planned && !measured && claims.wellFormed:
		issues.Add("/replication", "no claim has a measurement to replicate", `remove this member, or give a claim evidence with "measured"`)
	}
}
