package fsck

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// A Bucket may hold files of which the store knows nothing. A *bucket.Mover is one.
type Bucket interface {
	EachUnknown(ctx context.Context, visit func(digest string) error) error
	Unknown(ctx context.Context, digest string) (size int64, err error)
	Read(digest string, offset, length int64) (io.ReadCloser, error)
}

// bucketStrays finds what no erasure can: a restored node never learns the files of work that
// came after its backup and has been withdrawn, since their list is gone from every member.
func (r *run) bucketStrays(left *time.Duration) error {
	unlisted := sync.OnceValues(func() (bool, error) { return r.lasts(left, r.awaitsList) })
	return r.Bucket.EachUnknown(r.ctx, func(digest string) error {
		early, err := unlisted() // first, so that a list which comes meanwhile shows as a need
		if err != nil {
			return err
		}
		var size int64
		stray, err := r.lasts(left, func() (bool, error) {
			needed, err := r.Archive.Custody.Needs(digest)
			if size = 0; !needed && err == nil {
				size, err = r.Bucket.Unknown(r.ctx, digest)
			}
			return size > 0, err
		})
		switch detail := "nothing needs the bucket's file " + digest; {
		case stray && early:
			r.fault(Fault{Detail: detail + " so far", Remedy: `it may be of work whose list of files has yet to come; check again when "sjnode doctor" reaches the members`})
		case stray:
			r.stray(detail, func() error { return r.setAsideObject(digest, size) })
		}
		return cmp.Or(err, r.read(fileCost))
	})
}

// awaitsList reports whether some entry's files may be served, and are not yet known by name.
func (r *run) awaitsList() (awaits bool, _ error) {
	walk := &run{Node: r.Node, ctx: r.ctx} // which leaves no marks
	err := walk.eachEntry("", func(ref rules.Ref, entry wire.Object) error {
		if entry.Type() == "bundle" {
			h, err := r.Archive.HoldingOf(ref, entry)
			awaits = awaits || h.Awaited && !r.Archive.Public.Has(h.Owner)
			return err
		}
		e, err := r.Record.EvidenceOf(ref, entry)
		awaits = awaits || e != nil && e.Allowed && !r.Archive.Public.Has(e.Digest)
		return err
	})
	return awaits, err
}

// setAsideObject never takes the file through the public store, where a peer could fetch it.
func (r *run) setAsideObject(digest string, size int64) error {
	held, complete, err := r.Sealed.Progress(files.HolderStrays, digest)
	if err == nil && !complete {
		err = r.Archive.Floor.While(r.ctx, func(ctx context.Context) error {
			body, err := r.Bucket.Read(digest, held, size-held)
			if err != nil {
				return err
			}
			defer body.Close()
			defer context.AfterFunc(ctx, func() { _ = body.Close() })()
			if held, err = r.Sealed.Append(files.HolderStrays, digest, size, held, body); err == nil && held < size {
				err = io.ErrUnexpectedEOF
			}
			return err
		})
	}
	if err != nil && !errors.Is(err, blockstore.ErrMismatch) {
		return err
	}
	return r.Archive.Custody.Release(digest)
}
