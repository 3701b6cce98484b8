package witness

import (
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestRenouncedLogIsCosignedOnlyUnderANewKey(t *testing.T) {
	store := kv.NewMemory()
	r := newRig(store)
	r.add(t, honest.request(0, 4), 200)
	if err := r.Renounce(origin); err != nil {
		t.Fatal(err)
	}
	r = newRig(store)
	if text := r.add(t, forked.request(4, 9), 403); !strings.Contains(text, "restored from a backup") {
		t.Errorf("got %q", text)
	}
	config := r.config
	config.Seed[0]++
	r.Witness = must(New(config))
	r.add(t, honest.request(4, 9), 200)
}

// replica is a member's log of some size.
type replica struct {
	Log
	history
	size int64
}

var memberID = "log:" + strings.Repeat("1", 64)

func (r replica) ID() string   { return memberID }
func (r replica) Size() uint64 { return uint64(r.size) }

func (r replica) Root(size uint64) (string, error) {
	root, err := tlog.TreeHash(int64(size), r.history)
	return hex.EncodeToString(root[:]), err
}

func (r replica) Checkpoint(size uint64) (string, error) {
	return sign(strings.Replace(r.body(int64(size)), origin, wire.Origin(memberID), 1)), nil
}

func TestWitnessCatchesUpOnlyAlongWhatItCosigned(t *testing.T) {
	r := newRig(kv.NewMemory())
	for i, step := range []struct {
		log       replica
		want      int64
		renounced bool
	}{{replica{nil, honest, 6}, 6, false}, {replica{nil, honest, 5}, 6, false}, {replica{nil, honest, 9}, 9, false}, {replica{nil, forked, 20}, 9, true}} {
		err := r.CatchUp(step.log)
		if held := must(r.latest(wire.Origin(memberID))); err != nil || held.size != step.want || (r.checkRemembered(held.origin) != nil) != step.renounced {
			t.Errorf("step %d: it holds size %d: %v", i, held.size, err)
		}
	}
}
