package fsck

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/archive"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestARepairDoesNotBringBackWhatWasErasedAsItWasRead(t *testing.T) {
	dir, data := t.TempDir(), bytes.Repeat([]byte("data"), 1<<16)
	public, err := blockstore.OpenPublic(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer public.Close()
	custody, digest := files.NewCustody(kv.NewMemory(), public), wire.DigestBytes(data)
	if err := errors.Join(custody.Hold("owner", digest), public.Put(data), os.WriteFile(filepath.Join(dir, "files", wire.Hex(digest)), data[1:], 0o600)); err != nil {
		t.Fatal(err)
	}
	n := &Node{Archive: archive.New(archive.Parts{Public: public, Custody: custody})}
	n.Replace = func(context.Context, string) error { return public.Put(data) }
	r := &run{Node: n, ctx: t.Context(), Options: Options{Repair: true, pace: func(context.Context, int) error { return custody.Erase("owner") }}}
	if _, err := r.publicFile(digest, new(int64)); err != nil || r.result.Found != 1 || public.Has(digest) {
		t.Errorf("held: %v, after %+v, %v", public.Has(digest), r.result, err)
	}
}
