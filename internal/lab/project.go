// Package lab lets a model carry one project forward, run after run, and records all that it does
// out of its reach. A paper is audited against that record, and published with it.
//
// The transcript is the project's only history. The log that the model is handed, the state of a
// review and what a study carries are all read from it, so a crash at any point loses nothing that
// was recorded, and nothing is done that was not.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// What a project's folder holds. A sandbox is given only the home.
const (
	settingsFile  = "lab.toml"
	keyFile       = "project.key"
	stateFile     = "state.json"
	spendingFile  = "spending.json"
	logFile       = "LOG.md"
	notebookFile  = "NOTEBOOK.md" // in the home
	lockFile      = "lock"
	homeDir       = "home"
	transcriptDir = "transcript"
	papersDir     = "papers"
	scratchDir    = "scratch"
)

// A Project is a folder. It is not safe for concurrent use.
type Project struct {
	Dir, ID  string
	Settings *Settings

	key     *protocol.Key
	lock    *flock.Flock
	state   state
	history history
}

// state is what the federation has been told, and has said. If it is lost, all is sent again,
// which changes nothing.
type state struct {
	// Identifiers are the operator's, as a node last gave them.
	Identifiers []string       `json:"identifiers"`
	Family      string         `json:"family"`
	Runs        map[int]string `json:"logged_runs"`
	Sent        map[int]int    `json:"sent_parts"`
	Papers      map[int]*Paper `json:"papers"` // by the run that wrote the note
}

// Init makes a project in a folder that is empty or absent, and returns its ID.
func Init(dir string) (string, error) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); name != ".DS_Store" && name != "lost+found" {
			return "", fmt.Errorf("%s is not empty; name a new folder", dir)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	key := protocol.GenerateKey()
	if err := key.WriteFile(filepath.Join(dir, keyFile)); err != nil {
		return "", err
	}
	return wire.ProjectID(key.Public()), durable.Create(filepath.Join(dir, settingsFile), template, 0o600)
}

// Inspect reads a project and changes nothing, so it may be called during a run.
func Inspect(dir string) (*Project, error) {
	p, err := locate(dir)
	if err != nil {
		return nil, err
	}
	return p, p.load()
}

// Open locks a project, and ends any run that a crash left open.
func Open(dir string) (*Project, error) {
	p, err := locate(dir)
	if err != nil {
		return nil, err
	}
	p.lock = flock.New(p.path(lockFile))
	if locked, err := p.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another sjnode is working in %s; wait for it to end", dir)
	}
	for _, step := range []func() error{p.load, p.makeFolders, p.recover, p.writeLog} {
		if err := step(); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

// Close unlocks a project that [Open] returned.
func (p *Project) Close() error { return p.lock.Close() }

func locate(dir string) (p *Project, err error) {
	p = new(Project)
	if p.Dir, err = filepath.Abs(dir); err == nil {
		p.Dir, err = filepath.EvalSymlinks(p.Dir)
	}
	if err == nil {
		_, err = os.Stat(p.path(settingsFile))
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is not a lab's project, which "sjnode lab init" makes: %w`, dir, err)
	}
	if p.Settings, err = loadSettings(filepath.Join(dir, settingsFile)); err != nil {
		return nil, err
	}
	if p.key, err = protocol.ReadKeyFile(p.path(keyFile)); err != nil {
		return nil, err
	}
	p.ID = wire.ProjectID(p.key.Public())
	return p, nil
}

func (p *Project) path(names ...string) string {
	return filepath.Join(append([]string{p.Dir}, names...)...)
}

func (p *Project) load() error {
	p.state = state{Runs: map[int]string{}, Sent: map[int]int{}, Papers: map[int]*Paper{}}
	data, err := os.ReadFile(p.path(stateFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(data, &p.state) != nil || p.state.Runs == nil || p.state.Sent == nil || p.state.Papers == nil:
		return fmt.Errorf("%s is damaged; remove it, and the lab will ask the federation again", p.path(stateFile))
	}
	if p.history, err = readHistory(p.path(transcriptDir), p.ID); err != nil {
		return err
	}
	for number, id := range p.state.Runs {
		if number < 1 || number > len(p.history) || id != p.runID(p.history[number-1]) {
			return fmt.Errorf("the transcript of run %d in %s is not the one that was logged; restore it", number, p.path(transcriptDir))
		}
	}
	return nil
}

func (p *Project) save() error {
	data, err := json.MarshalIndent(p.state, "", "  ")
	if err != nil {
		return err
	}
	return durable.Replace(p.path(stateFile), append(data, '\n'), 0o600)
}

func (p *Project) makeFolders() error {
	for _, name := range []string{homeDir, transcriptDir, papersDir} {
		if err := os.MkdirAll(p.path(name), 0o700); err != nil {
			return err
		}
	}
	return durable.SyncDir(p.Dir)
}

// home returns the workspace, which may be a link to another disk.
func (p *Project) home() string {
	if real, err := filepath.EvalSymlinks(p.path(homeDir)); err == nil {
		return real
	}
	return p.path(homeDir)
}
