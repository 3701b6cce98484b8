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

// DownloadBundle writes an opened bundle's files into dir, which must not exist. It
// trusts no node: the paths must hash to the bundle hash, and each file to its
// digest, or it asks the next node. The result's title, manifest and claims are
// worked out from those files. The rest, and the "signature" file, which the
// hash leaves out, are the node's word. If it fails, dir does not appear.
func (c *Client) DownloadBundle(ctx context.Context, hash, dir string) (b *Bundle, err error) {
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
		if err = create(root, path, 0o644, func(w io.Writer) error { return c.DownloadFile(ctx, digest, w) }); err != nil {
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
	checked, err := checkFiles(root, ".", b.Files)
	b.Hash, b.Title, b.Manifest, b.Claims = checked.Hash, checked.Title, wire.Canonical(checked.Manifest), claimIDs(checked)
	return err
}

// checkFiles works out what the files in a folder of root say. Their issues are not a
// reader's concern: they depend on a federation's rules.
func checkFiles(root *os.Root, folder string, files bundle.Files) (*bundle.Bundle, error) {
	checked, _, err := bundle.Check(files, func(path string, limit int64) ([]byte, error) {
		f, err := root.Open(filepath.Join(folder, filepath.FromSlash(path)))
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, limit+1))
	}, bundle.Options{})
	return checked, err
}

func claimIDs(b *bundle.Bundle) []protocol.ClaimRef {
	ids := make([]protocol.ClaimRef, len(b.Claims))
	for i, claim := range b.Claims {
		ids[i] = protocol.ClaimRef{LocalID: claim.LocalID, ClaimID: claim.ID}
	}
	return ids
}

// create writes a file that must not exist, at a path that a node gave.
func create(root *os.Root, path string, mode os.FileMode, write func(io.Writer) error) error {
	name := filepath.FromSlash(path)
	err := root.MkdirAll(filepath.Dir(name), 0o755)
	var f *os.File
	if err == nil {
		f, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	if err == nil {
		err = errors.Join(write(f), f.Close())
	}
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		err = failed.Err // its text has the path, unescaped
	}
	if err != nil {
		return fmt.Errorf("%s: %w", wire.Printable(path), err)
	}
	return nil
}
