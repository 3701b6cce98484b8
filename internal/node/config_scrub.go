package node

import (
	"fmt"
	"time"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/fsck"
)

// scrubConfig is the [scrub] table.
type scrubConfig struct {
	Enabled        bool          `toml:"enabled"`
	Interval       conf.Duration `toml:"interval"`
	BytesPerSecond int           `toml:"bytes_per_second"`
}

func defaultScrub() scrubConfig {
	return scrubConfig{Enabled: true, Interval: conf.Duration{Duration: 7 * 24 * time.Hour}, BytesPerSecond: 4_000_000}
}

func (s scrubConfig) problems() (found []error) {
	if d := s.Interval.Duration; d < time.Second || d > 366*24*time.Hour {
		found = append(found, fmt.Errorf(`scrub.interval is %v; write from "1s" to "8784h"`, d))
	}
	if s.BytesPerSecond < 10_000 {
		found = append(found, fmt.Errorf("scrub.bytes_per_second is %d; write at least 10000, or set scrub.enabled = false", s.BytesPerSecond))
	}
	return found
}

func (s scrubConfig) pace() fsck.Pace {
	if !s.Enabled {
		return fsck.Pace{}
	}
	return fsck.Pace{Interval: s.Interval.Duration, BytesPerSecond: s.BytesPerSecond}
}

func (s scrubConfig) text() string {
	return fmt.Sprintf(`[scrub]
# The checks of "sjnode fsck", in the background. They repair what peers can supply,
# and raise an alarm for the rest. The interval is from one pass's start to the next.
enabled = %t
interval = %s
bytes_per_second = %d
`, s.Enabled, conf.String(s.Interval.String()), s.BytesPerSecond)
}
