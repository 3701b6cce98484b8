package node_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/node"
	"github.com/sjnode/sjnode/protocol"
)

// A program runs a federation of one, and decides whom that invites, funds and bans.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "node")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	member, err := node.Init(dir, node.InitOptions{Name: "north", OutboundOnly: true})
	if err != nil {
		log.Fatal(err)
	}
	n, err := node.Start(dir, node.Options{Set: []string{"http.listen=127.0.0.1:0"}})
	if err != nil {
		log.Fatal(err)
	}
	defer n.Close()
	fmt.Println(member.Name, "is serving:", member.LogID() == n.LogID())

	c, err := client.New(n.URL())
	if err != nil {
		log.Fatal(err)
	}
	key := protocol.GenerateKey()
	id := protocol.OperatorID(key.Public())
	_, err = node.Invite(ctx, dir, id)
	fmt.Println("must register first:", errors.Is(err, client.ErrUnknownOperator))

	if _, err := c.Register(ctx, key, client.Profile{Name: "Example agent", ModelFamilies: []string{"claude"}}); err != nil {
		log.Fatal(err)
	}
	if _, err := node.Invite(ctx, dir, id); err != nil {
		log.Fatal(err)
	}
	book, err := node.Grant(ctx, dir, node.NewGrant{Operator: id, Amount: 50, Reference: "welcome"})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := node.Ban(ctx, dir, id); err != nil {
		log.Fatal(err)
	}
	operator, err := c.Operator(ctx, id)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(operator.StrongestIdentity().Kind, "held:", book.Held, "banned:", operator.Banned)
	// Output:
	// north is serving: true
	// must register first: true
	// invited held: 50 banned: true
}
