package mirror

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/monitor"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/wire"
)

// The protocol's manners for a mirror, which is more patient than a monitor.
const (
	tries = 5
	delay = 2 * time.Second
)

// Options tune a sync. The zero value copies everything.
type Options struct {
	Remote     remote.Options
	MaxEntries *uint64
	// MaxFileBytes, if set, leaves larger files for a later sync.
	MaxFileBytes *uint64
	Progress     func(log string, done, size uint64)
}

// A Report is what a sync did.
type Report struct {
	*monitor.Report
	// Serving is the size of the head that the mirror now serves.
	Serving uint64 `json:"serving"`
	Files   struct {
		Fetched int   `json:"fetched"`
		Bytes   int64 `json:"bytes"`
		Erased  int   `json:"erased"`
		Skipped int   `json:"skipped"` // by any sync, and still wanted
	} `json:"files"`
}

type syncer struct {
	folder
	node   *remote.Client
	opts   Options
	report *Report

	saved     state // as it will next be written
	audit     *monitor.State
	withdrawn map[string]bool
	// unswept says that files may be there which no live listing names.
	unswept bool
	// pathless counts the listings in the "digests" form.
	pathless int

	mu sync.Mutex // guards saved.Skipped and report.Files while files are fetched
}

// Sync brings the mirror in dir up to the head of the log at url.
func Sync(ctx context.Context, url, dir string, opts Options) *Report {
	s := &syncer{folder: folder(dir), opts: opts, report: &Report{Report: new(monitor.Report)}, withdrawn: map[string]bool{}}
	err := s.run(ctx, url)
	s.report.End(err)
	return s.report
}

func (s *syncer) run(ctx context.Context, url string) (err error) {
	manners := s.opts.Remote
	manners.Tries, manners.Delay = cmp.Or(manners.Tries, tries), cmp.Or(manners.Delay, delay)
	if s.node, err = remote.New(url, manners); err != nil {
		return err
	}
	if err := s.prepare(); err != nil {
		return err
	}
	unlock, stale, err := s.lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := s.load(); err != nil {
		return err
	}
	s.unswept = s.unswept || stale
	skipped := maps.Clone(s.saved.Skipped)

	// The audit is the plain one: a mirror takes any log that the protocol allows.
	s.report.Report = monitor.Follow(ctx, s.node, s.audit, s, monitor.Options{
		Plain: true, Step: segmentSize, MaxEntries: s.opts.MaxEntries, Progress: s.opts.Progress,
	})
	if s.report.Result != monitor.OK {
		return nil // the next sync reuses the files of an unsaved step, or sweeps them
	}
	if err := s.finish(); err != nil {
		return err
	}
	return s.retry(ctx, skipped)
}

func (s *syncer) prepare() error {
	for _, dir := range []string{"log", "files", "checkpoints"} {
		if err := os.MkdirAll(s.path(dir), 0o755); err != nil {
			return err
		}
	}
	return nil
}

func (s *syncer) load() error {
	saved, err := s.read()
	if err != nil {
		return err
	}
	if s.audit = new(monitor.State); saved != nil {
		if s.audit, err = monitor.Restore(saved.Monitor); err != nil {
			return s.damaged(err)
		}
		if s.saved = *saved; s.audit.Head != nil {
			s.audit.Nodes = map[string]uint64{saved.Node: s.audit.Head.Size}
		}
	}
	if s.saved.Skipped == nil {
		s.saved.Skipped = map[string]*int64{}
	}
	for _, bundle := range s.saved.Withdrawn {
		s.withdrawn[bundle] = true
	}
	s.tally()
	s.unswept, err = s.hasDebris(s.audit.Size())
	return errors.Join(err, s.keepCheckpoint()) // another program may have synced last
}

func (s *syncer) tally() {
	if s.report.Files.Skipped = len(s.saved.Skipped); s.saved.Served != nil {
		s.report.Serving = s.saved.Served.Head.Size
	}
}

// Keep implements [monitor.Keeper]. The lines go to disk before the files, so
// that a sync which stops in between leaves a sign that there are files to sweep.
func (s *syncer) Keep(ctx context.Context, entries []remote.Entry) ([]monitor.Problem, error) {
	start := entries[0].Index
	listings, err := s.node.Listings(ctx, start, start+uint64(len(entries)))
	if err != nil {
		return nil, err
	}
	var problems []monitor.Problem
	for _, l := range listings {
		if err := checkListing(l, entries[l.Index-start].Leaf.Obj("entry")); err != nil {
			problems = append(problems, monitor.Problemf("files", "%v", err).At(l.Index))
		} else if l.Files == nil {
			s.pathless++
		}
	}
	if len(problems) > 0 {
		return problems, nil
	}
	if err := s.append(entries, listings); err != nil {
		return nil, err
	}
	withdrawn := map[string]bool{}
	for _, e := range entries {
		if entry := e.Leaf.Obj("entry"); entry.Type() == "withdrawal" {
			withdrawn[entry.Str("bundle")] = true
		}
	}
	wanted := map[string]*uint64{}
	for _, l := range slices.Backward(listings) { // so that a file is the first one's that lists it
		if !s.withdrawn[l.Bundle] && !withdrawn[l.Bundle] {
			for _, digest := range digests(l) {
				wanted[digest] = &l.Index
			}
		}
	}
	if problems, err = s.fetchAll(ctx, wanted); err == nil && len(problems) == 0 {
		maps.Copy(s.withdrawn, withdrawn)
		s.unswept = s.unswept || len(withdrawn) > 0
	}
	return problems, err
}

func (s *syncer) append(entries []remote.Entry, listings []remote.Listing) error {
	var text bytes.Buffer
	var hashes []byte
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, e := range entries {
		l := line{Index: e.Index, Leaf: wire.Canonical(e.Leaf), LeafHash: e.LeafHash, Signed: wire.Canonical(e.Signed)}
		if len(listings) > 0 && listings[0].Index == e.Index {
			l.Files, listings = &listings[0], listings[1:]
		}
		err := encoder.Encode(l)
		if err == nil {
			hashes, err = hex.AppendDecode(hashes, []byte(e.LeafHash))
		}
		if err != nil {
			return err
		}
	}
	return s.write(entries[0].Index, text.Bytes(), hashes)
}

// Save implements [monitor.Keeper]. It erases before it writes the state, so
// that no crash leaves the files of a withdrawal that the state has passed.
func (s *syncer) Save() (err error) {
	if s.unswept {
		if err := s.sweep(); err != nil {
			return err
		}
		s.unswept = false
	}
	if s.saved.Monitor, err = s.audit.Export(); err != nil {
		return err
	}
	// Node stays the address that served the largest head, which rule 5 relies on.
	if !s.report.Trailing {
		s.saved.Node = s.node.URL()
	}
	s.saved.Withdrawn, s.saved.SyncedAt = s.saved.Monitor.Audit.Withdrawn, wire.FormatTime(time.Now())
	if err := errors.Join(s.keepCheckpoint(), durable.SyncDir(s.path("log")), durable.SyncDir(s.path("files"))); err != nil {
		return err
	}
	if err := monitor.WriteJSON(s.state(), s.saved); err != nil {
		return err
	}
	s.tally()
	return nil
}

func (s *syncer) keepCheckpoint() error {
	served := s.saved.Served
	if served == nil || served.Checkpoint == nil || sizeOf(s.checkpoint(served.Head.Size)) > 0 {
		return nil
	}
	return durable.Replace(s.checkpoint(served.Head.Size), []byte(*served.Checkpoint), 0o644)
}

// finish saves a run that passed, and serves its head if every entry is there.
func (s *syncer) finish() error {
	r := s.report
	if r.Head != nil && !r.Trailing && r.Size == r.Head.Size {
		c := r.Checkpoints
		s.saved.Served = &served{Head: *r.Head}
		if c.Keys != nil {
			s.saved.Served.CheckpointKeys, s.saved.Served.Checkpoint = wire.Canonical(c.Keys), &c.Head
		}
		if c.Default != "" && c.DefaultSize <= r.Head.Size {
			s.saved.Served.Witnessed = &c.Default
		}
	}
	if s.pathless > 0 {
		r.Note("listings that give no paths, so that nothing ties their files to the log: %d", s.pathless)
	}
	if err := s.Save(); err != nil {
		return err
	}
	return s.write(r.Size, nil, nil)
}

// retry asks again for the files that earlier syncs skipped. It comes after the
// log is saved, when the files of new withdrawals are no longer wanted.
func (s *syncer) retry(ctx context.Context, skipped map[string]*int64) error {
	wanted := map[string]*uint64{}
	for digest, size := range skipped {
		if _, still := s.saved.Skipped[digest]; still && (size == nil || *size <= s.maxFileBytes()) {
			wanted[digest] = nil
		}
	}
	problems, err := s.fetchAll(ctx, wanted)
	if s.report.Problems = append(s.report.Problems, problems...); len(wanted) > 0 {
		err = errors.Join(err, s.Save())
	}
	if n := len(s.saved.Skipped); n > 0 {
		s.report.Note("files left for a later sync, since they were too large or not served: %d", n)
	}
	return err
}
