package gossip

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
)

type delivery struct{ from, message string }

// listen subscribes to topic "t", on which messages starting "bad" are invalid.
func listen(t *testing.T, h *Host) <-chan delivery {
	got := make(chan delivery, queueLength)
	must(t, h.Subscribe("t",
		func(m []byte) bool { return !strings.HasPrefix(string(m), "bad") },
		func(from string, m []byte) { got <- delivery{from, string(m)} }))
	return got
}

func waitSubscribed(t *testing.T, h, subscriber *Host, topic string) {
	t.Helper()
	eventually(t, "the subscription arrives", func() bool {
		return slices.Contains(h.pubsub.ListPeers(topic), subscriber.host.ID())
	})
}

func expect(t *testing.T, got <-chan delivery, from *Host, message string) {
	t.Helper()
	select {
	case d := <-got:
		if d != (delivery{from.ID(), message}) {
			t.Fatalf("got %.20q from %s, want %.20q from %s", d.message, d.from, message, from.ID())
		}
	case <-time.After(30 * time.Second):
		t.Fatalf("%.20q never arrived", message)
	}
}

func publish(t *testing.T, h *Host, messages ...string) {
	t.Helper()
	for _, m := range messages {
		must(t, h.Publish(t.Context(), "t", []byte(m)))
	}
}

func TestPublish(t *testing.T) {
	a, b := pair(t)
	atA, atB := listen(t, a), listen(t, b)
	waitSubscribed(t, a, b, "t")
	waitSubscribed(t, b, a, "t")

	largest := strings.Repeat("x", MaxMessageSize)
	publish(t, a, "bad", "one", "one", largest)
	expect(t, atB, a, "one")
	expect(t, atB, a, largest)
	publish(t, b, "reply")
	expect(t, atA, b, "reply") // and none of a's own before it

	for i := range 2000 {
		publish(t, a, strconv.Itoa(i))
	}
	for i := range 2000 {
		expect(t, atB, a, strconv.Itoa(i))
	}

	wantError(t, a.Publish(t.Context(), "t", []byte(largest+"x")), "over the limit")
	wantError(t, a.Publish(t.Context(), "", nil), "topic's name")
	wantError(t, a.Subscribe("t", nil, nil), "duplicate")
}

func TestForwarding(t *testing.T) {
	a, b := pair(t)
	c := stranger(t, b)
	listen(t, b)
	atC := listen(t, c)
	n := 0
	eventually(t, "a message crosses two hops", func() bool {
		n++
		publish(t, a, fmt.Sprint("hop", n))
		return len(atC) > 0
	})
	if d := <-atC; d.from != b.ID() {
		t.Errorf("handed over by %s, want %s", d.from, b.ID())
	}
}

func TestGossipResumesAfterPartition(t *testing.T) {
	a, b := pair(t)
	atB := listen(t, b)
	waitSubscribed(t, a, b, "t")
	a.SetBlocked(b.ID(), true)
	waitPeers(t, b)
	eventually(t, "the subscription lapses", func() bool { return len(a.pubsub.ListPeers("t")) == 0 })
	a.SetBlocked(b.ID(), false)
	waitSubscribed(t, a, b, "t")
	publish(t, a, "healed")
	expect(t, atB, a, "healed")
}

func TestStrangerListensButIsNotHeard(t *testing.T) {
	a, b := pair(t)
	s := stranger(t, b)
	atB, atS := listen(t, b), listen(t, s)
	waitSubscribed(t, a, b, "t")
	waitSubscribed(t, s, b, "t")
	waitSubscribed(t, b, s, "t")

	publish(t, b, "news")
	expect(t, atS, b, "news")

	// A later subscription shows that b has read what came before it.
	publish(t, s, "noise", "copy")
	must(t, s.Subscribe("marker", nil, func(string, []byte) {}))
	waitSubscribed(t, b, s, "marker")
	publish(t, a, "copy")
	expect(t, atB, a, "copy")
}

func TestStrangerSubscriptionsAreBounded(t *testing.T) {
	h := start(t, "a")
	subscribe := func(topic string) error {
		return h.inspect("stranger", &pubsub.RPC{RPC: pb.RPC{Subscriptions: []*pb.RPC_SubOpts{{Topicid: &topic}}}})
	}
	wantError(t, subscribe(strings.Repeat("x", maxTopicLength+1)), "topic's name")
	for i := range maxStrangerSubscriptions {
		must(t, subscribe(strconv.Itoa(i)))
	}
	wantError(t, subscribe("one more"), "too many")
}

func TestMessageIDSeparatesTopicFromData(t *testing.T) {
	id := func(topic, data string) string { return messageID(&pb.Message{Topic: &topic, Data: []byte(data)}) }
	if id("a", "bc") == id("ab", "c") || id("a", "x") == id("b", "x") {
		t.Error("different messages share an ID")
	}
}

func TestFullQueuesDropAndCount(t *testing.T) {
	for _, stuckIn := range []string{"valid", "deliver"} {
		t.Run(stuckIn, func(t *testing.T) {
			a, b := pair(t)
			release, last := make(chan struct{}), make(chan struct{}, 1)
			free := sync.OnceFunc(func() { close(release) })
			defer free()
			stick := func(in string) bool {
				if in == stuckIn {
					<-release
				}
				return true
			}
			must(t, b.Subscribe("t", func([]byte) bool { return stick("valid") }, func(_ string, m []byte) {
				if stick("deliver"); strings.HasPrefix(string(m), "after") && len(last) == 0 {
					last <- struct{}{}
				}
			}))
			waitSubscribed(t, a, b, "t")
			sent := 0
			eventually(t, "a drop is counted", func() bool {
				for range 256 {
					sent++
					publish(t, a, strconv.Itoa(sent))
				}
				return b.Stats().DroppedMessages > 0
			})
			if sent <= queueLength {
				t.Errorf("dropped after only %d", sent)
			}
			free()
			eventually(t, "messages flow again", func() bool {
				sent++
				publish(t, a, fmt.Sprint("after", sent))
				return len(last) > 0
			})
		})
	}
}

func TestInvalidMessagesCostTheirSenderNothing(t *testing.T) {
	a, b := pair(t)
	atB := listen(t, b)
	waitSubscribed(t, a, b, "t")
	for i := range 1000 {
		publish(t, a, fmt.Sprint("bad", i))
	}
	publish(t, a, "good")
	expect(t, atB, a, "good")
}

func TestDamagedCopyDoesNotMaskTheGoodOne(t *testing.T) {
	a, b := pair(t)
	good, got := strings.Repeat("x", 100_000), make(chan delivery, 2)
	must(t, b.Subscribe("t", func(m []byte) bool { return string(m) == good }, func(from string, m []byte) { got <- delivery{from, string(m)} }))
	waitSubscribed(t, a, b, "t")
	publish(t, a, good[1:]+"y", good)
	expect(t, got, a, good)
}
