// Package alarm keeps the conditions that need a node's operator, and tells the operator
// when one begins and ends.
package alarm

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

// A Kind is a class of trouble.
type Kind string

// The kinds of alarm.
const (
	Evidence   Kind = "evidence"   // a member's log forked, or broke a rule
	Lag        Kind = "lag"        // a replica or the record has been behind for long
	Disk       Kind = "disk"       // space is running out, or the file store cannot be used
	Clock      Kind = "clock"      // the clock jumped, or differs from the members'
	Quarantine Kind = "quarantine" // a panel found abuse material
	Damage     Kind = "damage"     // stored data no longer matches its hash
	Stopped    Kind = "stopped"    // the node signs nothing until its operator acts
)

// Kinds lists every kind.
var Kinds = []Kind{Evidence, Lag, Disk, Clock, Quarantine, Damage, Stopped}

// maxOfKind bounds the alarms of one kind. Further ones are only logged.
const maxOfKind = 100

// An Alarm is a condition that holds now. Its text leaves the node, so it never names
// sealed work.
type Alarm struct {
	Kind Kind `json:"kind"`
	// Subject tells alarms of one kind apart.
	Subject string `json:"subject"`
	// Message says what is wrong, and what to do.
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

type key struct {
	kind    Kind
	subject string
}

// A Board holds a node's alarms, in memory alone: whoever raises one raises it again
// after a restart. A nil Board ignores them.
type Board struct {
	logger  *slog.Logger
	changed wake.Signal

	mu     sync.Mutex
	active map[key]Alarm
	counts map[Kind]int
}

// NewBoard returns a board with no alarms.
func NewBoard(logger *slog.Logger) *Board {
	return &Board{logger: logger, active: map[key]Alarm{}, counts: map[Kind]int{}}
}

// Raise begins an alarm, and logs it. For one that has begun, it only updates the message.
func (b *Board) Raise(kind Kind, subject, message string) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	a, begun := b.active[key{kind, subject}]
	if !begun {
		b.logger.Error("alarm", "kind", kind, "subject", subject, "message", message)
		if b.counts[kind] == maxOfKind {
			return
		}
		b.counts[kind]++
		a = Alarm{Kind: kind, Subject: subject, Since: time.Now().UTC().Truncate(time.Millisecond)}
		defer b.changed.Fire()
	}
	a.Message = message
	b.active[key{kind, subject}] = a
}

// Clear ends an alarm, if it has begun.
func (b *Board) Clear(kind Kind, subject string) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, begun := b.active[key{kind, subject}]; begun {
		delete(b.active, key{kind, subject})
		b.counts[kind]--
		b.logger.Info("an alarm has ended", "kind", kind, "subject", subject)
		b.changed.Fire()
	}
}

// Active returns the alarms that hold, by kind and subject.
func (b *Board) Active() []Alarm {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.active), func(x, y Alarm) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Subject, y.Subject))
	})
}
