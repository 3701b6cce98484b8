package admit

import (
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

// onWallClock puts a job's times on the clock that its verifier reads, from which a testnet's has
// moved away. Elsewhere it changes nothing.
func (d *Door) onWallClock(job *client.Job) {
	shift := func(text *string) {
		if t, ok := wire.ParseTime(*text); ok {
			if wall := d.Ledger.ToWall(t); !wall.Equal(t) {
				*text = wire.FormatTime(wall)
			}
		}
	}
	shift(&job.Deadline)
	shift(&job.AssignedAt)
	if job.Work != nil {
		for path, download := range job.Work.Downloads {
			shift(&download.ExpiresAt)
			job.Work.Downloads[path] = download
		}
	}
}
