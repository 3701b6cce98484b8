package sjnode

import (
	"go/ast"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// neverLogged are the typed objects that are not entries.
var neverLogged = []string{
	"tree_head", "checkpoint_keys", "invite", "lodge_request", "upload_request", "statement_request", "credit_total",
	"job_request", "job_release", "rounds_request", "appeal_request", "importance_rating",
	"forum_flag", "swarm_work", "goal_note", "note_vote", "swarm_protocol", "swarm_fund",
	"account_request", "vouch_consent", "rights_request", "rights_confirmation", "idea_screen", "idea_flag", "team_join", "team_leave",
	"memory_signature", "lab_request",
}

// standIn matches the packages that only tests use, and those whose "type" is that of another format.
var standIn = regexp.MustCompile(`^internal/(replay|agenttest|lookup/lookuptest|llm)/`)

// The ledger refuses such an entry too, but only once something tries to write it.
func TestAuditKnowsEveryTypeThatTheSourceWrites(t *testing.T) {
	text := func(e ast.Expr) (s string) {
		if literal, ok := e.(*ast.BasicLit); ok {
			s, _ = strconv.Unquote(literal.Value)
		}
		return s
	}
	var written []string
	eachSource(t, func(file string, source *ast.File, _ map[string]string) {
		ast.Inspect(source, func(node ast.Node) bool {
			if pair, ok := node.(*ast.KeyValueExpr); ok && text(pair.Key) == "type" && text(pair.Value) != "" && !standIn.MatchString(file) {
				if name := text(pair.Value); slices.Contains(wire.EntryTypes(), name) {
					written = append(written, name)
				} else if !slices.Contains(neverLogged, name) {
					t.Errorf("%s makes a %q, which the audit does not know", file, name)
				}
			}
			return true
		})
	})
	for _, name := range wire.EntryTypes() {
		if strings.HasPrefix(name, "x_") && !slices.Contains(written, name) {
			t.Errorf("nothing is seen to write %s", name)
		}
	}
}
