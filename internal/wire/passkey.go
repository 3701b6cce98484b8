package wire

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// PasskeyScheme starts every passkey, before its compressed P-256 point in hex.
const PasskeyScheme = "p256:"

const (
	p256Size = 32

	// Authenticator data is a relying party's hash, flags, a counter, then anything.
	authenticatorFlagsAt   = 32
	authenticatorLeast     = 37
	userPresentAndVerified = 0x01 | 0x04
)

var (
	passkeyText = Value(`a passkey: "`+PasskeyScheme+`" and a compressed P-256 point in 66 lowercase hex digits`, func(s string) bool {
		return parsePasskey(s) != nil
	})
	assertionObject = Closed(Members{
		"authenticator_data": base64URLText(1024),
		"client_data_json":   base64URLText(4096),
		"signature":          base64URLText(128),
	})

	// The decoder alone would skip line breaks.
	base64URLShape = regexp.MustCompile(`\A[A-Za-z0-9_-]*\z`)
)

func base64URLText(most int) Schema {
	return Value(fmt.Sprintf("unpadded base64url of at most %d characters", most), func(s string) bool {
		return len(s) <= most && len(s)%4 != 1 && base64URLShape.MatchString(s)
	})
}

func parsePasskey(key string) *ecdsa.PublicKey {
	digits, ok := strings.CutPrefix(key, PasskeyScheme)
	if !ok || !IsHex(digits, 2*(1+p256Size)) {
		return nil
	}
	compressed, _ := hex.DecodeString(digits)
	x, y := elliptic.UnmarshalCompressed(elliptic.P256(), compressed)
	if x == nil {
		return nil
	}
	point := slices.Concat([]byte{4}, x.FillBytes(make([]byte, p256Size)), y.FillBytes(make([]byte, p256Size)))
	public, _ := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point)
	return public
}

// VerifyPasskey reports whether a WebAuthn assertion signs payload under key.
//
// It checks neither origin nor relying party, so that entries made at another
// site verify; intake must. High S is valid, so anyone can make a second
// assertion from a first: tell duplicates by payload, not by entry digest.
func VerifyPasskey(key string, payload []byte, assertion Object) bool {
	public := parsePasskey(key)
	hash, sig, ok := openAssertion(payload, assertion)
	return public != nil && ok && ecdsa.VerifyASN1(public, hash, sig)
}

// openAssertion checks all of an assertion but its signature, which it returns
// with the hash that it should sign.
func openAssertion(payload []byte, assertion Object) (hash, sig []byte, ok bool) {
	if len(assertionObject.Check(assertion)) > 0 {
		return nil, nil, false
	}
	decode := func(name string) []byte {
		data, _ := base64.RawURLEncoding.DecodeString(assertion.Str(name)) // the schema leaves nothing to refuse
		return data
	}
	authenticator, clientData := decode("authenticator_data"), decode("client_data_json")
	if len(authenticator) < authenticatorLeast || authenticator[authenticatorFlagsAt]&userPresentAndVerified != userPresentAndVerified {
		return nil, nil, false
	}
	client, err := ParseObject(clientData)
	_, hasOrigin := client["origin"].(string)
	challenge := sha256.Sum256(payload)
	if err != nil || !hasOrigin || client.Type() != "webauthn.get" ||
		client.Str("challenge") != base64.RawURLEncoding.EncodeToString(challenge[:]) {
		return nil, nil, false
	}
	clientHash := sha256.Sum256(clientData)
	sum := sha256.Sum256(append(authenticator, clientHash[:]...))
	return sum[:], decode("signature"), true
}

// PasskeyCandidates returns the only passkeys, four at most, under which an
// assertion can sign payload. An assertion does not name its key; this finds it
// without trying each one that an observer holds. Confirm the one that you
// know with [VerifyPasskey].
func PasskeyCandidates(payload []byte, assertion Object) []string {
	hash, der, ok := openAssertion(payload, assertion)
	if !ok {
		return nil
	}
	var (
		input    = cryptobyte.String(der)
		sequence cryptobyte.String
		r, s     = new(big.Int), new(big.Int)
	)
	inRange := func(n *big.Int) bool { return n.Sign() > 0 && n.Cmp(elliptic.P256().Params().N) < 0 }
	if !input.ReadASN1(&sequence, asn1.SEQUENCE) || !sequence.ReadASN1Integer(r) || !sequence.ReadASN1Integer(s) ||
		!inRange(r) || !inRange(s) {
		return nil
	}
	return recoverPasskeys(hash, r, s)
}

// recoverPasskeys follows SEC 1 §4.1.6: the key is (s·R − hash·G) / r, for a
// point R whose x is r modulo the group's order.
//
//nolint:staticcheck // the standard library has no other point arithmetic, and every input is public
func recoverPasskeys(hash []byte, r, s *big.Int) []string {
	curve := elliptic.P256()
	order, prime := curve.Params().N, curve.Params().P
	inverse := new(big.Int).ModInverse(r, order)
	overR := func(n *big.Int) []byte {
		product := new(big.Int).Mul(n, inverse)
		return product.Mod(product, order).Bytes()
	}
	e := new(big.Int).SetBytes(hash)
	baseX, baseY := curve.ScalarBaseMult(overR(e.Neg(e)))

	var keys []string
	for x := new(big.Int).Set(r); x.Cmp(prime) < 0; x.Add(x, order) {
		_, y := elliptic.UnmarshalCompressed(curve, append([]byte{2}, x.FillBytes(make([]byte, p256Size))...))
		if y == nil {
			continue
		}
		// The order is prime and s is not 0, so this term is a finite point.
		termX, termY := curve.ScalarMult(x, y, overR(s))
		for _, termY := range []*big.Int{termY, new(big.Int).Sub(prime, termY)} {
			if keyX, keyY := curve.Add(termX, termY, baseX, baseY); keyY.Sign() != 0 {
				keys = append(keys, PasskeyScheme+hex.EncodeToString(elliptic.MarshalCompressed(curve, keyX, keyY)))
			}
		}
	}
	return keys
}
