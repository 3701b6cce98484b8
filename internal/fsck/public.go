package fsck

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	noPeerHasFile = `no peer in reach has it. Run "sjnode fsck --repair" again when "sjnode doctor" reaches the members; until then it is not served`
	// fileCost is what opening a file counts for, in bytes, so that the rate bounds small ones too.
	fileCost = 4096
	// maxSignature is well over the size of a signature's text.
	maxSignature = 8 << 10
)

// Until its administrator has chosen, a restored node's rows say nothing sure of its files.
var errRestored = errors.New(`the node waits after a restore; see "sjnode restore status", and check again once it has resumed`)

// What a real store can do besides.
type (
	lister interface {
		Digests(visit func(digest string) error) error
	}
	indexer interface{ Indexed(digest string) bool }
)

// verify reads a file that has just been opened. damage is nil if it gives its digest, or has
// been erased meanwhile.
func (r *run) verify(f blockstore.File, openErr error, digest string, bytes *int64) (damage, err error) {
	if err := r.read(fileCost); err != nil || openErr != nil {
		if openErr == nil {
			_ = f.Close()
		} else if errors.Is(openErr, blockstore.ErrMismatch) || errors.Is(openErr, kv.ErrDamaged) {
			return openErr, err
		} else if !errors.Is(openErr, blockstore.ErrNotFound) {
			err = errors.Join(err, openErr)
		}
		return nil, err
	}
	defer f.Close()
	sum, buffer := sha256.New(), make([]byte, min(f.Size()+1, 256<<10))
	for {
		n, readErr := f.Read(buffer)
		sum.Write(buffer[:n])
		*bytes += int64(n)
		switch err := r.read(n); {
		case err != nil:
			return nil, err
		case errors.Is(readErr, io.EOF) && fmt.Sprintf("%s%x", wire.DigestPrefix, sum.Sum(nil)) == digest:
			return nil, nil
		case errors.Is(readErr, io.EOF):
			return blockstore.ErrMismatch, nil
		case errors.Is(readErr, blockstore.ErrMismatch) || errors.Is(readErr, syscall.EIO):
			return readErr, nil
		case errors.Is(readErr, blockstore.ErrNotFound): // erased from the bucket under it
			return nil, nil
		case readErr != nil:
			return nil, readErr
		}
	}
}

// publicFile checks one file, if it is here.
func (r *run) publicFile(digest string, bytes *int64) (held bool, err error) {
	public := r.Archive.Public
	if !public.Has(digest) {
		return false, r.read(fileCost)
	}
	r.reading.Store(digest, nil)
	defer r.reading.Delete(digest)
	f, err := public.Open(digest)
	damage, err := r.verify(f, err, digest, bytes)
	detail := fmt.Sprintf("the file %s does not give its digest", digest)
	if store, ok := public.(indexer); ok && damage == nil && err == nil && !store.Indexed(digest) && public.Has(digest) {
		damage, detail = blockstore.ErrMismatch, fmt.Sprintf("the index by which peers fetch %s is damaged", digest)
	}
	if damage != nil {
		r.mend(detail, noPeerHasFile, func() error {
			needed, err := r.Archive.Custody.Needs(digest)
			if err == nil && (needed || public.Has(digest)) { // or else it was erased as it was read
				err = r.Replace(r.ctx, digest)
			}
			if err != nil || !needed {
				return err
			}
			return r.Archive.Custody.Release(digest) // it may have been withdrawn meanwhile
		})
	}
	return true, err
}

// publicFiles checks each file that some owner needs against its digest.
func (r *run) publicFiles() error {
	var seen uint64
	var bytes int64
	for after := r.from; ; {
		digests, err := r.Archive.Custody.Needed(after, batchRows)
		if err != nil || len(digests) == 0 {
			r.result.Checked = fmt.Sprintf("%s, %s, against their digests", count(seen, "file"), size(bytes))
			return err
		}
		for _, after = range digests {
			held, err := r.publicFile(after, &bytes)
			if held {
				seen++
			}
			// Digests are evenly spread, so the place among them tells the total.
			share, _ := strconv.ParseUint(wire.Hex(after)[:4], 16, 64)
			if err = errors.Join(err, r.progress(0, seen, max(seen<<16/(share+1), seen))); err != nil {
				return err
			}
			r.reached(after)
		}
	}
}

// eachEntry visits the entries that count, after one at a place, which may be "".
func (r *run) eachEntry(after string, visit func(rules.Ref, wire.Object) error) error {
	var done, total uint64
	from, logs := rules.ParseRef(after), r.Ledger.Logs()
	for _, log := range logs {
		total += r.Ledger.Counted(log.ID())
	}
	for _, log := range logs {
		ref, end := rules.Ref{Log: log.ID()}, r.Ledger.Counted(log.ID())
		if ref.Log < from.Log {
			ref.Index = end
		} else if ref.Log == from.Log {
			ref.Index = min(from.Index+1, end)
		}
		for done += ref.Index; ref.Index < end; ref.Index++ {
			r.reading.Store(ref.Log, nil)
			text, err := log.Leaf(ref.Index)
			r.reading.Delete(ref.Log)
			if leaf, _ := wire.ParseObject(text); err == nil {
				err = visit(ref, leaf.Obj("entry"))
			} else if errors.Is(err, kv.ErrDamaged) { // which the log's own check reports
				err = nil
			}
			done++
			if err = errors.Join(err, r.progress(len(text), done, max(done, total))); err != nil {
				return err
			}
			r.reached(ref.Place())
		}
	}
	return nil
}

// namedFiles checks that what the logs name is here, unless it must not be.
func (r *run) namedFiles() error {
	if r.Ledger.Restored() != nil {
		return errRestored
	}
	if err := r.Record.Fill(r.ctx); err != nil {
		return err
	}
	var held, gone, awaited int
	left := grace
	err := r.eachEntry(r.from, func(ref rules.Ref, entry wire.Object) error {
		if kind, ok := rules.Worded[entry.Type()]; ok {
			digest := entry.Str(kind.Member)
			lost, err := r.lasts(&left, func() (bool, error) { return r.Words.Lost(digest) })
			if lost {
				r.mend("the words "+digest+" are missing", noPeerHasFile, func() error { return r.Words.Mend(r.ctx, digest) })
			}
			return err
		}
		var h archive.Holding
		var detail, otherwise string
		wrong, err := r.lasts(&left, func() (wrong bool, err error) {
			if h, err = r.Archive.HoldingOf(ref, entry); err != nil {
				return false, err
			}
			switch missing := r.Archive.Missing(h); {
			case h.Gone:
				detail, otherwise = h.Name+" is withdrawn, and its files have not been erased", "see that the node can write to its files, and try again"
				return r.Archive.Custody.Knows(h.Owner)
			case len(missing) > 0:
				detail, otherwise = fmt.Sprintf("%s lacks %s: %s", h.Name, count(len(missing), "file"), some(missing)), noPeerHasFile
			case len(h.Needs) > 0 && !r.Archive.Custody.Covers(h.Owner, h.Needs):
				detail, otherwise = "the rows that keep the files of "+h.Name+" are damaged", restoreState
			default:
				return false, nil
			}
			return true, nil
		})
		if wrong {
			r.mend(detail, otherwise, func() error { return r.Archive.Mend(r.ctx, ref, entry) })
		}
		switch {
		case h.Gone:
			gone++
		case h.Awaited:
			awaited++
		case len(h.Needs) > 0:
			held++
		}
		return errors.Join(err, r.read(len(h.Needs)*fileCost/16))
	})
	r.result.Checked = fmt.Sprintf("bundles and evidence: %d held, %d withdrawn, %d yet to be fetched", held, gone, awaited)
	return err
}

func some(digests []string) string {
	if len(digests) > 3 {
		digests = append(digests[:3:3], "…")
	}
	return strings.Join(digests, ", ")
}

// strayFiles looks for files that nothing needs. An erased bundle's map goes with it, so that is
// how a withdrawn file that has come back would show.
func (r *run) strayFiles() error {
	if r.Ledger.Restored() != nil {
		return errRestored
	}
	store, ok := r.Archive.Public.(lister)
	if !ok {
		return errors.New("the file store cannot list its files")
	}
	var seen uint64
	left := grace
	err := store.Digests(func(digest string) error {
		seen++
		stray, err := r.lasts(&left, func() (bool, error) {
			needed, err := r.Archive.Custody.Needs(digest)
			if needed || err != nil || !r.Archive.Public.Has(digest) {
				return false, err
			}
			// A node writes each bundle's signature from the log, where it stays for good.
			f, err := r.Archive.Public.Open(digest)
			text, err := files.Read(f, err, maxSignature)
			return err != nil || !wire.IsSig(string(text)), nil
		})
		if stray {
			r.stray("nothing needs the file "+digest, func() error { return r.setAside(digest) })
		}
		return errors.Join(err, r.progress(fileCost/16, seen, 0))
	})
	r.result.Checked = count(seen, "file") + " against what needs them"
	if err != nil || r.Bucket == nil {
		return err
	}
	r.result.Checked += ", and the bucket's list"
	return r.bucketStrays(&left)
}

func (r *run) stray(detail string, setAside func() error) {
	f := Fault{Detail: detail + ", which may be of withdrawn work", Remedy: `run "sjnode fsck --repair", which takes it out of service`}
	if r.Repair && !r.background { // after a restore, what needs it may be on its way
		if err := setAside(); err != nil {
			f.Detail, f.Remedy = f.Detail+"; the repair failed: "+err.Error(), "mend that, and try again"
		} else {
			f.Repaired, f.Remedy = true, "it is now in files/sealed/"+files.HolderStrays+", where nothing serves it; delete that folder unless you want it"
		}
	}
	r.fault(f)
}

// setAside moves a file to the sealed store, since it may be the only copy. One that is damaged
// is a copy of nothing.
func (r *run) setAside(digest string) error {
	f, err := r.Archive.Public.Open(digest)
	if err == nil {
		defer f.Close()
		held, complete, _ := r.Sealed.Progress(files.HolderStrays, digest)
		if _, err = f.Seek(held, io.SeekStart); err == nil && !complete {
			_, err = r.Sealed.Append(files.HolderStrays, digest, f.Size(), held, f)
		}
	}
	if err != nil && !errors.Is(err, blockstore.ErrMismatch) {
		return err
	}
	return r.Archive.Custody.Release(digest)
}
