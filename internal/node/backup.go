package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/backup"
	"github.com/sjnode/sjnode/internal/keyfile"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/version"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// backupPatience is how long a backup may stand still. It keeps old tables on the disk meanwhile.
	backupPatience = 10 * time.Minute
	// backupError is the trailer that says why an archive ends early.
	backupError = "Backup-Error"
)

// BackupOptions say what a backup holds besides the state, the sealed files and the settings.
type BackupOptions struct {
	// Key adds the log's secret key.
	Key bool
	// Public adds the public files. If it is nil, they are added when there is no other member
	// to fetch them from.
	Public *bool
	// Overrides are for a node that is stopped.
	Overrides Overrides `json:"-"`
}

// An Archive describes a backup that has been read to its end, and is whole.
type Archive struct {
	Log     string    `json:"log"`
	Time    time.Time `json:"time"`
	Version string    `json:"version"`
	Bytes   int64     `json:"bytes"`
	// Entries is at most how many of the node's own it holds.
	Entries     uint64 `json:"entries"`
	Rows        int    `json:"rows"`
	SealedFiles int    `json:"sealed_files"`
	PublicFiles int    `json:"public_files"`
	HasKey      bool   `json:"has_key"`
	HasPublic   bool   `json:"has_public"`
	// Withdrawn counts the sealed works that were erased while it was written, and Damaged the
	// files that it lacks because they no longer had their digests.
	Withdrawn int `json:"withdrawn"`
	Damaged   int `json:"damaged"`
}

// Backup writes an archive of the node in dir, whether or not that is running, and checks it on
// its way to out. After an error, out has no whole archive.
func Backup(ctx context.Context, dir string, out io.Writer, opts BackupOptions) (*Archive, error) {
	ctx, watcher := stall.Watch(ctx, backupPatience)
	defer watcher.Stop()
	in, err := askForBackup(ctx, dir, opts)
	if errors.As(err, new(local.Absent)) && !local.Denied(dir) {
		in, err = readStopped(ctx, dir, opts)
	}
	if err != nil {
		return nil, err
	}
	a, err := CheckBackup(io.TeeReader(watcher.Reader(in), out))
	if closeErr := in.Close(); errors.As(err, new(backup.Fault)) { // which is the node's failure, and no failed check
		return nil, fmt.Errorf("the backup did not finish: %v", errors.Join(closeErr, context.Cause(ctx), err)) //nolint:errorlint // on purpose
	}
	return a, err
}

// CheckBackup reads a whole archive, and stores nothing.
func CheckBackup(in io.Reader) (*Archive, error) {
	r, err := openArchive(in)
	if err != nil {
		return nil, err
	}
	return readArchive(r, nil)
}

func openArchive(in io.Reader) (*backup.Reader, error) {
	r, err := backup.NewReader(in)
	if err == nil && r.Header.Format > dataFormat {
		return nil, backup.Fault(fmt.Sprintf("the archive is of format %d, and this sjnode reads up to format %d; use sjnode %s, which wrote it",
			r.Header.Format, dataFormat, wire.Quote(r.Header.Version)))
	}
	return r, err
}

func readArchive(r *backup.Reader, to *backup.Stores) (*Archive, error) {
	c, err := r.ReadInto(to)
	if err != nil {
		return nil, err
	}
	h := r.Header
	return &Archive{
		Log: wire.LogID(h.PublicKey), Time: h.Time, Version: h.Version, Bytes: r.Bytes(), Entries: h.Size, HasKey: h.Secret != nil, HasPublic: h.Public,
		Rows: c.Rows, SealedFiles: c.Sealed, PublicFiles: c.Public, Withdrawn: c.Gone, Damaged: c.Damaged,
	}, nil
}

// A stream's Close returns why it ended early.
type stream struct {
	io.Reader
	close func() error
}

func (s stream) Close() error { return s.close() }

func askForBackup(ctx context.Context, dir string, opts BackupOptions) (io.ReadCloser, error) {
	response, err := local.Post(ctx, dir, controlPrefix+"backup", opts) //nolint:bodyclose // the stream does
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		refusal := &client.Error{Status: response.StatusCode, Message: response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal)
		return nil, refusal
	}
	return stream{response.Body, func() error {
		if reason := response.Trailer.Get(backupError); reason != "" {
			return errors.Join(errors.New(reason), response.Body.Close())
		}
		return response.Body.Close()
	}}, nil
}

type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupPatience))
	return w.ResponseWriter.Write(p)
}

func (n *Node) serveBackup(w http.ResponseWriter, r *http.Request) (any, error) {
	var opts BackupOptions
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxControlBody)).Decode(&opts); err != nil {
		return nil, wire.Refuse(wire.CodeBadRequest, "send a backup's options: %v", err)
	}
	if !n.backingUp.TryLock() {
		return nil, wire.Refuse(wire.CodeConflict, "another backup of this node is being written; wait for it")
	}
	defer n.backingUp.Unlock()
	w.Header().Set("Trailer", backupError)
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := n.writeBackup(patientWriter{w}, n.core.Federation.Config(), opts); err != nil {
		n.logger.Error("a backup failed", "error", err)
		w.WriteHeader(http.StatusOK)
		w.Header().Set(backupError, err.Error())
	} else {
		n.logger.Info("wrote a backup", "key", opts.Key)
	}
	return nil, nil
}

// readStopped keeps the node from starting until the stream is closed.
func readStopped(ctx context.Context, dir string, opts BackupOptions) (io.ReadCloser, error) {
	c, err := choose(dir, opts.Overrides)
	if err != nil {
		return nil, err
	}
	n := &Node{dir: dir, config: c.config, chosen: c, logger: slog.New(slog.DiscardHandler)}
	members, err := n.openStopped()
	if err == nil && n.wantsPublic(members, opts) {
		err = n.openBucket()
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	in, out := io.Pipe()
	done := make(chan error, 1)
	go func() {
		defer context.AfterFunc(ctx, func() { in.CloseWithError(context.Cause(ctx)) })()
		done <- errors.Join(n.writeBackup(out, members, opts), n.Close())
		_ = out.Close()
	}()
	return stream{in, func() error { _ = in.Close(); return <-done }}, nil
}

func (n *Node) openStopped() (members *federation.Config, err error) {
	if err := n.lockStopped(); err != nil {
		return nil, err
	}
	if n.key, err = keyfile.Read(n.path(keyFile)); err != nil {
		return nil, err
	}
	if members, err = n.loadFederation(true); err != nil {
		return nil, err
	}
	if _, err := os.Stat(n.path(stateDir)); err != nil {
		return nil, fmt.Errorf("there is nothing to back up: %w", err)
	}
	stores, err := n.openPlain()
	n.backups = &backup.Source{Key: n.key, State: stores.State, Sealed: stores.Sealed, Public: stores.Public}
	return members, err
}

func (n *Node) lockStopped() error {
	lock := flock.New(n.path(lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%s is in use by a node that is running, starting or stopping, or by another command", n.dir)
	}
	n.onClose(lock.Close)
	return nil
}

// openPlain opens the stores of a node that is not running.
func (n *Node) openPlain() (s backup.Stores, err error) {
	if s.State, err = kv.Open(n.path(stateDir), kv.Options{Sync: true}); err != nil {
		return s, err
	}
	n.onClose(s.State.Close)
	if n.public, err = blockstore.OpenPublic(n.path(publicDir)); err != nil {
		return s, err
	}
	n.onClose(n.public.Close)
	if s.Sealed, err = blockstore.OpenSealed(n.path(sealedDir)); err != nil {
		return s, err
	}
	n.onClose(s.Sealed.Close)
	s.Public = n.public
	return s, nil
}

func (n *Node) writeBackup(out io.Writer, members *federation.Config, opts BackupOptions) (err error) {
	h := backup.Header{Format: dataFormat, Version: version.Current().String(), Time: time.Now().UTC().Truncate(time.Second)}
	if h.Settings, err = os.ReadFile(n.path(configFile)); err != nil {
		return err
	}
	if h.Federation, err = os.ReadFile(n.config.path(n.dir, n.config.Federation)); err != nil {
		return err
	}
	if opts.Key {
		h.Secret = n.key.Secret()
	}
	h.Public = n.wantsPublic(members, opts)
	return n.backups.Write(out, h)
}

func (n *Node) wantsPublic(members *federation.Config, opts BackupOptions) bool {
	if opts.Public != nil {
		return *opts.Public
	}
	return !slices.ContainsFunc(members.Members, func(m federation.Member) bool {
		return m.LogID() != n.LogID() && m.Until == nil && len(m.Addresses) > 0
	})
}
