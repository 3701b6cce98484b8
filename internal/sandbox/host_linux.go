package sandbox

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func hostKernel() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return unix.ByteSliceToString(name.Release[:])
}

func hostMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	return int64(info.Totalram) * int64(info.Unit)
}

// hostCPUs returns the numbers of the CPUs that this process may use.
func hostCPUs() (cpus []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return upTo(runtime.NumCPU())
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// hardLimits returns the most open files and processes that a child can be allowed.
func hardLimits() (files, processes int64) {
	hard := func(resource int) int64 {
		var limit unix.Rlimit
		_ = unix.Getrlimit(resource, &limit)
		return int64(min(limit.Max, 1<<20))
	}
	processes = hard(unix.RLIMIT_NPROC)
	// Podman sets its own limit to this, and may then be unable to raise it.
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max")
	if pids, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
		processes = min(processes, pids)
	}
	return hard(unix.RLIMIT_NOFILE), processes
}

func freeSpace(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64
	}
	return bytesIn(stat.Bavail, &stat)
}

func bytesIn(blocks uint64, stat *unix.Statfs_t) int64 { return int64(blocks * uint64(stat.Bsize)) }
