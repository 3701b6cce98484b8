package main_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// smallDisk mounts a tmpfs that only the calling goroutine, and the processes that it starts, can see.
// It goes when that goroutine ends.
func smallDisk(t *testing.T, path string) {
	if os.Geteuid() != 0 {
		t.Skip("mounting a small disk needs root")
	}
	runtime.LockOSThread() // for good, so that no other test runs on it
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err != nil {
		t.Skipf("a mount namespace needs CAP_SYS_ADMIN: %v", err)
	}
	check(errors.Join(os.Mkdir(path, 0o700), unix.Mount("tmpfs", path, "tmpfs", 0, "size=340m,nr_inodes=1000,mode=700")))
	t.Cleanup(func() { check(unix.Unmount(path, unix.MNT_DETACH)) })
}

func TestFullDiskEndsInAClearMessageAndLosesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	smallDisk(t, s.path("disk"))
	s.env = []string{"SJNODE_DIR=disk/a", "SJNODE_DISK_MIN_FREE=256MiB", "SJNODE_DISK_MIN_FREE_INODES=200"}
	s.node = s.json(0, "init", "--screens", "0", "--http", freeAddress(), "--p2p", "/ip4/127.0.0.1/tcp/"+strings.Split(freeAddress(), ":")[1]).Str("url")
	running := s.start("run").await("msg=serving", 1)
	operator := s.register()
	s.json(0, "admin", "invite", operator)
	var bundles []string
	publish := func() {
		dir := fmt.Sprint("study", len(bundles))
		s.study(dir)
		s.write(dir+"/data/mark.txt", dir)
		bundles = append(bundles, s.json(0, "publish", "--set-author", dir).Str("bundle"))
	}
	writable := func(want bool) {
		s.Helper()
		s.eventually(fmt.Sprint("writable is ", want), func() bool {
			status, _ := get(s.node + "/api/ready?for=writes")
			return (status == 200) == want
		})
	}
	// leave fills the disk but for so many bytes. The node may be writing or erasing meanwhile.
	leave := func(free int64) {
		f := must(os.OpenFile(s.path("disk/filler"), os.O_CREATE|os.O_WRONLY, 0o600))
		defer f.Close()
		s.eventually("the disk is filled", func() bool {
			var stat unix.Statfs_t
			check(unix.Statfs(s.path("disk"), &stat))
			excess := int64(stat.Bavail)*stat.Bsize - free
			if excess > 0 {
				_ = unix.Fallocate(int(f.Fd()), 0, must(f.Stat()).Size(), excess)
			}
			return excess <= 0
		})
	}
	// fill goes by way of the reserve, since a commit that is under way when the last page goes is fatal.
	fill := func() {
		leave(100 << 20)
		writable(false)
		s.fails(2, "unavailable", "disk is full", "admin", "withdraw", bundles[1], "--reason", "rights")
		leave(0)
	}
	publish()
	publish()

	leave(200 << 20)
	writable(false)
	s.fails(2, "unavailable", "short of disk space", "admin", "grant", operator, "1")
	s.says(s.text(1, "doctor"), "below 268 MB (disk.min_free)")
	s.json(0, "admin", "withdraw", bundles[0], "--reason", "rights")

	fill()
	s.fails(2, "unavailable", "disk is full", "admin", "withdraw", bundles[1], "--reason", "rights")
	s.getJSON(s.node + "/api/v1/bundles/" + bundles[1])
	s.json(0, "backup", "elsewhere")
	check(os.Remove(s.path("disk/filler")))
	writable(true)
	publish()

	check(os.Mkdir(s.path("disk/many"), 0o700))
	for i := 0; os.WriteFile(filepath.Join(s.path("disk/many"), fmt.Sprint(i)), nil, 0o600) == nil; i++ {
	}
	writable(false)
	running.await("inodes for", 1)
	check(os.RemoveAll(s.path("disk/many")))
	writable(true)

	// Stopping and starting are where badger writes most.
	head := s.getJSON(s.node + "/api/v1/log").Obj("tree_head").Str("root")
	fill()
	s.says(running.signal(syscall.SIGTERM).exits(2).String(), "the disk is full")
	s.says(s.text(2, "run"), "the disk is full")
	check(os.Remove(s.path("disk/filler")))
	s.start("run").await("msg=serving", 1)
	if now := s.getJSON(s.node + "/api/v1/log").Obj("tree_head").Str("root"); now != head || head == "" {
		t.Errorf("the root is %s, and was %s", now, head)
	}
	publish()
}
