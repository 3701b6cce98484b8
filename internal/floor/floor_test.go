package floor

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/alarm"
	"github.com/sjnode/sjnode/internal/diskfree"
)

func TestFloorHasHysteresisOnEveryDisk(t *testing.T) {
	free, alarms := diskfree.Space{Bytes: 1000}, alarm.NewBoard(slog.New(slog.DiscardHandler))
	f := New(Config{Dirs: []string{"absent", "roomy", "tight"}, Bytes: 100, Inodes: 40, Alarms: alarms, Free: func(dir string) (diskfree.Space, error) {
		switch dir {
		case "absent":
			return diskfree.Space{}, errors.ErrUnsupported
		case "roomy":
			return diskfree.Space{Bytes: 1000}, nil
		}
		return free, nil
	}})
	for i, step := range []struct {
		bytes, inodes uint64
		says          string
	}{
		{100, 40, ""}, {99, 99, "99 B is free for tight, and it needs 125 B"}, {124, 99, "124 B is free"}, {125, 99, ""}, {100, 99, ""},
		{100, 39, "inodes for 39 more files in tight"}, {999, 49, "it needs 50"}, {999, 50, ""},
	} {
		free = diskfree.Space{Bytes: step.bytes, Inodes: step.inodes, CountsInodes: true}
		f.Look()
		active, low := alarms.Active(), step.says != ""
		if (f.Admit(t.Context()) != nil) != low || (len(active) > 0) != low || low && !strings.Contains(active[0].Message, step.says) || f.Admit(Urgent(t.Context())) != nil {
			t.Errorf("step %d: %v, with the alarms %v", i, f.Err(), active)
		}
	}

	err := f.While(t.Context(), func(ctx context.Context) error {
		free.Bytes = 0
		f.Look()
		<-ctx.Done()
		return ctx.Err()
	})
	if !errors.Is(err, ErrLow) || !errors.Is(f.While(t.Context(), nil), ErrLow) {
		t.Errorf("work under way ended with %v", err)
	}
}
