package record

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/sjnode/sjnode/internal/rules"
)

// Facts are read far more often than anything else, so they are not JSON. A number is a
// varint, and a text comes after its length.

var errDamagedRow = errors.New("a row of the record is damaged; stop the node, and delete its record directory")

func textsOf(f *rules.Fact) [19]*string {
	return [...]*string{
		&f.Type, &f.Operator, &f.Key, &f.Bundle, &f.Claims, &f.Digest, &f.Job, &f.Verdict, &f.Family,
		&f.Hazard, &f.Kind, &f.Organization, &f.Proof, &f.Replaces, &f.Plan, &f.ReportBy, &f.Reason, &f.ID, &f.About,
	}
}

const (
	hasKnew = 1 << iota
	hasSeal
	hasWindow
)

func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func appendTime(b []byte, t time.Time) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(b, uint64(t.Unix())), uint64(t.Nanosecond()))
}

// encodeFact leaves out the Ref, which is in its key.
func encodeFact(f rules.Fact) []byte {
	b := binary.AppendUvarint(appendTime(make([]byte, 1, 256), f.Time), f.Invitation)
	for _, text := range textsOf(&f) {
		b = appendText(b, *text)
	}
	if f.Knew {
		b[0] |= hasKnew
	}
	if s := f.Seal; s != nil {
		b[0] |= hasSeal
		b = appendText(appendText(appendTime(binary.AppendUvarint(b, s.Index), s.Time), s.Commitment), s.Salt)
	}
	if w := f.Disowns; w != nil {
		b[0] |= hasWindow
		b = appendTime(binary.AppendUvarint(b, w.Index), w.From)
	}
	return b
}

func decodeFact(row string, f *rules.Fact) error {
	r := reader{rest: row}
	has := r.uint()
	f.Time, f.Invitation, f.Knew = r.time(), r.uint(), has&hasKnew != 0
	for _, text := range textsOf(f) {
		*text = r.text()
	}
	if has&hasSeal != 0 {
		f.Seal = &rules.Seal{Index: r.uint(), Time: r.time(), Commitment: r.text(), Salt: r.text()}
	}
	if has&hasWindow != 0 {
		f.Disowns = &rules.Window{Index: r.uint(), From: r.time()}
	}
	if r.short || r.rest != "" {
		return errDamagedRow
	}
	return nil
}

// A reader's texts share the memory of its row.
type reader struct {
	rest  string
	short bool
}

func (r *reader) take(n uint64) (s string) {
	if n > uint64(len(r.rest)) {
		r.short, r.rest = true, ""
		return ""
	}
	s, r.rest = r.rest[:n], r.rest[n:]
	return s
}

func (r *reader) uint() (n uint64) {
	for shift := 0; r.rest != "" && shift < 64; shift += 7 {
		b := r.rest[0]
		if r.rest, n = r.rest[1:], n|uint64(b&0x7f)<<shift; b < 0x80 {
			return n
		}
	}
	r.short = true
	return 0
}

func (r *reader) text() string    { return r.take(r.uint()) }
func (r *reader) time() time.Time { return time.Unix(int64(r.uint()), int64(r.uint())).UTC() }
