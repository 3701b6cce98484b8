package sim

import (
	"errors"
	"sync"

	"github.com/sjnode/sjnode/internal/kv"
)

var errCrashed = errors.New("the machine has crashed")

// fuse crashes a machine at a chosen write, which may or may not take effect.
// Nothing is written after it.
type fuse struct {
	mu          sync.Mutex
	left        int // writes until it blows; 0 if it is not lit
	lands, dead bool
	// once has only the chosen write fail, and the machine go on.
	once    bool
	refused meter
}

func (f *fuse) write(do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dead {
		f.refused.tick(mostRefusedWrites, "writes to a disk that has failed")
		return errCrashed
	}
	if f.left--; f.left != 0 {
		return do()
	}
	if f.dead = !f.once; f.lands {
		_ = do()
	}
	return errCrashed
}

func (f *fuse) set(left int, lands bool) (wasDead bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasDead, f.left, f.lands = f.dead, left, lands
	return wasDead
}

func (f *fuse) blown() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dead
}

type fusedStore struct {
	kv.Store
	fuse *fuse
}

func (s fusedStore) Commit(writes map[string][]byte) error {
	return s.fuse.write(func() error { return s.Store.Commit(writes) })
}
