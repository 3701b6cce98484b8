package files

import (
	"encoding/hex"
	"slices"
	"strings"
	"sync"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Custody's rows in the state database. They are not in the record, since an
// erasure during its rebuild would then take files that others still need.
const (
	rowOwner = "files/owner/" // <owner>: the hashes of its files, 32 bytes each
	rowNeed  = "files/need/"  // <file>, <owner>
)

// Custody knows which owners, such as bundles, need each public file, so that
// erasing one spares the files that it shares. An owner's name has a prefix that
// keeps the kinds apart: a bundle's hash can be any digest at all.
//
// Calls for one owner must not overlap, and a file is made public only after
// Hold has returned.
type Custody struct {
	state   kv.Store
	public  Public
	erasing sync.RWMutex // keeps Hold from landing between a look and a delete
}

// EvidenceOwner names the owner of the evidence of the entry at a place.
func EvidenceOwner(place string) string { return "evidence:" + place }

// NewCustody returns the custody of a public store.
func NewCustody(state kv.Store, public Public) *Custody {
	return &Custody{state: state, public: public}
}

func (c *Custody) held(owner string) (raw []byte, digests map[string]bool, err error) {
	raw, err = c.state.Get(rowOwner + owner)
	digests = map[string]bool{}
	for hash := range slices.Chunk(raw, 32) {
		digests[wire.DigestPrefix+hex.EncodeToString(hash)] = true
	}
	return raw, digests, err
}

// Needed returns the digest of the file that a row of the state database says some owner needs,
// or "" for any other row. The rows of one file are next to each other.
func Needed(key string) string {
	rest, ok := strings.CutPrefix(key, rowNeed)
	if !ok || len(rest) < wire.ScopeSize {
		return ""
	}
	return wire.DigestPrefix + hex.EncodeToString([]byte(rest[:wire.ScopeSize]))
}

// Hold durably notes that an owner needs some files.
func (c *Custody) Hold(owner string, digests ...string) error {
	c.erasing.RLock()
	defer c.erasing.RUnlock()
	raw, held, err := c.held(owner)
	if err != nil {
		return err
	}
	writes, raw := map[string][]byte{}, slices.Clone(raw)
	for _, digest := range digests {
		if !held[digest] {
			held[digest] = true
			raw, _ = hex.AppendDecode(raw, []byte(wire.Hex(digest)))
			writes[rowNeed+wire.Scope(digest)+owner] = []byte{}
		}
	}
	if len(writes) == 0 {
		return nil
	}
	writes[rowOwner+owner] = raw
	return c.state.Commit(writes)
}

// Erase deletes the files that only this owner needs. Its rows go last, so an
// erasure that is cut short is finished by the next.
func (c *Custody) Erase(owner string) error {
	if raw, _, err := c.held(owner); raw == nil {
		return err
	}
	c.erasing.Lock()
	defer c.erasing.Unlock()
	_, held, err := c.held(owner)
	if err != nil {
		return err
	}
	var unneeded []string
	writes := map[string][]byte{rowOwner + owner: nil}
	for digest := range held {
		shared, needs := false, rowNeed+wire.Scope(digest)
		err := c.state.Scan(needs, "", func(other string, _ []byte) bool {
			shared = other != owner
			return !shared
		})
		if err != nil {
			return err
		}
		if writes[needs+owner] = nil; !shared {
			unneeded = append(unneeded, digest)
			if size, err := c.Spared(digest); size > 0 || err != nil {
				writes[rowSpared+digest] = nil
			}
		}
	}
	if err := c.public.Delete(unneeded...); err != nil {
		return err
	}
	return c.state.Commit(writes)
}
