package live

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
)

const (
	// File holds the conditions, beside the testnet's federation file. There is one for all the
	// nodes, so that no crash can leave them at different times.
	File    = "conditions.json"
	maxFile = 16 << 20
)

// Conditions are all that the controls have set. The zero value is a testnet that was left alone.
type Conditions struct {
	Steps Steps `json:"steps,omitempty"`
	// Partition has the names on each side. Every node is on one, or there are none.
	Partition [][]string `json:"partition,omitempty"`
	// DNS is the address of the testnet's server, and Records its TXT values by domain.
	DNS     string              `json:"dns,omitempty"`
	Records map[string][]string `json:"records,omitempty"`
	// Paused keeps the scripted verifiers from taking jobs.
	Paused bool `json:"paused,omitempty"`
}

// Read reads the conditions of the testnet in dir.
func Read(dir string) (c Conditions, err error) {
	path := filepath.Join(dir, File)
	text, err := conf.ReadText(path, maxFile)
	if errors.Is(err, os.ErrNotExist) {
		return c, nil
	} else if err != nil {
		return c, err
	}
	if err = json.Unmarshal(text, &c); err == nil && slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Offset <= 0 || s.Offset > MaxOffset }) {
		err = errors.New("an offset of the clock is out of range")
	}
	if err != nil {
		return c, fmt.Errorf("%s is damaged: %w; mend it or start a new testnet, since without it the clock would step back", path, err)
	}
	return c, nil
}

// Write replaces the conditions of the testnet in dir.
func (c Conditions) Write(dir string) error {
	text, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	return durable.Replace(filepath.Join(dir, File), append(text, '\n'), 0o644)
}

// Apart reports whether the partition lies between two nodes.
func (c Conditions) Apart(a, b string) bool {
	side := func(name string) int {
		return slices.IndexFunc(c.Partition, func(side []string) bool { return slices.Contains(side, name) })
	}
	return side(a) != side(b)
}
