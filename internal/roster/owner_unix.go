//go:build unix

package roster

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner lets the node go on reading a file that root has replaced. Another user
// may not give a file away, and then it stays that user's.
func keepOwner(path string, like fs.FileInfo) {
	if stat, ok := like.Sys().(*syscall.Stat_t); ok {
		_ = os.Lchown(path, int(stat.Uid), int(stat.Gid))
	}
}
