package files

import (
	"encoding/hex"
	"errors"
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// Needed returns, in order, up to most of the files that some owner needs, after the one with
// a digest, which may be "". It passes over damaged rows.
func (c *Custody) Needed(after string, most int) (digests []string, err error) {
	from := ""
	if after != "" {
		from = wire.Scope(after) + "\xff"
	}
	err = kv.ScanPast(c.state, rowNeed, from, func(*kv.RowError) {}, func(key string, _ []byte) bool {
		digest := wire.DigestPrefix + hex.EncodeToString([]byte(key[:min(len(key), wire.ScopeSize)]))
		if len(digests) == 0 || digests[len(digests)-1] != digest {
			digests = append(digests, digest)
		}
		return len(digests) < most
	})
	return digests, err
}

// Needs reports whether any owner needs a file. A damaged row counts as one that does.
func (c *Custody) Needs(digest string) (needed bool, err error) {
	err = c.state.Scan(rowNeed+wire.Scope(digest), "", func(string, []byte) bool { needed = true; return false })
	if errors.As(err, new(*kv.RowError)) {
		return true, nil
	}
	return needed, err
}

// Knows reports whether an owner has been given any file, and not been erased since.
func (c *Custody) Knows(owner string) (bool, error) {
	raw, err := c.state.Get(rowOwner + owner)
	if errors.As(err, new(*kv.RowError)) {
		return true, nil
	}
	return raw != nil, err
}

// Covers reports whether the rows on the disk say that an owner needs all of some files.
func (c *Custody) Covers(owner string, digests []string) bool {
	disk := &Custody{state: kv.Uncached(c.state)}
	_, held, err := disk.held(owner)
	return err == nil && !slices.ContainsFunc(digests, func(digest string) bool {
		need, _ := disk.state.Get(rowNeed + wire.Scope(digest) + owner)
		return need == nil || !held[digest]
	})
}

// Mend is [Custody.Hold] that believes no row.
func (c *Custody) Mend(owner string, digests []string) error {
	c.erasing.RLock()
	defer c.erasing.RUnlock()
	raw, held, _ := c.held(owner)
	writes, raw := map[string][]byte{}, slices.Clone(raw)
	for _, digest := range digests {
		if writes[rowNeed+wire.Scope(digest)+owner] = []byte{}; !held[digest] {
			held[digest], raw = true, append(raw, wire.Scope(digest)...)
		}
	}
	writes[rowOwner+owner] = raw
	return c.state.Commit(writes)
}

// Release deletes a file unless some owner needs it.
func (c *Custody) Release(digest string) error {
	c.erasing.Lock()
	defer c.erasing.Unlock()
	if needed, err := c.Needs(digest); needed || err != nil {
		return err
	}
	return c.public.Delete(digest)
}
