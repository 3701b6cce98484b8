package ledger

import (
	"errors"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/agenttest"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestALogIsNeverStartedAgainByAccident(t *testing.T) {
	store, key := kv.NewMemory(), wire.GenerateKey()
	if _, err := Open(Config{Store: store, Key: key}); err == nil || !strings.Contains(err.Error(), "would fork") {
		t.Errorf("an empty database: %v", err)
	}
	if err := Create(store, key); err != nil || Create(store, key) == nil {
		t.Errorf("want exactly one creation: %v", err)
	}
	if _, err := Open(Config{Store: store, Key: wire.GenerateKey()}); err == nil || !strings.Contains(err.Error(), "right key file") {
		t.Errorf("another key: %v", err)
	}
}

func TestWhatTheAuditRefusesLeavesNothing(t *testing.T) {
	store, key, agent := kv.NewMemory(), wire.GenerateKey(), agenttest.New("agent")
	if err := Create(store, key); err != nil {
		t.Fatal(err)
	}
	l, err := Open(Config{Store: store, Key: key})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	leaf := wire.Object{"operator": agent.ID}
	for name, c := range map[string]struct {
		entry, leaf wire.Object
		code        wire.Code
	}{
		"an unknown type":      {wire.Object{"type": "status"}, nil, wire.CodeInvalidEntry},
		"an unknown extension": {wire.Object{"type": "x_new"}, nil, wire.CodeInvalidEntry},
		"a noncharacter":       {agenttest.Key("other").Signed(agenttest.New("other").KeyEntry().With("name", "\uFFFE")), wire.Object{"operator": agenttest.New("other").ID}, wire.CodeInvalidEntry},
		"a second key":         {agent.KeyEntry(), leaf, wire.CodeConflict},
		"no identity":          {agent.Study("data", "A claim").Entry, leaf, wire.CodeConflict},
		"another's signature":  {agent.Key.Signed(wire.Object{"type": "sealed", "commitment": wire.Digest(nil)}), nil, wire.CodeBadSignature},
	} {
		err := l.Do(t.Context(), func(tx *Tx) error {
			tx.Set("feature/row", []byte("value"))
			if _, err := tx.Append(agent.KeyEntry(), leaf); err != nil {
				t.Errorf("%s: an earlier refusal left the key behind: %v", name, err)
			}
			_, _ = tx.Append(c.entry, c.leaf)
			return nil // even if the caller does not look
		})
		var refusal *wire.Refusal
		if row, _ := store.Get("feature/row"); !errors.As(err, &refusal) || refusal.Code != c.code || l.Own().Size() != 0 || row != nil {
			t.Errorf("%s: got %v, with %d entries", name, err, l.Own().Size())
		}
	}
}
