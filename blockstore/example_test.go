package blockstore_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/gossip"
)

// A peer has a public store, and serves it on loopback.
type peer struct {
	host     *gossip.Host
	public   *blockstore.Public
	exchange *blockstore.Exchange
}

func newPeer(dir string) *peer {
	options := gossip.Options{Listen: []string{"/ip4/127.0.0.1/tcp/0"}}
	rand.Read(options.Seed[:])
	host, err := gossip.New(options)
	if err != nil {
		log.Fatal(err)
	}
	public, err := blockstore.OpenPublic(dir)
	if err != nil {
		log.Fatal(err)
	}
	exchange, err := blockstore.NewExchange(host.Libp2p(), public, blockstore.ExchangeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	return &peer{host, public, exchange}
}

func (p *peer) Close() error {
	return errors.Join(p.exchange.Close(), p.host.Close(), p.public.Close())
}

// A peer can fetch a file only once it has been published.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "files")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	holder, reader := newPeer(filepath.Join(dir, "holder")), newPeer(filepath.Join(dir, "reader"))
	defer holder.Close()
	defer reader.Close()
	connected, done := context.WithTimeout(ctx, time.Minute)
	defer done()
	reader.host.OnConnect(func(string) { done() })
	if err := reader.host.SetPeers(holder.host.Addrs()); err != nil {
		log.Fatal(err)
	}
	<-connected.Done()

	sealed, err := blockstore.OpenSealed(filepath.Join(dir, "sealed"))
	if err != nil {
		log.Fatal(err)
	}
	defer sealed.Close()
	data := []byte("n,p\n23,0.507\n")
	digest, from := fmt.Sprintf("sha256:%x", sha256.Sum256(data)), blockstore.Sources{Peers: reader.host.Peers()}
	if err := sealed.Put("study-1", data); err != nil {
		log.Fatal(err)
	}
	fmt.Println("hidden:", errors.Is(reader.exchange.Fetch(ctx, from, 1<<20, digest), blockstore.ErrNotFound))

	if err := errors.Join(holder.public.Publish(sealed, "study-1"), reader.exchange.Fetch(ctx, from, 1<<20, digest)); err != nil {
		log.Fatal(err)
	}
	file, err := reader.public.Open(digest)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	if _, err := io.Copy(os.Stdout, file); err != nil {
		log.Fatal(err)
	}
	// Output:
	// hidden: true
	// n,p
	// 23,0.507
}
