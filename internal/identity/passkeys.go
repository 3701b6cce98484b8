package identity

import (
	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// LogPasskey logs an observer's passkey, unless the log has it.
func (s *Service) LogPasskey(tx *ledger.Tx, observer, key string) error {
	logged, _, err := audit.Passkey(tx.Audit(), key)
	if logged == "" && err == nil {
		_, err = tx.Append(s.ledger.Sign(wire.Object{"type": "observer_key", "observer": observer, "key": key}), wire.Object{"observer": observer})
	}
	return err
}

// RemovePasskey logs the removal of one, if the log has it as that observer's still.
func (s *Service) RemovePasskey(tx *ledger.Tx, observer, key string) error {
	holder, held, err := audit.Passkey(tx.Audit(), key)
	if held && holder == observer {
		_, err = tx.Append(s.ledger.Sign(wire.Object{"type": "observer_key_removal", "observer": observer, "key": key}), wire.Object{"observer": observer})
	}
	return err
}
