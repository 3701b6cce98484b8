package node_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ipfs/boxo/bitswap/message"
	pb "github.com/ipfs/boxo/bitswap/message/pb"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/peer"
	p2p "github.com/libp2p/go-libp2p/core/protocol"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/pb"
	"github.com/multiformats/go-multihash"
	"google.golang.org/protobuf/proto"

	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

const relayPrefix = "/sjnode/relay/"

// protocols returns all that a member's libp2p host answers.
func (m *member) protocols() []string {
	return slices.Sorted(slices.Values(p2p.ConvertToStrings(m.Host().Libp2p().Mux().Protocols())))
}

func (w *walk) call(from *gossip.Host, to *member, protocol string, request []byte) []byte {
	reply, err := from.Call(w.Context(), to.Host().ID(), protocol, request, 1<<24)
	if err != nil {
		return []byte("refused: " + err.Error())
	}
	return reply
}

// bare returns a libp2p host that speaks nothing of ours, and a function that connects it.
func (w *walk) bare(to *member) (h host.Host, connect func()) {
	h = must(libp2p.New(libp2p.NoListenAddrs))
	w.Cleanup(func() { h.Close() })
	return h, func() { check(h.Connect(w.Context(), *must(peer.AddrInfoFromString(to.Host().Addrs()[0])))) }
}

// listen joins every topic that a member announces. The function that it returns waits for
// a message with some text, and returns all that has been heard.
func (w *walk) listen(m *member) func(text string) []byte {
	var mu sync.Mutex
	var heard []byte
	var topics []string
	h, connect := w.bare(m)
	router := must(pubsub.NewGossipSub(w.Context(), h, pubsub.WithMessageSignaturePolicy(pubsub.StrictNoSign), pubsub.WithNoAuthor(),
		pubsub.WithAppSpecificRpcInspector(func(_ peer.ID, rpc *pubsub.RPC) error {
			mu.Lock()
			defer mu.Unlock()
			for _, subscription := range rpc.Subscriptions {
				topics = append(topics, subscription.GetTopicid())
			}
			for _, published := range rpc.Publish {
				heard = append(heard, published.Data...)
			}
			return nil
		})))
	connect()
	joined := 0
	hears := func(text string, meanwhile func()) []byte {
		var all []byte
		w.until(func() string {
			meanwhile()
			mu.Lock()
			announced := slices.Clone(topics)
			all = slices.Clone(heard)
			mu.Unlock()
			for ; joined < len(announced); joined++ {
				must(must(router.Join(announced[joined])).Subscribe())
			}
			if !bytes.Contains(all, []byte(text)) {
				return fmt.Sprintf("nothing in %q has %s", announced, text)
			}
			return ""
		})
		return all
	}
	count := 0
	hears("x_commitment", func() { // until the member knows of the subscriptions
		count++
		must(m.Core().Rounds.Lodge(w.Context(), fmt.Sprint(count), wire.Digest(float64(count))))
	})
	return func(text string) []byte { return hears(text, func() {}) }
}

func digits(id string) []byte { return must(hex.DecodeString(id[len(id)-64:])) }

// protocols speaks each of the host's, as another member and as a stranger.
func (w *walk) protocols() {
	host, public := w.sealed.host, []byte("a public file")
	check(host.Core().Archive.Public.Put(public))
	peers := map[string]*gossip.Host{"a member": w.sealed.asked.Host(), "a stranger": outsider(w.cluster, host)}
	for _, protocol := range host.protocols() {
		for who, from := range peers {
			what := protocol + ", from " + who + ","
			switch {
			case strings.HasPrefix(protocol, relayPrefix):
				w.relays(what, from, protocol)
			case protocol == "/sjnode/status/1":
				w.clean(what, w.call(from, host, protocol, nil))
			case protocol == "/sjnode/range/1":
				answer := w.call(from, host, protocol, fmt.Appendf(nil, `{"log":%q,"start":%d,"count":100}`, host.log, w.sealed.index))
				if w.clean(what, answer); !bytes.Contains(answer, []byte(`"sealed"`)) {
					w.Errorf("%s gets %.200q", what, answer)
				}
			case protocol == "/sjnode/files/1":
				holds := func(ids ...string) []byte {
					request := binary.BigEndian.AppendUint16(nil, uint16(len(ids)))
					for _, id := range ids {
						request = append(request, digits(id)...)
					}
					return w.stream(from.Libp2p(), protocol, request)
				}
				if answer := w.alike(what, func(about *secret) []byte { return holds(about.ids...) }); bytes.HasPrefix(answer, holds(wire.DigestBytes(public))) {
					w.Errorf("%s gets %x for a public file too", what, answer)
				}
			case who == "a member": // what follows makes no difference between peers, and has the member's streams in use
			case strings.HasPrefix(protocol, "/ipfs/bitswap"):
				w.alike(what, func(about *secret) []byte { return w.bitswap(p2p.ID(protocol), about, public) })
			case strings.HasPrefix(protocol, "/meshsub/") || strings.HasPrefix(protocol, "/floodsub/"): // which listen hears
			case strings.HasPrefix(protocol, "/libp2p/circuit/relay/"):
				w.clean(what, w.circuit(from, protocol))
			case strings.HasPrefix(protocol, "/ipfs/id/") || strings.HasPrefix(protocol, "/ipfs/ping/"):
				h, connect := w.bare(host)
				connect()
				w.clean(what, w.stream(h, protocol, nil))
			default:
				w.Errorf("%s is not walked; add its probes", protocol)
			}
		}
	}
}

// stream sends the host some bytes, and returns what it sends before it ends the stream.
func (w *walk) stream(from host.Host, protocol string, request []byte) []byte {
	s := must(from.NewStream(w.Context(), w.sealed.host.Host().Libp2p().ID(), p2p.ID(protocol)))
	defer s.Close()
	check(s.SetDeadline(time.Now().Add(patience)))
	_, _ = s.Write(request)
	_ = s.CloseWrite()
	answer, _ := io.ReadAll(s)
	return answer
}

// circuit asks the relay for a reservation, which a stranger must not get. The same
// bytes are no request at all to the far end of a circuit.
func (w *walk) circuit(from *gossip.Host, protocol string) []byte {
	reserve := must(proto.Marshal(&circuit.HopMessage{Type: circuit.HopMessage_RESERVE.Enum()}))
	answer := w.stream(from.Libp2p(), protocol, append([]byte{byte(len(reserve))}, reserve...))
	var reply circuit.HopMessage
	if strings.HasSuffix(protocol, "/hop") && (len(answer) == 0 || proto.Unmarshal(answer[1:], &reply) != nil || reply.GetStatus() != circuit.Status_PERMISSION_DENIED) {
		w.Errorf("%s answers a stranger %q", protocol, answer)
	}
	return answer
}

// bitswap asks for all of a study's digests and then for a public file, and counts what
// comes until that does.
func (w *walk) bitswap(version p2p.ID, about *secret, public []byte) []byte {
	h, connect := w.bare(w.sealed.host)
	network, received := bsnet.NewFromIpfsHost(h, bsnet.SupportedProtocols([]p2p.ID{version})), make(answers, 256)
	network.Start(received)
	defer network.Stop()
	connect()
	request := message.New(false)
	want := func(id string, priority int32) {
		request.AddEntry(cid.NewCidV1(cid.Raw, must(multihash.Encode(digits(id), multihash.SHA2_256))), priority, pb.Message_Wantlist_Block, true)
	}
	for _, id := range about.ids {
		want(id, 2)
	}
	want(wire.DigestBytes(public), 1)
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	check(network.SendMessage(ctx, w.sealed.host.Host().Libp2p().ID(), request))
	var given []byte
	for !bytes.Contains(given, public) {
		select {
		case m := <-received:
			given = append(given, strings.Repeat("held ", len(m.Haves()))...)
			for _, block := range m.Blocks() {
				given = append(given, block.RawData()...)
			}
		case <-ctx.Done():
			w.Fatalf("%s does not give a public file", version)
		}
	}
	return given
}

// relayed are the routes whose calls each service takes.
var relayed = map[string][]string{
	"entries": {"entries"}, "appeals": {"appeals"}, "addenda": {"addenda"}, "retractions": {"retractions"},
	"forum-flags": {"forum-flags"}, "swarm-flags": {"swarm-flags"}, "goals": {"goals"}, "swarm-leases": {"swarm-work"}, "goal-notes": {"goal-notes"},
	"note-votes": {"note-votes"}, "swarm-protocols": {"swarm-protocols"}, "swarm-funds": {"swarm-funds"}, "note-holders": nil, "swarm-boards": nil,
	"job-offers": {"jobs"}, "jobs": {"jobs"}, "test-items": {"jobs"}, "job-releases": {"jobs/release"}, "credit-statements": {"credit/statement"},
	"answers": {"attestations", "hazard-reviews", "challenge-reviews", "citation-checks", "duplicate-checks", "addendum-screens"},
	"rights":  {"rights-requests"}, "account-requests": nil, "vouches": nil, "idea-flags": nil, "idea-reports": nil, "names": nil,
	"observations": nil, "team-calls": nil, "team-siblings": nil, "memory-proposals": nil,
	// These take nothing that could name work. What they say of its author, aboutAuthor asks.
	"invites": nil, "invite-lookups": nil, "job-tickets": nil, "job-holders": nil,
	"credit-balances": nil, "credit-draws": nil, "credit-totals": nil, "credit-jobs": nil, "credit-weeks": nil, "credit-debtors": nil, "credit-flows": nil,
	"words":     nil, // which takes a bare digest, as every service is sent
	"job-files": nil, // which relays asks for each file
}

func (w *walk) relays(what string, from *gossip.Host, protocol string) {
	host, probes := w.sealed.host, w.probes()
	routes, known := relayed[strings.TrimSuffix(strings.TrimPrefix(protocol, relayPrefix), "/1")]
	if !known {
		w.Errorf("%s is not walked; add its probes", protocol)
	}
	for i := range w.sealed.ids {
		w.alike(what, func(about *secret) []byte { return w.call(from, host, protocol, []byte(about.ids[i])) })
	}
	for i := range w.sealed.ids {
		if strings.Contains(protocol, "/job-files/") {
			w.alike(what, func(about *secret) []byte {
				return w.call(from, host, protocol, fmt.Appendf(nil, `{"token":"%x","digest":%q}`, digits(about.ids[i]), about.ids[i]))
			})
		}
	}
	for _, operator := range []string{w.sealed.Author.ID, w.holder.ID} {
		w.clean(what, w.call(from, host, protocol, wire.Canonical(wire.Object{"operator": operator})))
	}
	for _, route := range routes {
		for _, probe := range probes["/api/v1/"+route] {
			answer := w.alike(what+" with a call of "+route+",", func(about *secret) []byte {
				body := probe(w.spy, about, w.sealed.asked)
				if !body.Has("entry") {
					body = agenttest.Entry(body)
				}
				w.call(from, host, relayPrefix+"job-tickets/1", wire.Canonical(wire.Object{"ticket": wire.Digest(wire.Object{"log": host.log, "request": body["entry"]})}))
				return w.call(from, host, protocol, wire.Canonical(body))
			})
			if from == w.sealed.asked.Host() {
				w.understood(what, answer)
			} else if !bytes.HasPrefix(answer, []byte("refused: ")) {
				w.Errorf("%s gets %s", what, answer)
			}
		}
	}
}
