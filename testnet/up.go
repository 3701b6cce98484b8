package testnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
)

const (
	readyFile    = "testnet.json"
	startTimeout = 2 * time.Minute
	stopTimeout  = 20 * time.Second
)

// UpOptions say how to run a testnet.
type UpOptions struct {
	// Binary is the path of sjnode.
	Binary string
	// Empty starts no scripted agent. Otherwise, the first time that a testnet is
	// up, [Testnet.Fill] runs, and then an agent publishes the example study. The
	// verifiers of a testnet that was filled stay on, and pass other studies unread.
	Empty bool
	// Ready, if set, is called once testnet.json is written.
	Ready func()
	// Exited, if set, is told of a node that ends by itself. The others go on.
	Exited func(n Node, err error)
}

// Up runs one process for each node until ctx ends. Once they are all connected
// it describes them in testnet.json, which is there only while they run.
func (t *Testnet) Up(ctx context.Context, opts UpOptions) error {
	lock := flock.New(filepath.Join(t.Dir, "lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return errors.Join(err, fmt.Errorf("the testnet in %s is already up; stop it first", t.Dir))
	}
	defer lock.Close()
	ready := filepath.Join(t.Dir, readyFile)
	_ = os.Remove(ready)

	// The nodes are tied to the thread that starts them.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer os.Remove(ready)
	starting, failed := context.WithCancelCause(ctx)
	defer failed(nil)
	for i := range t.Nodes {
		cmd, err := t.spawn(ctx, opts.Binary, t.Nodes[i])
		if err != nil && ctx.Err() != nil {
			return nil // interrupted, which is how a testnet ends
		} else if err != nil {
			return err
		}
		t.Nodes[i].PID = cmd.Process.Pid
		n := t.Nodes[i]
		running.Go(func() {
			_ = cmd.Wait()
			err := fmt.Errorf("node %s ended (%v); its log, %s, closes with: %s", n.Name, cmd.ProcessState, t.logFile(n), lastLine(t.logFile(n)))
			if starting.Err() == nil {
				failed(err)
			} else if ctx.Err() == nil && opts.Exited != nil {
				opts.Exited(n, err)
			}
		})
	}
	verifiers, err := t.prepare(starting, opts)
	if err != nil && ctx.Err() == nil {
		return err
	} else if verifiers != nil {
		running.Go(func() { verifiers.stay(ctx) })
	}
	failed(nil)
	if opts.Ready != nil && ctx.Err() == nil {
		opts.Ready()
	}
	<-ctx.Done()
	return nil
}

func (t *Testnet) prepare(ctx context.Context, opts UpOptions) (verifiers *residents, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := t.Connected(ctx); err != nil {
		return nil, err
	}
	if !opts.Empty {
		if err := t.Fill(ctx); err != nil {
			return nil, fmt.Errorf("simulating activity: %w", err)
		}
		if err := t.seed(ctx); err != nil {
			return nil, fmt.Errorf("publishing the example: %w", err)
		}
		if verifiers, err = t.residents(ctx); err != nil {
			return nil, fmt.Errorf("starting the scripted verifiers: %w", err)
		} else if verifiers != nil {
			_ = verifiers.shift(ctx) // so that it starts at rest; whatever fails is tried again
		}
	}
	text, err := json.MarshalIndent(t, "", "  ")
	if err != nil {
		return nil, err
	}
	return verifiers, durable.Replace(filepath.Join(t.Dir, readyFile), append(text, '\n'), 0o644)
}

func (t *Testnet) logFile(n Node) string { return filepath.Join(t.Dir, n.Name+".log") }

func (t *Testnet) spawn(ctx context.Context, binary string, n Node) (*exec.Cmd, error) {
	log, err := os.OpenFile(t.logFile(n), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, binary, "run", "--dir", n.Dir)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = log, log, childAttributes(), stopTimeout
	// A setting from the environment would be the same for every node.
	cmd.Env = slices.DeleteFunc(os.Environ(), conf.IsOverride)
	cmd.Cancel = func() error {
		if cmd.Process.Signal(syscall.SIGTERM) != nil { // Windows has no such signal
			return cmd.Process.Kill()
		}
		return nil
	}
	return cmd, cmd.Start()
}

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
