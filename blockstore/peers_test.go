package blockstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ipfs/boxo/bitswap"
	bsmsg "github.com/ipfs/boxo/bitswap/message"
	pb "github.com/ipfs/boxo/bitswap/message/pb"
	bsnetwork "github.com/ipfs/boxo/bitswap/network"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/boxo/blockservice"
	boxostore "github.com/ipfs/boxo/blockstore"
	"github.com/ipfs/boxo/ipld/merkledag"
	unixfsio "github.com/ipfs/boxo/ipld/unixfs/io"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	"github.com/ipfs/go-datastore"
	dssync "github.com/ipfs/go-datastore/sync"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"
)

// A mock is a peer that speaks bitswap by hand.
type mock struct {
	host      host.Host
	net       bsnetwork.BitSwapNetwork
	onMessage func(from peer.ID, m bsmsg.BitSwapMessage)
}

func (m *mock) ReceiveMessage(_ context.Context, from peer.ID, msg bsmsg.BitSwapMessage) {
	m.onMessage(from, msg)
}
func (*mock) ReceiveError(error)       {}
func (*mock) PeerConnected(peer.ID)    {}
func (*mock) PeerDisconnected(peer.ID) {}

func newMock(t *testing.T) *mock {
	m := &mock{host: newHost(t)}
	m.net = bsnet.NewFromIpfsHost(m.host)
	return m
}

func (m *mock) start(t *testing.T, onMessage func(peer.ID, bsmsg.BitSwapMessage)) {
	m.onMessage = onMessage
	m.net.Start(m)
	t.Cleanup(m.net.Stop)
}

// newLiar returns a peer that makes the same offer for any file. It sends the
// blocks that it is given, unless ignore says to drop the message.
func newLiar(t *testing.T, o offer, ignore func() bool, has ...[]byte) host.Host {
	m := newMock(t)
	m.host.SetStreamHandler(askProtocol, func(s network.Stream) {
		defer s.Close()
		files, _ := readAsk(s)
		_, _ = s.Write(bytes.Repeat(o.append(nil), len(files)))
	})
	m.start(t, func(from peer.ID, msg bsmsg.BitSwapMessage) {
		if ignore != nil && ignore() {
			return
		}
		for _, entry := range msg.Wantlist() {
			id, _ := parseCID(entry.Cid)
			if i := slices.IndexFunc(has, func(b []byte) bool { return hashOf(b) == id.hash }); i >= 0 && !entry.Cancel {
				block, _ := blocks.NewBlockWithCid(has[i], entry.Cid)
				reply := bsmsg.New(false)
				reply.AddBlock(block)
				_ = m.net.SendMessage(t.Context(), from, reply)
			}
		}
	})
	return m.host
}

func rootOf(t *testing.T, size int64, leaves ...[]byte) []byte {
	d := dag{size: size}
	for _, leaf := range leaves {
		d.leaves = append(d.leaves, hashOf(leaf))
	}
	root, err := d.encode()
	must(t, err)
	return root
}

func TestLiars(t *testing.T) {
	const size = blockSize + 10
	small, large, other := content("small", 10), content("large", size), content("other", blockSize)
	head, tail := large[:blockSize], large[blockSize:]
	trueRoot := rootOf(t, size, head, tail)
	otherRoot := rootOf(t, size, other, tail)
	// The right bytes, cut in the wrong place.
	unevenRoot := rootOf(t, size, large[:10], large[10:])
	hugeRoot := rootOf(t, MaxFileSize, slices.Repeat([][]byte{tail}, leafCount(MaxFileSize))...)
	deep := merkledag.NodeWithData(nil)
	for range 2 {
		must(t, deep.AddNodeLink("", merkledag.NodeWithData(trueRoot)))
	}
	honest := newNode(t, small, large)

	for name, c := range map[string]struct {
		file  []byte
		offer offer
		has   [][]byte
		says  string
	}{
		"wrong small size": {small, offer{size: 9}, [][]byte{small}, "gave the size"},
		"large as small":   {large, offer{size: 9}, [][]byte{large}, "gave the size"},
		"small as large":   {small, offer{size: size, root: hashOf(trueRoot)}, [][]byte{trueRoot, head, tail}, "hashes to"},
		"wrong large size": {large, offer{size: size + 1, root: hashOf(trueRoot)}, [][]byte{trueRoot}, "not the root"},
		"impossible size":  {large, offer{size: MaxFileSize + 1}, nil, "no file has"},
		"wrong root":       {large, offer{size: size, root: hashOf(otherRoot)}, [][]byte{otherRoot, other, tail}, "hashes to"},
		"garbage root":     {large, offer{size: size, root: hashOf(small)}, [][]byte{small}, "not the root"},
		"huge DAG":         {large, offer{size: size, root: hashOf(hugeRoot)}, [][]byte{hugeRoot}, "not the root"},
		"deep DAG":         {large, offer{size: size, root: hashOf(deep.RawData())}, [][]byte{deep.RawData()}, "not the root"},
		"uneven leaves":    {large, offer{size: size, root: hashOf(unevenRoot)}, [][]byte{unevenRoot, large[:10], large[10:]}, "wrong size"},
		"never sends":      {small, offer{size: 10}, nil, "stopped sending"},
		"stops halfway":    {large, offer{size: size, root: hashOf(trueRoot)}, [][]byte{trueRoot, head}, "stopped sending"},
	} {
		t.Run(name, func(t *testing.T) {
			n, peers := newClient(t, newLiar(t, c.offer, nil, c.has...), honest.host)
			if c.says == "stopped sending" {
				n.patience = 20 * time.Millisecond
			}
			eventually(t, "the lie is found out", func() bool {
				err := n.Fetch(t.Context(), Sources{Peers: peers[:1]}, MaxFileSize, digestOf(c.file))
				wantError(t, err, ErrNotFound)
				wantEmpty(t, n.public)
				return strings.Contains(err.Error(), c.says)
			})

			// With the honest peer out of favour, the liar goes first.
			n, peers = newClient(t, newLiar(t, c.offer, nil, c.has...), honest.host)
			n.shun(honest.host.ID())
			must(t, n.Fetch(t.Context(), Sources{Peers: peers}, MaxFileSize, digestOf(c.file)))
			wantFiles(t, n.public.Open, c.file)
			must(t, n.public.Delete(digestOf(c.file)))
			wantEmpty(t, n.public)
		})
	}
}

func TestShunnedPeerGoesLast(t *testing.T) {
	data := content("data", 10)
	liar := newLiar(t, offer{size: 10}, nil)
	n, peers := newClient(t, liar, newNode(t, data).host)
	n.patience = time.Hour // any wait for the liar hangs the test
	n.shun(liar.ID())
	must(t, n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(data)))
}

func TestOvertakenTransferIsStopped(t *testing.T) {
	data, unheld := content("data", 10), content("unheld", 10)
	staller := newLiar(t, offer{size: 10}, nil)
	staller.SetStreamHandler(askProtocol, func(s network.Stream) {
		defer s.Close()
		_, _ = readAsk(s)
		_, _ = s.Write(offer{size: absent}.append(offer{size: 10}.append(nil)))
	})
	honest := newNode(t, data)
	n, peers := newClient(t, staller, honest.host)
	n.shun(honest.host.ID())
	err := n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestsOf(data, unheld)...)
	wantError(t, err, ErrNotFound)
	if strings.Contains(err.Error(), errStalled.Error()) {
		t.Errorf("waited for a transfer that was no longer needed: %v", err)
	}
	wantFiles(t, n.public.Open, data)
}

func TestSilentPeer(t *testing.T) {
	one, two := content("1", 10), content("2", 10)
	silent := newNode(t, two)
	silent.host.SetStreamHandler(askProtocol, func(network.Stream) {})
	honest := newNode(t, one)

	n, peers := newClient(t, silent.host, honest.host)
	n.patience = time.Hour // any wait for the silent peer hangs the test
	must(t, n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(one)))
	n.amend(silent.host.ID(), func(c *conduct) { c.silent = true })
	for range 2 {
		wantError(t, n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(two)), ErrNotFound)
	}

	n, peers = newClient(t, silent.host, honest.host)
	n.patience = 20 * time.Millisecond
	wantError(t, n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(two)), ErrNotFound)
	if !n.amend(silent.host.ID(), func(*conduct) {}).silent {
		t.Error("the silence was not noted")
	}
	silent.host.SetStreamHandler(askProtocol, silent.handleAsk)
	eventually(t, "the peer is heard again", func() bool { return n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(two)) == nil })
}

func TestLostWantIsRepeated(t *testing.T) {
	data := content("data", 10)
	var messages atomic.Int32
	n, peers := newClient(t, newLiar(t, offer{size: 10}, func() bool { return messages.Add(1) == 1 }, data))
	must(t, n.Fetch(t.Context(), Sources{Peers: peers}, 10, digestOf(data)))
}

func TestFetchIsInterrupted(t *testing.T) {
	wanted := make(chan struct{}, 4)
	liar := newLiar(t, offer{size: 10}, func() bool { wanted <- struct{}{}; return true })
	for _, want := range []error{context.Canceled, errClosed} {
		n, peers := newClient(t, liar)
		n.patience = time.Hour
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() { done <- n.Fetch(ctx, Sources{Peers: peers}, 10, digestOf([]byte("never sent"))) }()
		<-wanted
		if errors.Is(want, errClosed) {
			must(t, n.Close())
		} else {
			cancel()
			<-wanted // the want is withdrawn
		}
		wantError(t, <-done, want)
		cancel()
	}
}

func rawCID(t *testing.T, data []byte) cid.Cid {
	mh, err := multihash.FromHexString("1220" + strings.TrimPrefix(digestOf(data), "sha256:"))
	must(t, err)
	return cid.NewCidV1(cid.Raw, mh)
}

func TestPlainBitswapClient(t *testing.T) {
	small, large := [][]byte{nil, {1}, content("full", blockSize)}, content("large", 2*blockSize+1)
	n := newNode(t, append(small, large)...)
	h := newHost(t)
	store := boxostore.NewBlockstore(dssync.MutexWrap(datastore.NewMapDatastore()))
	client := bitswap.New(t.Context(), bsnet.NewFromIpfsHost(h), nil, store)
	defer client.Close()
	connect(t, h, n.host)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()

	for _, data := range small {
		block, err := client.GetBlock(ctx, rawCID(t, data))
		if err != nil || !bytes.Equal(block.RawData(), data) {
			t.Fatalf("a file of %d bytes did not arrive: %v", len(data), err)
		}
	}
	root, err := n.public.root(hashOf(large))
	must(t, err)
	dags := merkledag.NewDAGService(blockservice.New(store, client))
	rootNode, err := dags.Get(ctx, blockID{root, true}.cid())
	must(t, err)
	r, err := unixfsio.NewDagReader(ctx, rootNode, dags)
	must(t, err)
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, large) {
		t.Fatalf("read %d bytes as UnixFS, which are not the file: %v", len(got), err)
	}
}

// TestSealedLooksAbsent puts the same questions to a node before a file
// exists, while it is sealed, while it is public, and once it is deleted.
func TestSealedLooksAbsent(t *testing.T) {
	small, large := content("small", 2000), content("large", blockSize+2000)
	root := rootOf(t, int64(len(large)), large[:blockSize], large[blockSize:])
	n, asker := newNode(t), newHost(t)
	connect(t, asker, n.host)

	probe := func() (answers []string) {
		for _, c := range []cid.Cid{rawCID(t, small), rawCID(t, large[blockSize:]), blockID{hashOf(root), true}.cid()} {
			for _, kind := range []pb.Message_Wantlist_WantType{pb.Message_Wantlist_Have, pb.Message_Wantlist_Block} {
				answers = append(answers, wantOnce(t, n.host, c, kind))
			}
		}
		for _, data := range [][]byte{small, large} {
			s, err := asker.NewStream(t.Context(), n.host.ID(), askProtocol)
			must(t, err)
			h := hashOf(data)
			_, err = s.Write(append([]byte{0, 1}, h[:]...))
			must(t, err)
			reply, err := io.ReadAll(s)
			must(t, errors.Join(err, s.Close()))
			answers = append(answers, string(reply))
		}
		return answers
	}
	before := probe()
	must(t, n.sealed.Put("a", small, large))
	if !slices.Equal(probe(), before) {
		t.Error("a sealed file can be told from an absent one")
	}
	must(t, n.public.Publish(n.sealed, "a"))
	for i, answer := range probe() {
		if answer == before[i] {
			t.Errorf("question %d cannot tell a public file from an absent one", i)
		}
	}
	must(t, errors.Join(n.public.Delete(digestOf(small)), n.public.Delete(digestOf(large))))
	if !slices.Equal(probe(), before) {
		t.Error("a deleted file can be told from an absent one")
	}
}

// wantOnce returns the encoded reply to one want. Each comes from a new peer,
// because the server merges a want with one that it is still answering.
func wantOnce(t *testing.T, to host.Host, c cid.Cid, kind pb.Message_Wantlist_WantType) string {
	m := newMock(t)
	replies := make(chan bsmsg.BitSwapMessage, 1)
	m.start(t, func(_ peer.ID, msg bsmsg.BitSwapMessage) { replies <- msg })
	connect(t, m.host, to)
	want := bsmsg.New(false)
	want.AddEntry(c, 1, kind, true)
	must(t, m.net.SendMessage(t.Context(), to.ID(), want))
	var reply strings.Builder
	must(t, (<-replies).ToNetV1(&reply))
	return reply.String()
}
