package sandbox

import (
	"encoding/binary"
	"runtime"

	"golang.org/x/sys/unix"
)

// seccompFilter returns the system call filter for bubblewrap, which has none of
// its own. It closes what namespaces leave open. It is nil for an architecture
// whose calling conventions have not been checked.
func seccompFilter() []byte {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return nil
	}
	const (
		number, architecture, firstArgument = 0, 4, 16 // offsets in struct seccomp_data

		allow  = unix.SECCOMP_RET_ALLOW
		fail   = unix.SECCOMP_RET_ERRNO
		absent = fail | uint32(unix.ENOSYS) // which programs take as a cue to try an older way
	)
	var program []unix.SockFilter
	emit := func(code uint16, k uint32, ifSo, ifNot uint8) {
		program = append(program, unix.SockFilter{Code: code, K: k, Jt: ifSo, Jf: ifNot})
	}
	load := func(offset uint32) { emit(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, offset, 0, 0) }
	answer := func(action uint32) { emit(unix.BPF_RET, action, 0, 0) }
	when := func(test uint16, k, action uint32) {
		emit(unix.BPF_JMP|test, k, 0, 1)
		answer(action)
	}
	// byArgument decides a call by rules on its first argument, which must all answer.
	byArgument := func(call uint32, rules func()) {
		jump := len(program)
		emit(unix.BPF_JMP|unix.BPF_JEQ, call, 0, 0)
		load(firstArgument)
		rules()
		program[jump].Jf = uint8(len(program) - jump - 1)
	}

	// Other ABIs number their calls differently.
	load(architecture)
	emit(unix.BPF_JMP|unix.BPF_JEQ, arch, 1, 0)
	answer(absent)
	load(number)
	when(unix.BPF_JGE, 0x40000000, absent)

	for _, call := range []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, // the user's keyrings are inherited
		unix.SYS_MEMFD_CREATE, 447 /* memfd_secret */, unix.SYS_SHMGET, // memory that the watchdog would not see
		unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, // their arguments cannot be filtered
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	} {
		when(unix.BPF_JEQ, call, absent)
	}
	// Runtimes pin their threads and expect to succeed. The CPU set stays as it was.
	when(unix.BPF_JEQ, unix.SYS_SCHED_SETAFFINITY, fail)
	// In a user namespace of its own a run could mount more tmpfs.
	for _, call := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
		byArgument(call, func() {
			when(unix.BPF_JSET, unix.CLONE_NEWUSER, fail|uint32(unix.EPERM))
			answer(allow)
		})
	}
	// Some families, such as vsock, reach past a network namespace.
	byArgument(unix.SYS_SOCKET, func() {
		for _, family := range []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
			when(unix.BPF_JEQ, family, allow)
		}
		answer(fail | uint32(unix.EAFNOSUPPORT))
	})
	answer(allow)

	encoded, _ := binary.Append(nil, binary.NativeEndian, program)
	return encoded
}
