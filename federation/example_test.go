package federation_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"maps"
	"sync"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/gossip"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

func ExampleLoad() {
	config, err := federation.Load("../configs/federation.toml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("screens:", config.Rules.Screens)
	config.Rules.Screens = -1
	fmt.Println(config.Validate())
	// Output:
	// screens: 2
	// rules.screens is -1; write 0 to 10
}

// memory is a tlog.Storage that lasts as long as the process.
type memory struct {
	mu   sync.Mutex
	rows map[string][]byte
}

func newMemory() *memory { return &memory{rows: map[string][]byte{}} }

func (m *memory) Get(key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rows[key], nil
}

func (m *memory) Commit(writes map[string][]byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.Copy(m.rows, writes)
	return nil
}

// A ledger holds every member's log. This one accepts any leaf, and logs no receipts.
type ledger struct {
	own  string
	logs map[string]*tlog.Log
}

func (l *ledger) Own() *tlog.Log                         { return l.logs[l.own] }
func (l *ledger) Log(id string) *tlog.Log                { return l.logs[id] }
func (l *ledger) Halted(string) (string, bool)           { return "", false }
func (l *ledger) CrossLog(context.Context) (bool, error) { return false, nil }
func (l *ledger) Changed() <-chan struct{}               { return nil } // so peers learn only by pulling

func (l *ledger) Apply(x *tlog.Extension) error {
	return l.logs[x.Head.Log].Extend(x, func(tlog.State, uint64, []tlog.Entry) error { return nil })
}

// Two members replicate logs whose leaves have nothing to do with science.
func Example() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	config := &federation.Config{Rules: federation.DefaultRules()}
	keys, hosts := map[string]*protocol.Key{}, map[string]*gossip.Host{}
	for _, name := range []string{"north", "south"} {
		options := gossip.Options{Listen: []string{"/ip4/127.0.0.1/tcp/0"}}
		rand.Read(options.Seed[:])
		host, err := gossip.New(options)
		if err != nil {
			log.Fatal(err)
		}
		defer host.Close()
		keys[name], hosts[name] = protocol.GenerateKey(), host
		config.Members = append(config.Members, federation.Member{Name: name, Key: keys[name].Public(), Addresses: host.Addrs()})
	}

	ledgers := map[string]*ledger{}
	for _, self := range config.Members {
		l, storage := &ledger{own: self.LogID(), logs: map[string]*tlog.Log{}}, newMemory()
		for _, m := range config.Members {
			held, err := tlog.Open(storage, m.Key)
			if err != nil {
				log.Fatal(err)
			}
			l.logs[m.LogID()] = held
		}
		f, err := federation.New(config, federation.Options{Ledger: l, Transport: hosts[self.Name], PullInterval: 20 * time.Millisecond})
		if err != nil {
			log.Fatal(err)
		}
		go f.Run(ctx)
		ledgers[self.Name] = l
	}

	options := tlog.SequencerOptions{Signer: keys["north"]}
	rand.Read(options.CheckpointSeed[:])
	sequencer, err := tlog.NewSequencer(ledgers["north"].Own(), options)
	if err != nil {
		log.Fatal(err)
	}
	defer sequencer.Close()
	err = sequencer.Do(ctx, func(tx *tlog.Tx) error { return tx.Append(tlog.Entry{Leaf: []byte("hello"), Signed: []byte("hello")}) })
	if err != nil {
		log.Fatal(err)
	}

	replica := ledgers["south"].Log(ledgers["north"].own)
	for tick := time.Tick(10 * time.Millisecond); replica.Size() == 0 && ctx.Err() == nil; {
		<-tick
	}
	leaf, err := replica.Leaf(0)
	fmt.Println("south holds:", string(leaf), err)
	// Output: south holds: hello <nil>
}
