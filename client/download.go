package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// Download writes an opened bundle's files into dir, which must not exist. It
// trusts no node: the paths must hash to the bundle hash, and each file to its
// digest, or it asks the next node. The result's title, manifest and claims are
// worked out from those files. The rest, and the "signature" file, which the
// hash leaves out, are the node's word. If it fails, dir does not appear.
func (c *Client) Download(ctx context.Context, hash, dir string) (b *Bundle, err error) {
	dir = filepath.Clean(dir)
	if _, err := os.Lstat(dir); err == nil {
		return nil, fmt.Errorf("%s exists; name a new folder", dir)
	}
	err = c.each(ctx, func(base string) (err error) {
		b, err = c.only(base).download(ctx, hash, dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (c *Client) download(ctx context.Context, hash, dir string) (*Bundle, error) {
	b, err := c.Bundle(ctx, hash)
	if err != nil {
		return nil, err
	}
	if b.Withdrawn != "" {
		return nil, &Error{Code: string(wire.CodeNotFound), Message: "the bundle was withdrawn (" + b.Withdrawn + "), and every member has erased its files; only its receipts remain"}
	}
	if b.FilesState == FilesWithdrawn {
		return nil, errors.New("this member has withdrawn its own copy of the bundle; ask another")
	}
	if b.FilesState != FilesComplete {
		return nil, fmt.Errorf("the bundle's files are %s at this node; ask again later, or ask its host", wire.Printable(b.FilesState))
	}
	files := bundle.Files(b.Files)
	if _, err := bundle.ParseMap(files.Map()); err != nil || files.Hash() != hash {
		return nil, errors.New("the node lists files that are not this bundle's; ask another member")
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return nil, err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), "."+filepath.Base(dir)+".*")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	root, err := os.OpenRoot(staging)
	if err != nil {
		return nil, err
	}
	for path, digest := range files {
		if err = c.save(ctx, root, filepath.FromSlash(path), digest); err != nil {
			err = fmt.Errorf("%s: %w", wire.Printable(path), err)
			break
		}
	}
	if err == nil {
		err = b.derive(root)
	}
	if err := errors.Join(err, root.Close(), os.Chmod(staging, 0o755)); err != nil {
		return nil, err
	}
	return b, os.Rename(staging, dir)
}

// derive replaces what the node said of a bundle with what its files say.
func (b *Bundle) derive(root *os.Root) error {
	// Its issues are not the reader's concern: they depend on a federation's rules.
	checked, _, err := bundle.Check(b.Files, func(path string, limit int64) ([]byte, error) {
		f, err := root.Open(filepath.FromSlash(path))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, limit+1))
	}, bundle.Options{})
	b.Hash, b.Title, b.Manifest, b.Claims = checked.Hash, checked.Title, wire.Canonical(checked.Manifest), claimIDs(checked)
	return err
}

func claimIDs(b *bundle.Bundle) []protocol.ClaimID {
	ids := make([]protocol.ClaimID, len(b.Claims))
	for i, claim := range b.Claims {
		ids[i] = protocol.ClaimID{LocalID: claim.LocalID, ClaimID: claim.ID}
	}
	return ids
}

func (c *Client) save(ctx context.Context, root *os.Root, path, digest string) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(c.File(ctx, digest, f), f.Close())
}
