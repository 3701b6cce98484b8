package postings

import (
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// maxRecent is how many postings are added before they are written out.
const maxRecent = 1 << 17

// Recent is the newest postings, in memory alone. Writing each at once would rewrite a common
// term's row for every document. Whoever keeps one must be able to add its documents again after
// a restart, and must not change it during a search.
type Recent struct {
	rows  map[rowID][]uint16
	added int
}

type rowID struct {
	term  Term
	block uint64
}

// NewRecent returns an empty one.
func NewRecent() *Recent { return &Recent{rows: map[rowID][]uint16{}} }

// Add puts a document under its terms.
func (r *Recent) Add(number uint64, terms []Term) {
	for _, t := range terms {
		id := rowID{t, number / BlockSize}
		r.rows[id] = append(r.rows[id], uint16(number%BlockSize))
	}
	r.added += len(terms)
}

// Remove undoes an Add. The document may have been written out as well.
func (r *Recent) Remove(number uint64, terms []Term) {
	for _, t := range terms {
		id := rowID{t, number / BlockSize}
		if i := slices.Index(r.rows[id], uint16(number%BlockSize)); i >= 0 {
			r.rows[id] = slices.Delete(r.rows[id], i, i+1)
		}
	}
}

// Full reports whether it is time to [Recent.Spill].
func (r *Recent) Full() bool { return r.added >= maxRecent }

func (r *Recent) addTo(bits *roaring.Bitmap, id rowID) {
	for _, n := range r.rows[id] {
		bits.Add(uint32(n))
	}
}

// Spill adds every posting to the rows, in batches of up to most rows that it has flush write.
// It does not change r, and repeating it is harmless.
func (r *Recent) Spill(to Index, most int, flush func(*Batch) error) error {
	b := to.Batch()
	for id := range r.rows {
		bits, err := b.row(id.term, id.block)
		if err != nil {
			return err
		}
		if r.addTo(bits, id); b.Rows() >= most {
			if err := flush(b); err != nil {
				return err
			}
			b = to.Batch()
		}
	}
	return flush(b)
}
