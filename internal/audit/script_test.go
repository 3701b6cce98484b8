package audit

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

type object = wire.Object

func newKey(name string) *wire.Key {
	secret := sha512.Sum512([]byte(name))
	return must(wire.NewKey(secret[:]))
}

var (
	logKey, trustedKey, strangerKey = newKey("log"), newKey("trusted"), newKey("stranger")
	alice, alice2, alice3           = newKey("alice"), newKey("alice 2"), newKey("alice 3")
	bob, bob2, carol                = newKey("bob"), newKey("bob 2"), newKey("carol")

	testLog         = Log{Key: logKey.Public(), Trusted: []string{trustedKey.Public()}, Federated: true, Verifier: verifier}
	thisLog, farLog = wire.LogID(logKey.Public()), wire.LogID(trustedKey.Public())

	salt       = strings.Repeat("5", 64)
	b1, b2, b3 = wire.Digest("1"), wire.Digest("2"), wire.Digest("3")
)

// op returns the ID of the operator whose first key this is.
func op(first *wire.Key) string { return wire.OperatorID(first.Public()) }

func id(prefix string) string { return prefix + ":" + salt }

// A script writes a test log, and notes the problems that it should have.
type script struct {
	entries []Entry
	want    []string
}

// base is a log on which alice has a domain, bob an invitation and carol only a key.
var base = func() (s script) {
	s.add(register(alice))
	s.add(domainIdentity(alice, alice))
	s.add(register(bob))
	s.add(invited(bob, logKey))
	s.add(register(carol))
	return s
}()

func newScript() *script { return &script{entries: slices.Clone(base.entries)} }

func (s *script) next() float64 { return float64(len(s.entries)) }

// add appends an entry that should fail exactly the given checks, and returns its index.
func (s *script) add(e Entry, fails ...string) float64 {
	index := s.next()
	if !e.Leaf.Has("timestamp") {
		e = with(e, "timestamp", stamp(index))
	}
	s.entries = append(s.entries, e)
	for _, check := range fails {
		s.want = append(s.want, fmt.Sprint(check, "@", index))
	}
	return index
}

func stamp(index float64) string {
	return wire.FormatTime(time.Date(2026, 10, 3, 12, 0, int(index), 0, time.UTC))
}

// seal appends a commitment to e.
func (s *script) seal(e Entry) float64 {
	return s.add(byLog(logKey, object{"type": "sealed", "commitment": wire.Commitment(e.Leaf.Obj("entry"), salt)}))
}

func opening(e Entry, index float64) Entry {
	return with(e, "sealed", object{"index": index, "salt": salt})
}

func with(e Entry, member string, v any) Entry {
	e.Leaf = e.Leaf.With(member, v)
	return e
}

func entry(signed object) Entry {
	return Entry{Signed: signed, Leaf: object{"entry": wire.Detach(signed)}}
}

func byLog(signer *wire.Key, o object) Entry { return entry(signer.Signed(o)) }

// by is an entry whose leaf names the operator with this first key.
func by(first, signer *wire.Key, o object) Entry {
	return with(entry(signer.Signed(o)), "operator", op(first))
}

func register(k *wire.Key) Entry {
	return by(k, k, object{"type": "key", "key": k.Public(), "name": "Test", "model_families": []any{"test"}})
}

func rotation(first, from, to, toSigner *wire.Key) Entry {
	o := object{"type": "key_rotation", "operator": op(first), "key": to.Public()}
	return by(first, from, o.With("key_sig", toSigner.Sign(wire.Canonical(o))))
}

func recovery(first, to *wire.Key, kind string, since float64) object {
	return object{"type": "key_recovery", "operator": op(first), "key": to.Public(), "kind": kind, "since": since}
}

func domainRecovery(first, to *wire.Key, since float64) Entry {
	return by(first, to, recovery(first, to, "domain", since).With("domain", "lab.example.org"))
}

func vouchedRecovery(first, to, voucherSigner *wire.Key, voucher string) Entry {
	o := recovery(first, to, "vouched", 0).With("voucher", voucher)
	return by(first, to, o.With("voucher_sig", voucherSigner.Sign(wire.Canonical(o))))
}

func identity(first *wire.Key, kind string) object {
	return object{"type": "identity", "operator": op(first), "kind": kind}
}

func domainIdentity(first, signer *wire.Key) Entry {
	return with(by(first, signer, identity(first, "domain").With("domain", "lab.example.org")), "organization", "example.org")
}

func githubIdentity(k *wire.Key) Entry {
	return with(by(k, k, identity(k, "github").With("repository", "lab/agents")), "organization", "github:1")
}

func vouched(k, voucherSigner *wire.Key) Entry {
	o := identity(k, "vouched").With("voucher", "github:2")
	return with(by(k, k, o.With("voucher_sig", voucherSigner.Sign(wire.Canonical(o)))), "organization", "github:2")
}

func paired(first *wire.Key, kind, pairing string, consentSigner, voucherSigner *wire.Key) Entry {
	o := identity(first, kind).With("pairing", pairing)
	if kind == "domain" {
		o["domain"] = "lab.example.org"
	} else {
		o["voucher"] = "github:2"
	}
	o["voucher_sig"] = voucherSigner.Sign(wire.Canonical(o))
	o["consent_sig"] = consentSigner.Sign(wire.Canonical(object{"type": "vouch_consent", "operator": op(first), "pairing": pairing}))
	return with(with(entry(o), "operator", op(first)), "organization", "github:2")
}

func sponsored(k, sponsor, sponsorSigner *wire.Key, letter string) Entry {
	code := "invite:" + strings.Repeat(letter, 32)
	o := identity(k, "sponsored").With("sponsor", op(sponsor)).With("code", code)
	o["sponsor_sig"] = sponsorSigner.Sign(wire.Canonical(object{"type": "invite", "sponsor": op(sponsor), "code": code}))
	return with(by(k, k, o), "organization", "example.org")
}

func invited(first, signer *wire.Key) Entry {
	return with(by(first, signer, identity(first, "invited")), "organization", op(first))
}

func bundle(first, signer *wire.Key, hash string) Entry {
	return by(first, signer, object{"type": "bundle", "bundle": hash})
}

func fullBundle(k *wire.Key, hash string) Entry {
	return with(with(bundle(k, k, hash), "claims", []any{id("claim")}), "fields", []any{"physics"})
}

func correction(k *wire.Key, hash, replaces string) Entry {
	return with(fullBundle(k, hash), "replaces", replaces)
}

func withdrawal(hash, reason string, sealed ...float64) Entry {
	o := object{"type": "withdrawal", "bundle": hash, "reason": reason}
	for _, index := range sealed {
		o["sealed"] = index
	}
	return byLog(logKey, o)
}

func void(k *wire.Key, sealed float64) Entry {
	return by(k, k, object{"type": "void", "author": op(k), "sealed": sealed})
}

func notice(hash string) object {
	return object{"type": "retraction", "bundle": hash, "reason": "error", "notice": b1}
}

func retraction(first, signer *wire.Key, hash string) Entry {
	return by(first, signer, notice(hash).With("author", op(first)))
}

func addendum(k *wire.Key, hash string) Entry {
	return by(k, k, object{"type": "addendum", "publisher": op(k), "bundle": hash, "words": b1})
}

func challenge() Entry {
	return by(bob, bob, object{"type": "challenge", "challenger": op(bob), "claim": id("claim"), "ground": "data", "evidence": b1})
}

func review(challenge float64) Entry {
	return by(alice, alice, object{
		"type": "challenge_review", "reviewer": op(alice), "challenge": challenge, "bundle": b1,
		"verdict": "upheld", "evidence": b1, "model_family": "test",
	})
}

func task(first, named, signer *wire.Key) Entry {
	return by(first, signer, object{
		"type": "task", "operator_key_digest": wire.KeyDigest(named.Public()), "title": "Sky", "instructions": "Look up.",
		"fields": []any{"weather"}, "opens_at": stamp(0), "closes_at": stamp(1000), "replicas": 2.0, "max_observations": 2.0,
		"measurements": []any{object{"key": "sky", "label": "Sky", "kind": "choice", "options": []any{"clear", "cloudy"}}},
	})
}

// A device holds one passkey.
type device struct {
	secret *ecdsa.PrivateKey
	key    string
}

func newDevice(name string) device {
	scalar := sha256.Sum256([]byte(name))
	secret := must(ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar[:]))
	point := must(secret.PublicKey.Bytes())
	return device{secret, fmt.Sprintf("p256:%02x%s", 2+point[64]&1, hex.EncodeToString(point[1:33]))}
}

var phone, laptop, tablet = newDevice("phone"), newDevice("laptop"), newDevice("tablet")

// observer returns the ID of the observer whose first passkey this is.
func (d device) observer() string { return wire.ObserverID(d.key) }

func passkeyEntry(typ string, first, d device, signer *wire.Key) Entry {
	return with(byLog(signer, object{"type": typ, "observer": first.observer(), "key": d.key}), "observer", first.observer())
}

func addPasskey(first, d device) Entry { return passkeyEntry("observer_key", first, d, logKey) }

func removePasskey(first, d device) Entry {
	return passkeyEntry("observer_key_removal", first, d, logKey)
}

func asserted(first, signer device, o object) Entry {
	encode := base64.RawURLEncoding.EncodeToString
	challenge := sha256.Sum256(wire.Canonical(o))
	client := wire.Canonical(object{"type": "webauthn.get", "challenge": encode(challenge[:]), "origin": "https://node.example"})
	authenticator := append(make([]byte, 32), 0x05, 0, 0, 0, 0)
	clientHash := sha256.Sum256(client)
	hash := sha256.Sum256(slices.Concat(authenticator, clientHash[:]))
	sig := must(signer.secret.Sign(nil, hash[:], crypto.SHA256)) // deterministic, like the rest of a script
	o = o.With("sig", object{"authenticator_data": encode(authenticator), "client_data_json": encode(client), "signature": encode(sig)})
	return with(entry(o), "observer", first.observer())
}

func idea(first, signer device) Entry {
	return asserted(first, signer, object{"type": "idea", "text": b1})
}

func backers(signer *wire.Key, firsts ...device) Entry {
	var list []any
	for _, d := range firsts {
		list = append(list, object{"observer": d.observer(), "credits": 5.0})
	}
	return byLog(signer, object{"type": "swarm_backers", "swarm": id("swarm"), "backers": list})
}

func crossLog(logs ...string) Entry {
	var heads []any
	for _, log := range logs {
		heads = append(heads, object{"log": log, "size": 1.0, "root": salt})
	}
	return entry(object{"type": "x_cross_log", "heads": heads})
}

func home(first, signer *wire.Key, log string) Entry {
	return entry(signer.Signed(object{"type": "x_home", "operator": op(first), "log": log}))
}

func adoption(first *wire.Key, home string) Entry {
	return entry(object{"type": "x_adoption", "operator": op(first), "home": home})
}
