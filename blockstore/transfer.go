package blockstore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/packs"
)

// A transfer takes a batch of small files, or one large one, from one peer. A
// file's name appears only after its digest is checked; Fetch syncs the names.

// A peerError is a transfer's failure through the fault of the peer. Any other
// error is local, and trying another peer would not help.
type peerError struct{ error }

func (e peerError) Unwrap() error { return e.error }

// errRetracted is no proof of a lie: the file may just have been deleted.
var errRetracted = errors.New("it offered the file, then did not have it")

// transfer returns the files that it stored, even on an error.
func (s *session) transfer(ctx context.Context, p *Public, batch []offer) (stored []hash, err error) {
	defer s.close()
	if batch[0].size <= blockSize {
		return s.takeSmall(ctx, p, batch)
	}
	if err := s.takeLarge(ctx, p, batch[0]); errors.Is(err, errRetracted) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []hash{batch[0].file}, nil
}

func (s *session) takeSmall(ctx context.Context, p *Public, batch []offer) (stored []hash, err error) {
	sizes := make(map[hash]int)
	var requests []request
	for _, o := range batch {
		sizes[o.file] = int(o.size)
		requests = append(requests, request{blockID{hash: o.file}, int(o.size)})
	}
	s.want(requests...)

	var small []packs.File
	var writes errgroup.Group
	writes.SetLimit(parallelIO)
	for len(s.wanted) > 0 && err == nil {
		r, failure := s.next(ctx)
		switch h := r.block.hash; {
		case failure != nil:
			err = peerError{failure}
		case !r.have:
		case len(r.data) != sizes[h]:
			err = peerError{fmt.Errorf("it gave the size of %s as %d, not %d", h, sizes[h], len(r.data))}
		case len(r.data) <= packs.MaxSize:
			stored, small = append(stored, h), append(small, packs.File{Key: packs.KeyOf("", h), Data: r.data})
		default:
			stored = append(stored, h)
			writes.Go(func() error {
				return p.place(h, int64(len(r.data)), func() error { return writeFile(p.tmp, p.path(h), r.data) })
			})
		}
	}
	if err := errors.Join(p.packs.Put(small), writes.Wait()); err != nil {
		return nil, err
	}
	return stored, err
}

func (s *session) takeLarge(ctx context.Context, p *Public, o offer) error {
	s.want(request{block: blockID{o.root, true}})
	root, err := s.nextBlock(ctx)
	if err != nil {
		return err
	}
	d, err := decodeDAG(root.data, o.size)
	if err != nil {
		return peerError{fmt.Errorf("what it suggested for %s is %w", o.file, err)}
	}
	staged, err := stage(p.tmp, func(f *os.File) error { return s.takeLeaves(ctx, f, o.file, d) })
	if err != nil {
		return err
	}
	defer os.Remove(staged) // if another transfer got there first
	return p.addIndexed(o.file, d, func() error { return install(staged, p.path(o.file)) })
}

func (s *session) nextBlock(ctx context.Context) (reply, error) {
	r, err := s.next(ctx)
	if err != nil {
		return reply{}, peerError{err}
	} else if !r.have {
		return reply{}, errRetracted
	}
	return r, nil
}

// takeLeaves writes d's leaves to f in order, and checks that they make file.
func (s *session) takeLeaves(ctx context.Context, f *os.File, file hash, d dag) error {
	const window = windowBytes / blockSize
	first := make(map[hash]int) // where each leaf wanted so far first occurs
	arrived := make(map[hash][]byte)
	whole := sha256.New()
	var repeat []byte
	asked := 0
	for i, leaf := range d.leaves {
		if err := ctx.Err(); err != nil {
			return err
		}
		if asked-i <= window/2 {
			var requests []request
			for ; asked < min(i+window, len(d.leaves)); asked++ {
				next := d.leaves[asked]
				if _, seen := first[next]; !seen {
					first[next] = asked
					requests = append(requests, request{blockID{hash: next}, leafSize(d.size, asked)})
				}
			}
			s.want(requests...)
		}

		var data []byte
		if first[leaf] < i {
			// A repeated leaf is copied from where it was first written.
			if repeat == nil {
				repeat = make([]byte, blockSize)
			}
			if _, err := f.ReadAt(repeat, int64(first[leaf])*blockSize); err != nil {
				return err
			}
			data = repeat
		} else {
			for {
				var ok bool
				if data, ok = arrived[leaf]; ok {
					break
				}
				r, err := s.nextBlock(ctx)
				if err != nil {
					return err
				}
				arrived[r.block.hash] = r.data
			}
			delete(arrived, leaf)
		}
		if len(data) != leafSize(d.size, i) {
			return peerError{fmt.Errorf("leaf %d of what it suggested for %s has the wrong size", i, file)}
		}
		whole.Write(data)
		if _, err := f.Write(data); err != nil {
			return err
		}
	}
	if got := hash(whole.Sum(nil)); got != file {
		return peerError{fmt.Errorf("what it sent for %s hashes to %s", file, got)}
	}
	return nil
}
