package testnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/live"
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

// A supervisor is a testnet that is up: the parent of its nodes, its DNS server, and the
// other end of its controls.
type supervisor struct {
	*Testnet
	opts    UpOptions
	life    context.Context
	workers sync.WaitGroup
	// starting ends once the testnet is ready, or with the reason why it will not be.
	starting context.Context
	started  context.CancelCauseFunc
	duty     *duty // nil with no scripted verifiers

	// controlling is held by the one control at a time that changes something.
	controlling sync.Mutex

	mu         sync.Mutex
	conditions live.Conditions // as on disk; its maps and slices are replaced, never changed
	processes  map[string]*process
}

// Up runs one process for each node until ctx ends. Once they are all connected
// it describes them in testnet.json, which is there only while they run, and takes
// controls such as [Testnet.Partition], from this process or another. What those set,
// but for a kill, still holds when the testnet is next up.
func (t *Testnet) Up(ctx context.Context, opts UpOptions) (err error) {
	lock := flock.New(filepath.Join(t.Dir, "lock"))
	if locked, err := lock.TryLock(); err != nil || !locked {
		return errors.Join(err, fmt.Errorf("the testnet in %s is already up; stop it first", t.Dir))
	}
	defer lock.Close()
	ready := filepath.Join(t.Dir, readyFile)
	_ = os.Remove(ready)

	s := &supervisor{Testnet: t, opts: opts, processes: map[string]*process{}}
	if s.conditions, err = live.Read(t.Dir); err != nil {
		return err
	}
	defer func() {
		s.controlling.Lock() // a restart would add a worker, and write the file again
		defer s.controlling.Unlock()
		s.workers.Wait()
		_ = os.Remove(ready) // last, so that whoever sees it go finds the ports free
	}()
	var stop context.CancelFunc
	s.life, stop = context.WithCancel(ctx)
	defer stop()
	s.starting, s.started = context.WithCancelCause(s.life)
	defer s.started(nil)
	if err := s.start(); ctx.Err() != nil {
		return nil // interrupted, which is how a testnet ends
	} else if err != nil {
		return err
	}
	if s.started(nil); opts.Ready != nil {
		opts.Ready()
	}
	<-ctx.Done()
	return nil
}

func (s *supervisor) start() error {
	for _, n := range s.Nodes {
		// A key that cannot be read is for its node to explain.
		if key, err := keyfile.Read(filepath.Join(n.Dir, "log.key")); err == nil && !live.Marks(key) {
			return fmt.Errorf(`%s was not created as a testnet's node, so a testnet will not run it; move it out of %s, and start it with "sjnode run"`, n.Dir, s.Dir)
		}
	}
	if err := s.serveDNS(); err != nil {
		return fmt.Errorf("starting the DNS server: %w", err)
	}
	for i, n := range s.Nodes {
		p, err := s.spawn(n, false)
		if err != nil {
			return err
		}
		s.Nodes[i].PID = p.cmd.Process.Pid
	}
	ctx, cancel := context.WithTimeout(s.starting, startTimeout)
	defer cancel()
	if err := s.populate(ctx); err != nil {
		return err
	}
	s.controlling.Lock()
	defer s.controlling.Unlock()
	if err := s.serveControls(); err != nil {
		return fmt.Errorf("opening the socket for controls: %w", err)
	}
	return s.announce()
}

// populate waits for the nodes, and starts the scripted agents.
func (s *supervisor) populate(ctx context.Context) error {
	whole := s.current().Partition == nil
	connected := s.WaitConnected
	if !whole {
		connected = s.linked
	}
	if err := connected(ctx); err != nil || s.opts.Empty {
		return err
	}
	if whole { // the story needs every node
		if err := s.Fill(ctx); err != nil {
			return fmt.Errorf("simulating activity: %w", err)
		}
		if err := s.seed(ctx); err != nil {
			return fmt.Errorf("publishing the example: %w", err)
		}
	}
	verifiers, err := s.residents(ctx)
	if err != nil {
		return fmt.Errorf("starting the scripted verifiers: %w", err)
	} else if verifiers != nil {
		s.duty = newDuty(func() bool { return s.current().Paused })
		verifiers.duty = s.duty
		_ = verifiers.shift(ctx) // so that it starts at rest; whatever fails is tried again
		s.workers.Go(func() { verifiers.stay(s.life) })
	}
	return nil
}

// exited reports a node that ended by itself.
func (s *supervisor) exited(n Node, p *process) {
	if n.PID = p.cmd.Process.Pid; s.starting.Err() == nil {
		s.started(p.err)
	} else if s.life.Err() == nil && s.opts.Exited != nil {
		s.opts.Exited(n, p.err)
	}
}

// announce writes testnet.json. A dead node keeps its last pid, since a script that
// signalled 0 would hit its own process group.
func (s *supervisor) announce() error {
	described := Testnet{DNS: s.DNS, Nodes: slices.Clone(s.Nodes)}
	for i, n := range s.Nodes {
		described.Nodes[i].PID = s.process(n.Name).cmd.Process.Pid
	}
	text, err := json.MarshalIndent(described, "", "  ")
	if err != nil {
		return err
	}
	return durable.Replace(filepath.Join(s.Dir, readyFile), append(text, '\n'), 0o644)
}

func (s *supervisor) current() live.Conditions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conditions
}

// keep puts conditions in force, on the disk first.
func (s *supervisor) keep(c live.Conditions) error {
	if err := c.Write(s.Dir); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conditions = c
	return nil
}
