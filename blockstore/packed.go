package blockstore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/sjnode/sjnode/internal/packs"
)

// packsDir is no holder's name.
const packsDir = "_packs"

func openPacks(dir string) (*packs.Store, error) {
	dir = filepath.Join(dir, packsDir)
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	return packs.Open(dir)
}

// split sorts files into those for a pack, under a name, and the rest.
func split(name string, files [][]byte) (small []packs.File, large [][]byte) {
	for _, data := range files {
		if len(data) > packs.MaxSize {
			large = append(large, data)
		} else {
			small = append(small, packs.File{Key: packs.KeyOf(name, sha256.Sum256(data)), Data: data})
		}
	}
	return small, large
}

// unpack returns a packed file's bytes, or nil if there is no such file.
func unpack(from interface {
	Get(packs.Key) ([]byte, error)
}, key packs.Key) ([]byte, error) {
	data, err := from.Get(key)
	if errors.Is(err, packs.ErrDamaged) {
		err = fmt.Errorf("%w: %w", ErrMismatch, err)
	}
	return data, err
}

type packedFile struct{ *bytes.Reader }

func (packedFile) Close() error { return nil }

// open opens a file that is packed under a name, or else is in dir.
func open(from *packs.Store, name, dir string, h hash) (File, error) {
	data, err := unpack(from, packs.KeyOf(name, h))
	if data != nil {
		return packedFile{bytes.NewReader(data)}, nil
	} else if err != nil {
		return nil, err
	}
	return openFile(dir, h)
}
