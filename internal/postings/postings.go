// Package postings is an inverted index in a key-value store: for each term, the
// numbers of the documents that have it. Terms are hashes, so it holds no text.
//
// A term's numbers are kept as one roaring bitmap for each block of numbers. A
// search reads a bounded number of blocks, however large the index is.
package postings

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/sjnode/sjnode/internal/kv"
)

const (
	// BlockSize is how many numbers share a row. Each change rewrites its rows.
	BlockSize = 16384
	// MaxBlocks is how many blocks one search examines.
	MaxBlocks = 64
	// A crowded row is a zero byte, which starts no roaring bitmap, and then plain bits. Roaring
	// would take four times as much for it.
	plainSize = 1 + BlockSize/8
)

// A Term is something that a document can be found by.
type Term uint64

// TermOf returns the term for a value of some kind, such as a word or an author.
func TermOf(kind, value string) Term {
	sum := sha256.Sum256([]byte(kind + "\x00" + value))
	return Term(binary.BigEndian.Uint64(sum[:]))
}

// An Index is the rows under one prefix.
type Index struct {
	Rows   kv.Getter
	Prefix string
	Recent *Recent // may be nil
}

func (x Index) key(t Term, block uint64) string {
	return x.Prefix + kv.Uint(block) + kv.Uint(uint64(t))
}

func (x Index) read(key string) (*roaring.Bitmap, error) {
	value, err := x.Rows.Get(key)
	bits := roaring.New()
	if len(value) == plainSize && value[0] == 0 {
		words := make([]uint64, BlockSize/64)
		for i := range words {
			words[i] = binary.LittleEndian.Uint64(value[1+8*i:])
		}
		bits.FromDense(words, true)
	} else if value != nil {
		if err = bits.UnmarshalBinary(value); err != nil {
			err = fmt.Errorf("row %q is damaged: %w", key, err)
		}
	}
	return bits, err
}

// A Batch gathers changes, so that each row is written once.
type Batch struct {
	Index
	rows map[string]*roaring.Bitmap
}

// Batch starts a batch. An index has one writer.
func (x Index) Batch() *Batch { return &Batch{x, map[string]*roaring.Bitmap{}} }

// Remove undoes an Add, and writes no row that lacks the document.
func (b *Batch) Remove(number uint64, terms []Term) error {
	for _, t := range terms {
		before := len(b.rows)
		bits, err := b.row(t, number/BlockSize)
		if err != nil {
			return err
		}
		if !bits.CheckedRemove(uint32(number%BlockSize)) && len(b.rows) > before {
			delete(b.rows, b.key(t, number/BlockSize))
		}
	}
	return nil
}

func (b *Batch) row(t Term, block uint64) (bits *roaring.Bitmap, err error) {
	key := b.key(t, block)
	if bits = b.rows[key]; bits == nil {
		if bits, err = b.read(key); err == nil {
			b.rows[key] = bits
		}
	}
	return bits, err
}

// Rows returns how many rows the batch will write.
func (b *Batch) Rows() int { return len(b.rows) }

// Flush writes the changes.
func (b *Batch) Flush(to kv.Setter) error {
	for key, bits := range b.rows {
		if bits.IsEmpty() {
			to.Set(key, nil)
			continue
		}
		bits.RunOptimize()
		value, err := bits.ToBytes()
		if err != nil {
			return err
		}
		if len(value) > plainSize {
			value = make([]byte, plainSize)
			for i, word := range bits.ToDense() {
				binary.LittleEndian.PutUint64(value[1+8*i:], word)
			}
		}
		to.Set(key, value)
	}
	return nil
}

// After returns, lowest first, up to most of the documents from after+1 to last that
// have every term. It has examined all up to reached, which is below last if it stopped early.
func (x Index) After(terms []Term, after, last uint64, most int) (found []uint64, reached uint64, err error) {
	terms, reached = slices.Clone(terms), after
	for blocks := 0; reached < last && blocks < MaxBlocks; blocks++ {
		block := (reached + 1) / BlockSize
		numbers, err := x.matches(terms, block)
		if err != nil {
			return nil, 0, err
		}
		for _, n := range numbers {
			if n <= reached || n > last {
				continue
			}
			if len(found) == most {
				return found, n - 1, nil
			}
			found = append(found, n)
		}
		reached = min(last, (block+1)*BlockSize-1)
	}
	return found, reached, nil
}

// Before returns, highest first, up to most of the documents below before that have
// every term. It has examined all down to reached, which is above 0 if it stopped early.
func (x Index) Before(terms []Term, before uint64, most int) (found []uint64, reached uint64, err error) {
	terms, reached = slices.Clone(terms), before
	for blocks := 0; reached > 0 && blocks < MaxBlocks; blocks++ {
		block := (reached - 1) / BlockSize
		numbers, err := x.matches(terms, block)
		if err != nil {
			return nil, 0, err
		}
		for _, n := range slices.Backward(numbers) {
			if n >= reached {
				continue
			}
			if len(found) == most {
				return found, n + 1, nil
			}
			found = append(found, n)
		}
		reached = block * BlockSize
	}
	return found, reached, nil
}

// matches intersects one block. There is at least one term. The one that empties a
// block is moved to the front, since it is likely to empty the next with one read.
func (x Index) matches(terms []Term, block uint64) (numbers []uint64, err error) {
	var all *roaring.Bitmap
	for i, t := range terms {
		bits, err := x.read(x.key(t, block))
		if err != nil {
			return nil, err
		}
		if x.Recent != nil {
			x.Recent.addTo(bits, rowID{t, block})
		}
		if all != nil {
			bits.And(all)
		}
		if all = bits; all.IsEmpty() {
			copy(terms[1:], terms[:i])
			terms[0] = t
			return nil, nil
		}
	}
	for _, n := range all.ToArray() {
		numbers = append(numbers, block*BlockSize+uint64(n))
	}
	return numbers, nil
}
