package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	memoryInterval = 50 * time.Millisecond
	diskInterval   = 200 * time.Millisecond
	// entryCost is the least that an entry is counted as, so that empty files
	// cannot use up the file system's inodes.
	entryCost = 4 << 10
	// diskReserve is the free space that a run may not eat into, whatever its limit.
	diskReserve = 128 << 20
)

// A watchdog stops a job that is over a limit which no engine enforces. It
// samples, so a run overshoots by what it can take between two looks.
type watchdog struct {
	*job
	workspace *os.Root
	used      int64  // by the workspace, before the run
	floor     int64  // the least free space to leave
	note      string // for the end of the log; checkDisk's own until finish
}

// watch watches a job until finish is called, which takes a last look at the disk.
func watch(j *job, memory bool) (finish func(), err error) {
	w := &watchdog{job: j, floor: min(diskReserve, freeSpace(j.Workspace)/2)}
	if w.workspace, err = os.OpenRoot(j.Workspace); err != nil {
		return nil, err
	}
	if w.used, err = usage(w.workspace, 1<<62); err != nil {
		w.workspace.Close()
		return nil, fmt.Errorf("measuring the workspace: %w", err)
	}
	done := make(chan struct{})
	var group sync.WaitGroup
	if memory { // apart, so that a workspace that is slow to walk does not hide a hog
		group.Go(func() { every(memoryInterval, done, w.checkMemory) })
	}
	group.Go(func() { every(diskInterval, done, w.checkDisk) })
	return func() {
		close(done)
		group.Wait()
		w.checkDisk()
		if w.note != "" {
			fmt.Fprintf(j.Log, "\nsandbox: %s\n", w.note)
		}
		w.workspace.Close()
		if in := w.inside.Load(); in != nil {
			in.close()
		}
	}, nil
}

// every calls look until done, and rests for long enough to use a fifth of a CPU at most.
func every(interval time.Duration, done <-chan struct{}, look func()) {
	for rest := interval; ; {
		select {
		case <-done:
			return
		case <-time.After(rest):
		}
		start := time.Now()
		look()
		rest = max(interval, 4*time.Since(start))
	}
}

func (w *watchdog) checkMemory() {
	if in := w.inside.Load(); in != nil && in.holdsMore(w.Limits.Memory) {
		w.stop(exceeded("memory"))
	}
}

func (w *watchdog) checkDisk() {
	allowed := w.used + min(w.Limits.Disk, 1<<62)
	if in := w.inside.Load(); in != nil {
		tmp, _ := in.scratch()
		allowed -= tmp + in.unlinked(w.Workspace)
	}
	used, err := usage(w.workspace, allowed)
	if err != nil {
		// A folder that cannot be measured could hold any amount.
		w.note = fmt.Sprintf("the workspace cannot be measured: %v", err)
	}
	if err != nil || used >= allowed || freeSpace(w.Workspace) < w.floor {
		w.stop(exceeded("disk"))
	}
}

// usage returns the disk space that a tree takes. It stops counting at enough.
func usage(root *os.Root, enough int64) (used int64, err error) {
	err = walk(root, ".", 0, func(_ *os.Root, name string, info fs.FileInfo, err error) error {
		switch {
		case errors.Is(err, fs.ErrPermission), errors.Is(err, errTooDeep):
			return fmt.Errorf("%.200q: %w", name, err)
		case err != nil: // it changed under us, and the next look will see it
			return nil
		}
		if used += max(allocated(info), entryCost); used >= enough {
			return fs.SkipAll
		}
		return nil
	})
	if errors.Is(err, fs.SkipAll) {
		err = nil
	}
	return used, err
}
