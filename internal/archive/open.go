package archive

import (
	"errors"
	"io"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
)

// Open opens a public file. One that a quota has left out is fetched when it is first read,
// so asking its size costs nothing.
func (a *Archive) Open(digest string) (blockstore.File, error) {
	return a.open(digest, forReader, readerPatience)
}

// ForJobs returns the public store as jobs read it: they are given room that readers are not.
func (a *Archive) ForJobs() files.Public { return jobFiles{a.Public, a} }

type jobFiles struct {
	files.Public
	archive *Archive
}

func (j jobFiles) Open(digest string) (blockstore.File, error) {
	return j.archive.open(digest, forJob, readerPatience)
}

func (a *Archive) open(digest string, why reason, patience time.Duration) (blockstore.File, error) {
	lazy := &lazyFile{archive: a, digest: digest, why: why, patience: patience}
	f, err := a.Public.Open(digest)
	switch {
	case err == nil && (a.Quota.Bytes == 0 || f.Size() <= smallFile):
		return f, nil
	case err == nil:
		lazy.size = f.Size()
		return lazy, f.Close()
	case !errors.Is(err, blockstore.ErrNotFound):
		return nil, err
	}
	size, sparedErr := a.Custody.Spared(digest)
	if sparedErr != nil {
		return nil, sparedErr
	} else if lazy.size = size; size == 0 {
		return nil, err
	}
	return lazy, nil
}

func (a *Archive) size(digest string) (int64, error) {
	f, err := a.Public.Open(digest)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Size(), nil
}

// A lazyFile counts as used, and is fetched if need be, only once it is read.
type lazyFile struct {
	archive  *Archive
	digest   string
	size     int64
	why      reason
	patience time.Duration

	offset int64 // until there is a file
	file   blockstore.File
	done   func()
}

// errOnItsWay is the refusal for a reader that would not wait for a flight.
type errOnItsWay struct {
	refusal error
	flight  *flight
}

func (e errOnItsWay) Error() string { return e.refusal.Error() }
func (e errOnItsWay) Unwrap() error { return e.refusal }

func (f *flight) wait(patience time.Duration) (landed bool) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-f.done:
		return true
	case <-timer.C:
		return false
	}
}

func (l *lazyFile) load() error {
	if l.file != nil {
		return nil
	}
	a := l.archive
	if l.done == nil {
		l.done = a.cache.use(l.digest)
	}
	f, err := a.Public.Open(l.digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		n, needErr := a.needOf(l.digest, standings{})
		if needErr != nil {
			return needErr
		} else if n.owner == "" {
			return err
		}
		flight := a.launch(l.digest, n, l.why)
		if !flight.wait(l.patience) {
			return errOnItsWay{unavailable(5, "this node is fetching that file; try again shortly, or ask %s", a.where(n.log)), flight}
		} else if errors.Is(flight.err, errNoRoom) { // nobody had asked for it
			return unavailable(1, "this node is about to fetch that file; try again")
		} else if flight.err != nil {
			return flight.err
		}
		f, err = a.Public.Open(l.digest)
	}
	if err != nil {
		return err
	}
	if _, err = f.Seek(l.offset, io.SeekStart); err == nil && f.Size() != l.size {
		err = unavailable(1, "a member misstated that file's size; try again")
	}
	if err != nil {
		return errors.Join(err, f.Close())
	}
	l.file = f
	return nil
}

func (l *lazyFile) Size() int64 { return l.size }

func (l *lazyFile) Read(p []byte) (int, error) {
	if err := l.load(); err != nil {
		return 0, err
	}
	return l.file.Read(p)
}

func (l *lazyFile) Seek(offset int64, whence int) (int64, error) {
	switch {
	case l.file != nil:
		return l.file.Seek(offset, whence)
	case whence == io.SeekCurrent:
		offset += l.offset
	case whence == io.SeekEnd:
		offset += l.size
	}
	if offset < 0 {
		return 0, blockstore.ErrInvalid
	}
	l.offset = offset
	return offset, nil
}

func (l *lazyFile) Close() (err error) {
	if l.file != nil {
		err = l.file.Close()
	}
	if l.done != nil {
		l.done()
	}
	l.file, l.done = nil, nil
	return err
}
