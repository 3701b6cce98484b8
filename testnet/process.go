package testnet

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/sjnode/sjnode/internal/conf"
)

// A process is one run of a node.
type process struct {
	cmd   *exec.Cmd
	stop  context.CancelFunc // asks it to end, and kills it after stopTimeout
	ended chan struct{}
	// err says how it ended, once it has.
	err error
	// expected is set while its end would be no news, since a control is waiting to report it.
	expected atomic.Bool
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// spawn starts a node's process, which ends with the testnet at the latest.
func (s *supervisor) spawn(n Node, expected bool) (*process, error) {
	log, err := os.OpenFile(s.logFile(n), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	ctx, stop := context.WithCancel(s.life)
	cmd := exec.CommandContext(ctx, s.opts.Binary, "run", "--dir", n.Dir)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = log, log, childAttributes(), stopTimeout
	// A setting from the environment would be the same for every node.
	cmd.Env = slices.DeleteFunc(os.Environ(), conf.IsOverride)
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return cmd.Process.Kill()
		}
		return nil
	}
	p, started := &process{cmd: cmd, stop: stop, ended: make(chan struct{})}, make(chan error)
	p.expected.Store(expected)
	s.workers.Go(func() {
		defer stop()
		// The node is tied to the thread that starts it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		_ = cmd.Wait()
		p.err = fmt.Errorf("node %s ended (%v); its log, %s, closes with: %s", n.Name, cmd.ProcessState, s.logFile(n), lastLine(s.logFile(n)))
		news := !p.expected.Load()
		if close(p.ended); news {
			s.exited(n, p)
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes[n.Name] = p
	return p, nil
}

// process returns a node's newest, which may have ended.
func (s *supervisor) process(name string) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.processes[name]
}

func (t *Testnet) logFile(n Node) string { return filepath.Join(t.Dir, n.Name+".log") }

func lastLine(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	tail := make([]byte, 2048)
	size, _ := f.Seek(0, io.SeekEnd)
	n, _ := f.ReadAt(tail, max(0, size-int64(len(tail))))
	text := strings.TrimSpace(string(tail[:n]))
	return text[strings.LastIndexByte(text, '\n')+1:]
}
