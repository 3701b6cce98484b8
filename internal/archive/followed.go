package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/remote"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
)

// remoteFiles is how many files are asked of a followed member at once, by all
// the workers together.
const remoteFiles = 4

func (a *Archive) remote(log string) (*remote.Client, error) {
	url := a.Followed(log)
	if c, ok := a.remotes.Load(url); ok {
		return c.(*remote.Client), nil
	}
	c, err := remote.New(url, remote.Options{InFlight: remoteFiles, Tries: 2, Delay: 2 * time.Second})
	if err != nil {
		return nil, err
	}
	shared, _ := a.remotes.LoadOrStore(url, c)
	return shared.(*remote.Client), nil
}

// getMap gets the map of paths that an entry names by its digest. To peers it is a
// file like any other; a followed member has it only as a list.
func (a *Archive) getMap(ctx context.Context, owner string, entry rules.Ref, digest string) error {
	err := a.fromPeers(ctx, owner, entry.Log, bundle.MaxMapBytes, digest)
	if !errors.Is(err, blockstore.ErrNotFound) || a.Followed(entry.Log) == "" {
		return err
	}
	c, err := a.remote(entry.Log)
	if err != nil {
		return err
	}
	listings, err := c.Listings(ctx, entry.Index, entry.Index+1)
	if err != nil {
		return err
	}
	for _, listing := range listings {
		evidence := wire.Object{}
		for path, file := range listing.Files {
			evidence[path] = file
		}
		for _, text := range [][]byte{bundle.Files(listing.Files).Map(), wire.Canonical(evidence)} {
			if wire.DigestBytes(text) == digest {
				return a.Public.Put(text)
			}
		}
	}
	return fmt.Errorf("%w: its log lists no paths that hash to %s", errUndecided, digest)
}

// download copies files from a followed member.
func (a *Archive) download(ctx context.Context, log string, maxSize int64, digests []string) (err error) {
	c, err := a.remote(log)
	if err != nil {
		return err
	}
	for _, digest := range digests {
		fileErr := c.Download(ctx, digest, func(body io.Reader, size int64) error {
			if size > maxSize {
				return blockstore.ErrTooLarge
			}
			return a.Public.Write(digest, maxSize, body)
		})
		switch {
		case errors.Is(fileErr, remote.ErrNotFound) || errors.Is(fileErr, blockstore.ErrTooLarge) || errors.Is(fileErr, blockstore.ErrMismatch):
			fileErr = fmt.Errorf("%w: its log does not serve %s: %w", errUndecided, digest, fileErr)
		case fileErr != nil:
			return fileErr // it is in trouble, so ask no more for now
		}
		if err == nil || errors.Is(fileErr, blockstore.ErrTooLarge) { // which the caller can act on
			err = fileErr
		}
	}
	return err
}
