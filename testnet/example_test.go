package testnet_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/sjnode/sjnode/node"
	"github.com/sjnode/sjnode/testnet"
)

// A test runs two members in its own process.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "testnet")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	net, err := testnet.Create(dir, testnet.CreateOptions{Nodes: 2})
	if err != nil {
		log.Fatal(err)
	}
	for _, member := range net.Nodes {
		running, err := node.Start(member.Dir, node.Options{})
		if err != nil {
			log.Fatal(err)
		}
		defer running.Close()
	}
	if err := net.WaitConnected(ctx); err != nil {
		log.Fatal(err)
	}

	c, err := net.Nodes[1].Client()
	if err != nil {
		log.Fatal(err)
	}
	seen, err := c.Federation(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, member := range seen.Members {
		fmt.Println(member.Name, member.State, member.Self)
	}
	// Output:
	// a ok false
	// b ok true
}
