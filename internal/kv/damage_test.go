package kv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
)

func TestEveryFlippedBitChangesARowsSum(t *testing.T) {
	for _, fill := range []byte{0, 0x5a, 0xff} {
		for size := range 40 {
			row := bytes.Repeat([]byte{fill}, 11+size)
			sum := rowSum(row[:11], row[11:])
			for bit := range 8 * len(row) {
				row[bit/8] ^= 1 << (bit % 8)
				if other := rowSum(row[:11], row[11:]); other == sum || other == 0 {
					t.Fatalf("bit %d of %x", bit, row)
				}
				row[bit/8] ^= 1 << (bit % 8)
			}
		}
	}
}

// A bit is flipped in each part of a real table: values, keys, lengths, the index and the footer.
func TestAFlippedBitInATableIsFoundAndNeverRead(t *testing.T) {
	dir, rows := t.TempDir(), map[string][]byte{}
	for i := range 3 {
		rows[fmt.Sprint("row/", i)] = bytes.Repeat([]byte{byte('A' + i)}, 3000) // a block each
	}
	fatal := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := Open(dir, Options{Size: Small})
	fatal(err)
	fatal(errors.Join(store.Commit(rows), store.Close()))
	tables, err := Tables(dir)
	fatal(err)
	sound, err := os.ReadFile(tables[0])
	fatal(errors.Join(err, CheckTable(tables[0], func(int) error { return nil })))

	var unopened, refused int
	for at, skipped := 0, 0; at < len(sound); at++ {
		if inValue := at > 0 && sound[at] == sound[at-1] && sound[at] >= 'A'; inValue && skipped < 2000 {
			skipped++
			continue
		}
		skipped = 0
		damaged := bytes.Clone(sound)
		damaged[at] ^= 1 << (at % 8)
		fatal(os.WriteFile(tables[0], damaged, 0o600))
		if err := CheckTable(tables[0], func(int) error { return nil }); !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d: the check gives %v", at, err)
		}
		store, err := Open(dir, Options{Size: Small})
		if errors.Is(err, ErrDamaged) {
			unopened++
			continue
		}
		fatal(err)
		for key, want := range rows {
			// A row whose key or version is damaged is absent, and only the table's check finds that.
			if got, err := store.Get(key); errors.Is(err, ErrDamaged) {
				refused++
			} else if err != nil || got != nil && !bytes.Equal(got, want) {
				t.Errorf("byte %d: %s is %.20q, %v", at, key, got, err)
			}
		}
		err = store.Scan("", "", func(key string, value []byte) bool {
			if !bytes.Equal(rows[key], value) {
				t.Errorf("byte %d: a scan gives %q as %.20q", at, key, value)
			}
			return true
		})
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Errorf("byte %d: %v", at, err)
		}
		fatal(store.Close())
	}
	if unopened == 0 || refused == 0 {
		t.Errorf("%d flips kept the store from opening, and %d reads were refused", unopened, refused)
	}
}
