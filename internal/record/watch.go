package record

import (
	"fmt"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// The search index must follow every change in a claim's standing. No list says which
// entries can cause one. Instead a claim is examined through a trace, and then watches
// the subjects that were read; whatever is filed under one has it examined again.

// quiet topics are filed under busy subjects, and no standing depends on them.
var quiet = []topic{ofKey, ofOrganization, ofAuthor, ofEvidence, ofPlan, ofVerifier, ofChecker, ofCitations, ofAddenda, ofWords, ofWorded, ofDuplicates, ofRestated, ofPasses, ofReports, ofCased, ofCiting}

// A trace is what one examination has read.
type trace struct {
	subjects map[string]bool // by scope
	// The times of receipts decide only between rivals. Until there are some, the logs
	// whose receipts were missing need no watching.
	rivals  bool
	awaited map[string]bool
}

func (r *Record) traced() *Record {
	return &Record{shared: r.shared, trace: &trace{subjects: map[string]bool{}, awaited: map[string]bool{}}}
}

func (t *trace) read(of topic, subject string, facts []rules.Fact) error {
	if t == nil {
		return nil
	}
	if slices.Contains(quiet, of) {
		return fmt.Errorf("a standing depends on the quiet topic %q", of)
	}
	if scope := wire.Scope(subject); len(scope) == wire.ScopeSize {
		t.subjects[scope] = true
	}
	switch of {
	case ofBundle, ofClaim, ofCorrections, ofContribution:
		t.rivals = t.rivals || len(facts) > 1
	case ofOperator:
		t.rivals = t.rivals || slices.ContainsFunc(facts, func(f rules.Fact) bool { return f.Log != facts[0].Log })
	}
	return nil
}

func (t *trace) await(log string) {
	if t != nil {
		t.awaited[wire.Scope(log)] = true
	}
}

// watched returns the scopes of the subjects, sorted.
func (t *trace) watched() (scopes []string) {
	for scope := range t.subjects {
		scopes = append(scopes, scope)
	}
	for scope := range t.awaited {
		if t.rivals {
			scopes = append(scopes, scope)
		}
	}
	slices.Sort(scopes)
	return scopes
}

// A touch is a scope behind one of these bytes.
const (
	touchSubject = "s" // examine its watchers
	touchClaim   = "c" // examine it, even if it is new
	touchAll     = "*" // examine every claim
	touchSize    = 1 + wire.ScopeSize
)

func (f *filer) touch(kind, subject string) {
	if scope := wire.Scope(subject); len(scope) == wire.ScopeSize { // an entry may name none
		f.touched[kind+scope] = true
	}
}

// noteTouches writes them in the commit that causes them, so that none is lost.
func (f *filer) noteTouches() error {
	touches := make([]string, 0, len(f.touched))
	for touch := range f.touched {
		touches = append(touches, touch)
	}
	if len(touches) == 0 {
		return nil
	}
	slices.Sort(touches)
	serial, err := kv.GetUint(f.writes, rowTouches)
	for chunk := range slices.Chunk(touches, maxIndexed) {
		var row []byte
		for _, touch := range chunk {
			row = append(row, touch...)
		}
		serial++
		f.writes.Set(rowTouch+kv.Uint(serial), row)
	}
	kv.SetUint(f.writes, rowTouches, serial)
	return err
}
