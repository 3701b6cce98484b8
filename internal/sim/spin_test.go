package sim

import (
	"sync"
	"time"
)

// The most that a node may do in a virtual minute. One whose fuse has blown runs on for a while,
// as a node does whose disk has failed, and that is when a retry is apt to lose its pause.
const (
	mostRefusedWrites = 5_000
	mostClockReadings = 200_000
)

// A meter panics at a worker that spins. Its story would otherwise last until the tests time
// out, and the panic's stack names the loop.
type meter struct {
	mu             sync.Mutex
	minute         time.Time
	count, earlier int
}

func (m *meter) tick(most int, what string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if minute := time.Now().Truncate(time.Minute); !minute.Equal(m.minute) {
		m.minute, m.count, m.earlier = minute, 0, m.earlier+m.count
	}
	if m.count++; m.count > most {
		panic("a node spins: it " + what + " without a pause")
	}
}

func (m *meter) total() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.earlier + m.count
}
