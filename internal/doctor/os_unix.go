//go:build linux || darwin

package doctor

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ownerOf returns a file's user ID, or -1.
func ownerOf(path string) int {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}

func freeSpace(path string) (volume string, free space, err error) {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	err = errors.Join(unix.Stat(path, &stat), unix.Statfs(path, &fs))
	return fmt.Sprint(stat.Dev), space{fs.Bavail * uint64(fs.Bsize), fs.Ffree, fs.Files > 0}, err
}
