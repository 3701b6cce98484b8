package integrity

import (
	"slices"
	"strings"
)

// These could run code while a goal is compiled, or add to what the kernel takes on trust. A
// statement is one term, so it may not start a command either.
var (
	forbidden = strings.Fields(`macro macro_rules syntax declare_syntax_cat elab elab_rules initialize builtin_initialize run_cmd run_elab run_meta
		run_tac by_elab set_option import attribute unsafe partial implemented_by extern export axiom opaque sorry admit`)
	commands = strings.Fields(`theorem lemma def abbrev instance example structure class inductive namespace section end open variable universe
		notation infix infixl infixr prefix postfix noncomputable private protected mutual deriving`)
)

// Forbidden returns the first tokens that the Lean of a goal may not have: in its statement, or
// else in its context.
func Forbidden(text string, statement bool) []Keyword {
	return keywords(text, true, func(name, rest string) string {
		switch {
		case slices.Contains(forbidden, name), statement && slices.Contains(commands, name):
			return name
		case strings.HasPrefix(rest, "@["):
			return "@["
		case rest[0] == '#' && startsName(rest[1:]):
			return rest[:1+nameLength(rest[1:], true)]
		}
		return ""
	})
}
