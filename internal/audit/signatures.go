package audit

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sjnode/sjnode/internal/wire"
)

// A signature is a member of an entry that must verify under one of some keys.
type signature struct {
	leaf   *leaf
	member string
	keys   []string
	whose  string // the keys, in words
	valid  bool
}

// expect queues a signature of the current leaf. After a failure of rule 14
// the signatures served are not the leaf's, so they go unchecked.
func (a *auditor) expect(member, whose string, keys ...string) {
	if a.signed != nil {
		a.signatures = append(a.signatures, signature{leaf: a.leaf, member: member, keys: keys, whose: whose})
	}
}

// signedBy expects a member to verify under an operator's key at an index.
func (a *auditor) signedBy(o operator, at uint64, member string) {
	key, ok := a.keyAt(o, at)
	if !ok {
		a.fail("signer", "operator %s has no key on this log before entry %d", o.id, at)
		return
	}
	a.expect(member, fmt.Sprintf("the key that operator %s got at entry %d", o.id, key.Index), key.Key)
}

const logKeyWords = "the key of this log or of a log that it trusts"

// signedByLog is rule 19.
func (a *auditor) signedByLog() { a.expect("sig", logKeyWords, a.logKeys...) }

// vouchedByLog is rule 20.
func (a *auditor) vouchedByLog() {
	if a.entry.Has("voucher_sig") {
		a.expect("voucher_sig", logKeyWords, a.logKeys...)
	}
}

func (a *auditor) verifySignatures() {
	forEach(len(a.signatures), func(i int) { a.signatures[i].verify(a.log.Verifier) })
	for _, s := range a.signatures {
		if !s.valid {
			a.leaf = s.leaf
			a.fail("signature", "the entry's %s does not verify under %s", s.member, s.whose)
		}
	}
}

func (s *signature) verify(v *wire.Verifier) {
	signed := s.leaf.signed
	payload := wire.MemberPayload(signed, s.member)
	s.valid = slices.ContainsFunc(s.keys, func(key string) bool {
		if strings.HasPrefix(key, wire.PasskeyScheme) {
			return wire.VerifyPasskey(key, payload, signed.Obj(s.member))
		}
		return v.Verify(key, payload, signed.Str(s.member))
	})
}

// maxInline is the most jobs that run without goroutines. A sequencer's appends
// are this few, and their signatures are verified already.
const maxInline = 8

// forEach calls job for 0 to n-1, on all cores if n is large enough.
func forEach(n int, job func(i int)) {
	if n <= maxInline {
		for i := range n {
			job(i)
		}
		return
	}
	var (
		next    atomic.Int64
		workers sync.WaitGroup
	)
	for range min(n, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
				job(int(i))
			}
		})
	}
	workers.Wait()
}
