// Package sandbox runs other people's code with no network, no privileges and
// bounded resources, under Docker, Podman or bubblewrap, and reads what it left.
//
// An engine is trusted for nothing that a probe has not seen hold. What it
// ignores, a watchdog makes up for where it can, and each Outcome says which
// limits held.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// The engines' names.
const (
	Docker     = "docker"
	Podman     = "podman"
	Bubblewrap = "bubblewrap"
	unconfined = "unconfined"
)

// ErrNoEngine means that this machine cannot isolate a run.
var ErrNoEngine = errors.New("no sandbox works on this machine")

// An Engine runs commands in isolation. It is safe for concurrent use.
type Engine struct {
	Name    string `json:"name"`
	Version string `json:"version"`

	driver driver
	memory int64           // the machine's, which may be a virtual one
	cpus   []int           // the numbers of those that a run may be given
	holds  map[string]bool // fixed once Find returns
}

// A driver is what differs between engines.
type driver interface {
	prepare(ctx context.Context, workspace, override string, log io.Writer) (*Image, error)
	// run returns once nothing of the job is left, which it brings about when
	// ctx ends. It fails only if the command did not start.
	run(ctx context.Context, j *job) (exit int, err error)
}

// An Image is the software that a run finds installed.
type Image struct {
	Name   string   `json:"name"`
	Source string   `json:"source"`          // "override", "host", or the file it was built from
	ID     string   `json:"id,omitempty"`    // the engine's digest, which is what runs
	Home   string   `json:"home,omitempty"`  // of the image's user, unless that is root
	Notes  []string `json:"notes,omitempty"` // caveats, for the report
}

// HasImages reports whether the engine runs images, and not the host's programs.
func (e *Engine) HasImages() bool { return e.Name == Docker || e.Name == Podman }

// Prepare returns the image for a workspace: override if that is given, else
// one built from env/. A build has the network, and is cached by its inputs.
func (e *Engine) Prepare(ctx context.Context, workspace, override string, log io.Writer) (*Image, error) {
	if override != "" && !e.HasImages() {
		return nil, fmt.Errorf("%s has no images, so it cannot use %q: leave the image out, or use Podman or Docker", e.Name, override)
	}
	return e.driver.prepare(ctx, workspace, override, orDiscard(log))
}

// found keeps the engines that passed their probe, by name.
var found struct {
	sync.Mutex
	engines map[string]*Engine
}

// Find returns the named engine, or for "" the first of Docker, Podman and
// bubblewrap that is seen to isolate a run. A process probes each once.
func Find(ctx context.Context, name string) (*Engine, error) {
	names := []string{Docker, Podman, Bubblewrap}
	switch name {
	case "":
	case Docker, Podman, Bubblewrap:
		names = []string{name}
	default:
		return nil, fmt.Errorf("there is no engine %q: choose docker, podman or bubblewrap", name)
	}
	found.Lock()
	defer found.Unlock()
	var reasons strings.Builder
	for _, name := range names {
		if e := found.engines[name]; e != nil {
			return e, nil
		}
		e, err := open(ctx, name)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			fmt.Fprintf(&reasons, "\n  %s: %v", name, err)
			continue
		}
		if found.engines == nil {
			found.engines = map[string]*Engine{}
		}
		found.engines[name] = e
		return e, nil
	}
	return nil, fmt.Errorf("%w:%s\ninstall Podman or Docker, or on Linux bubblewrap (on Debian: apt install podman catatonit uidmap, or apt install bubblewrap)",
		ErrNoEngine, reasons.String())
}

// openTimeout bounds finding out whether one engine works.
const openTimeout = 3 * time.Minute

func open(ctx context.Context, name string) (*Engine, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if name == Bubblewrap {
		return openBubblewrap(ctx)
	}
	return openContainers(ctx, name)
}

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// Quote writes words so that the shell of a run reads each as it is.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
