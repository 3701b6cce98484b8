package wire

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
)

// assertionParts is a WebAuthn assertion before it is signed and encoded.
type assertionParts struct {
	authenticator []byte
	client        string
	resign        func(r, s *big.Int)
}

func (p assertionParts) sign(t *testing.T, seed string) (key string, assertion Object) {
	t.Helper()
	scalar := sha256.Sum256([]byte(seed))
	secret, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:])
	if err != nil {
		t.Fatal(err)
	}
	clientHash := sha256.Sum256([]byte(p.client))
	hash := sha256.Sum256(slices.Concat(p.authenticator, clientHash[:]))
	r, s, err := ecdsa.Sign(rand.Reader, secret, hash[:])
	if err != nil {
		t.Fatal(err)
	}
	if p.resign != nil {
		p.resign(r, s)
	}
	der, _ := asn1.Marshal(struct{ R, S *big.Int }{r, s})
	point, _ := secret.PublicKey.Bytes()
	encode := base64.RawURLEncoding.EncodeToString
	return fmt.Sprintf("p256:%02x%x", 2+point[64]&1, point[1:33]),
		Object{"authenticator_data": encode(p.authenticator), "client_data_json": encode([]byte(p.client)), "signature": encode(der)}
}

func TestPasskeyAssertions(t *testing.T) {
	payload := []byte(`{"type":"idea"}`)
	challenge := sha256.Sum256(payload)
	client := `{"type":"webauthn.get","challenge":"` + base64.RawURLEncoding.EncodeToString(challenge[:]) + `","origin":"https://far.example"}`
	flags := func(b byte) []byte { return append(make([]byte, 32), b, 0, 0, 0, 0) }
	edited := func(old, with string) assertionParts {
		return assertionParts{authenticator: flags(5), client: strings.Replace(client, old, with, 1)}
	}
	order := elliptic.P256().Params().N
	for name, c := range map[string]struct {
		assertionParts
		valid bool
	}{
		"plain":             {edited("", ""), true},
		"other flags, more": {assertionParts{append(flags(0xff), 1, 2), client, nil}, true},
		"the other s":       {assertionParts{flags(5), client, func(_, s *big.Int) { s.Sub(order, s) }}, true},
		"byte order mark":   {edited("", "\uFEFF"), true},
		"another member":    {edited("{", `{"crossOrigin":false,`), true},
		"not verified":      {assertionParts{flags(1), client, nil}, false},
		"not present":       {assertionParts{flags(4), client, nil}, false},
		"short":             {assertionParts{flags(5)[:36], client, nil}, false},
		"r of zero":         {assertionParts{flags(5), client, func(r, _ *big.Int) { r.SetInt64(0) }}, false},
		"small r":           {assertionParts{flags(5), client, func(r, _ *big.Int) { r.SetInt64(6) }}, false},
		"s past the order":  {assertionParts{flags(5), client, func(_, s *big.Int) { s.Add(order, s) }}, false},
		"registration":      {edited(".get", ".create"), false},
		"another challenge": {edited(`","origin`, `=","origin`), false},
		"no origin":         {edited("origin", "site"), false},
		"repeated name":     {edited("{", `{"origin":"",`), false},
		"not UTF-8":         {edited("far", "\xff"), false},
	} {
		key, assertion := c.sign(t, name)
		candidates := PasskeyCandidates(payload, assertion)
		if VerifyPasskey(key, payload, assertion) != c.valid || slices.Contains(candidates, key) != c.valid {
			t.Errorf("%s: want valid = %v", name, c.valid)
		}
		for _, candidate := range candidates {
			if !VerifyPasskey(candidate, payload, assertion) {
				t.Errorf("%s: candidate %s does not verify", name, candidate)
			}
		}
	}

	key, assertion := edited("", "").sign(t, "one")
	other, _ := edited("", "").sign(t, "two")
	for name, passes := range map[string]bool{
		"another key":     VerifyPasskey(other, payload, assertion),
		"upper-case key":  VerifyPasskey(PasskeyScheme+strings.ToUpper(Hex(key)), payload, assertion),
		"another payload": VerifyPasskey(key, []byte("{}"), assertion),
		"a line break":    VerifyPasskey(key, payload, assertion.With("authenticator_data", assertion.Str("authenticator_data")+"\n")),
		"an extra member": VerifyPasskey(key, payload, assertion.With("id", "")),
		"no assertion":    VerifyPasskey(key, payload, nil),
	} {
		if passes {
			t.Errorf("%s verifies", name)
		}
	}
}
