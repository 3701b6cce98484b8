// Package alarm keeps the conditions that need a node's administrator, and tells that person
// when one begins and ends.
package alarm

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/sjnode/sjnode/internal/clip"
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
	Stopped    Kind = "stopped"    // the node signs nothing until its administrator acts
)

// Kinds lists every kind.
var Kinds = []Kind{Evidence, Lag, Disk, Clock, Quarantine, Damage, Stopped}

const (
	// maxOfKind bounds the alarms of one kind. Further ones are ignored.
	maxOfKind = 100
	maxLine   = 1000 // characters
)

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
	logger   *slog.Logger
	node     string
	outboxes []*outbox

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
	if a.Message = line(message); !begun {
		if b.counts[kind] == maxOfKind {
			return
		}
		b.counts[kind]++
		a.Kind, a.Subject, a.Since = kind, line(subject), now()
		b.logger.Error("an alarm has begun", "kind", kind, "subject", a.Subject, "message", a.Message)
		b.post(Firing, a)
	}
	b.active[key{kind, subject}] = a
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// line makes a text that may quote a peer fit for a variable, a terminal or a mail's subject.
func line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, clip.Runes(text, maxLine))
}

// Clear ends an alarm, if it has begun.
func (b *Board) Clear(kind Kind, subject string) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if a, begun := b.active[key{kind, subject}]; begun {
		delete(b.active, key{kind, subject})
		b.counts[kind]--
		b.logger.Info("an alarm has ended", "kind", kind, "subject", a.Subject)
		b.post(Resolved, a)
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
