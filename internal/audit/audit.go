// Package audit judges the leaves of one log by the protocol's rules 10 to 45,
// and by the rules of the federation's extension entries. Heads, hashes and
// checkpoints are the caller's.
//
// It owns what must be remembered between leaves, which it keeps in a [State].
// A leaf costs a few point reads of small values, however long the log is, so
// the same code serves a monitor and runs inside a node's sequencer.
package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

// A Reader reads the audit state of one log.
type Reader interface {
	// Get returns nil, nil for an absent key. The audit neither changes nor
	// keeps the value.
	Get(key string) ([]byte, error)
}

// A State is the audit state of one log. Reads see earlier writes.
type State interface {
	Reader
	// Set stores a value, which the State may keep, or deletes the key if it is nil.
	Set(key string, value []byte)
}

// Log says whose log is audited, and how.
type Log struct {
	Key     string   // the audited log's public key
	Trusted []string // further log keys, for rules 19 and 20

	// Federated checks "x_" entries: known ones by their schemas and rules, and
	// all of them for a valid timestamp in order. Without it they are unknown
	// types like any other, as they are to the reference monitor.
	Federated bool

	Verifier *wire.Verifier // may be nil
}

// Entry is a leaf and its entry as signed.
type Entry struct{ Leaf, Signed wire.Object }

// A Problem is one broken rule.
type Problem struct {
	Check  string // the protocol's code, such as "signature"
	Index  uint64
	Reason string
	Schema bool // rule 12: the leaf may only be of a newer protocol version
}

// Unchecked is a leaf of a type that the audit does not know.
type Unchecked struct {
	Index uint64
	Type  string
}

// Result is what a run found, in index order.
type Result struct {
	Problems  []Problem
	Unchecked []Unchecked
}

// Run audits entries at indexes start, start+1, and so on, given the state
// that the entries below start left. The caller discards the writes if there
// is a problem or an error; the error is only ever the state's own failure.
//
// Only the rules that need the state run in order. Schemas and signatures are
// checked on all cores, or inline when there are few.
func (l Log) Run(st State, start uint64, entries []Entry) (Result, error) {
	leaves := make([]leaf, len(entries))
	forEach(len(entries), func(i int) { leaves[i] = l.inspect(start+uint64(i), entries[i]) })

	a := auditor{log: l, logKeys: append([]string{l.Key}, l.Trusted...), store: store{reader: st, state: st}}
	a.last, a.timed = a.lastTime()
	for i := 0; i < len(leaves) && a.err == nil; i++ {
		a.leaf = &leaves[i]
		a.audit()
	}
	if a.err != nil {
		return Result{}, a.err
	}
	if a.timed {
		a.setLastTime(a.last)
	}
	a.verifySignatures()
	slices.SortStableFunc(a.result.Problems, func(x, y Problem) int { return cmp.Compare(x.Index, y.Index) })
	return a.result, nil
}

// LastTime returns the timestamp that the next leaf may not precede, or the
// zero time if there is none.
func LastTime(r Reader) (time.Time, error) {
	s := store{reader: r}
	t, _ := s.lastTime()
	return t, s.err
}

// rules holds what each type must keep beyond the rules for every leaf. An
// extension type needs a row only if there is more to it than its schema.
var rules = map[string]func(*auditor){
	"key":          (*auditor).register,
	"key_rotation": (*auditor).rotate,
	"key_recovery": (*auditor).recoverKey,
	"identity":     (*auditor).identify,

	"sealed":     (*auditor).seal,
	"void":       (*auditor).void,
	"withdrawal": (*auditor).withdraw,
	"canary":     (*auditor).signedByLog,

	"bundle":           (*auditor).publish,
	"retraction":       (*auditor).retract,
	"addendum":         (*auditor).addendum,
	"challenge":        (*auditor).challenge,
	"challenge_review": (*auditor).reviewChallenge,

	"attestation":     workBy("verifier"),
	"goal_check":      workBy("verifier"),
	"hazard_review":   workBy("reviewer"),
	"citation_check":  workBy("checker"),
	"duplicate_check": workBy("checker"),
	"hazard_flag":     workBy("operator"),
	"preregistration": workBy("operator"),
	"thread":          workBy("operator"),
	"post":            workBy("operator"),
	"swarm":           workBy("operator"),
	"goal":            workBy("operator"),
	"goal_proof":      workBy("operator"),
	"goal_attempt":    workBy("operator"),

	"task":                 (*auditor).task,
	"observer_key":         (*auditor).addPasskey,
	"observer_key_removal": (*auditor).removePasskey,
	"observation":          (*auditor).signedByObserver,
	"idea":                 (*auditor).signedByObserver,
	"swarm_backers":        (*auditor).backers,

	"x_cross_log":   (*auditor).crossLog,
	"x_home":        (*auditor).home,
	"x_adoption":    (*auditor).adopt,
	"x_inheritance": (*auditor).inherit,
	"x_ban":         (*auditor).ban,
	"x_words":       (*auditor).ruleOnWords,
	"x_evidence":    (*auditor).accuse,

	"x_lab_run":        (*auditor).signedByProject,
	"x_lab_transcript": (*auditor).signedByProject,
}

var knownTypes = wire.EntryTypes()

// Knows reports whether a type of entry has a schema here.
func Knows(entryType string) bool {
	_, found := slices.BinarySearch(knownTypes, entryType)
	return found
}

// A leaf is an entry with everything that can be told without the state.
type leaf struct {
	index   uint64
	members wire.Object // the leaf itself
	entry   wire.Object // detached
	signed  wire.Object // nil if it fails rule 14

	typed    bool        // rule 10
	known    bool        // rule 11
	issues   wire.Issues // rule 12
	ordered  bool        // rule 13 applies, to time
	time     time.Time
	passkeys []string // for rule 44, those that can have signed
}

func (l Log) inspect(index uint64, e Entry) leaf {
	f := leaf{index: index, members: e.Leaf, entry: e.Leaf.Obj("entry")}
	var typ string
	typ, f.typed = f.entry["type"].(string)
	extension := strings.HasPrefix(typ, "x_")
	hasSchema := Knows(typ)
	switch {
	case extension && !l.Federated, !extension && !hasSchema:
		return f
	case hasSchema:
		f.known, f.issues = true, wire.CheckLeaf(e.Leaf)
	default:
		wire.Time(e.Leaf["timestamp"], "/timestamp", &f.issues)
	}
	if len(f.issues) > 0 {
		return f
	}
	f.time, f.ordered = wire.ParseTime(e.Leaf.Str("timestamp"))
	if f.known && bytes.Equal(wire.Canonical(wire.Detach(e.Signed)), wire.Canonical(f.entry)) {
		f.signed = e.Signed
		if assertion := e.Signed.Obj("sig"); assertion != nil && e.Leaf.Has("observer") {
			f.passkeys = wire.PasskeyCandidates(wire.Payload(e.Signed), assertion)
		}
	}
	return f
}

// operator returns the operator that the log names as the leaf's.
func (f *leaf) operator() string { return f.members.Str("operator") }

// judgedAt returns the index at which the signer must have had its key and an
// identity: that of the leaf's commitment, if it opens one.
func (f *leaf) judgedAt() uint64 {
	if seal := f.members.Obj("sealed"); seal != nil {
		return seal.Uint("index")
	}
	return f.index
}

// An auditor is one run. Its rules apply to the current leaf.
//
// A leaf that breaks a rule takes effect as far as it can without overwriting
// what an earlier leaf established, so that one fault is reported once. No
// effect depends on a signature, which is what lets signatures wait.
type auditor struct {
	store
	*leaf

	log     Log
	logKeys []string
	last    time.Time // of rule 13, if timed
	timed   bool

	signatures []signature
	result     Result
}

func (a *auditor) fail(check, format string, args ...any) {
	a.result.Problems = append(a.result.Problems, Problem{Check: check, Index: a.index, Reason: fmt.Sprintf(format, args...)})
}

func (a *auditor) audit() {
	if !a.typed {
		a.fail("leaf", `the leaf has no entry with a string "type"`)
		return
	}
	if len(a.issues) > 0 {
		a.result.Problems = append(a.result.Problems, Problem{Check: "leaf", Index: a.index, Reason: misfit(a.issues), Schema: true})
		return
	}
	if a.ordered {
		if a.timed && a.time.Before(a.last) {
			a.fail("timestamp", "the leaf is stamped %s, before the previous leaf's %s", wire.FormatTime(a.time), wire.FormatTime(a.last))
		}
		a.last, a.timed = a.time, true
	}
	if !a.known {
		a.result.Unchecked = append(a.result.Unchecked, Unchecked{Index: a.index, Type: a.entry.Type()})
		return
	}
	if a.signed == nil {
		a.fail("signed_entry", "the entry served as signed is not the one that the leaf holds")
	}
	if seal := a.members.Obj("sealed"); seal != nil {
		a.open(seal.Uint("index"), seal.Str("salt"))
	}
	if rule := rules[a.entry.Type()]; rule != nil {
		rule(a)
	}
}

// maxMisfit bounds, in characters, a reason that quotes from a hostile leaf.
const maxMisfit = 1000

func misfit(issues wire.Issues) string {
	reason := fmt.Sprintf("the leaf does not fit its schema %.*s", maxMisfit, issues[0])
	if len(issues) > 1 {
		reason += fmt.Sprintf(" (and %d more)", len(issues)-1)
	}
	return reason
}
