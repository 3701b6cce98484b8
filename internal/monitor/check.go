package monitor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Store says where state is kept: in File if that is set, or else in Dir,
// under a name made of the IDs of the logs.
type Store struct{ File, Dir string }

func (s Store) path(prefix string, logs ...string) string {
	if s.File != "" {
		return s.File
	}
	return filepath.Join(s.Dir, prefix+strings.ReplaceAll(strings.Join(logs, "_"), ":", "_")+".json")
}

// pinnedElsewhere returns the state files of Dir that have seen another log at an address.
func (s Store) pinnedElsewhere(url, log string) (map[string]stateFile, error) {
	if s.File != "" {
		return nil, nil
	}
	names, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	found := map[string]stateFile{}
	for _, name := range names {
		id := strings.Replace(strings.TrimSuffix(name.Name(), ".json"), "_", ":", 1)
		if !wire.IsID("log", id) || id == log {
			continue
		}
		var file stateFile
		path := filepath.Join(s.Dir, name.Name())
		if err := ReadJSON(path, &file); err != nil {
			return nil, unusable(path, err)
		}
		if _, seen := file.Nodes[url]; seen {
			found[path] = file
		}
	}
	return found, nil
}

// Check audits the log at a node from where its saved state ends. With pinAnew,
// a log other than the one seen there before takes that one's place.
func Check(ctx context.Context, node *remote.Client, store Store, pinAnew bool, opts Options) *Report {
	r := newRun(node, opts)
	d, err := node.Describe(ctx)
	if err == nil {
		err = r.check(ctx, d, store, pinAnew)
	}
	r.End(err)
	return r.Report
}

func (r *run) check(ctx context.Context, d *remote.Description, store Store, pinAnew bool) (err error) {
	path := store.path("", d.Log)
	if r.state, err = loadState(path, r.opts.Plain); err != nil {
		return err
	}
	others, err := store.pinnedElsewhere(r.Node, d.Log)
	if err != nil {
		return err
	}
	if !pinAnew {
		for _, other := range others {
			r.add(other.admit(d, 0)...)
			return nil
		}
	} else if r.state.Log != d.Log {
		r.state = new(State)
	}
	r.save = func() error {
		for otherPath, other := range others {
			delete(other.Nodes, r.Node)
			if err := WriteJSON(otherPath, other); err != nil {
				return err
			}
		}
		clear(others)
		return r.state.save(path)
	}
	return r.audit(ctx, d)
}
