package alarm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

const (
	// maxQueued is how many events wait for one receiver. Beyond that the oldest is dropped.
	maxQueued = 256
	// patience is how long a receiver may take over one event.
	patience = 10 * time.Second
	// spacing keeps an alarm that comes and goes from flooding a receiver.
	spacing   = time.Second
	lastRetry = 10 * time.Minute
	// maxTries gives up on an event after about a day, so that one which a receiver will never
	// take does not hold back the rest for good.
	maxTries = 150
	reminder = 24 * time.Hour
)

// The states of an event.
const (
	Firing   = "firing"
	Resolved = "resolved"
	Test     = "test"
)

// An Event is what a receiver is sent.
type Event struct {
	State string `json:"state"`
	Node  string `json:"node"`
	Alarm
	// Text is all of it in a line, for a chat service.
	Text string `json:"text"`
}

// A message can quote a peer, who must not be able to ping a channel or disguise a link.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "] (")

// A Receiver is told of events.
type Receiver interface {
	// Name is "webhook" or "command".
	Name() string
	Tell(context.Context, Event) error
}

type outbox struct {
	Receiver
	queue    chan Event // only the holder of Board.mu sends
	failures atomic.Uint64
}

// Notify has receivers told of every event from now on, by [Board.Run]. Call it once,
// before the board is shared.
func (b *Board) Notify(node string, receivers ...Receiver) {
	b.node = node
	for _, r := range receivers {
		b.outboxes = append(b.outboxes, &outbox{Receiver: r, queue: make(chan Event, maxQueued)})
	}
}

func (b *Board) event(state string, a Alarm) Event {
	return Event{state, b.node, a, chatText.Replace(fmt.Sprintf("sjnode %s, %s: %s (%s): %s", b.node, state, a.Kind, a.Subject, a.Message))}
}

// post needs the lock.
func (b *Board) post(state string, a Alarm) {
	for _, o := range b.outboxes {
		if len(o.queue) == maxQueued {
			select {
			case <-o.queue:
				o.failures.Add(1)
			default:
			}
		}
		o.queue <- b.event(state, a)
	}
}

// Run delivers events, in order, until ctx ends. Each day it repeats the alarms that still hold.
func (b *Board) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, o := range b.outboxes {
		wg.Go(func() { b.deliver(ctx, o) })
	}
	for len(b.outboxes) > 0 && wake.Sleep(ctx, reminder, nil) {
		b.mu.Lock()
		for _, a := range b.active {
			b.post(Firing, a)
		}
		b.mu.Unlock()
	}
}

func (b *Board) deliver(ctx context.Context, o *outbox) {
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-o.queue:
			for tries := 1; tries <= maxTries; tries++ {
				err := tell(ctx, o, e)
				if err == nil || ctx.Err() != nil {
					break
				}
				o.failures.Add(1)
				b.logger.Warn("cannot deliver an alarm", "receiver", o.Name(), "kind", e.Kind, "tries", tries, "error", err)
				wake.Sleep(ctx, wake.Backoff(tries, spacing, lastRetry), nil)
			}
			wake.Sleep(ctx, spacing, nil)
		}
	}
}

func tell(ctx context.Context, r Receiver, e Event) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := r.Tell(ctx, e)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it did not finish within %v", patience)
	}
	return err
}

// Try sends each receiver a test, once, and returns what went wrong with each, or "".
func (b *Board) Try(ctx context.Context) map[string]string {
	outcomes, e := map[string]string{}, b.event(Test, Alarm{Kind: Test, Subject: "test", Message: "nothing is wrong", Since: now()})
	for _, o := range b.outboxes {
		outcomes[o.Name()] = ""
		if err := tell(ctx, o, e); err != nil {
			outcomes[o.Name()] = err.Error()
		}
	}
	return outcomes
}

// Failures counts, by receiver, the tries that failed and the events that were dropped.
func (b *Board) Failures() map[string]uint64 {
	counts := map[string]uint64{}
	if b != nil {
		for _, o := range b.outboxes {
			counts[o.Name()] = o.failures.Load()
		}
	}
	return counts
}
