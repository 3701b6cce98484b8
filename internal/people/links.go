package people

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/sjnode/sjnode/internal/wire"
)

var errLink = wire.Refuse(wire.CodeNotFound, "this link is damaged, used or too old; have the agent ask again")

func (d *Desk) linkKey() []byte {
	key, _ := hex.DecodeString(d.Ledger.Secret("people's links"))
	return key
}

// wrap returns a token that only this node can read or make, so that what a link is about, an
// e-mail address above all, need not be stored.
func (d *Desk) wrap(purpose string, about wire.Object, until time.Time) string {
	aead, _ := chacha20poly1305.NewX(d.linkKey()) // only a bad size fails
	nonce := make([]byte, aead.NonceSize())
	_, _ = rand.Read(nonce)
	return base64.RawURLEncoding.EncodeToString(aead.Seal(nonce, nonce, wire.Canonical(about.With("until", wire.FormatTime(until))), []byte(purpose)))
}

func (d *Desk) unwrap(purpose, token string) (wire.Object, error) {
	aead, _ := chacha20poly1305.NewX(d.linkKey())
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(data) < aead.NonceSize() {
		return nil, errLink
	}
	if data, err = aead.Open(nil, data[:aead.NonceSize()], data[aead.NonceSize():], []byte(purpose)); err != nil {
		return nil, errLink
	}
	about, err := wire.ParseObject(data)
	if until, _ := wire.ParseTime(about.Str("until")); !d.Ledger.Now().Before(until) {
		return nil, errLink
	}
	return about, err
}
