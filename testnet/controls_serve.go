package testnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/live"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	maxOrder = 64 << 10
	// dutyPatience bounds a control's wait for a scripted verifier's job, whose node may hang.
	dutyPatience = 10 * time.Second
	// maxSettlings ends the settling of a testnet that agents keep writing to.
	maxSettlings = 5
	day          = 24 * time.Hour
)

// serveControls opens a socket that only the testnet's user can reach.
func (s *supervisor) serveControls() error {
	dir, discard := filepath.Join(s.Dir, controlDir), slog.New(slog.DiscardHandler)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	listener, err := local.Listen(dir)
	if err != nil {
		return err
	}
	routes := httpjson.Routes{"POST /status": func(_ http.ResponseWriter, r *http.Request) (any, error) { return s.status(r.Context()), nil }}
	for name, do := range map[string]func(context.Context, order) error{
		"partition": s.partition, "heal": s.heal, "kill": s.kill, "restart": s.restart, "advance": s.advance,
		"set-dns": s.setDNS, "remove-dns": s.removeDNS, "pause": s.pause, "resume": s.resume,
	} {
		routes["POST /"+name] = func(w http.ResponseWriter, r *http.Request) (any, error) {
			var o order
			if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrder)).Decode(&o); err != nil {
				return nil, wire.Refuse(wire.CodeBadRequest, "send a control as JSON, in %d bytes at most: %v", maxOrder, err)
			}
			status, err := s.obey(do, o)
			if err != nil {
				return nil, wire.Refuse(wire.CodeBadRequest, "%v", err)
			}
			return status, nil
		}
	}
	server := httpjson.Server(httpjson.Mux(routes, discard), discard)
	s.workers.Go(func() { _ = server.Serve(listener) })
	s.workers.Go(func() {
		<-s.life.Done()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second) // for a control to say that it was cut short
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
	return nil
}

// obey carries a control through even if its caller goes away, so that none is left half done.
func (s *supervisor) obey(do func(context.Context, order) error, o order) (*Status, error) {
	s.controlling.Lock()
	defer s.controlling.Unlock()
	ctx, cancel := context.WithTimeoutCause(s.life, controlTimeout, fmt.Errorf("it took over %v; the nodes' logs, in %s, may say why", controlTimeout, s.Dir))
	defer cancel()
	patience, stop := context.WithTimeout(ctx, dutyPatience)
	defer stop()
	release, _ := s.duty.hold(patience)
	defer release()
	defer s.duty.call()
	err := ctx.Err()
	if err == nil {
		err = do(ctx, o)
	}
	switch {
	case s.life.Err() != nil:
		return nil, errors.New("the testnet is stopping")
	case err != nil:
		return nil, err
	}
	return s.status(ctx), nil
}

func (s *supervisor) partition(ctx context.Context, o order) (err error) {
	c := s.current()
	if c.Partition, err = s.sides(o.Sides); err != nil {
		return err
	}
	if err := s.allOurs("cut its links"); err != nil {
		return err
	}
	if err := s.impose(ctx, c); err != nil {
		return err
	}
	return s.rejoin(ctx)
}

// sides checks a partition, and adds the side of the nodes that it leaves out.
func (t *Testnet) sides(given [][]string) (all [][]string, _ error) {
	named := map[string]bool{}
	for _, side := range given {
		if len(side) == 0 {
			return nil, fmt.Errorf("a side has no node; choose from %s", t.names())
		}
		for _, name := range side {
			if _, err := t.named(name); err != nil {
				return nil, err
			} else if named[name] {
				return nil, fmt.Errorf("node %s is named twice; put each node on one side", name)
			}
			named[name] = true
		}
		all = append(all, side)
	}
	var rest []string
	for _, n := range t.Nodes {
		if !named[n.Name] {
			rest = append(rest, n.Name)
		}
	}
	if rest != nil {
		all = append(all, rest)
	}
	if len(all) < 2 {
		return nil, fmt.Errorf("that leaves every node on one side; a partition needs two or more, from %s", t.names())
	}
	return all, nil
}

// allOurs refuses a control that could not hold for a member which was added by hand.
func (s *supervisor) allOurs(what string) error {
	t, err := Open(s.Dir) // the file may have been edited, and the nodes reloaded
	if err != nil {
		return err
	}
	for _, m := range t.Federation.Members {
		if _, err := s.named(m.Name); err != nil && len(m.Addresses) > 0 && m.Until == nil {
			return fmt.Errorf("the member %s runs outside the testnet, which cannot %s; retire it, or remove it from %s", m.Name, what, federationFile)
		}
	}
	return nil
}

func (s *supervisor) heal(ctx context.Context, _ order) error {
	c := s.current()
	c.Partition = nil
	if err := s.impose(ctx, c); err != nil {
		return err
	}
	return s.rejoin(ctx)
}

func (s *supervisor) kill(ctx context.Context, o order) error {
	n, err := s.named(o.Node)
	if err != nil {
		return err
	}
	p := s.process(n.Name)
	if !p.running() {
		return fmt.Errorf(`node %s is not running; start it with "sjnode testnet restart"`, n.Name)
	}
	p.expected.Store(true)
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.ended
	return s.linked(ctx)
}

func (s *supervisor) restart(ctx context.Context, o order) error {
	n, err := s.named(o.Node)
	if err != nil {
		return err
	}
	old := s.process(n.Name)
	old.expected.Store(true)
	old.stop()
	<-old.ended
	p, err := s.spawn(n, true)
	if err != nil {
		return err
	}
	defer p.expected.Store(false)
	err = s.announce()
	if err == nil {
		err = s.rejoin(ctx)
	}
	if !p.running() {
		return p.err
	}
	return err
}

func (s *supervisor) advance(ctx context.Context, o order) error {
	c := s.current()
	switch left := live.MaxOffset - c.Steps.Offset(); {
	case o.By < time.Second:
		return fmt.Errorf("cannot advance by %v: a log can never step back, so the clock goes only forward, by 1s or more", o.By)
	case o.By > left:
		return fmt.Errorf("a testnet's clock can be %d days ahead at most, which leaves %d; advance by less, or start a new testnet", live.MaxOffset/day, left/day)
	}
	if err := s.allOurs("move its clock"); err != nil {
		return err
	}
	c.Steps = c.Steps.Then(time.Now(), o.By.Truncate(time.Millisecond))
	if err := s.keep(c); err != nil {
		return err
	}
	// Every clock moves before any worker is woken, or what one node then signed would be early for the others.
	_, err := s.askAll(ctx, live.Apply)
	if err == nil {
		err = s.settle(ctx)
	}
	if err != nil {
		return fmt.Errorf("the clock has moved, so do not repeat this, but a node has not caught up; restart it: %w", err)
	}
	return nil
}

func (s *supervisor) pause(context.Context, order) error  { return s.setPaused(true) }
func (s *supervisor) resume(context.Context, order) error { return s.setPaused(false) }

func (s *supervisor) setPaused(paused bool) error {
	if s.duty == nil {
		return errors.New("this testnet has no scripted verifiers, so every job is already left to outside agents; a new one has them unless it is started with --empty")
	}
	c := s.current()
	c.Paused = paused
	return s.keep(c)
}

// impose has the running nodes take new conditions. The others read them when they start.
func (s *supervisor) impose(ctx context.Context, c live.Conditions) error {
	if err := s.keep(c); err != nil {
		return err
	}
	_, err := s.askAll(ctx, live.Apply)
	return err
}

func (s *supervisor) rejoin(ctx context.Context) error {
	if err := s.linked(ctx); err != nil {
		return err
	}
	return s.settle(ctx)
}

// linked waits until each running node serves, and reaches just the running nodes of its side.
func (s *supervisor) linked(ctx context.Context) error {
	var awaited error
	err := wake.Poll(ctx, func() (bool, error) {
		views, err := s.askAll(ctx, live.Look)
		if ctx.Err() == nil {
			awaited = errors.Join(err, s.checkLinks(views))
		}
		return awaited == nil, context.Cause(ctx)
	})
	if err != nil {
		return errors.Join(err, awaited)
	}
	return nil
}

func (s *supervisor) checkLinks(views map[string]*live.View) error {
	c := s.current()
	for _, n := range s.Nodes {
		view := views[n.Name]
		if view == nil {
			if s.process(n.Name).running() {
				return fmt.Errorf("node %s is not serving yet", n.Name)
			}
			continue
		}
		for _, other := range s.Nodes {
			reaches, should := slices.Contains(view.Reaches, other.Name), other.Name != n.Name && views[other.Name] != nil && !c.Apart(n.Name, other.Name)
			if reaches && !should {
				return fmt.Errorf("node %s still reaches %s", n.Name, other.Name)
			} else if should && !reaches && !slices.Contains(view.Retired, n.Name) && !slices.Contains(view.Retired, other.Name) {
				return fmt.Errorf("node %s does not reach %s yet", n.Name, other.Name)
			}
		}
	}
	return nil
}

// settle has the nodes do what is due, and pass it on, until a pass changes no log: what one logs can call for more at another.
func (s *supervisor) settle(ctx context.Context) error {
	var before map[string]*live.View
	for range maxSettlings {
		views, err := s.askAll(ctx, live.Settle)
		if err != nil || maps.EqualFunc(before, views, func(a, b *live.View) bool { return maps.Equal(a.Sizes, b.Sizes) }) {
			return err
		}
		before = views
	}
	return nil
}

// askAll calls every node at once, and returns the views of those that answer. One that is not running is no error.
func (s *supervisor) askAll(ctx context.Context, route string) (map[string]*live.View, error) {
	type answer struct {
		name string
		view *live.View
		err  error
	}
	answers := make(chan answer)
	for _, n := range s.Nodes {
		go func() {
			view, err := live.Call[live.View](ctx, n.Dir, route, nil)
			answers <- answer{n.Name, view, err}
		}()
	}
	views, failures := map[string]*live.View{}, []string(nil)
	for range s.Nodes {
		if a := <-answers; a.err == nil {
			views[a.name] = a.view
		} else if !errors.As(a.err, new(local.Absent)) {
			failures = append(failures, fmt.Sprintf("node %s: %v", a.name, a.err))
		}
	}
	if slices.Sort(failures); failures != nil {
		return views, errors.New(strings.Join(failures, "\n"))
	}
	return views, nil
}
