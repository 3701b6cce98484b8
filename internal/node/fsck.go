package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/fsck"
	"github.com/sjnode/sjnode/internal/httpjson"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wire"
)

// A running node says this often how far it has come, and is given up after maxSilence.
const (
	heartbeat  = 200 * time.Millisecond
	maxSilence = time.Minute
)

// Upkeep is what [Check] and [Rebuild] take.
type Upkeep struct {
	// Overrides are those that a stopped node would be started with.
	Overrides Overrides
	// Progress, if set, is told how far the present step has come. total is 0 if it is not known.
	Progress func(step string, done, total uint64)
}

// An event is a line of a long answer on the local socket. The last has Report or Error.
type event struct {
	Progress *fsck.Progress  `json:"progress,omitempty"`
	Report   json.RawMessage `json:"report,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// A task is upkeep that a node does while it runs, or else the caller's process does.
type task struct {
	route            string
	running, stopped func(n *Node, ctx context.Context, progress func(fsck.Progress)) (any, error)
}

func checkTask(repair bool) task {
	t := task{route: "fsck"}
	if repair {
		t.route = "repair"
	}
	t.running = func(n *Node, ctx context.Context, progress func(fsck.Progress)) (any, error) {
		report := n.core.Fsck.Check(ctx, fsck.Options{Repair: repair, Progress: progress})
		n.core.Scrub.Note(report)
		return report.Summary(true), ctx.Err()
	}
	t.stopped = func(n *Node, ctx context.Context, progress func(fsck.Progress)) (any, error) {
		report, err := n.checkStopped(ctx, fsck.Options{Repair: repair, Progress: progress})
		return report.Summary(false), err
	}
	return t
}

var rebuildTask = task{route: "rebuild", stopped: (*Node).rebuildStopped, running: func(n *Node, ctx context.Context, progress func(fsck.Progress)) (any, error) {
	n.logger.Info("rebuilding the record, as its administrator asked")
	if err := n.core.Fsck.Rebuild(ctx, progress); err != nil {
		return nil, err
	}
	return n.core.Fsck.Rebuilt()
}}

// Check checks all that the node in dir has stored, whether or not it is running, and repairs
// what it can if asked to. It returns the report that "sjnode fsck --json" prints. Damage is no
// error.
func Check(ctx context.Context, dir string, repair bool, u Upkeep) (json.RawMessage, error) {
	return checkTask(repair).do(ctx, dir, u)
}

// Rebuild makes the record of the node in dir again from its logs and files, whether or not it is
// running. It returns what "sjnode rebuild --json" prints.
func Rebuild(ctx context.Context, dir string, u Upkeep) (json.RawMessage, error) {
	return rebuildTask.do(ctx, dir, u)
}

func (t task) do(ctx context.Context, dir string, u Upkeep) (json.RawMessage, error) {
	progress := func(p fsck.Progress) {
		if u.Progress != nil {
			u.Progress(p.Step, p.Done, p.Total)
		}
	}
	report, err := t.ask(ctx, dir, progress)
	if !errors.As(err, new(local.Absent)) || local.Denied(dir) {
		return report, err
	}
	n, err := stoppedNode(dir, u.Overrides)
	if err != nil {
		return nil, err
	}
	result, err := t.stopped(n, ctx, progress)
	if err = errors.Join(err, n.Close()); err != nil {
		return nil, err
	}
	return json.Marshal(result)
}

func (t task) ask(ctx context.Context, dir string, progress func(fsck.Progress)) (json.RawMessage, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(maxSilence, func() {
		cancel(fmt.Errorf("the node in %s has said nothing for %v; its log may say why", dir, maxSilence))
	})
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, local.URL+controlPrefix+t.route, nil)
	if err != nil {
		return nil, err
	}
	response, err := local.Client(dir).Do(request)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), errors.Unwrap(err))
	}
	defer response.Body.Close()
	lines := json.NewDecoder(response.Body)
	switch refusal := (&client.Error{Status: response.StatusCode, Message: response.Status}); response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return nil, fmt.Errorf("the node in %s is an older sjnode, which lacks this; restart it", dir)
	default:
		_ = lines.Decode(refusal)
		return nil, refusal
	}
	for {
		var e event
		switch err := lines.Decode(&e); {
		case err != nil:
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the node in %s stopped before it had finished: %w", dir, err))
		case e.Error != "":
			return nil, errors.New(e.Error)
		case e.Report != nil:
			return e.Report, nil
		case e.Progress != nil:
			progress(*e.Progress)
		}
		silence.Reset(maxSilence)
	}
}

// serveTask runs one task at a time, until its caller leaves.
func (n *Node) serveTask(t task) httpjson.Handler {
	return func(w http.ResponseWriter, r *http.Request) (any, error) {
		if !n.upkeep.TryLock() {
			return nil, wire.Refuse(wire.CodeUnavailable, "another fsck or rebuild is under way; wait for it to end")
		}
		var mu sync.Mutex
		var latest *fsck.Progress
		ended := make(chan event, 1)
		go func() {
			var last event
			result, err := t.running(n, r.Context(), func(p fsck.Progress) {
				mu.Lock()
				defer mu.Unlock()
				latest = &p
			})
			n.upkeep.Unlock() // before the report, on which the caller may start the next
			if last.Report, _ = json.Marshal(result); err != nil {
				last = event{Error: err.Error()}
			}
			ended <- last
		}()
		ticker := time.NewTicker(heartbeat)
		defer ticker.Stop()
		for {
			select {
			case last := <-ended:
				send(w, last)
				return nil, nil
			case <-ticker.C:
				mu.Lock()
				e := event{Progress: latest}
				mu.Unlock()
				send(w, e)
			}
		}
	}
}

// send ignores a failure, which ends the request's context.
func send(w http.ResponseWriter, e event) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(httpjson.Patience))
	_ = json.NewEncoder(w).Encode(e)
	_ = control.Flush()
}
