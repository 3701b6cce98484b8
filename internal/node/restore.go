package node

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sjnode/sjnode/internal/backup"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// unfinishedFile is there from before a restore's first row until after its last step. The state is
// written in place, since its folder may be a link or a mount.
const unfinishedFile = stateDir + "/UNFINISHED"

func checkFinished(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, unfinishedFile)); err == nil {
		return fmt.Errorf(`a restore to %s has not finished; if none is running, run "sjnode restore" again`, dir)
	}
	return nil
}

// RestoreOptions say where the log's key is, if neither the archive nor the directory has it.
type RestoreOptions struct {
	KeyFile string
}

// Restored is what [Restore] did.
type Restored struct {
	Archive
	// Notes are what the administrator should know, or must still do.
	Notes []string `json:"notes"`
}

// Restore makes a node in dir from an archive. The directory is empty or absent, or is that same
// node's with no state: nothing is replaced, and the files that it has are kept. The node then signs
// nothing until its administrator chooses to resume or to retire its log.
//
// An archive that can seek is checked before anything is written.
func Restore(dir string, in io.Reader, opts RestoreOptions) (_ *Restored, err error) {
	if err := errors.Join(checkFormat(dir), checkRestorable(dir)); err != nil {
		return nil, err
	}
	if seeker, ok := in.(io.Seeker); ok {
		if start, err := seeker.Seek(0, io.SeekCurrent); err == nil { // a pipe cannot
			if _, err := CheckBackup(in); err != nil {
				return nil, err
			}
			if _, err := seeker.Seek(start, io.SeekStart); err != nil {
				return nil, err
			}
		}
	}
	r, err := openArchive(in)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir}
	if n.key, err = findKey(dir, r.Header, opts.KeyFile); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := n.lockStopped(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, n.Close()) }()
	if err := checkRestorable(dir); err != nil { // again, now that nothing else can change it
		return nil, err
	}
	a, err := unpack(dir, r)
	if err != nil {
		return nil, err
	}
	done := &Restored{Archive: *a, Notes: []string{}}
	return done, n.install(r.Header, done)
}

func checkRestorable(dir string) error {
	if entries, _ := contents(filepath.Join(dir, stateDir)); len(entries) > 0 && checkFinished(dir) == nil {
		return fmt.Errorf("%s has a %s folder, which a restore never replaces; stop the node and move that aside, or choose a new directory", dir, stateDir)
	}
	names, err := contents(dir)
	names = slices.DeleteFunc(names, func(name string) bool { return name == stateDir || name == filepath.Dir(publicDir) }) // which may be mounts
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return name == configFile || name == keyFile || name == lockFile }) {
		return fmt.Errorf("%s has %s in it, and is no node's directory; choose an empty one", dir, wire.Quote(names[0]))
	}
	return err
}

// contents lists a directory that may be absent, less what the system puts there.
func contents(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if e.Name() != "lost+found" && e.Name() != ".DS_Store" {
			names = append(names, e.Name())
		}
	}
	return names, err
}

// findKey returns the log's key, and refuses to mix two nodes.
func findKey(dir string, h backup.Header, given string) (key *wire.Key, err error) {
	log := wire.LogID(h.PublicKey)
	if h.Secret != nil {
		if key, err = wire.NewKey(h.Secret); err != nil || key.Public() != h.PublicKey {
			return nil, backup.Fault("the archive is malformed: its key is not that of its log")
		}
	}
	for _, path := range []string{filepath.Join(dir, keyFile), given} {
		found, err := keyfile.Read(path)
		switch {
		case path == "" || path != given && errors.Is(err, os.ErrNotExist):
		case err != nil:
			return nil, err
		case found.Public() != h.PublicKey:
			return nil, fmt.Errorf("%s is the key of %s, and the archive is of %s", path, wire.LogID(found.Public()), log)
		default:
			key = found
		}
	}
	if key == nil {
		return nil, fmt.Errorf("the archive does not hold the key of %s; give your copy of %s with --log-key", log, keyFile)
	}
	return key, nil
}

// unpack fills the stores. If it fails, it empties the state, and removes the stores that it made.
func unpack(dir string, r *backup.Reader) (a *Archive, err error) {
	n, made := &Node{dir: dir}, []string(nil)
	for _, name := range []string{sealedDir, publicDir} {
		if _, err := os.Lstat(n.path(name)); errors.Is(err, os.ErrNotExist) {
			made = append(made, name)
		}
	}
	defer func() {
		if err = errors.Join(err, n.Close()); err != nil {
			_ = n.emptyState()
			for _, name := range made {
				_ = os.RemoveAll(n.path(name))
			}
		}
	}()
	if err := errors.Join(n.emptyState(), os.MkdirAll(n.path(stateDir), 0o700)); err != nil { // of what a killed restore left
		return nil, err
	}
	if err := durable.Create(n.path(unfinishedFile), nil, 0o600); err != nil {
		return nil, err
	}
	stores, err := n.openPlain()
	if err != nil {
		return nil, err
	}
	if a, err = readArchive(r, &stores); err != nil {
		return nil, err
	}
	head, err := ledger.MarkRestored(stores.State, r.Header.PublicKey, "it was restored from a backup of "+r.Header.Time.Format(time.RFC3339), time.Now())
	if err != nil {
		return nil, fmt.Errorf("the archive's state cannot be used: %w", err)
	}
	a.Entries = head.Size
	return a, nil
}

// install writes nothing outside the directory, whatever the archive's settings name.
func (n *Node) install(h backup.Header, done *Restored) error {
	note := func(format string, args ...any) { done.Notes = append(done.Notes, fmt.Sprintf(format, args...)) }
	if _, err := os.Stat(n.path(keyFile)); err != nil {
		if err := keyfile.Write(n.path(keyFile), n.key); err != nil {
			return err
		}
	}
	for _, f := range []struct {
		name string
		data []byte
	}{{federationFile, h.Federation}, {configFile, h.Settings}} {
		if err := durable.Create(n.path(f.name), f.data, 0o600); errors.Is(err, os.ErrExist) {
			note("kept the %s that was there", f.name)
		} else if err != nil {
			return err
		}
	}
	// The record and the snapshot were made from another state.
	if err := errors.Join(writeFormat(n.dir), empty(n.path(recordDir), ""), empty(n.path(snapshotDir), "")); err != nil {
		return err
	}
	if err := errors.Join(os.Remove(n.path(unfinishedFile)), durable.SyncDir(n.path(stateDir))); err != nil {
		return err
	}
	c, err := loadConfig(n.dir)
	if err != nil {
		note("the node cannot start yet: %v", err)
		return nil
	}
	for _, path := range []string{c.Federation, c.HTTP.TLSCert, c.HTTP.TLSKey, c.Identity.GitHubTokenFile, c.S3.CredentialsFile} {
		switch _, err := os.Stat(c.path(n.dir, path)); {
		case err == nil:
		case path == c.Federation:
			note("%s names the federation file %s, which is missing; copy %s there", configFile, wire.Quote(path), n.path(federationFile))
		default:
			note("%s names %s, which no backup holds; put it back", configFile, wire.Quote(path))
		}
	}
	if !h.Public {
		note("the archive has no public files; the node fetches those that it lacks from the other members once it resumes")
	}
	return nil
}

// emptyState removes the mark last, so that part of a state is never taken for all of it.
func (n *Node) emptyState() error {
	if err := empty(n.path(stateDir), filepath.Base(unfinishedFile)); err != nil {
		return err
	}
	return os.RemoveAll(n.path(unfinishedFile))
}

// empty keeps the directory itself, which may be a link or a mount.
func empty(dir, except string) error {
	names, err := contents(dir)
	for _, name := range names {
		if name != except {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	return err
}
