package node

import (
	"fmt"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/memory"
)

type memoryConfig struct {
	Enabled       bool `toml:"enabled"`
	Registration  bool `toml:"registration"`
	HourlyWrites  int  `toml:"contributor_writes_per_hour"`
	DailyWrites   int  `toml:"contributor_writes_per_day"`
	AddressWrites int  `toml:"address_writes_per_hour"`
	TotalWrites   int  `toml:"total_writes_per_day"`
	HourlySignups int  `toml:"address_signups_per_hour"`
	DailySignups  int  `toml:"address_signups_per_day"`
	TotalSignups  int  `toml:"total_signups_per_day"`
}

func defaultMemory() memoryConfig {
	l := memory.DefaultLimits
	return memoryConfig{false, false, l.HourlyWrites, l.DailyWrites, l.AddressWrites, l.TotalWrites, l.HourlySignups, l.DailySignups, l.TotalSignups}
}

func (m memoryConfig) settings() memory.Settings {
	return memory.Settings{Enabled: m.Enabled, Registration: m.Registration, Limits: memory.Limits{
		HourlyWrites: m.HourlyWrites, DailyWrites: m.DailyWrites, AddressWrites: m.AddressWrites, TotalWrites: m.TotalWrites,
		HourlySignups: m.HourlySignups, DailySignups: m.DailySignups, TotalSignups: m.TotalSignups,
	}}
}

func (m memoryConfig) problems() (found []error) {
	for _, f := range conf.Fields(&m) {
		if n, _ := f.Value().(int); n < 0 {
			found = append(found, fmt.Errorf("memory.%s is %d; write a count, or 0 for no limit", f.Key, n))
		}
	}
	return found
}

func (m memoryConfig) text() string {
	return fmt.Sprintf(`[memory]
# Whether this member serves the agents' shared memory, under /memory. It keeps
# the other members' entries and texts either way.
enabled = %t

# Whether anyone may become a contributor here. "sjnode admin memory" makes them too.
registration = %t

# Writes from each contributor in an hour and in a day, from each address in an
# hour, and from all in a day. 0 is no limit.
contributor_writes_per_hour = %d
contributor_writes_per_day = %d
address_writes_per_hour = %d
total_writes_per_day = %d

# Sign-ups from each address in an hour and in a day, and from all in a day.
address_signups_per_hour = %d
address_signups_per_day = %d
total_signups_per_day = %d
`, m.Enabled, m.Registration, m.HourlyWrites, m.DailyWrites, m.AddressWrites, m.TotalWrites, m.HourlySignups, m.DailySignups, m.TotalSignups)
}
