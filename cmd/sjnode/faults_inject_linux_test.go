//go:build amd64 || arm64

package main_test

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The test binary stands in for sjnode. With faultVariable set to "kill N" or "fail N", it has the
// kernel show it each of its own storage calls first, and dies at the Nth, or fails that with EIO.
// strace counts for each thread, and so cannot name a step of a Go program.
const faultVariable = "SJNODE_TEST_FAULT"

// What such a process prints.
const (
	saysStep        = "storage step "
	saysFault       = "fault at storage step "
	saysUnsupported = "seccomp cannot notify here"
)

// A write is left out, since a sync follows each, and sockets have them too.
var storageCalls = map[int32]string{
	unix.SYS_FSYNC: "fsync", unix.SYS_FDATASYNC: "fdatasync", unix.SYS_MSYNC: "msync", unix.SYS_PWRITE64: "pwrite", unix.SYS_FTRUNCATE: "ftruncate",
	unix.SYS_RENAMEAT: "rename", unix.SYS_RENAMEAT2: "rename", unix.SYS_LINKAT: "link", unix.SYS_UNLINKAT: "unlink", unix.SYS_MKDIRAT: "mkdir",
}

func init() {
	var kind string
	var at int
	if _, err := fmt.Sscan(os.Getenv(faultVariable), &kind, &at); err != nil {
		return
	}
	listener, err := listenToStorageCalls()
	if err != nil {
		fmt.Fprintln(os.Stderr, saysUnsupported+":", err)
		os.Exit(2)
	}
	go func() {
		for step := 1; ; {
			var call struct { // struct seccomp_notif
				id         uint64
				pid, flags uint32
				number     int32
				_          [60]byte
			}
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
				continue // a signal came first
			}
			reply := struct { // struct seccomp_notif_resp
				id    uint64
				value int64
				errno int32
				flags uint32
			}{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			if step != at {
				fmt.Fprintf(os.Stderr, "%s%d: %s\n", saysStep, step, storageCalls[call.number])
			} else if fmt.Fprintf(os.Stderr, "%s%d: %s\n", saysFault, step, storageCalls[call.number]); kind == "kill" {
				_ = unix.Kill(os.Getpid(), unix.SIGKILL)
			} else {
				reply.errno, reply.flags = -int32(unix.EIO), 0
			}
			// A call that a signal has interrupted comes again.
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply))); errno == 0 {
				step++
			}
		}
	}()
}

func listenToStorageCalls() (uintptr, error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range storageCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return 0, errno
	}
	return listener, nil
}
