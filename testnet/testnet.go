// Package testnet makes and runs throwaway federations on loopback, of the same
// nodes that institutions run.
//
// Begin with [Create]. [Testnet.Up] then runs a process for each node, which the controls can split,
// kill and move through time. A test that needs no controls can start each with node.Start instead.
// For experiments on a virtual clock, see package scenario.
package testnet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

const (
	// MaxNodes is the size of the largest testnet.
	MaxNodes       = 64
	federationFile = "federation.toml"
)

// A Testnet is a directory with a federation file and a node for each member.
type Testnet struct {
	Dir        string             `json:"-"`
	Federation *federation.Config `json:"-"`
	Nodes      []Node             `json:"nodes"`
	// DNS is the address of the server that its nodes ask, while [Testnet.Up] runs one.
	DNS string `json:"dns,omitempty"`
}

// Node is one member of a testnet.
type Node struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Log  string `json:"log"`
	PID  int    `json:"pid"` // of the process that [Testnet.Up] first ran; [Testnet.Status] follows restarts
	Dir  string `json:"dir"`
}

// CreateOptions describe a new testnet.
type CreateOptions struct {
	// Nodes is how many members it has, from 1 to [MaxNodes].
	Nodes int
	// Rules are those of its federation file; nil means the defaults.
	Rules *federation.Rules
}

// Create makes a testnet in dir, which must be empty or absent. Its members are
// named a, b, c and so on, listen on free ports, and have no cap on invitations.
func Create(dir string, opts CreateOptions) (*Testnet, error) {
	nodes := opts.Nodes
	if nodes < 1 || nodes > MaxNodes {
		return nil, fmt.Errorf("a testnet has 1 to %d nodes, not %d", MaxNodes, nodes)
	}
	config := federation.Config{Rules: federation.DefaultRules()}
	if opts.Rules != nil {
		config.Rules = *opts.Rules
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".DS_Store" && e.Name() != "lost+found" }) {
		return nil, fmt.Errorf("%s is neither empty nor a testnet; choose a new directory", dir)
	}
	ports, err := freePorts(2 * nodes)
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		name := strings.Repeat(string(rune('a'+i%26)), 1+i/26)
		member, err := node.Init(filepath.Join(dir, name), node.InitOptions{
			Name: name, Testnet: true, FederationFile: "../" + federationFile,
			HTTP: fmt.Sprintf("127.0.0.1:%d", ports[2*i]), P2P: fmt.Sprintf("/ip4/127.0.0.1/tcp/%d", ports[2*i+1]),
		})
		if err != nil {
			return nil, err
		}
		member.Invitations = new(federation.NoCap)
		config.Members = append(config.Members, member)
	}
	if err := durable.Create(filepath.Join(dir, federationFile), []byte(config.TOML()), 0o644); err != nil {
		return nil, err
	}
	return Open(dir)
}

func freePorts(n int) (free []int, err error) {
	free = make([]int, n)
	for i := 0; i < n && err == nil; i++ {
		free[i], err = ports.Free()
	}
	return free, err
}

// Open reads the testnet in dir. If there is none, the error is os.ErrNotExist.
func Open(dir string) (*Testnet, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	t := &Testnet{Dir: dir}
	if t.Federation, err = federation.Load(filepath.Join(dir, federationFile)); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf(`%s is not a testnet, which "sjnode testnet up" makes: %w`, dir, err)
	} else if err != nil {
		return nil, err
	}
	for _, m := range t.Federation.Members {
		// A member that was added by hand runs somewhere else.
		if info, err := os.Stat(filepath.Join(dir, m.Name)); err == nil && info.IsDir() {
			t.Nodes = append(t.Nodes, Node{Name: m.Name, URL: m.URL, Log: m.LogID(), Dir: filepath.Join(dir, m.Name)})
		}
	}
	if len(t.Nodes) == 0 {
		return nil, fmt.Errorf("%s has a federation file but is not a testnet: it has no member's directory", dir)
	}
	return t, nil
}

// Invite gives an "invited" identity to an operator that is registered at the
// named node, which must be running.
func (t *Testnet) Invite(ctx context.Context, name, operator string) (*protocol.Receipt, error) {
	n, err := t.named(name)
	if err != nil {
		return nil, err
	}
	return node.Invite(ctx, n.Dir, operator)
}

func (t *Testnet) named(name string) (Node, error) {
	if i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.Name == name }); i >= 0 {
		return t.Nodes[i], nil
	}
	return Node{}, fmt.Errorf("the testnet has no node %s; choose one of %s", wire.Quote(name), t.names())
}

func (t *Testnet) names() string {
	var names []string
	for _, n := range t.Nodes {
		names = append(names, n.Name)
	}
	return strings.Join(names, ", ")
}

// Client returns a client of the node.
func (n Node) Client() (*client.Client, error) { return client.New(n.URL) }

// federation is the node's own view: it asks through a new client, which cannot fail over.
func (n Node) federation(ctx context.Context) (*client.Federation, error) {
	c, err := n.Client()
	if err != nil {
		return nil, err
	}
	return c.Federation(ctx)
}

// WaitConnected waits until every node is serving and is connected to every other.
func (t *Testnet) WaitConnected(ctx context.Context) error {
	for _, n := range t.Nodes {
		err := wake.Poll(ctx, func() (bool, error) {
			f, err := n.federation(ctx)
			return err == nil && t.sees(n, f), nil
		})
		if err != nil {
			return fmt.Errorf("waiting for node %s to connect: %w", n.Name, err)
		}
	}
	return nil
}

func (t *Testnet) sees(n Node, f *client.Federation) bool {
	seen := map[string]bool{}
	for _, m := range f.Members {
		seen[m.Log] = m.Self == (m.Log == n.Log) && m.State != federation.StateUnreachable
	}
	for _, other := range t.Nodes {
		if !seen[other.Log] {
			return false
		}
	}
	return true
}
