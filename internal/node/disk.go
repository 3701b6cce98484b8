package node

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/core"
	"github.com/sjnode/sjnode/internal/diskfree"
	"github.com/sjnode/sjnode/internal/floor"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/lasthead"
)

// diskConfig is the [disk] table.
type diskConfig struct {
	MinFree       conf.Size `toml:"min_free"`
	MinFreeInodes int       `toml:"min_free_inodes"`
}

// The default inodes are room for two bundles of large files.
var defaultDisk = diskConfig{MinFree: conf.Size{Bytes: 1 << 30}, MinFreeInodes: 10_000}

// The least floor leaves withdrawals some room above what the databases keep for themselves.
const (
	leastFloor  = 2 * kv.Reserve
	leastInodes = 2 * kv.ReserveInodes
)

func (d diskConfig) problems() (found []error) {
	if d.MinFree.Bytes < leastFloor {
		found = append(found, fmt.Errorf(`disk.min_free is %v; write "%v" or more, which the databases need`, d.MinFree, conf.Size{Bytes: leastFloor}))
	}
	if d.MinFreeInodes < leastInodes {
		found = append(found, fmt.Errorf("disk.min_free_inodes is %d; write %d or more", d.MinFreeInodes, leastInodes))
	}
	return found
}

func (d diskConfig) text() string {
	return fmt.Sprintf(`[disk]
# With less than either free, the node turns read-only, until it has a quarter more.
min_free = %s
min_free_inodes = %d

`, conf.String(d.MinFree.String()), d.MinFreeInodes)
}

// hooks let tests stand in for the machine. Nil is the real thing.
type hooks struct {
	free func(dir string) (diskfree.Space, error)
	now  func() time.Time
}

// guardStores sets up what keeps the stores from a full disk, and from going back in time.
func (n *Node) guardStores(parts *core.Parts) (err error) {
	if err := writeFormat(n.dir); err != nil {
		return err
	}
	if parts.LastHead, err = lasthead.Open(n.path(lastHeadFile), n.LogID(), n.logger); err != nil {
		return err
	}
	n.onClose(parts.LastHead.Close)
	parts.Floor, parts.Now = n.newFloor(), n.hooks.now
	n.background(parts.Floor.Run)
	return nil
}

// withholds keeps the public files from peers until the node is known not to have been restored.
func (n *Node) withholds() bool {
	l := n.serving.Load()
	return l == nil || l.Restored() != nil
}

// Floor returns the free bytes and inodes below which the node turns read-only.
func (s *Setup) Floor() (bytes, inodes uint64) {
	var size conf.Size
	_ = size.UnmarshalText(fmt.Append(nil, s.Value("disk.min_free")))
	inodes, _ = strconv.ParseUint(fmt.Sprint(s.Value("disk.min_free_inodes")), 10, 64)
	return uint64(size.Bytes), inodes
}

// newFloor watches every directory that may be on a disk of its own.
func (n *Node) newFloor() *floor.Floor {
	return floor.New(floor.Config{
		Dirs:  []string{n.dir, n.path(stateDir), n.path(recordDir), n.path(sealedDir), n.path(publicDir), n.path(snapshotDir)},
		Bytes: uint64(n.config.Disk.MinFree.Bytes), Inodes: uint64(n.config.Disk.MinFreeInodes), Free: n.hooks.free, Alarms: n.alarms,
	})
}
