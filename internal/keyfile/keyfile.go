// Package keyfile reads and writes secret keys, in the format that the
// protocol's other clients use: 128 hex digits, in a file for its owner only.
package keyfile

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
)

const maxFile = 4096

// Read reads a key file.
func Read(path string) (*wire.Key, error) {
	text, err := conf.ReadText(path, maxFile)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("the key file %s is open to other users (mode %04o); run chmod 600 on it", path, info.Mode().Perm())
	}
	secret, err := hex.DecodeString(wire.Trim(string(text)))
	if err != nil || len(secret) != wire.SecretSize { // the cause would quote the secret
		return nil, fmt.Errorf("%s is not a key file, which holds 128 hex digits and nothing else", path)
	}
	return wire.NewKey(secret)
}

// Write writes a new key file, and the folders above it. It never overwrites.
func Write(path string, key *wire.Key) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	err := durable.Create(path, []byte(hex.EncodeToString(key.Secret())+"\n"), 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and a key is never overwritten; choose another file", path)
	}
	return err
}
