package main

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func roughly(bytes int64) string {
	size, units := float64(bytes)/1e3, "kMGT"
	for ; size >= 1e3 && len(units) > 1; units = units[1:] {
		size /= 1e3
	}
	return fmt.Sprintf("%.1f %cB", size, units[0])
}

func (c *cli) printStorage(s *node.Storage) {
	if s == nil {
		return
	}
	if c.printf("Public files: %s on disk", roughly(s.Disk)); s.Location != "" {
		c.printf(", %s in %s", roughly(s.Bucket), wire.Printable(s.Location))
	}
	c.printf("\n")
	if s.Quota > 0 {
		c.printf("  quota: %s of %s, of which %s may be evicted\n  since the start: %d fetched on demand, %d failed, %d refused; %d evicted\n",
			roughly(s.Disk+s.Bucket), roughly(s.Quota), roughly(s.Cached), s.Fetches, s.FetchFailures, s.FetchRefusals, s.Evictions)
	}
	if s.Missing > 0 {
		c.printf("  files that a quota left out, and that must now be fetched: %d\n", s.Missing)
	}
	switch {
	case s.Waiting > 0 || s.Unsettled > 0:
		c.printf("  bucket: %s yet to move; files being sent or yet to be erased: %d\n", roughly(s.Waiting), s.Unsettled)
	case s.MovingBack:
		c.printf("  the bucket is empty of this node's files; [s3] can be removed\n")
	}
	if s.Problem != "" {
		c.printf("  the bucket cannot be used: %s\n", wire.Printable(s.Problem))
	}
}
