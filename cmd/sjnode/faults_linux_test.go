//go:build amd64 || arm64

package main_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var faults = flag.Int("faults", 1, "at how many of a member's storage calls to kill it, and to fail it; 0 is all of them")

func TestAFaultAtEachStorageCallLosesNothing(t *testing.T) {
	for victim, name := range []string{"home", "host"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			steps := tellWithFault(t, victim, "kill", 0)
			t.Logf("it makes %d storage calls", steps)
			for _, kind := range []string{"kill", "fail"} {
				chosen := rand.Perm(steps)
				if *faults > 0 {
					chosen = chosen[:min(*faults, steps)]
				}
				for _, n := range chosen {
					t.Run(fmt.Sprint(kind, " ", n+1), func(t *testing.T) {
						t.Parallel()
						tellWithFault(t, victim, kind, n+1)
					})
				}
			}
		})
	}
}

func (p *process) over() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// tellWithFault runs a member from its first start to its stop, with a fault at its nth storage
// call. It returns how many it made.
func tellWithFault(t *testing.T, victim int, kind string, n int) int {
	p := newPair(t, 2)
	dir := p.dirs[victim]
	p.run(1 - victim)
	p.env = []string{fmt.Sprint(faultVariable, "=", kind, " ", n)}
	first := p.start("run", "--dir", dir)
	p.env, p.running[victim] = nil, first
	p.eventually("it serves or ends", func() bool { return first.over() || strings.Contains(first.String(), "msg=serving") })
	if strings.Contains(first.String(), saysUnsupported) {
		t.Skip(first)
	}
	defer func() {
		if t.Failed() {
			lines := strings.Split(first.String(), "\n")
			t.Log(strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, saysStep) }), "\n"))
		}
	}()

	story := p.story()
	restart := func() {
		_ = p.running[victim].cmd.Process.Signal(syscall.SIGTERM)
		p.eventually("it ends", p.running[victim].over)
		p.run(victim)
		if p.text(0, "fsck", "--dir", dir); story.Broken() != "" {
			t.Fatal(story.Broken())
		}
	}
	story.Until = func(step func() string) {
		p.until(func() string {
			reason := step()
			// Its operator restarts it when something is still amiss after the fault.
			if p.running[victim] == first && (first.over() || reason != "" && strings.Contains(first.String(), saysFault)) {
				restart()
			}
			return reason
		})
	}
	story.Tell()
	restart()
	if len(story.Receipts) < 15 || strings.Contains(p.running[1-victim].String(), "goes no further") {
		t.Errorf("%d receipts; the other member says:\n%s", len(story.Receipts), p.running[1-victim])
	}
	if text := first.String(); strings.Contains(text, "panic") {
		t.Error("it panicked")
	}
	return strings.Count(first.String(), saysStep)
}
