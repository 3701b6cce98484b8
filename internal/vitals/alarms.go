package vitals

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxSkew is well short of where a node stops signing.
	maxSkew = 5 * time.Second
	// A jump is over as soon as it is seen, so its alarm is kept up for a while.
	jumpShown = time.Hour
)

type subject struct {
	kind alarm.Kind
	name string
}

// Watch keeps the board in step with the node until ctx ends. A lag of up to maxLag is no alarm.
func (v *Vitals) Watch(ctx context.Context, board *alarm.Board, maxLag time.Duration) {
	var raised map[subject]string
	clock := jumps{wall: v.Ledger.Wall().Round(0), steady: time.Now()}
	for {
		found := v.Look().alarms(maxLag)
		now := v.Ledger.Now()
		if message := clock.note(v.Ledger.Wall().Round(0), time.Now()); message != "" {
			found[subject{alarm.Clock, "jump"}] = message
		}
		if stamp, ok := wire.ParseTime(v.Ledger.Own().Head().Timestamp); ok && stamp.Sub(now) > ledger.MaxAhead+maxSkew {
			found[subject{alarm.Clock, "log"}] = fmt.Sprintf("the log's last entry is stamped %s, which is in the future; if the clock is right, members will take nothing new from this node until then",
				wire.FormatTime(stamp))
		}
		for s, message := range found {
			board.Raise(s.kind, s.name, message)
		}
		for s := range raised {
			if found[s] == "" {
				board.Clear(s.kind, s.name)
			}
		}
		if raised = found; !wake.Sleep(ctx, fresh, nil) {
			return
		}
	}
}

func (l *Look) alarms(maxLag time.Duration) map[subject]string {
	found := map[subject]string{}
	raise := func(kind alarm.Kind, name, format string, args ...any) {
		found[subject{kind, name}] = fmt.Sprintf(format, args...)
	}
	for _, m := range l.Members {
		switch {
		case m.State == federation.StateStopped && m.Self:
			raise(alarm.Stopped, "log", `this node signs nothing: %s`, m.Problem)
		case m.State == federation.StateStopped:
			raise(alarm.Evidence, m.Name, `its log goes no further: %s; agree with the other members on "sjnode member retire %s"`, m.Problem, m.Name)
		case m.State == federation.StatePaused:
			raise(alarm.Lag, m.Name, "its log is paused: %s; upgrade this node", m.Problem)
		case m.Unreachable > maxLag:
			raise(alarm.Lag, m.Name, `it has been unreachable for over %v; run "sjnode doctor"`, maxLag)
		case m.Behind > maxLag:
			raise(alarm.Lag, m.Name, "this node's copy of its log is over %v behind, by %d entries: %s", maxLag, m.Lacking, cmp.Or(m.Problem, "it is still catching up"))
		}
	}
	if l.Err != nil {
		raise(alarm.Damage, "the record", "it cannot be read: %v", l.Err)
	} else if max(l.Filing, l.Indexing) > maxLag {
		raise(alarm.Lag, "the record", "it is over %v behind the logs, by %d entries; see the node's log, and its CPU and disk", maxLag, l.Progress.Entries-l.Progress.Filed)
	}
	if skew := l.Ahead.Abs().Round(time.Second); skew > maxSkew {
		side := map[bool]string{true: "ahead of", false: "behind"}[l.Ahead > 0]
		raise(alarm.Clock, "members", "the clock is %v %s the members' median; synchronise it, since a node that is %v ahead signs nothing", skew, side, ledger.MaxAhead)
	}
	return found
}

// jumps compares the wall clock with the steady one.
type jumps struct {
	wall, steady time.Time
	message      string
	until        time.Time
}

func (j *jumps) note(wall, steady time.Time) string {
	if jump := wall.Sub(j.wall) - steady.Sub(j.steady); jump.Abs() > maxSkew {
		j.until = steady.Add(jumpShown)
		j.message = fmt.Sprintf("the clock jumped by %v, or the machine was suspended; check that it is right, since a log can never step back", jump.Round(time.Second))
	} else if steady.After(j.until) {
		j.message = ""
	}
	j.wall, j.steady = wall, steady
	return j.message
}
