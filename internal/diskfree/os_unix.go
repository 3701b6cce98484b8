//go:build linux || darwin

package diskfree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// At returns the space of the file system that holds a directory.
func At(dir string) (Space, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return Space{fs.Bavail * uint64(fs.Bsize), fs.Ffree, fs.Files > 0}, err
}

// Volume returns a name that directories on one file system share.
func Volume(dir string) (string, error) {
	var stat unix.Stat_t
	err := unix.Stat(dir, &stat)
	return fmt.Sprint(stat.Dev), err
}
