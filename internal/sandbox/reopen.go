package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
