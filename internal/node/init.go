package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/wire"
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
	// Testnet makes a node for package testnet, which can split it from its peers and move its clock. It
	// listens only on loopback. That is a property of its log key, so no node can gain or lose it.
	// It starts with the shared memory on, and open to anyone.
	Testnet bool
}

// Init creates a node in dir, which must be empty or absent: a new log key, its
// empty log, node.toml, and a federation file that lists it alone. It returns
// the node's entry, for the other members' federation files.
//
// It is the only way that a log comes to exist.
func Init(dir string, opts InitOptions) (federation.Member, error) {
	c, key := defaultConfig(), wire.GenerateKey()
	if opts.Testnet {
		key, c.Memory.Enabled, c.Memory.Registration = live.GenerateKey(), true, true
	}
	c.HTTP.Listen, c.P2P.Listen = cmp.Or(opts.HTTP, defaultHTTP), []string{cmp.Or(opts.P2P, defaultP2P)}
	if c.Role = cmp.Or(opts.Role, c.Role); (c.Role != core.Member || opts.OutboundOnly) && opts.P2P == "" {
		c.P2P.Listen = []string{} // nobody dials it
	}
	if err := errors.Join(c.problems()...); err != nil {
		return federation.Member{}, err
	}
	member, alone := federation.Member{Name: opts.Name, Key: key.Public()}, federation.Config{Rules: federation.DefaultRules()}
	if c.Role == core.Member {
		var err error
		if member, err = newMember(c, key, opts); err != nil {
			return member, err
		}
		alone.Members = append(alone.Members, member)
	}
	if opts.Rules != nil {
		alone.Rules = *opts.Rules
	}
	if err := errors.Join(alone.Validate(), makeEmpty(dir)); err != nil {
		return member, err
	}
	if err := errors.Join(writeFormat(dir), keyfile.Write(filepath.Join(dir, keyFile), key)); err != nil {
		return member, err
	}
	state, err := kv.Open(filepath.Join(dir, stateDir), kv.Options{Sync: true})
	if err != nil {
		return member, err
	}
	if err := errors.Join(ledger.Create(state, key), state.Close()); err != nil {
		return member, err
	}
	if opts.FederationFile != "" {
		c.Federation = opts.FederationFile
	} else if err := durable.Create(filepath.Join(dir, federationFile), []byte(alone.TOML()), 0o644); err != nil {
		return member, err
	}
	// Last, since it is what marks the directory as a node's.
	return member, durable.Create(filepath.Join(dir, configFile), []byte(c.text()), 0o644)
}

func makeEmpty(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if e.Name() != "lost+found" && e.Name() != ".DS_Store" {
			return fmt.Errorf("%s is not empty, and a node is never created over anything; choose a new directory", dir)
		}
	}
	return err
}

func peerSeed(key *wire.Key) [32]byte { return key.Derive("libp2p key") }

func newMember(c *config, key *wire.Key, opts InitOptions) (federation.Member, error) {
	m := federation.Member{Name: opts.Name, Key: key.Public(), URL: opts.URL}
	peer := "/p2p/" + gossip.PeerID(peerSeed(key))
	if opts.OutboundOnly {
		m.Addresses = []string{peer}
		return m, nil
	}
	if host, port, _ := net.SplitHostPort(c.HTTP.Listen); m.URL == "" && port != "0" {
		if host == "" || net.ParseIP(host).IsUnspecified() {
			return m, errors.New("the API listens on every interface, so say which URL clients should use (--url)")
		}
		m.URL = "http://" + c.HTTP.Listen
	}
	address := opts.Address
	if address == "" {
		if _, err := gossip.ParseAddr(c.P2P.Listen[0] + peer); err != nil {
			return m, fmt.Errorf("members cannot dial %s, so say which address they should (--address)", c.P2P.Listen[0])
		}
		address = c.P2P.Listen[0]
	}
	m.Addresses = []string{address + peer}
	return m, nil
}
