package core

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/internal/witness"
)

// joinWitnesses sets up both sides of witnessing, as far as they are configured.
func (c *Core) joinWitnesses(p Parts) error {
	c.Cosigned = func() string { return "" }
	if len(p.Witnesses) > 0 {
		collector, err := witness.NewCollector(witness.CollectorConfig{
			Log: c.Ledger.Own(), Witnesses: p.Witnesses, Store: p.State, Changed: c.Ledger.Changed, Logger: p.Logger,
		})
		if err != nil {
			return fmt.Errorf("[[witness]] in node.toml: %w", err)
		}
		c.Cosigned, c.jobs = collector.Cosigned, append(c.jobs, collector.Run)
	}
	if p.WitnessName == "" {
		return nil
	}
	seed := p.Key.Derive("witness key " + p.WitnessName) // a cosignature does not sign its name
	vkey, err := witness.VerifierKey(p.WitnessName, seed)
	if err != nil {
		return fmt.Errorf("witnessing.name in node.toml: %w", err)
	}
	w, err := witness.New(witness.Config{
		Name: p.WitnessName, Seed: seed, Store: p.State, Now: c.Ledger.Now, Logger: p.Logger,
		Keys: func(origin string) []wire.NoteKey { return c.witnessedKeys(origin, p.Witnessed) },
	})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", w.Handler())
	mux.HandleFunc("GET /key", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, vkey+"\n")
	})
	c.Witness = mux
	c.recovery.Witness, c.recovery.Witnessed = w, p.Witnessed
	p.Logger.Info("acting as a witness", "key", vkey)
	return nil
}

// witnessedKeys returns the keys of a listed log, or else those that a member's
// log has bound to itself.
func (c *Core) witnessedKeys(origin string, listed []wire.NoteKey) []wire.NoteKey {
	keys := slices.DeleteFunc(slices.Clone(listed), func(k wire.NoteKey) bool { return k.Name != origin })
	for _, log := range c.Ledger.Logs() {
		if wire.Origin(log.ID()) == origin && len(keys) == 0 {
			binding, _ := wire.Parse(log.CheckpointKeys())
			keys, _ = wire.ParseCheckpointKeys(c.Ledger.Verifier(), log.PublicKey(), binding)
		}
	}
	return keys
}
