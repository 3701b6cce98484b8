package node

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/witness"
)

const maxTokenFile = 4096

// settings returns the parts that node.toml decides.
func (n *Node) settings() (parts core.Parts, err error) {
	c := n.config
	parts = core.Parts{
		Key: n.key, Role: c.Role, ReplicaOf: c.ReplicaOf, Logger: n.logger, Alarms: n.alarms, WitnessName: c.Witnessing.Name, Memory: c.Memory.settings(),
		NoGossip: !c.P2P.Gossip, PullInterval: c.P2P.PullInterval.Duration, FollowInterval: c.Follow.Interval.Duration,
	}
	lookups := lookup.Config{DNS: c.Identity.DNS, GitHubAPI: c.Identity.GitHubAPI}
	if t := n.controls; t != nil {
		parts.Testnet, parts.Clock, lookups.DNS = true, &t.clock, cmp.Or(lookups.DNS, t.conditions.DNS)
	}
	if lookups.GitHubToken, err = n.secret("identity.github_token_file", c.Identity.GitHubTokenFile); err != nil {
		return parts, err
	}
	resolver, err := lookup.New(lookups)
	if err != nil {
		return parts, fmt.Errorf("[identity]: %w", err)
	}
	parts.Resolver = resolver
	if err := n.peopleSettings(&parts, resolver); err != nil {
		return parts, err
	}
	for _, w := range c.Witnesses {
		parts.Witnesses = append(parts.Witnesses, witness.Remote{Key: w.Key, URL: w.URL})
	}
	for _, vkey := range c.Witnessing.Logs {
		key, err := wire.ParseNoteKey(vkey, wire.NoteLog)
		if err != nil {
			return parts, fmt.Errorf("witnessing.logs: %w", err)
		}
		parts.Witnessed = append(parts.Witnessed, key)
	}
	return parts, nil
}

// loadFederation reads the federation file, and checks this node's place in it.
func (n *Node) loadFederation(mayBeEmpty bool) (*federation.Config, error) {
	path := n.config.path(n.dir, n.config.Federation)
	c, err := federation.Load(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%w; put the federation's file there, or correct the federation setting in %s", err, configFile)
	case err != nil:
		return nil, err
	}
	return n.place(c, path, mayBeEmpty)
}

// place checks this node's place in a federation file. For a member, one with no
// members stands for the node alone, if mayBeEmpty.
func (n *Node) place(c *federation.Config, path string, mayBeEmpty bool) (*federation.Config, error) {
	if len(c.Members) == 0 && !mayBeEmpty { // likelier a file half written than a decision
		return nil, fmt.Errorf("%s lists no member; to leave the federation, list this node alone", path)
	}
	listed, ok := c.MemberByLog(n.LogID())
	_, replicated := c.MemberByName(n.config.ReplicaOf)
	switch role := n.config.Role; {
	case role != core.Member && ok:
		return nil, fmt.Errorf(`%s lists this node, %s, but a %s is no member; remove its entry, or set role = "member"`, path, listed.Name, role)
	case role == core.SecondLog && len(c.Members) != 1:
		return nil, fmt.Errorf("%s lists %d members; for a second log, list only the one that it copies", path, len(c.Members))
	case role == core.Follower && len(c.Members) == 0:
		return nil, fmt.Errorf("%s lists no member to follow; put the federation's file there", path)
	case n.config.ReplicaOf != "" && !replicated:
		return nil, fmt.Errorf("%s lists no member %s, which replica_of names; correct one of the two", path, wire.Quote(n.config.ReplicaOf))
	case role != core.Member:
		return c, nil
	}
	peer := gossip.PeerID(peerSeed(n.key))
	self := federation.Member{Name: "local", Key: n.key.Public(), Addresses: []string{"/p2p/" + peer}}
	switch {
	case len(c.Members) == 0:
		c.Members = []federation.Member{self}
	case !ok:
		return nil, fmt.Errorf("%s does not list this node. If it was copied before this node joined, give \"sjnode member add\" the entry that \"sjnode init\" printed. "+
			"For a node that is no member, set role = \"follower\" in %s. With its name, URL and address filled in, the entry is:\n\n%s",
			path, configFile, self.TOML())
	case listed.Until == nil:
		if id, _ := gossip.ParseAddr(append(listed.Addresses, "")[0]); id != peer {
			return nil, fmt.Errorf("%s does not give this node, %s, its peer ID; end its addresses in /p2p/%s", path, listed.Name, peer)
		}
	}
	return c, nil
}
