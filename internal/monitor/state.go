package monitor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
)

// Saved is a state in the shape that the protocol's monitors and mirrors share.
type Saved struct {
	Pin
	Audit struct {
		Frontier
		Timestamp *string `json:"timestamp"`
		audit.Snapshot
	} `json:"audit"`
}

// A State is what a monitor remembers of one log. Its zero value has seen none.
type State struct {
	Pin
	// Nodes is the size that each address last served.
	Nodes map[string]uint64

	tree      Frontier
	timestamp *string // of the last leaf that is of one of the protocol's types
	rows      audit.Rows
	x         sidecar
}

// A sidecar is the state of the "x_" rules. It has a file of its own, since the
// shared shape is closed.
type sidecar struct {
	// Tree ties it to the state that it was saved with.
	Tree
	// Seen says that the log has "x_" entries, and Skipped that a plain run passed over some.
	Seen    bool `json:"seen"`
	Skipped bool `json:"skipped,omitempty"`
	// Timestamp is that of rule 13, with the "x_" leaves counted.
	Timestamp string     `json:"timestamp,omitempty"`
	Rows      audit.Rows `json:"rows,omitempty"`

	// Federation says that Claims and Accusations were collected from the start.
	Federation  bool         `json:"federation,omitempty"`
	Claims      []claim      `json:"claims,omitempty"`
	Accusations []accusation `json:"accusations,omitempty"`
	Until       Tree         `json:"until,omitzero"` // the member's, when the state was begun
}

// Size returns how many entries have been audited.
func (s *State) Size() uint64 { return s.tree.Size }

// restart forgets the entries, and keeps what the log has signed.
func (s *State) restart() { *s = State{Pin: s.Pin, Nodes: s.Nodes} }

// Export returns the shared part of the state.
func (s *State) Export() (saved Saved, err error) {
	saved.Pin, saved.Audit.Timestamp = s.Pin, s.timestamp
	saved.Audit.Frontier = Frontier{s.tree.Size, append([]string{}, s.tree.Range...)}
	saved.Audit.Snapshot, s.x.Rows, err = s.rows.Export()
	return saved, err
}

// Restore undoes [State.Export].
func Restore(saved Saved) (*State, error) { return restore(saved, sidecar{}) }

func restore(saved Saved, x sidecar) (*State, error) {
	s := &State{Pin: saved.Pin, tree: saved.Audit.Frontier, timestamp: saved.Audit.Timestamp, x: x}
	if !s.valid() || !s.tree.valid() || s.tree.Size > s.size() {
		return nil, errors.New("its log, key, head and audited range do not fit together")
	}
	var last time.Time
	if s.timestamp != nil {
		var ok bool
		if last, ok = wire.ParseTime(*s.timestamp); !ok {
			return nil, errors.New("its timestamp is malformed")
		}
	}
	if withExtensions, ok := wire.ParseTime(x.Timestamp); ok {
		last = withExtensions
	}
	var err error
	s.rows, err = audit.Import(saved.Audit.Snapshot, x.Rows, last)
	return s, err
}

type stateFile struct {
	Saved
	Nodes map[string]uint64 `json:"nodes"`
}

func sidecarPath(path string) string { return path + ".x" }

// loadState reads a state file. If there is none, the state is new.
func loadState(path string, plain bool) (*State, error) {
	var file stateFile
	if err := ReadJSON(path, &file); errors.Is(err, os.ErrNotExist) {
		return new(State), nil
	} else if err != nil {
		return nil, unusable(path, err)
	}
	var x sidecar
	err := ReadJSON(sidecarPath(path), &x)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, unusable(sidecarPath(path), err)
	}
	// A crash between the two files, or another monitor's run, leaves them apart.
	apart := err == nil && file.Audit.valid() && x.Tree != Tree{file.Audit.Size, file.Audit.root()}
	if apart || plain && err == nil {
		x = sidecar{Seen: true, Skipped: true}
	}
	s, err := restore(file.Saved, x)
	if err != nil {
		return nil, unusable(path, err)
	}
	s.Nodes = file.Nodes
	return s, nil
}

func unusable(path string, err error) error {
	return fmt.Errorf("cannot use the state in %s: %w; restore the file, or move it away to start again", path, err)
}

func (s *State) save(path string) error {
	saved, err := s.Export()
	if err != nil {
		return err
	}
	last, err := audit.LastTime(s.rows)
	if err != nil {
		return err
	}
	if s.x.Tree = (Tree{s.tree.Size, s.tree.root()}); !last.IsZero() {
		s.x.Timestamp = wire.FormatTime(last)
	}
	// The sidecar goes first: a state without one would pass for that of a log with no "x_" entries.
	if s.x.Seen || s.x.Federation {
		err = WriteJSON(sidecarPath(path), s.x)
	} else if err = os.Remove(sidecarPath(path)); errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return err
	}
	return WriteJSON(path, stateFile{saved, s.Nodes})
}

// ReadJSON decodes a file whose objects are all closed.
func ReadJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return errors.New("there is more text after the JSON value")
	}
	return nil
}

// WriteJSON replaces a file atomically, and makes its directory if need be.
func WriteJSON(path string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return durable.Replace(path, append(data, '\n'), 0o644)
}
