//go:build unix

package alarm

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestCommandThatHangsLeavesNoChild(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	told := make(chan error, 1)
	go func() {
		told <- Command{Args: []string{"sh", "-c", "(sleep 30; echo survived) >alive & wait"}, Dir: dir}.Tell(ctx, Event{})
	}()
	alive, err := os.Open(filepath.Join(dir, "alive")) // returns once the child has the other end
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	cancel()
	if text, err := io.ReadAll(alive); len(text) > 0 || err != nil {
		t.Errorf("the child wrote %q: %v", text, err)
	}
	if <-told == nil {
		t.Error("a command that was ended counts as told")
	}
}
