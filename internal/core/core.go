// Package core joins a node's parts over stores, a network and a clock that it
// is handed, so that the same code runs on real ones and in a simulation.
package core

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/internal/admit"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/chance"
	"github.com/sjnode/sjnode/internal/evidence"
	"github.com/sjnode/sjnode/internal/fieldwork"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/identity"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/lasthead"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/lookup"
	"github.com/sjnode/sjnode/internal/mail"
	"github.com/sjnode/sjnode/internal/memory"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/news"
	"github.com/sjnode/sjnode/internal/people"
	"github.com/sjnode/sjnode/internal/qualify"
	"github.com/sjnode/sjnode/internal/record"
	"github.com/sjnode/sjnode/internal/recovery"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/secondlog"
	"github.com/sjnode/sjnode/internal/snapshot"
	"github.com/sjnode/sjnode/internal/swarm"
	"github.com/sjnode/sjnode/internal/view"
	"github.com/sjnode/sjnode/internal/vitals"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/web"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/witness"
	"github.com/sjnode/sjnode/internal/words"
)

// The roles of a node.
const (
	Member    = "member"
	Follower  = "follower"
	SecondLog = "second-log" // its federation has one member, which it copies
)

// Parts are a node's surroundings. The caller closes them after the Core.
type Parts struct {
	Key           *wire.Key
	Role          string
	ReplicaOf     string // a member's name, or ""
	Testnet       bool
	Federation    *federation.Config
	State, Record kv.Store
	Public        files.Public
	Sealed        files.Sealed
	Transport     federation.Transport
	Relayed       func(peer string) bool // may be nil
	Fetch         archive.Fetch
	Quota         archive.Quota
	Crowded       func(maxSize int64) bool // may be nil
	Resolver      identity.Resolver
	Now           func() time.Time // the wall clock; nil means time.Now
	Clock         *live.Clock      // how far a testnet is ahead of that; nil for any other node
	Chance        *chance.Source   // nil, but in a simulation
	Logger        *slog.Logger
	Alarms        *alarm.Board   // may be nil
	Floor         *floor.Floor   // may be nil
	LastHead      *lasthead.File // may be nil

	// Only a simulation sets these. Its nodes share a Verifier, and Withholds makes a dishonest host.
	Verifier  *wire.Verifier
	Withholds func(bundle, operator string) bool

	// People reach the node at Origin, or else at its member's URL, or else where it is Listening.
	Origin, Listening string
	Mail              mail.Sender    // nil means the log
	GitHub            *lookup.SignIn // may be nil

	Memory memory.Settings

	// SnapshotDir keeps the daily snapshot; with "", there is none.
	SnapshotDir string

	Disk  fsck.Disk
	Scrub fsck.Pace

	NoGossip                     bool
	PullInterval, FollowInterval time.Duration

	Witnesses []witness.Remote
	// With a WitnessName, the node is a witness for the members and for Witnessed.
	WitnessName string
	Witnessed   []wire.NoteKey
}

// A Core is a running node, less its listeners.
type Core struct {
	api.Parts
	Public, Local http.Handler
	// EndWaits has every feed that is waiting answer, so that a server can stop at once.
	EndWaits func()
	Fsck     *fsck.Node
	Scrub    *fsck.Scrub
	Swarms   *swarm.Desk
	// Qualification, People and Fieldwork are nil unless the node is a member.
	Qualification *qualify.Desk
	People        *people.Desk
	Fieldwork     *fieldwork.Desk

	upstream  string
	replicaOf string
	floor     *floor.Floor
	unfloored files.Sealed // for a part that minds the floor itself
	recovery  recovery.Desk
	reloading sync.Mutex
	jobs      []func(context.Context)
	stop      context.CancelFunc
	workers   sync.WaitGroup
}

// New opens the ledger and the record, and starts the workers.
func New(p Parts) (*Core, error) {
	c := &Core{Parts: api.Parts{Role: p.Role, Testnet: p.Testnet, Logger: p.Logger}, replicaOf: p.ReplicaOf}
	if p.Role == SecondLog {
		c.upstream = p.Federation.Members[0].Key
	}
	var err error
	if c.Ledger, err = ledger.Open(ledger.Config{Store: p.State, Key: p.Key, Now: p.Now, Clock: p.Clock, Upstream: c.upstream, LastHead: p.LastHead, Verifier: p.Verifier}); err != nil {
		return nil, err
	}
	if err := c.join(c.pausable(p)); err != nil {
		c.Ledger.Close()
		return nil, err
	}
	if err := c.Ledger.Err(); err != nil {
		p.Logger.Error("this node only serves what it has", "reason", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	for _, job := range c.jobs {
		c.workers.Go(func() { job(ctx) })
	}
	return c, nil
}

func (c *Core) join(p Parts) (err error) {
	if err := c.Ledger.Track(members(p.Federation)); err != nil {
		return err
	}
	if c.Record, err = record.Open(p.Record, c.Ledger, c.policy(p.Federation), p.Logger); err != nil {
		return err
	}
	if err := c.joinWitnesses(p); err != nil {
		return err
	}
	c.Ledger.Guard(c.maySign)
	c.Federation, err = federation.New(p.Federation, federation.Options{
		Ledger: c.Ledger, Transport: p.Transport, Relayed: p.Relayed, Now: p.Now, Logger: p.Logger,
		NoGossip: p.NoGossip, PullInterval: p.PullInterval, FollowInterval: p.FollowInterval, Unwilling: c.unwilling, Paused: c.floor.Err,
	})
	if err != nil {
		return err
	}
	custody, owners, flags := files.NewCustody(p.State, p.Public), new(wake.Locks), integrity.NewMemo()
	c.Archive = archive.New(archive.Parts{
		Ledger: c.Ledger, Record: c.Record, Public: p.Public, Custody: custody, Owners: owners, Fetch: p.Fetch, Flags: flags, Peer: c.peer, Followed: c.followed, Logger: p.Logger,
		URL: func(log string) string { return c.member(log).URL }, Retired: func(log string) bool { return c.member(log).Until != nil }, Quota: p.Quota, Crowded: p.Crowded, Floor: p.Floor, Alarms: p.Alarms,
	})
	c.Identity = identity.New(c.Ledger, c.Record, c.Federation, p.Resolver, p.Logger)
	c.Words = words.New(words.Parts{Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Sealed: c.unfloored, Floor: p.Floor, Member: p.Role == Member, Logger: p.Logger})
	c.Moderation = moderation.New(moderation.Parts{
		Ledger: c.Ledger, Record: c.Record, Words: c.Words, Sealed: p.Sealed, Describe: c.Identity.Describe, Member: p.Role == Member, Logger: p.Logger,
	})
	c.Swarms = swarm.New(swarm.Parts{
		Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Moderation: c.Moderation, Sealed: p.Sealed, Member: p.Role == Member, Logger: p.Logger,
	})
	c.jobs = append(c.jobs, urgently(c.Moderation.Run), c.Swarms.Run)
	c.Rounds = rounds.New(rounds.Parts{
		Ledger: c.Ledger, Record: c.Record, Sealed: p.Sealed, Public: c.Archive.ForJobs(), Custody: custody, Words: c.Words, Flags: flags, Owners: owners, Logger: p.Logger,
		Alarms: p.Alarms, Chance: p.Chance, Withholds: p.Withholds, Rules: func() *federation.Rules { return &c.Federation.Config().Rules },
	})
	desk := evidence.Desk{Ledger: c.Ledger, Record: c.Record, Logger: p.Logger}
	c.jobs = append(c.jobs, urgently(c.Archive.Run), c.Words.Run, urgently(c.Rounds.Enforce), urgently(c.Rounds.Watch), desk.Weigh)
	switch p.Role {
	case Member:
		c.jobs = append(c.jobs, c.Identity.Run, c.Rounds.Run, desk.Accuse)
		c.Qualification = &qualify.Desk{Parts: qualify.Parts{Ledger: c.Ledger, Record: c.Record, Rounds: c.Rounds, Rules: c.Rounds.Rules, Chance: p.Chance, Logger: p.Logger}}
		c.joinPeople(p)
		c.Door = admit.New(admit.Parts{
			Qualification: c.Qualification,
			Moderation:    c.Moderation,
			People:        c.People,
			Fieldwork:     c.Fieldwork,
			Swarms:        c.Swarms,
			Suggest: func(ctx context.Context, f swarm.Funded) (*client.FundedSwarm, error) {
				return c.Reader.Suggested(ctx, f)
			},
			Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Identity: c.Identity, Rounds: c.Rounds, Words: c.Words, Chance: p.Chance, Logger: p.Logger,
		})
		c.joinCredit(p)
	case SecondLog:
		c.jobs = append(c.jobs, func(ctx context.Context) { secondlog.Run(ctx, c.Ledger, wire.LogID(c.upstream), p.Logger) })
	}
	if p.Role != Member {
		c.Record.Operators.Park()
		c.Record.Grants.Park()
	}
	c.Reader = &view.Reader{Ledger: c.Ledger, Record: c.Record, Members: c.Federation, Archive: c.Archive, Identity: c.Identity, Words: c.Words, Desk: c.Swarms, Role: p.Role}
	c.Reader.Memory = memory.New(memory.Parts{
		Settings: p.Memory, Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Identity: c.Identity, Words: c.Words, Sealed: p.Sealed, Chance: p.Chance, Logger: p.Logger,
	})
	c.Reader.News = &news.Store{Record: c.Record, Sealed: p.Sealed, Now: c.Ledger.Now, Logger: p.Logger}
	c.jobs = append(c.jobs, c.Reader.Memory.Run, c.Reader.News.Run)
	if c.Door != nil {
		c.Reader.Names = c.Door.Name
	}
	c.Reader.Closing, c.EndWaits = context.WithCancel(context.Background())
	c.Snapshots = &snapshot.Daily{Taker: snapshot.Taker{Ledger: c.Ledger, Record: c.Record, Archive: c.Archive}, Dir: p.SnapshotDir, Floor: p.Floor, Logger: p.Logger}
	if p.SnapshotDir != "" {
		c.jobs = append(c.jobs, c.Snapshots.Run)
	}
	c.Vitals = &vitals.Vitals{Parts: vitals.Parts{Ledger: c.Ledger, Record: c.Record, Federation: c.Federation, Floor: p.Floor, MaySign: c.maySign}}
	c.joinScrub(p)
	c.Public, c.Local = api.New(c.Parts)
	c.Public = api.AtLeast(c.Parts, web.New(c.Reader, web.People{Desk: c.People, Door: c.Door}, c.Public, p.Logger))
	c.joinPauses(p)
	return nil
}

// maySign keeps a fast clock off the log, which could never step back from it.
func (c *Core) maySign(ctx context.Context) error {
	if c.Role == Follower {
		return errors.New("a follower signs nothing")
	}
	if ahead := c.Federation.Ahead(ctx); ahead > ledger.MaxAhead {
		return wire.Refuse(wire.CodeUnavailable, "this node's clock is %v ahead of its peers', so it signs nothing until that is set right; use another member", ahead.Round(time.Second)).After(60)
	}
	if c.Federation.Dropped() {
		c.Rounds.RenewLeases() // should that be undone, the answers that it refused are not late
		return wire.Refuse(wire.CodeUnavailable, "the other members have retired this node, so nothing that it logged would count; use one of them")
	}
	return c.floor.Admit(ctx)
}

func (c *Core) member(log string) federation.Member {
	m, _ := c.Federation.Config().MemberByLog(log)
	return m
}

func (c *Core) peer(log string) (id string) {
	if m, _ := c.Federation.Config().MemberByLog(log); len(m.Addresses) > 0 {
		id, _ = gossip.ParseAddr(m.Addresses[0])
	}
	return id
}

func (c *Core) followed(log string) string {
	if m, _ := c.Federation.Config().MemberByLog(log); len(m.Addresses) == 0 {
		return m.URL
	}
	return ""
}

func members(config *federation.Config) []ledger.Member {
	all := make([]ledger.Member, len(config.Members))
	for i, m := range config.Members {
		all[i] = ledger.Member{Key: m.Key, Until: (*ledger.Until)(m.Until)}
	}
	return all
}

func (c *Core) policy(config *federation.Config) record.Policy {
	p := record.Policy{Screens: config.Rules.Screens, Edition: config.Rules.ImportanceEdition, Invitations: map[string]int{}, Retired: map[string]string{}, Successors: map[string]string{}}
	for _, m := range config.Members {
		if p.Invitations[m.LogID()] = m.Cap(); m.Until != nil {
			p.Retired[m.LogID()] = m.Until.Root
		}
		if heir, ok := config.MemberByName(m.Successor); ok {
			p.Successors[m.LogID()] = heir.LogID()
		}
		if m.Name == c.replicaOf {
			p.ReplicaOf = m.LogID()
		}
	}
	return p
}

// Reload takes a new federation file, which is valid.
func (c *Core) Reload(config *federation.Config) error {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	if c.upstream != "" && config.Members[0].Key != c.upstream {
		return errors.New("a second log copies one upstream for good; create a new node for another")
	}
	if err := c.Ledger.Track(members(config)); err != nil {
		return err
	}
	defer c.Rounds.Sweep()
	defer c.Archive.Review()
	return errors.Join(c.Record.SetPolicy(c.policy(config)), c.Federation.Reload(config))
}

// Close stops the workers and the ledger.
func (c *Core) Close() {
	c.EndWaits()
	c.stop()
	c.workers.Wait()
	c.Ledger.Close()
}
