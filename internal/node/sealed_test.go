package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ipfs/boxo/bitswap/message"
	pb "github.com/ipfs/boxo/bitswap/message/pb"
	"github.com/ipfs/boxo/bitswap/network/bsnet"
	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/wire"
)

// sealedAt seals a study at a, which also holds one public file.
func sealedAt(t *testing.T) (c *cluster, study *agenttest.Study, public []byte) {
	c = newCluster(t, 2, 2)
	c.up()
	a := c.members[0]
	study, public = a.enroll("author").Study("secret data", "A secret claim"), []byte("public data")
	if reply := a.must("/api/v1/bundles", study.Body(salt)); reply.Object["open"] != false ||
		reply.Obj("receipt").Obj("leaf").Obj("entry").Str("commitment") != study.Commitment(salt) {
		t.Fatalf("got %v", reply)
	}
	check(a.Core().Archive.Public.Put(public))
	c.settle()
	return c, study, public
}

// outsider connects a peer that is in no federation file.
func outsider(c *cluster, to *member) *gossip.Host {
	host := must(gossip.New(gossip.Options{Seed: wire.GenerateKey().Derive("peer")}))
	c.Cleanup(func() { host.Close() })
	check(host.SetPeers(to.Host().Addrs()))
	c.until(func() string {
		if len(host.Peers()) == 0 {
			return "the outsider is not connected"
		}
		return ""
	})
	return host
}

func TestSealedWorkIsLikeWorkThatDoesNotExist(t *testing.T) {
	c, study, _ := sealedAt(t)
	absent := study.Author.Study("other data", "Another claim")
	for _, m := range c.members {
		for route, ids := range map[string][2]string{
			"bundles": {study.Hash, absent.Hash},
			"claims":  {study.Claims[0], absent.Claims[0]},
			"files":   {study.Files["data/notes.txt"], absent.Files["data/notes.txt"]},
		} {
			sealed, missing := m.get("/api/v1/"+route+"/"+ids[0]), m.get("/api/v1/"+route+"/"+ids[1])
			if sealed.Status != 404 || !bytes.Equal(sealed.Body, missing.Body) {
				t.Errorf("%s at %s: %v", route, m.name, sealed)
			}
		}
		for _, route := range []string{"/api/v1/log/entries?start=0", "/api/v1/files?start=0&end=100", "/api/v1/operators/" + study.Author.ID} {
			if body := string(m.must(route, nil).Body); strings.Contains(body, wire.Hex(study.Hash)) || strings.Contains(body, salt) {
				t.Errorf("%s at %s names it", route, m.name)
			}
		}
	}

	// Nor can another operator learn of it by sending its files, or naming them.
	a := c.members[0]
	spy := a.enroll("spy")
	for _, probe := range []func(*agenttest.Study) agenttest.Reply{
		func(s *agenttest.Study) agenttest.Reply {
			return a.do("/api/v1/bundles", s.Body("").With("entry", spy.Key.Signed(s.Entry)))
		},
		func(s *agenttest.Study) agenttest.Reply {
			files := []any{wire.Object{"digest": s.Files["data/notes.txt"], "bytes": float64(len(s.Content["data/notes.txt"]))}}
			upload := a.must("/api/v1/uploads", spy.Call("upload_request", time.Now(), wire.Object{"files": files})).List("uploads")[0]
			return agenttest.Reply{Body: fmt.Append(nil, upload.(wire.Object)["held"])}
		},
		func(s *agenttest.Study) agenttest.Reply {
			body := spy.Study(string(s.Content["data/notes.txt"]), "A probe").Body("")
			delete(body.Obj("files"), "data/notes.txt")
			return a.do("/api/v1/bundles", body.With("uploads", wire.Object{"data/notes.txt": s.Files["data/notes.txt"]}))
		},
	} {
		if sealed, missing := probe(study), probe(absent); sealed.OK() || !bytes.Equal(sealed.Body, missing.Body) {
			t.Errorf("sealed: %v\nmissing: %v", sealed, missing)
		}
	}
	guess := httptest.NewRequest(http.MethodPut, "/api/v1/transfers/"+wire.Hex(study.Hash), strings.NewReader("x"))
	if reply := agenttest.Send(a.Core().Public, guess); reply.Status != 404 {
		t.Errorf("got %v", reply)
	}
}

func TestPeerCannotFetchASealedFile(t *testing.T) {
	c, study, public := sealedAt(t)
	a := c.members[0]
	host, store := outsider(c, a), must(blockstore.OpenPublic(t.TempDir()))
	defer store.Close()
	exchange := must(blockstore.NewExchange(host.Libp2p(), store, blockstore.ExchangeOptions{}))
	defer exchange.Close()
	for who, fetch := range map[string]func(context.Context, int64, ...string) error{
		"an outsider": func(ctx context.Context, most int64, digests ...string) error {
			return exchange.Fetch(ctx, blockstore.Sources{Peers: host.Peers()}, most, digests...)
		},
		"a member": func(ctx context.Context, maxSize int64, digests ...string) error {
			return c.members[1].Core().Archive.Fetch(ctx, "", maxSize, digests...)
		},
	} {
		if err := fetch(t.Context(), 1<<20, wire.DigestBytes(public)); err != nil {
			t.Errorf("%s cannot fetch a public file: %v", who, err)
		}
		for _, digest := range []string{study.Hash, study.Files["data/notes.txt"], study.Files["manifest.json"]} {
			if err := fetch(t.Context(), 1<<20, digest); !errors.Is(err, blockstore.ErrNotFound) {
				t.Errorf("%s fetching a sealed file: %v", who, err)
			}
		}
	}
	if _, err := host.Call(t.Context(), a.Host().ID(), "/sjnode/relay/entries/1", []byte("{}"), 1<<20); err == nil || !strings.Contains(err.Error(), "only members") {
		t.Errorf("an outsider's relay: %v", err)
	}
}

// answers gathers what a bitswap server says.
type answers chan message.BitSwapMessage

func (a answers) ReceiveMessage(_ context.Context, _ peer.ID, m message.BitSwapMessage) { a <- m }
func (answers) ReceiveError(error)                                                      {}
func (answers) PeerConnected(peer.ID)                                                   {}
func (answers) PeerDisconnected(peer.ID)                                                {}

func TestPeerCannotProbeForASealedFile(t *testing.T) {
	c, study, public := sealedAt(t)
	a, received := c.members[0], make(answers, 16)
	network := bsnet.NewFromIpfsHost(outsider(c, a).Libp2p())
	network.Start(received)
	defer network.Stop()
	ask := func(data []byte, want pb.Message_Wantlist_WantType) string {
		block := cid.NewCidV1(cid.Raw, must(multihash.Sum(data, multihash.SHA2_256, -1)))
		request := message.New(false)
		request.AddEntry(block, 1, want, true)
		check(network.SendMessage(t.Context(), a.Host().Libp2p().ID(), request))
		select {
		case m := <-received:
			return fmt.Sprint(len(m.Blocks())+len(m.Haves()), " held, ", len(m.DontHaves()), " not")
		case <-time.After(patience):
			return "no answer"
		}
	}
	for i, want := range []pb.Message_Wantlist_WantType{pb.Message_Wantlist_Have, pb.Message_Wantlist_Block} {
		held, missing := ask(public, want), ask(fmt.Append(nil, "no such file ", i), want)
		if sealed := ask([][]byte{study.Files.Map(), study.Content["data/notes.txt"]}[i], want); sealed != missing || held == missing {
			t.Errorf("%v: public %q, sealed %q, missing %q", want, held, sealed, missing)
		}
	}
}
