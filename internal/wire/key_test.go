package wire

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/vectors"
)

type signatureCase struct {
	Name, Payload, Sig string
	Secret             string `json:"secret_key"`
	Public             string `json:"public_key"`
	KeyDigest          string `json:"key_digest"`
	SigDigest          string `json:"sig_digest"`
	WellFormed         bool   `json:"well_formed"`
	Valid              bool
	Object             json.RawMessage
}

func mustObject(t *testing.T, data []byte) Object {
	t.Helper()
	o, err := ParseObject(data)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestSignatureVectors(t *testing.T) {
	var file struct{ Cases, Invalid []signatureCase }
	vectors.Load(t, "conformance/signature-vectors.json", &file)
	v := NewVerifier()
	for _, c := range vectors.Cases[signatureCase](t, "signature") {
		secret, _ := hex.DecodeString(c.Secret)
		key, err := NewKey(secret)
		if err != nil {
			t.Fatal(err)
		}
		signed := key.Signed(mustObject(t, c.Object))
		if key.Public() != c.Public || KeyDigest(c.Public) != c.KeyDigest || string(Payload(signed)) != c.Payload ||
			signed.Str("sig") != c.Sig || Detach(signed).Str("sig") != c.SigDigest || !v.VerifyObject(c.Public, signed) {
			t.Errorf("%s differs", c.Name)
		}
	}
	// The verifier now remembers the good signatures that these are variants of.
	for _, c := range file.Invalid {
		if IsKey(c.Public) && IsSig(c.Sig) && v.Verify(c.Public, Payload(mustObject(t, c.Object)), c.Sig) {
			t.Errorf("%s verifies", c.Name)
		}
	}
}

func TestSignatureEdgeVectors(t *testing.T) {
	for _, v := range []*Verifier{nil, NewVerifier()} {
		for _, c := range vectors.Cases[signatureCase](t, "signature-edge") {
			formed := IsKey(c.Public) && IsSig(c.Sig)
			valid := v.Verify(c.Public, Payload(mustObject(t, c.Object)), c.Sig) && formed
			if formed != c.WellFormed || valid != c.Valid {
				t.Errorf("%s: well formed %v, valid %v", c.Name, formed, valid)
			}
		}
	}
}

func TestIDVectors(t *testing.T) {
	type operator struct {
		Public string `json:"public_key"`
		ID     string `json:"operator_id"`
	}
	var file struct {
		Operators, Invalid []operator
		Observers          []struct {
			Passkey string
			ID      string `json:"observer_id"`
		}
		Entries []struct {
			Entry  json.RawMessage
			Digest string          `json:"entry_digest"`
			Leaf   json.RawMessage `json:"leaf_entry"`
		}
	}
	vectors.Load(t, "conformance/id-vectors.json", &file)
	if len(file.Operators)*len(file.Invalid)*len(file.Observers)*len(file.Entries) == 0 {
		t.Fatal("a group of vectors is missing")
	}
	for i, c := range append(file.Operators, file.Invalid...) {
		if (OperatorID(c.Public) == c.ID) != (i < len(file.Operators)) {
			t.Errorf("operator %s", c.ID)
		}
	}
	for _, c := range file.Observers {
		if ObserverID(c.Passkey) != c.ID {
			t.Errorf("observer %s", c.ID)
		}
	}
	for _, c := range file.Entries {
		entry := mustObject(t, c.Entry)
		if Digest(entry) != c.Digest || Digest(Detach(entry)) != Digest(mustObject(t, c.Leaf)) {
			t.Errorf("entry %s", c.Digest)
		}
	}
}

func TestWorkedExample(t *testing.T) {
	secret := make([]byte, SecretSize)
	for i := range secret {
		secret[i] = byte(i)
	}
	key, _ := NewKey(secret)
	entry := key.Signed(Object{"type": "bundle", "bundle": DigestBytes(nil)})
	leaf := Object{"entry": Detach(entry), "operator": OperatorID(key.Public()), "timestamp": "2026-10-03T12:00:00.000Z"}
	for got, want := range map[string]string{
		OperatorID(key.Public()): "op:08425c09153dda4e503a35837cd0169326ea87263c9948df8ddd08b1fa9402ef",
		Digest(entry):            "sha256:37cd5a25485734a3f36bc9eeef835732c5ae58e6ee93c0ba77728c5c96b26646",
		Commitment(Detach(entry), strings.Repeat("0", 64)): "sha256:7f026a2484b1c14e03b63ba09165be02ba8e79ec261621f19cc53e8d17e2a709",
		Hash(append([]byte{0}, Canonical(leaf)...)):        "55dc7c2802dd802847d8f01eac0bfdcf5243f928787b825039bb7ce2d8eaa84b",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestVerifierRemembersOnlyTheExactSignature(t *testing.T) {
	v, key := NewVerifier(), GenerateKey()
	sig := key.Sign([]byte("ab"))
	if !v.Verify(key.Public(), []byte("ab"), sig) {
		t.Fatal("a good signature fails")
	}
	if v.Verify(key.Public(), []byte("b"), sig+"a") || v.Verify(key.Public(), []byte("ac"), sig) || v.Verify(GenerateKey().Public(), []byte("ab"), sig) {
		t.Error("a variant of a remembered signature verifies")
	}
}

func TestATellingKeyVouchesOnlyForWhatItSigned(t *testing.T) {
	v := NewVerifier()
	key, _ := NewKey(make([]byte, SecretSize))
	sig := key.Telling(v).Sign([]byte("a"))
	if v.good.Len() != 1 || !v.Verify(key.Public(), []byte("a"), sig) || v.keys.Len() != 0 || sig != key.Sign([]byte("a")) {
		t.Error("the signature was not known, or is not the key's")
	}
	if v.Verify(key.Public(), []byte("b"), sig) {
		t.Error("it passes for another message")
	}
}
