package files

import (
	"slices"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

// rowSpared is there for each file that a quota has ever kept out of the store, for as long as
// some owner needs it. So a file that was erased has none, and is never fetched on demand.
const rowSpared = "files/spared/" // <digest>: its size

// Owners returns who needs a file.
func (c *Custody) Owners(digest string) (owners []string, err error) {
	err = c.state.Scan(rowNeed+wire.Scope(digest), "", func(owner string, _ []byte) bool {
		owners = append(owners, owner)
		return true
	})
	return owners, err
}

// Spare durably notes the size of a file that the store may lack. The caller is an owner of it.
func (c *Custody) Spare(digest string, size int64) error {
	return c.state.Commit(map[string][]byte{rowSpared + digest: []byte(kv.Uint(uint64(size)))})
}

// Spared returns the size of a file that the store may lack, or else 0.
func (c *Custody) Spared(digest string) (int64, error) {
	row, err := c.state.Get(rowSpared + digest)
	return int64(kv.ParseUint(row)), err
}

// SparedAfter returns, in order, up to most of the spared files that follow a digest or "".
func (c *Custody) SparedAfter(digest string, most int) (digests []string, err error) {
	err = c.state.Scan(rowSpared, digest+"\x00", func(next string, _ []byte) bool {
		digests = append(digests, next)
		return len(digests) < most
	})
	return digests, err
}

// Evict spares a file and deletes it, unless its owners are no longer those given: a new one
// may be about to publish it, and would find it there and keep no copy.
func (c *Custody) Evict(digest string, size int64, owners []string) (evicted bool, err error) {
	c.erasing.Lock()
	defer c.erasing.Unlock()
	if now, err := c.Owners(digest); err != nil || len(now) == 0 || !slices.Equal(now, owners) {
		return false, err
	}
	if err = c.Spare(digest, size); err == nil {
		err = c.public.Delete(digest)
	}
	return err == nil, err
}

// Keep has store make a file public if some owner needs it, and reports whether one does. If
// the last is erased meanwhile, so is the file.
func (c *Custody) Keep(digest string, store func() error) (needed bool, err error) {
	if owners, err := c.Owners(digest); len(owners) == 0 {
		return false, err
	}
	if err := store(); err != nil {
		return true, err
	}
	c.erasing.Lock()
	defer c.erasing.Unlock()
	if owners, err := c.Owners(digest); len(owners) > 0 || err != nil {
		return true, err
	}
	return true, c.public.Delete(digest)
}
