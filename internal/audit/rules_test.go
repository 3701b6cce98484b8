package audit

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

// Each script goes on from base, and has entries that keep its rule and entries
// that break it, the latter with the checks that they fail.
var scripts = map[string]func(s *script){
	"10 a type is a string": func(s *script) {
		s.add(entry(object{"type": 1.0}), "leaf")
		s.add(Entry{}, "leaf")
	},
	"11 an unknown type meets no rule": func(s *script) {
		s.add(with(entry(object{"type": "status", "sig": 1.0}), "timestamp", "never"))
		s.add(with(entry(object{"type": ""}), "timestamp", stamp(1000)))
		s.add(bundle(alice, alice, b1))
	},
	"12 a leaf that does not fit has no effect": func(s *script) {
		s.add(with(with(invited(carol, logKey), "origin", "far"), "timestamp", stamp(1000)), "leaf")
		s.add(bundle(carol, carol, b1), "identity")
	},
	"13 time does not step back": func(s *script) {
		first := s.add(bundle(alice, alice, b1))
		s.add(with(bundle(alice, alice, b1), "timestamp", strings.Replace(stamp(first), "Z", "9Z", 1)))
		s.add(with(bundle(alice, alice, b1), "timestamp", stamp(first)))
		s.add(with(bundle(alice, alice, b1), "timestamp", "0000-01-01T00:00:01Z"), "timestamp")
		s.add(with(bundle(alice, alice, b1), "timestamp", "0000-01-01T00:00:01Z"))
		s.add(with(bundle(alice, alice, b1), "timestamp", "0000-01-01T00:00:00Z"), "timestamp")
	},
	"14 the leaf takes effect without its signed entry": func(s *script) {
		s.add(Entry{Leaf: invited(carol, logKey).Leaf, Signed: invited(carol, strangerKey).Signed}, "signed_entry")
		s.add(Entry{Leaf: bundle(carol, carol, b1).Leaf}, "signed_entry")
		s.add(bundle(carol, carol, b1))
	},
	"15 a commitment opens once, to its own entry": func(s *script) {
		e := bundle(alice, alice, b1)
		at := s.seal(e)
		s.add(opening(bundle(alice, alice, b2), at), "seal")
		s.add(with(e, "sealed", object{"index": at, "salt": wire.Hex(b1)}), "seal")
		s.add(opening(e, s.next()), "seal")
		s.add(opening(e, at))
		s.add(opening(e, at), "seal")
	},
	"16 entry and leaf name one signer": func(s *script) {
		plan := object{"type": "preregistration", "operator": op(alice), "plan": b1, "report_by": "2027-01-01"}
		s.add(by(alice, alice, plan))
		s.add(by(bob, bob, plan), "signer")
		s.add(by(bob, bob, notice(b1).With("publisher", op(alice))), "signer")
		s.add(with(passkeyEntry("observer_key", laptop, phone, logKey), "observer", phone.observer()), "signer")
	},
	"17 work is signed by the key held when it was sealed": func(s *script) {
		old, early := bundle(alice, alice, b1), bundle(alice, alice2, b2)
		oldAt, earlyAt := s.seal(old), s.seal(early)
		s.add(rotation(alice, alice, alice2, alice2))
		s.add(opening(old, oldAt))
		s.add(opening(early, earlyAt), "signature")
		s.add(old, "signature")
		s.add(early)
		s.add(invited(strangerKey, logKey))
		s.add(bundle(strangerKey, strangerKey, b1), "signer")
	},
	"17 a signature may be in upper case": func(s *script) {
		e := bundle(alice, alice, b1).Signed
		s.add(with(entry(e.With("sig", wire.Scheme+strings.ToUpper(wire.Hex(e.Str("sig"))))), "operator", op(alice)))
	},
	"18 work needs an identity when it is sealed": func(s *script) {
		e := bundle(carol, carol, b1)
		at := s.seal(e)
		s.add(invited(carol, logKey))
		s.add(opening(e, at), "identity")
		s.add(e)
	},
	"19 a log's entries are signed by a log key": func(s *script) {
		for i, signer := range []*wire.Key{logKey, trustedKey, strangerKey} {
			var fails []string
			if signer == strangerKey {
				fails = []string{"signature"}
			}
			hash, k, d := wire.Digest(float64(i)), newKey(fmt.Sprint("guest ", i)), newDevice(fmt.Sprint(i))
			canary := byLog(signer, object{
				"type": "canary", "bundle": hash, "source": b1, "mutation": object{"path": "", "pointer": "", "from": 1.0, "to": 2.0},
			})
			s.add(opening(canary, s.seal(canary)), fails...)
			s.add(byLog(signer, object{"type": "sealed", "commitment": hash}), fails...)
			s.add(byLog(signer, object{"type": "withdrawal", "bundle": hash, "reason": "rights"}), fails...)
			s.add(byLog(signer, notice(hash)), fails...)
			s.add(invited(k, signer), fails...)
			s.add(by(bob, signer, recovery(bob, k, "invited", 0)), fails...)
			s.add(passkeyEntry("observer_key", d, d, signer), fails...)
			s.add(passkeyEntry("observer_key_removal", d, d, signer), fails...)
			s.add(backers(signer, d), fails...)
		}
	},
	"20 a voucher_sig is a log's": func(s *script) {
		s.add(vouched(carol, trustedKey))
		s.add(vouched(bob, strangerKey), "signature")
		s.add(vouchedRecovery(bob, bob2, strangerKey, "github:2"), "signature")
		s.add(vouchedRecovery(carol, alice2, logKey, "github:2"))
		s.add(paired(bob, "domain", b1, bob2, strangerKey), "signature")
	},
	"21 a key entry is its own key's": func(s *script) {
		s.add(with(register(alice2), "operator", id("op")), "key")
		s.add(by(bob2, bob, register(bob2).Signed), "signature")
	},
	"22 an operator registers once": func(s *script) {
		s.add(register(alice), "key")
		s.add(invited(alice2, logKey))
		s.add(register(alice2))
		s.add(bundle(alice2, alice2, b1))
	},
	"23 a key is used once": func(s *script) {
		s.add(rotation(alice, alice, bob, bob), "key")
		s.add(rotation(alice, alice, alice2, alice2))
		s.add(rotation(alice, alice2, alice, alice), "key")
		s.add(domainRecovery(alice, alice2, 0), "key")
		s.add(register(alice2), "key")
	},
	"24 both keys sign a rotation": func(s *script) {
		s.add(rotation(alice, bob, alice2, alice2), "signature")
		s.add(rotation(bob, bob, bob2, bob), "signature")
		s.add(rotation(strangerKey, strangerKey, alice3, alice3), "signer")
		s.add(rotation(carol, carol, alice3, alice3))
	},
	"25 a recovery follows a registration, and disowns no future": func(s *script) {
		s.add(invited(strangerKey, logKey))
		s.add(by(strangerKey, logKey, recovery(strangerKey, bob2, "invited", 0)), "signer")
		s.add(domainRecovery(alice, alice2, s.next()))
		s.add(domainRecovery(alice, alice3, s.next()+1), "key")
	},
	"26 a recovery goes through the strongest identity": func(s *script) {
		s.add(domainRecovery(carol, alice2, 0), "key")
		s.add(sponsored(bob, alice, alice, "a"))
		s.add(by(bob, logKey, recovery(bob, bob2, "invited", 0)), "key")
		s.add(githubIdentity(alice))
		s.add(by(alice, alice3, recovery(alice, alice3, "github", 0).With("repository", "lab/agents")), "key")
		s.add(domainRecovery(alice, strangerKey, 0))
	},
	"27 a recovery repeats the proof, under the new key": func(s *script) {
		s.add(by(alice, alice2, recovery(alice, alice2, "domain", 0).With("domain", "example.org")), "key")
		s.add(by(alice, alice2, domainRecovery(alice, alice3, 0).Signed), "signature")
		s.add(vouched(bob, logKey))
		s.add(vouchedRecovery(bob, bob2, logKey, "github:3"), "key")
		s.add(githubIdentity(carol))
		s.add(by(carol, strangerKey, recovery(carol, strangerKey, "github", 0).With("repository", "Lab/agents")), "key")
		s.add(by(carol, trustedKey, recovery(carol, trustedKey, "github", 0).With("repository", "lab/agents")))
	},
	"28 a recovery cancels the retractions that it disowns": func(s *script) {
		s.add(retraction(alice, alice, b1))
		since := s.add(retraction(alice, alice, b2))
		s.add(retraction(bob, bob, b3))
		s.add(byLog(logKey, notice(id("sha256"))))
		s.add(domainRecovery(alice, alice2, since))
		s.add(retraction(alice, alice2, b1), "retraction")
		s.add(retraction(alice, alice2, b3), "retraction")
		s.add(retraction(alice, alice2, id("sha256")), "retraction")
		s.add(retraction(alice, alice2, b2))
		s.add(retraction(alice, alice2, b2), "retraction")
	},
	"29 one identity of a kind": func(s *script) {
		s.add(domainIdentity(alice, alice), "identity")
		s.add(paired(alice, "domain", b1, alice, logKey), "identity")
		s.add(invited(alice, logKey))
		s.add(invited(alice, trustedKey), "identity")
	},
	"30 the operator signs its identity": func(s *script) {
		s.add(domainIdentity(carol, bob), "signature")
		s.add(domainIdentity(strangerKey, strangerKey), "signer")
		s.add(domainIdentity(bob, bob))
	},
	"31 the organization fits the kind": func(s *script) {
		s.add(with(githubIdentity(carol), "organization", "lab"), "identity")
		s.add(with(vouched(carol, logKey), "organization", "github:3"), "identity")
		s.add(with(invited(carol, logKey), "organization", op(bob)), "identity")
		s.add(with(domainIdentity(carol, carol), "organization", ""))
	},
	"32 a pairing is used once, with consent": func(s *script) {
		s.add(paired(carol, "domain", b1, carol, logKey))
		s.add(domainRecovery(carol, alice2, 0))
		s.add(paired(bob, "vouched", b1, bob, logKey), "identity")
		s.add(paired(alice, "vouched", b2, alice, logKey))
		s.add(paired(bob, "domain", b3, alice, logKey), "signature")
		s.add(paired(strangerKey, "domain", id("sha256"), strangerKey, logKey), "signer")
	},
	"33 a sponsor lends its own organization, once a code": func(s *script) {
		s.add(sponsored(alice, alice, alice, "b"), "identity")
		s.add(sponsored(carol, alice, alice, "a"))
		s.add(sponsored(bob, alice, alice, "a"), "identity")
		for _, k := range []*wire.Key{alice2, alice3, bob2} {
			s.add(register(k))
		}
		s.add(sponsored(alice2, carol, carol, "c"), "identity")
		s.add(with(sponsored(alice3, bob, bob, "d"), "organization", op(bob)), "identity")
		s.add(with(sponsored(bob2, alice, alice, "e"), "organization", "example.com"), "identity")
	},
	"33 long organizations compare whole": func(s *script) {
		long := strings.Repeat("€", 2*MaxOrganization)
		s.add(with(domainIdentity(carol, carol), "organization", long+"a"))
		s.add(with(sponsored(alice, carol, carol, "a"), "organization", long+"a"))
		s.add(with(sponsored(bob, carol, carol, "b"), "organization", long+"b"), "identity")
	},
	"34 a key change cancels invites": func(s *script) {
		s.add(rotation(alice, alice, alice2, alice2))
		s.add(sponsored(bob, alice, alice, "a"), "signature")
		s.add(sponsored(carol, alice, alice2, "b"))
		s.add(sponsored(alice, strangerKey, strangerKey, "c"), "identity", "signer", "signature")
	},
	"35 a bundle is withdrawn once": func(s *script) {
		s.add(withdrawal(b1, "hazard"))
		s.add(withdrawal(b1, "rights"), "withdrawal")
	},
	"36 a withdrawal closes a commitment": func(s *script) {
		e := bundle(alice, alice, b1)
		at := s.seal(e)
		s.add(withdrawal(b1, "hazard", at))
		s.add(opening(e, at), "seal")
		s.add(withdrawal(b2, "hazard", at), "seal")
		s.add(withdrawal(b3, "hazard", 0), "seal")
	},
	"36 the reason is voided exactly after a void": func(s *script) {
		e := bundle(alice, alice, b1)
		first, second, third := s.seal(e), s.seal(e), s.seal(e)
		s.add(void(alice, first))
		s.add(void(alice, second))
		s.add(withdrawal(b1, "voided", first))
		s.add(withdrawal(b2, "hazard", second), "withdrawal")
		s.add(withdrawal(b3, "voided", third), "withdrawal")
		s.add(withdrawal(id("sha256"), "voided"), "withdrawal")
	},
	"37 a void names a waiting commitment, once": func(s *script) {
		e := bundle(alice, alice, b1)
		at := s.seal(e)
		s.add(void(alice, at))
		s.add(void(bob, at), "seal")
		s.add(void(alice, 0), "seal")
		s.add(opening(e, at), "seal")
		s.add(void(carol, s.seal(e)), "identity")
	},
	"38 a bundle is retracted once": func(s *script) {
		s.add(retraction(alice, alice, b1))
		s.add(byLog(logKey, notice(b1)), "retraction")
		s.add(byLog(logKey, notice(b2)))
		s.add(retraction(alice, alice, b2), "retraction")
	},
	"39 only the author corrects, retracts or adds": func(s *script) {
		s.add(bundle(alice, alice, b1))
		s.add(addendum(bob, b1))
		s.add(fullBundle(alice, b1))
		s.add(addendum(bob, b1), "author")
		s.add(retraction(bob, bob, b1), "author")
		s.add(correction(bob, b2, b1), "author")
		s.add(addendum(alice, b1))
		s.add(correction(alice, b3, b1))
		s.add(fullBundle(bob, b1))
		s.add(addendum(alice, b1), "author")
		s.add(retraction(bob, bob, b1))
	},
	"40 one correction stands": func(s *script) {
		s.add(correction(alice, b2, b1))
		s.add(correction(alice, b2, b1), "correction")
		s.add(correction(alice, b3, b1), "correction")
		s.add(withdrawal(b2, "hazard"))
		s.add(correction(alice, b3, b1))
		s.add(correction(alice, id("sha256"), b1), "correction")
		s.add(correction(alice, id("sha256"), b3))
	},
	"41 a review is sealed after its challenge": func(s *script) {
		early := review(s.next() + 1)
		earlyAt := s.seal(early)
		e := review(s.add(challenge()))
		s.add(opening(early, earlyAt), "challenge")
		s.add(opening(e, s.seal(e)))
		s.add(opening(review(0), s.seal(review(0))), "challenge")
	},
	"42 a task is signed by any key that its operator had": func(s *script) {
		s.add(task(carol, carol, carol))
		s.add(task(alice, alice2, alice2), "signer")
		s.add(rotation(alice, alice, alice2, alice2))
		s.add(task(alice, alice, alice))
		s.add(task(alice, alice2, alice2))
		s.add(task(alice, alice, alice2), "signature")
		s.add(task(alice, bob, bob), "signer")
	},
	"43 a passkey is recorded once and removed once": func(s *script) {
		s.add(addPasskey(phone, phone))
		s.add(addPasskey(phone, laptop))
		s.add(addPasskey(laptop, laptop), "key")
		s.add(removePasskey(laptop, laptop), "key")
		s.add(removePasskey(phone, tablet), "key")
		s.add(removePasskey(phone, phone))
		s.add(removePasskey(phone, phone), "key")
		s.add(addPasskey(phone, phone), "key")
		s.add(removePasskey(phone, laptop))
		s.add(addPasskey(phone, tablet))
		s.add(addPasskey(laptop, newDevice("other")), "key")
	},
	"44 an observer signs with a passkey that it holds": func(s *script) {
		s.add(idea(phone, phone), "signer")
		s.add(addPasskey(phone, phone))
		s.add(addPasskey(phone, laptop))
		s.add(addPasskey(tablet, tablet))
		s.add(idea(phone, phone))
		s.add(asserted(phone, laptop, object{"type": "observation", "task": id("task"), "record": b1}))
		s.add(idea(phone, tablet), "signature")
		s.add(with(byLog(logKey, object{"type": "idea", "text": b1}), "observer", phone.observer()), "signature")
		s.add(removePasskey(phone, phone))
		s.add(idea(phone, phone), "signature")
		s.add(removePasskey(phone, laptop))
		s.add(idea(phone, laptop), "signer")
	},
	"45 a backer once had a passkey": func(s *script) {
		s.add(addPasskey(phone, phone))
		s.add(removePasskey(phone, phone))
		s.add(backers(logKey, phone))
		s.add(backers(logKey, phone, laptop), "signer")
	},
	"x_cross_log": func(s *script) {
		s.add(crossLog(farLog, id("log")))
		s.add(crossLog(farLog, thisLog), "cross_log")
		s.add(crossLog(farLog, farLog), "leaf")
		s.add(crossLog(), "leaf")
	},
	"x_home": func(s *script) {
		s.add(rotation(alice, alice, alice2, alice2))
		s.add(home(alice, alice, thisLog))
		s.add(home(alice, alice, thisLog), "home")
		s.add(rotation(bob, bob, bob2, bob2))
		s.add(home(bob, bob2, thisLog), "signature")
		s.add(home(carol, carol, id("log")), "home")
		s.add(home(bob2, bob2, farLog), "signer") // a second log copies the choice of the log that it trusts
		s.add(home(strangerKey, strangerKey, thisLog), "signer")
	},
	"x_commitment": func(s *script) {
		e := bundle(alice, alice, b1)
		lodged := entry(object{"type": "x_commitment", "commitment": wire.Commitment(e.Leaf.Obj("entry"), salt)})
		s.add(opening(e, s.add(lodged)), "seal")
		s.add(with(lodged, "operator", op(alice)), "leaf")
		s.add(Entry{Leaf: lodged.Leaf}, "signed_entry")
	},
	"x_adoption": func(s *script) {
		s.add(adoption(strangerKey, farLog))
		s.add(adoption(strangerKey, id("log")), "adoption")
		s.add(adoption(alice, thisLog), "adoption")
	},
	"x_ban and x_inheritance": func(s *script) {
		for kind, check := range map[string]string{"x_ban": "ban", "x_inheritance": "inheritance"} {
			s.add(entry(object{"type": kind, "operator": op(alice)}))
			s.add(entry(object{"type": kind, "operator": op(alice)}), check)
		}
	},
	"x_words": func(s *script) {
		s.add(entry(object{"type": "x_ban", "operator": op(alice)}))
		s.add(entry(object{"type": "x_words", "entry": 0.0, "state": "shown"}))
		s.add(entry(object{"type": "x_words", "entry": 1000.0, "state": "removed"}), "words")
	},
	"a lab's entries": func(s *script) {
		digest := wire.Digest("a line")
		for _, body := range []object{
			{"type": "x_lab_run", "run": 1.0, "previous": wire.ProjectID(alice.Public()), "part_hashes": []any{}, "final_hash": digest},
			{"type": "x_lab_transcript", "run": "run:" + wire.Hex(digest), "part": 1.0, "file": digest},
		} {
			s.add(entry(alice.Signed(body.With("key", alice.Public()))))
			s.add(entry(bob.Signed(body.With("key", alice.Public()))), "signature")
		}
	},
	"x_evidence": func(s *script) {
		fork := func(accused, signer *wire.Key, kind string, leaves ...string) object {
			e := wire.Evidence{Key: accused.Public(), Kind: kind, Reason: "It forked"}
			for _, leaf := range leaves {
				root := wire.LeafHash([]byte(leaf))
				head, _ := wire.ParseHead(signer.Signed(object{"type": "tree_head", "log": wire.LogID(e.Key), "size": 1.0, "root": root, "timestamp": stamp(0)}))
				e.Extensions = append(e.Extensions, wire.Exhibit{Head: head, Start: 1, Root: root})
			}
			return e.Entry()
		}
		proved := fork(alice, alice, wire.EvidenceFork, "one", "two")
		s.add(entry(proved))
		s.add(entry(proved), "evidence")
		s.add(entry(proved.With("log", farLog)), "evidence")
		s.add(entry(fork(bob, alice, wire.EvidenceFork, "one", "two")), "evidence")
		s.add(entry(fork(carol, carol, wire.EvidenceFork, "one", "one")), "evidence")
		s.add(entry(fork(bob2, bob2, wire.EvidenceAudit, "one")), "evidence")
	},
	"x_ entries keep time": func(s *script) {
		unknown := entry(object{"type": "x_new"})
		s.add(with(crossLog(farLog), "timestamp", stamp(0)), "timestamp")
		s.add(with(unknown, "timestamp", "never"), "leaf")
		s.add(with(unknown, "timestamp", stamp(2000)))
		s.add(with(bundle(alice, alice, b1), "timestamp", stamp(1000)), "timestamp")
		s.add(unknown, "timestamp")
	},
}

func TestRules(t *testing.T) {
	for i, name := range slices.Sorted(maps.Keys(scripts)) {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			scripts[name](s)
			problems := run(t, testLog, newMemory(), 0, s.entries).Problems
			var got []string
			for _, p := range problems {
				got = append(got, fmt.Sprint(p.Check, "@", p.Index))
			}
			if !slices.Equal(got, s.want) {
				t.Errorf("got %+v, want %v", problems, s.want)
			}
			random := rand.New(rand.NewPCG(2, uint64(i)))
			checkSplits(t, random, testLog, s.entries)
			checkMutations(t, random, testLog, s.entries, 4)
		})
	}
}
