package audit

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"
)

// The keys of the state and their values. They are a stored format: add rows,
// but change none.
//
// IDs and digests are written whole, and a number in a key as 16 hex digits, so
// that a scan meets rows in order. A value is its fields in turn: a number as a
// uvarint, a string after its length. A row that only marks something holds the
// index of the entry that did it.
const (
	timeRow = "t" // → Unix milliseconds of rule 13, in two's complement

	operatorRows = "o/" // operator → keys, windows, identities × {index, kind, domain, repository, voucher, organization}
	keyRows      = "k/" // operator/n → index, the bytes of its nth key
	ownerRows    = "d/" // key digest → operator, index
	windowRows   = "s/" // operator/n → since, until; rows from the operator's count of windows on are dead
	pairingRows  = "g/" // pairing → index
	inviteRows   = "i/" // invite code → index

	commitmentRows = "c/" // index, while it waits → commitment, the operator of its void or "", the void's index
	withdrawnRows  = "w/" // bundle → index
	retractionRows = "r/" // bundle → operator or "" for a log, index; void if in one of the operator's windows
	authorRows     = "a/" // bundle → operator
	correctionRows = "n/" // bundle → its latest correction
	challengeRows  = "h/" // index → index

	observerRows = "b/" // observer → how many passkeys it holds now
	passkeyRows  = "p/" // passkey → observer, index, the index of its removal or 0

	homeRows        = "xh/" // operator → index
	adoptionRows    = "xa/" // operator → index
	inheritanceRows = "xi/" // operator → index
	banRows         = "xb/" // operator → index
	evidenceRows    = "xe/" // log → index
)

// numbered returns the key of row n under a prefix.
func numbered(prefix string, n uint64) string {
	return prefix + hex.EncodeToString(binary.BigEndian.AppendUint64(nil, n))
}

// A store reads and writes rows. After its first failure every row reads as
// absent and nothing is written, so rules need no error handling of their own.
type store struct {
	reader Reader
	state  State // nil for queries
	err    error
}

// get decodes a row, and reports whether it is there.
func (s *store) get(key string, decode func(*fields)) bool {
	if s.err != nil {
		return false
	}
	value, err := s.reader.Get(key)
	if err != nil {
		s.err = fmt.Errorf("reading the audit state: %w", err)
		return false
	}
	if value == nil {
		return false
	}
	f := fields{rest: value}
	if decode(&f); f.short || len(f.rest) > 0 {
		s.damaged(key)
	}
	return s.err == nil
}

// mustGet is get for a row that another row promises.
func (s *store) mustGet(key string, decode func(*fields)) {
	if !s.get(key, decode) && s.err == nil {
		s.damaged(key)
	}
}

func (s *store) damaged(key string) {
	s.err = fmt.Errorf("the audit state is damaged at key %q; restore it from a backup, or audit the log again from its start", key)
}

func (s *store) set(key string, value row) {
	if s.err == nil {
		s.state.Set(key, value)
	}
}

// marked returns the index that a marking row holds.
func (s *store) marked(key string) (index uint64, ok bool) {
	ok = s.get(key, func(f *fields) { index = f.uint() })
	return index, ok
}

// text returns the string that a row holds.
func (s *store) text(key string) (text string, ok bool) {
	ok = s.get(key, func(f *fields) { text = f.str() })
	return text, ok
}

func (s *store) lastTime() (time.Time, bool) {
	var millis uint64
	if !s.get(timeRow, func(f *fields) { millis = f.uint() }) {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(millis)).UTC(), true
}

func (s *store) setLastTime(t time.Time) { s.set(timeRow, row{}.uint(uint64(t.UnixMilli()))) }

// once marks a row for the current leaf. If an earlier leaf has, it fails the
// check with what, followed by that leaf's index.
func (a *auditor) once(key, check, what string) {
	if index, ok := a.marked(key); ok {
		a.fail(check, "%s at entry %d", what, index)
	} else {
		a.set(key, row{}.uint(a.index))
	}
}

// search returns how many of n sorted rows are before some point. It tries the
// last row first, which is nearly always enough, and never reads over 65.
func search(n uint64, before func(i uint64) bool) uint64 {
	if n == 0 || before(n-1) {
		return n
	}
	low, high := uint64(0), n-1
	for low < high {
		if middle := low + (high-low)/2; before(middle) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// A row is a value being written.
type row []byte

func (r row) uint(n uint64) row { return binary.AppendUvarint(r, n) }
func (r row) str(s string) row  { return append(r.uint(uint64(len(s))), s...) }

// fields is a value being read.
type fields struct {
	rest  []byte
	short bool // the value ended inside a field
}

func (f *fields) uint() uint64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.short = true
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) bytes() []byte {
	n := f.uint()
	if n > uint64(len(f.rest)) {
		f.short = true
		return nil
	}
	b := f.rest[:n]
	f.rest = f.rest[n:]
	return b
}

func (f *fields) str() string { return string(f.bytes()) }
