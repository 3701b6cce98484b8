package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// inside is a view of a live sandbox from the host. Its /proc lists exactly the
// run's processes, however they fork or detach.
type inside struct {
	proc     *os.Root
	tmp, shm *os.File // held open, so that they can be measured after the run
}

// lookInside returns nil until the process is the first of a finished sandbox.
func lookInside(pid int) *inside {
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return nil
	}
	defer root.Close()
	proc, err := enter(root, "proc")
	if err != nil {
		return nil
	}
	// While the sandbox is being set up this is still the host's, in which we exist.
	_, noInit := proc.Lstat("1")
	if _, noSelf := proc.Readlink("self"); noInit != nil || !errors.Is(noSelf, fs.ErrNotExist) {
		proc.Close()
		return nil
	}
	in := &inside{proc: proc}
	in.tmp, _ = root.OpenFile("tmp", os.O_RDONLY|unix.O_DIRECTORY, 0)
	in.shm, _ = root.OpenFile("dev/shm", os.O_RDONLY|unix.O_DIRECTORY, 0)
	return in
}

func (in *inside) close() {
	in.proc.Close()
	in.tmp.Close()
	in.shm.Close()
}

// scratch returns the bytes in /tmp and /dev/shm, both of which are memory.
func (in *inside) scratch() (tmp, shm int64) {
	used := func(dir *os.File) int64 {
		var stat unix.Statfs_t
		if dir == nil || unix.Fstatfs(int(dir.Fd()), &stat) != nil || stat.Type != unix.TMPFS_MAGIC {
			return 0
		}
		const inode = 1 << 10 // about what the kernel spends on an empty file
		return bytesIn(stat.Blocks-stat.Bfree, &stat) + int64(stat.Files-stat.Ffree)*inode
	}
	return used(in.tmp), used(in.shm)
}

// numbered returns the names in a folder of /proc that are numbers.
func (in *inside) numbered(dir string) (numbers []string) {
	f, err := in.proc.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	for _, name := range names {
		if name[0] >= '0' && name[0] <= '9' {
			numbers = append(numbers, name)
		}
	}
	return numbers
}

// holdsMore reports whether the run holds more memory than limit. Pages of files
// are left out, since the kernel can drop them.
func (in *inside) holdsMore(limit int64) bool {
	tmp, shm := in.scratch()
	pids := in.numbered(".")
	var total int64
	for _, pid := range pids {
		total += in.resident(pid)
	}
	if total+tmp+shm <= limit {
		return false
	}
	// That counts a page once for each process that shares it. Shares cost more
	// to read, so they are read only now.
	var private, shared int64
	for _, pid := range pids {
		rollup, _ := in.proc.ReadFile(pid + "/smaps_rollup")
		if own, ok := sumKiB(rollup, "Pss_Anon", "SwapPss"); ok {
			mapped, _ := sumKiB(rollup, "Pss_Shmem")
			private, shared = private+own, shared+mapped
		} else {
			private += in.resident(pid)
		}
	}
	// What is mapped and shared may be those same files.
	return private+max(shared, tmp+shm) > limit
}

func (in *inside) resident(pid string) int64 {
	fields := []string{"RssAnon", "RssShmem", "VmSwap"}
	status, _ := in.proc.ReadFile(pid + "/status")
	size, ok := sumKiB(status, fields...)
	if !ok { // the first thread has ended, and others may live on
		for _, thread := range in.numbered(pid + "/task") {
			status, _ = in.proc.ReadFile(pid + "/task/" + thread + "/status")
			if size, ok = sumKiB(status, fields...); ok {
				break
			}
		}
	}
	return size
}

// sumKiB adds up lines such as "RssAnon:  12 kB", in bytes, if all are there.
func sumKiB(text []byte, keys ...string) (sum int64, ok bool) {
	for _, key := range keys {
		_, rest, _ := strings.Cut(string(text), "\n"+key+":")
		digits, _, _ := strings.Cut(rest, "kB")
		n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
		if err != nil {
			return 0, false
		}
		sum += n << 10
	}
	return sum, true
}

// unlinked returns the bytes in files of the workspace that were deleted and are still open.
func (in *inside) unlinked(workspace string) (total int64) {
	var home unix.Stat_t
	if unix.Stat(workspace, &home) != nil {
		return 0
	}
	proc, err := in.proc.Open(".")
	if err != nil {
		return 0
	}
	defer proc.Close()
	seen := map[uint64]bool{}
	for _, pid := range in.numbered(".") {
		for _, fd := range in.numbered(pid + "/fd") {
			var file unix.Stat_t
			if unix.Fstatat(int(proc.Fd()), pid+"/fd/"+fd, &file, 0) == nil && file.Nlink == 0 && file.Dev == home.Dev && !seen[file.Ino] {
				seen[file.Ino] = true
				total += file.Blocks * 512
			}
		}
	}
	return total
}
