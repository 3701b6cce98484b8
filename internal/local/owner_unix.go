//go:build unix

package local

import (
	"os"
	"syscall"
)

// Foreign reports whether a file is another user's. What this one wrote beside it, even as
// root, that user's node could not open.
func Foreign(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) != os.Geteuid()
}
