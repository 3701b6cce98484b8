package tlog_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"maps"
	"sync"

	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/tlog"
)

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

// One party writes a log, and another keeps a replica, which needs only its public key.
func Example() {
	key := protocol.GenerateKey()
	own, err := tlog.Open(newMemory(), key.Public())
	if err != nil {
		log.Fatal(err)
	}
	options := tlog.SequencerOptions{Signer: key}
	rand.Read(options.CheckpointSeed[:]) // keep it with the key
	sequencer, err := tlog.NewSequencer(own, options)
	if err != nil {
		log.Fatal(err)
	}
	defer sequencer.Close()
	for _, text := range []string{"first", "second"} {
		err := sequencer.Do(context.Background(), func(tx *tlog.Tx) error {
			return tx.Append(tlog.Entry{Leaf: []byte(text), Signed: []byte(text)})
		})
		if err != nil {
			log.Fatal(err)
		}
	}

	replica, err := tlog.Open(newMemory(), key.Public())
	if err != nil {
		log.Fatal(err)
	}
	x, err := own.Extension(replica.Held(), tlog.MaxExtensionEntries)
	if err != nil {
		log.Fatal(err)
	}
	accept := func(tlog.State, uint64, []tlog.Entry) error { return nil }
	x.Entries[1].Leaf = []byte("forged")
	fmt.Println("refused:", errors.Is(replica.Extend(x, accept), tlog.ErrMismatch))

	x.Entries[1].Leaf = []byte("second")
	if err := replica.Extend(x, accept); err != nil {
		log.Fatal(err)
	}
	leaf, err := replica.Leaf(1)
	fmt.Println(replica.Size(), string(leaf), err)
	// Output:
	// refused: true
	// 2 second <nil>
}
