package record

import (
	"errors"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	ofObservations topic = "3" // of a task
	ofReadings     topic = "4" // "x_readings", under its task
)

// Tasks is the roll of those in a field, or given "" of all.
func Tasks(field string) Roll { return Roll{"tasks " + field, true} }

// task files one as a contribution that has no words, since all of it is on the log.
func (f *filer) task(fact rules.Fact, entry wire.Object) {
	fact.ID, fact.Key = wire.ContentID("task", entry), entry.Str("operator_key_digest")
	f.file(ofContribution, fact.ID, fact)
	for _, field := range append(entry.Strs("fields"), "") {
		f.enrol(Tasks(field), fact)
	}
}

// observation files one. Its record is its words, which stay hidden until its task closes.
func (f *filer) observation(fact rules.Fact, leaf wire.Object) {
	fact.Proof = leaf.Str("observer")
	f.file(ofObservations, leaf.Obj("entry").Str("task"), f.contribution(fact, leaf.Obj("entry")))
}

// Fieldwork is a task, with what its own log holds of its observations.
type Fieldwork struct {
	*rules.Contribution
	// Facts are the observations in log order, and Observations the same with whatever values are out.
	Facts        []rules.Fact
	Observations []rules.Observation
	// Revealed is set once its host has given the values.
	Revealed bool
}

// Task returns its entry.
func (w *Fieldwork) Task() rules.Task { return rules.Task(w.Entry) }

// Outcome is the same on every node. A host gives the values in the change that closes a task, so until
// then it is open, or has run out of time.
func (w *Fieldwork) Outcome(now time.Time) rules.Outcome {
	return w.Task().Outcome(w.Observations, now)
}

// Fieldwork returns that of the task with an ID, or nil.
func (r *Record) Fieldwork(id string) (*Fieldwork, error) {
	c, err := r.Contribution(id)
	if c == nil || c.Type != "task" {
		return nil, err
	}
	return r.FieldworkOf(c)
}

// FieldworkOf returns that of a contribution which is a task.
func (r *Record) FieldworkOf(c *rules.Contribution) (*Fieldwork, error) {
	return whole(r, func() (*Fieldwork, error) {
		elsewhere := func(f rules.Fact) bool { return f.Log != c.Log }
		facts, err := r.facts(ofObservations, c.ID)
		reveals, revealsErr := r.firstFacts(ofReadings, c.ID, 1)
		w, values := &Fieldwork{Contribution: c, Facts: slices.DeleteFunc(facts, elsewhere)}, map[uint64]wire.Object{}
		for _, reveal := range slices.DeleteFunc(reveals, elsewhere) {
			leaf, leafErr := r.ledger.Leaf(reveal.Log, reveal.Index)
			w.Revealed, err = true, errors.Join(err, leafErr)
			for _, item := range leaf.Obj("entry").List("readings") {
				if reading := item.(wire.Object); reading.Uint("entry") < reveal.Index {
					values[reading.Uint("entry")] = reading.Obj("values")
				}
			}
		}
		for _, f := range w.Facts {
			w.Observations = append(w.Observations, rules.Observation{Index: f.Index, Observer: f.Proof, Time: f.Time, Values: values[f.Index]})
		}
		return w, errors.Join(err, revealsErr)
	})
}

// FirstPasskey returns the one that gave an observer its ID, or "".
func (r *Record) FirstPasskey(observer string) (string, error) {
	facts, err := whole(r, func() ([]rules.Fact, error) { return r.firstFacts(ofObserver, observer, 1) })
	if len(facts) == 0 {
		return "", err
	}
	leaf, err := r.ledger.Leaf(facts[0].Log, facts[0].Index) // the audit has it first on every log
	return leaf.Obj("entry").Str("key"), err
}
