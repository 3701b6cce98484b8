package mirror

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/durable"
)

// lock keeps other syncs out of the folder, and reports whether the last one died.
//
// sync.lock is the protocol's lock, a file with a process ID. Two processes could
// both take over a stale one, so ours first take a lock that the system releases.
func (f folder) lock() (unlock func() error, stale bool, err error) {
	guard, path := flock.New(f.path("sync.flock")), f.path("sync.lock")
	if locked, err := guard.TryLock(); err != nil {
		return nil, false, err
	} else if !locked {
		return nil, false, fmt.Errorf("another sync is running in %s; wait for it to end", f)
	}
	text, err := os.ReadFile(path)
	if stale = err == nil; stale {
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); running(pid) {
			err = fmt.Errorf("process %d is syncing %s; wait for it to end, or remove %s if that process is no sync", pid, f, path)
		} else {
			err = os.Remove(path)
		}
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		err = durable.Create(path, []byte(strconv.Itoa(os.Getpid())), 0o644)
	}
	if err != nil {
		return nil, false, errors.Join(err, guard.Unlock())
	}
	return func() error { return errors.Join(os.Remove(path), guard.Unlock()) }, stale, nil
}

// running reports whether another process has this ID. Our own can only be that
// of an earlier run, as happens in containers.
func running(pid int) bool {
	if pid <= 0 || pid == os.Getpid() {
		return false
	}
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = p.Release() }()
	return !errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
