package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// maxLifts bounds the folders that one Reopen moves.
const maxLifts = 1000

// Reopen makes a workspace that is kept between runs fit for another, since none starts in one that
// cannot be measured. It opens folders to their owner, and moves each that is nested too deeply to
// the top, as too-deep-*. It deletes nothing.
func Reopen(workspace string) error {
	parent, err := os.OpenRoot(filepath.Dir(filepath.Clean(workspace)))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(workspace))
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	for range maxLifts {
		err := walk(root, ".", 0, func(_ *os.Root, name string, _ fs.FileInfo, err error) error {
			if !errors.Is(err, errTooDeep) {
				return nil
			}
			if err := root.Rename(name, fmt.Sprint("too-deep-", time.Now().UnixNano())); err != nil {
				return err
			}
			return errTooDeep
		})
		if !errors.Is(err, errTooDeep) {
			return err
		}
	}
	return errTooDeep
}

// Usage returns the disk space that a workspace takes, as a run's limit counts it.
func Usage(workspace string) (int64, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	return usage(root, 1<<62)
}

// Clear removes the containers that a killed process left running over a workspace, whose path must
// have no link in it. No run may be under way there. Those of bubblewrap die with their parent.
func (e *Engine) Clear(ctx context.Context, workspace string) error {
	c, ok := e.driver.(*containers)
	if !ok {
		return nil
	}
	left, err := c.ask(ctx, "ps", "--all", "--quiet", "--filter=label="+workspaceLabel(workspace))
	for _, container := range strings.Fields(left) {
		if err == nil {
			_, _ = c.ask(ctx, "kill", container) // or Podman would first wait for it to stop
			_, err = c.ask(ctx, "rm", "--force", "--volumes", container)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot remove the containers that an earlier run left: %w", err)
	}
	return nil
}

func workspaceLabel(workspace string) string {
	return fmt.Sprintf("sjnode.workspace=%x", sha256.Sum256([]byte(workspace)))
}
