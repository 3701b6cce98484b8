package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/version"
)

// Setup is how the node in a directory is configured.
type Setup struct {
	Dir      string    `json:"dir"`
	Running  bool      `json:"running"`
	Settings []Setting `json:"settings"`
	// Warnings are about settings that do not have the effect that was likely meant.
	Warnings []string `json:"warnings,omitempty"`
	// Version is that of a running node.
	Version string `json:"version,omitempty"`
	// Stale is set if a running node's federation file is no longer the one in force.
	Stale bool `json:"stale,omitempty"`
	// Pending says what a reload would then change.
	Pending []string `json:"pending,omitempty"`

	chosen *chosen // nil for a running node's
}

// Preview returns the setup that [Start] would have. It changes nothing.
func Preview(dir string, o Overrides) (*Setup, error) {
	c, err := choose(dir, o)
	if err != nil {
		return nil, err
	}
	return &Setup{Dir: dir, Settings: c.settings, Warnings: c.warnings(), chosen: c}, nil
}

// Startable returns why [Start] would refuse a secret's file or a program that the settings name.
// A running node says that in its Warnings instead.
func (s *Setup) Startable() error {
	if s.chosen == nil {
		return nil
	}
	n := &Node{dir: s.Dir, config: s.chosen.config}
	_, settingsErr := n.settings()
	_, receiversErr := n.receivers()
	return errors.Join(settingsErr, receiversErr)
}

// Inspect returns the setup of the node that runs in dir, which may have been started
// with other overrides. If none runs, it is [Preview].
func Inspect(ctx context.Context, dir string, o Overrides) (*Setup, error) {
	s, err := control[Setup](ctx, dir, "setup", nil)
	if errors.As(err, new(local.Absent)) && !local.Denied(dir) {
		return Preview(dir, o)
	} else if err != nil {
		return nil, err
	}
	s.Dir = dir // the node's own name for it may be relative, or inside a container
	return s, nil
}

// setup reads both files again, to tell what a reload or a restart would change.
func (n *Node) setup() *Setup {
	s := &Setup{Running: true, Settings: n.chosen.settings, Warnings: n.chosen.warnings(), Version: version.Current().String()}
	file, err := n.loadFederation(true)
	if err == nil {
		s.Pending = changes(n.core.Federation.Config(), file)
	}
	s.Stale, s.Warnings = err != nil || len(s.Pending) > 0, append(s.Warnings, n.awaitingRestart()...)
	return s
}

// awaitingRestart says how the settings on the disk differ from those in force.
func (n *Node) awaitingRestart() (found []string) {
	next, err := Preview(n.dir, n.chosen.overrides)
	if err == nil {
		err = next.Startable()
	}
	if err != nil {
		return []string{"the node would not start again: " + err.Error()}
	}
	for i, setting := range next.Settings {
		if !reflect.DeepEqual(setting.Value, n.chosen.settings[i].Value) {
			found = append(found, fmt.Sprintf("%s has changed in %s, which takes effect when the node restarts", setting.Key, configFile))
		}
	}
	return found
}

// Value returns a setting's value, or nil.
func (s *Setup) Value(key string) any {
	for _, setting := range s.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return nil
}

// File returns the path that a setting such as "federation" names, or "".
func (s *Setup) File(key string) string {
	if path, _ := s.Value(key).(string); path != "" {
		return new(config).path(s.Dir, path)
	}
	return ""
}

// PublicKey returns the public key of the node's log.
func (s *Setup) PublicKey() (string, error) {
	key, err := keyfile.Read(filepath.Join(s.Dir, keyFile))
	if err != nil {
		return "", err
	}
	return key.Public(), nil
}

// Accepts returns why the node would refuse a valid federation file, or nil.
func (s *Setup) Accepts(c federation.Config) (err error) {
	n := &Node{config: &config{Role: fmt.Sprint(s.Value("role")), ReplicaOf: fmt.Sprint(s.Value("replica_of"))}}
	if n.key, err = keyfile.Read(filepath.Join(s.Dir, keyFile)); err == nil {
		_, err = n.place(&c, s.File("federation"), true)
	}
	return err
}
