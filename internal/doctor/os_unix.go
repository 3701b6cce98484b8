//go:build linux || darwin

package doctor

import "golang.org/x/sys/unix"

// ownerOf returns a file's user ID, or -1.
func ownerOf(path string) int {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return -1
	}
	return int(stat.Uid)
}
