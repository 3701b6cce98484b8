// Package node runs a node inside your own program. [Init] makes its data directory, once, and
// [Start] serves from there, just as "sjnode init" and "sjnode run" do.
//
// The node's settings are in that directory's node.toml, and its federation in the file that
// package federation reads. Talk to it through package client. The sjnode command can administer,
// check and back up the directory while your program runs the node.
//
// If a badger database in the process, yours included, cannot sync its MANIFEST, the process
// exits with status 2: going on could leave a database that never opens again.
package node

import (
	"log/slog"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/node"
)

// InitOptions describe a new node. Only Name is required; by default the node
// listens on loopback.
type InitOptions struct {
	Name string
	// Role is "member", the default, "follower" or "second-log". The last two are
	// in no federation file, and theirs starts with no members.
	Role string
	// HTTP is the host and port that the API listens on.
	HTTP string
	// URL is where clients reach the API, if that is not HTTP itself.
	URL string
	// P2P is the multiaddress that libp2p listens on.
	P2P string
	// Address is the multiaddress that members dial, if that is not P2P itself.
	Address string
	// OutboundOnly makes a member that nobody can dial. It has no URL unless one is given.
	OutboundOnly bool
	// Rules are those of the new federation file; nil means the defaults.
	Rules *federation.Rules
	// FederationFile, if set, is where the caller keeps the federation file,
	// relative to the node's directory. Init then writes none.
	FederationFile string
}

// Init creates a node in dir, which must be empty or absent: a new log key, its
// empty log, node.toml, and a federation file that lists it alone. It returns
// the node's entry, for the other members' federation files.
func Init(dir string, opts InitOptions) (federation.Member, error) {
	return node.Init(dir, node.InitOptions{
		Name: opts.Name, Role: opts.Role, HTTP: opts.HTTP, URL: opts.URL, P2P: opts.P2P, Address: opts.Address,
		OutboundOnly: opts.OutboundOnly, Rules: opts.Rules, FederationFile: opts.FederationFile,
	})
}

// Options are what a program adds to a node's own settings. All are optional.
type Options struct {
	// Logger gets the node's log, at its own level and not that of node.toml. Nil discards.
	Logger *slog.Logger
	// Set holds pairs such as "http.listen=127.0.0.1:80", which outrank Environ and node.toml.
	Set []string
	// Environ is as [os.Environ] returns it, and outranks node.toml: SJNODE_HTTP_LISTEN sets
	// http.listen. A bucket's credentials are also sought there.
	Environ []string
}

// A Node is a running node. It is safe for concurrent use.
type Node struct{ node *node.Node }

// Start starts the node in a directory that [Init] made. It is serving when Start returns.
// A directory can be run by only one node at a time.
func Start(dir string, opts Options) (*Node, error) {
	n, err := node.Start(dir, node.Options{Logger: opts.Logger, Overrides: node.Overrides{Set: opts.Set, Environ: opts.Environ}})
	if err != nil {
		return nil, err
	}
	return &Node{n}, nil
}

// URL returns the address that the API listens on.
func (n *Node) URL() string { return n.node.URL() }

// LogID returns the ID of the node's log.
func (n *Node) LogID() string { return n.node.LogID() }

// Reload reads the federation file and the certificate again. If either is faulty,
// the node goes on with the one that it has.
func (n *Node) Reload() error { return n.node.Reload() }

// Close lets requests in flight finish, and stops the node. Closing it again does nothing.
func (n *Node) Close() error { return n.node.Close() }
