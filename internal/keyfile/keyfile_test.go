package keyfile

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/wire"
)

func TestKeyFiles(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "new folder", "operator.key"), wire.GenerateKey()
	if err := Write(path, key); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, wire.GenerateKey()); err == nil {
		t.Error("a key was overwritten")
	}
	saved, _ := os.ReadFile(path)
	digits := strings.TrimSpace(string(saved))
	for _, c := range []struct {
		text, says string
		mode       os.FileMode
	}{
		{digits, "", 0o600},
		{"\xef\xbb\xbf " + strings.ToUpper(digits) + "\r\n", "", 0o400},
		{digits[2:], "128 hex digits", 0o600},
		{digits + "x", "128 hex digits", 0o600},
		{digits, "chmod 600", 0o640},
	} {
		if runtime.GOOS == "windows" && c.mode != 0o600 {
			continue
		}
		path := filepath.Join(t.TempDir(), "key")
		if os.WriteFile(path, []byte(c.text), 0o600) != nil || os.Chmod(path, c.mode) != nil {
			t.Fatal("cannot write the case")
		}
		got, err := Read(path)
		if c.says == "" && (err != nil || got.Public() != key.Public()) {
			t.Errorf("a good file: %v", err)
		}
		if c.says != "" && (err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), digits[2:20])) {
			t.Errorf("got %v, want %q and no secret", err, c.says)
		}
	}
}
