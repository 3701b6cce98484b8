package gossip

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	pb "github.com/libp2p/go-libp2p-pubsub/pb"
	"github.com/libp2p/go-libp2p/core/peer"
)

// MaxMessageSize is the size of the largest message on a topic. It is well
// under gossipsub's 1 MiB frame, near which messages vanish without an error.
const MaxMessageSize = 512 << 10

const (
	// queueLength is how many messages may wait to be validated, to be
	// delivered, or to be sent to one peer. Any more are dropped.
	queueLength = 4096

	maxTopicLength = 256
	// maxStrangerSubscriptions bounds the topics that a stranger can make us
	// remember while it stays connected.
	maxStrangerSubscriptions = 1024
)

func newPubSub(h *Host) (*pubsub.PubSub, error) {
	return pubsub.NewGossipSub(h.ctx, h.host,
		// Messages carry their own signatures, if they need any.
		pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign),
		pubsub.WithNoAuthor(),
		pubsub.WithMessageIdFn(messageID),
		pubsub.WithFloodPublish(true),
		pubsub.WithPeerOutboundQueueSize(queueLength),
		pubsub.WithValidateQueueSize(queueLength),
		// A single worker keeps messages in the order that they arrived.
		pubsub.WithValidateWorkers(1),
		pubsub.WithAppSpecificRpcInspector(h.inspect),
		pubsub.WithRawTracer(dropTracer{&h.counts.droppedMessages}),
	)
}

// messageID hashes the topic and every byte of the message. An ID is marked
// seen before validation, so with any less a bad copy could mask a good one.
func messageID(m *pb.Message) string {
	sum := sha256.New()
	sum.Write(binary.AppendUvarint(nil, uint64(len(m.GetTopic()))))
	sum.Write([]byte(m.GetTopic()))
	sum.Write(m.GetData())
	return string(sum.Sum(nil))
}

// inspect strips the messages from what a stranger sends. A validator would be
// too late: a stranger could fill its queue, or get a message marked seen and
// so suppress the copy that a configured peer hands over. From anyone
// that is over its rate, it strips all but subscriptions, which are sent once.
func (h *Host) inspect(from peer.ID, rpc *pubsub.RPC) error {
	if configured, _ := h.standing(from); configured {
		if !h.gossipRates.configured.Allow(caller{id: from}) {
			h.counts.droppedMessages.Add(uint64(len(rpc.Publish)))
			rpc.Publish, rpc.Control = nil, nil
		}
		return nil
	}
	if rpc.Publish = nil; !h.gossipRates.strangers.Allow(caller{id: from}) {
		rpc.Control = nil
	}
	if len(rpc.Subscriptions) == 0 {
		return nil
	}
	for _, sub := range rpc.Subscriptions {
		if err := checkTopic(sub.GetTopicid()); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.announced[from]+len(rpc.Subscriptions) > maxStrangerSubscriptions {
		return errors.New("too many subscriptions")
	}
	h.announced[from] += len(rpc.Subscriptions)
	return nil
}

func checkTopic(name string) error {
	if name == "" || len(name) > maxTopicLength {
		return fmt.Errorf("gossip: a topic's name must have 1 to %d bytes, not %d", maxTopicLength, len(name))
	}
	return nil
}

func (h *Host) topic(name string) (*pubsub.Topic, error) {
	if err := checkTopic(name); err != nil {
		return nil, err
	}
	if h.ctx.Err() != nil {
		return nil, errClosed
	}
	h.topicsMu.Lock()
	defer h.topicsMu.Unlock()
	if t := h.topics[name]; t != nil {
		return t, nil
	}
	t, err := h.pubsub.Join(name)
	if err != nil {
		return nil, fmt.Errorf("gossip: joining topic %s: %w", name, err)
	}
	h.topics[name] = t
	return t, nil
}

// Subscribe passes each message on topic that a configured peer hands over to
// valid. If that returns true, or is nil, the message is forwarded to other
// subscribers and given to deliver, with the peer that handed it over.
// Otherwise it is ignored, and nobody is penalised. The host's own messages are
// not delivered. A topic can be subscribed to once.
//
// All topics share one goroutine for valid, so it should be quick, and must
// not wait for the network. Each topic has its own for deliver. Neither may
// modify the message.
func (h *Host) Subscribe(topic string, valid func(message []byte) bool, deliver func(from string, message []byte)) error {
	t, err := h.topic(topic)
	if err != nil {
		return err
	}
	if !h.enter() {
		return errClosed
	}
	defer h.running.Done()

	self := h.host.ID()
	validate := func(_ context.Context, from peer.ID, m *pubsub.Message) pubsub.ValidationResult {
		if from == self {
			return pubsub.ValidationAccept
		}
		if len(m.Data) > MaxMessageSize || !h.enter() {
			return pubsub.ValidationIgnore
		}
		defer h.running.Done()
		if valid != nil && !valid(m.Data) {
			return pubsub.ValidationIgnore
		}
		return pubsub.ValidationAccept
	}
	if err := h.pubsub.RegisterTopicValidator(topic, validate, pubsub.WithValidatorInline(true)); err != nil {
		return fmt.Errorf("gossip: subscribing to %s: %w", topic, err)
	}
	sub, err := t.Subscribe(
		pubsub.WithBufferSize(queueLength),
		pubsub.WithMessageFilter(func(m *pubsub.Message) bool { return m.ReceivedFrom != self }),
	)
	if err != nil {
		return fmt.Errorf("gossip: subscribing to %s: %w", topic, err)
	}
	h.running.Go(func() {
		for h.ctx.Err() == nil {
			m, err := sub.Next(h.ctx)
			if err != nil {
				return
			}
			deliver(m.ReceivedFrom.String(), m.Data)
		}
	})
	return nil
}

// Publish sends message, which must not be modified afterwards, to every
// connected subscriber of topic. Delivery is not promised: a peer misses what
// was sent before its subscription arrived or while a queue was full, and the
// same bytes on the same topic travel only once in two minutes.
func (h *Host) Publish(ctx context.Context, topic string, message []byte) error {
	if len(message) > MaxMessageSize {
		return fmt.Errorf("gossip: a message of %d bytes is over the limit of %d: announce it, and let peers call for it", len(message), MaxMessageSize)
	}
	t, err := h.topic(topic)
	if err != nil {
		return err
	}
	if err := t.Publish(ctx, message); err != nil {
		return fmt.Errorf("gossip: publishing on %s: %w", topic, err)
	}
	return nil
}
