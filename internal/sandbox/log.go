package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Log keeps the start and the end of what is written to it. It is safe for
// concurrent use.
type Log struct {
	mu    sync.Mutex
	keep  int
	head  []byte
	tail  []byte // grows to twice keep before it is cut, so that a write costs its length
	total int64
}

// NewLog returns a log that keeps its first and last keep bytes.
func NewLog(keep int) *Log { return &Log{keep: max(keep, 0)} }

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total += int64(len(p))
	n := min(len(p), l.keep-len(l.head))
	l.head = append(l.head, p[:n]...)
	l.tail = append(l.tail, last(p[n:], l.keep)...)
	if len(l.tail) > 2*l.keep {
		l.tail = append(l.tail[:0], last(l.tail, l.keep)...)
	}
	return len(p), nil
}

// Bytes returns what was kept, with a line that says how much was not.
func (l *Log) Bytes() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	tail := last(l.tail, l.keep)
	var gap []byte
	if lost := l.total - int64(len(l.head)+len(tail)); lost > 0 {
		gap = fmt.Appendf(nil, "\n[… %d bytes left out …]\n", lost)
	}
	return slices.Concat(l.head, gap, tail)
}

func last(p []byte, n int) []byte { return p[max(len(p)-n, 0):] }

// line returns the log on one line, for an error.
func (l *Log) line() string { return strings.Join(strings.Fields(string(l.Bytes())), " ") }
