package gossip_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"time"

	"github.com/sjnode/sjnode/gossip"
)

// newHost starts a host on loopback. A real one keeps its seed, which gives its ID.
func newHost() *gossip.Host {
	options := gossip.Options{Listen: []string{"/ip4/127.0.0.1/tcp/0"}}
	rand.Read(options.Seed[:])
	host, err := gossip.New(options)
	if err != nil {
		log.Fatal(err)
	}
	return host
}

// One host dials another, and makes a call.
func Example() {
	ctx, server, caller := context.Background(), newHost(), newHost()
	defer server.Close()
	defer caller.Close()
	server.Handle("/example/greet/1", 100, func(_ context.Context, _ string, name []byte) ([]byte, error) {
		return fmt.Appendf(nil, "hello, %s", name), nil
	})

	connected, done := context.WithTimeout(ctx, time.Minute)
	defer done()
	caller.OnConnect(func(string) { done() })
	if err := caller.SetPeers(server.Addrs()); err != nil {
		log.Fatal(err)
	}
	<-connected.Done()
	reply, err := caller.Call(ctx, server.ID(), "/example/greet/1", []byte("south"), 100)
	fmt.Println(string(reply), err)
	// Output: hello, south <nil>
}
