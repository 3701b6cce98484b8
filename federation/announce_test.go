package federation

import (
	"bytes"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rogue"
	"github.com/sjnode/sjnode/tlog"
)

// oneReplica is a ledger that can only be asked for a log.
type oneReplica struct {
	Ledger
	log   *tlog.Log
	asked int
}

func (l *oneReplica) Log(id string) *tlog.Log {
	if l.asked++; id == l.log.ID() {
		return l.log
	}
	return nil
}

func TestAnnouncementIsJudgedCheapestFirstAndNotByWhatIsHeld(t *testing.T) {
	news := func(writer string) []byte {
		history := rogue.New(agenttest.Key(writer), time.Now())
		defer history.Close()
		history.Claim(agenttest.New("operator"))
		message, err := announcement(history.Log, 1)
		if err != nil {
			t.Fatal(err)
		}
		return message
	}
	good, forged := news("member"), new(tlog.Extension)
	empty, err := tlog.Open(kv.NewMemory(), agenttest.Key("member").Public())
	if err != nil || forged.UnmarshalBinary(bytes.Clone(good)) != nil {
		t.Fatal("cannot set up: ", err)
	}
	forged.Head.Size++
	damaged, _ := forged.MarshalBinary()
	for name, c := range map[string]struct {
		message []byte
		valid   bool
		asked   int
	}{
		"too large":            {append(bytes.Clone(good), make([]byte, maxAnnouncement)...), false, 0},
		"malformed":            {good[:len(good)/2], false, 0},
		"a stranger's log":     {news("stranger"), false, 1},
		"a forged head":        {damaged, false, 1},
		"ahead of the replica": {good, true, 1},
	} {
		ledger := &oneReplica{log: empty}
		if got := (&Federation{ledger: ledger}).validAnnouncement(c.message); got != c.valid || ledger.asked != c.asked {
			t.Errorf("%s: valid is %v, after %d look-ups", name, got, ledger.asked)
		}
	}
}

func TestLargeNewsIsAnnouncedByItsHeadAlone(t *testing.T) {
	history := rogue.New(agenttest.Key("member"), time.Now())
	defer history.Close()
	for i := range maxAnnouncedEntries/2 + 1 {
		history.Claim(agenttest.New(string(rune('A' + i))))
	}
	// Too many entries; as many as may be, which are too large; and a few.
	for behind, want := range map[uint64]int{maxAnnouncedEntries + 1: 0, maxAnnouncedEntries: 0, 2: 2} {
		var x tlog.Extension
		message, err := announcement(history.Log, history.Size()-behind)
		if err != nil || len(message) > maxAnnouncement || x.UnmarshalBinary(message) != nil || x.Head.Size != history.Size() || len(x.Entries) != want {
			t.Errorf("%d behind: %d bytes with %d entries: %v", behind, len(message), len(x.Entries), err)
		}
	}
}
