package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/sjnode/sjnode/internal/wake"
)

// A shaky record has one claim in each of its bundles.
type shaky struct {
	t      *testing.T
	down   map[string]bool
	edited wake.Signal
	read   int
}

const shakyRows = 12

func name(i int) string { return fmt.Sprintf("work-%02d", i) }

func (s *shaky) folder() folder {
	return folder{
		dir:     filepath.Join(s.t.TempDir(), "snapshots"),
		edition: func() (string, <-chan struct{}, error) { return fmt.Sprint(len(s.down)), s.edited.Next(), nil },
		up:      func(bundle string) (bool, error) { return !s.down[bundle], nil },
	}
}

func (s *shaky) withdraw(bundle string) {
	s.down[bundle] = true
	s.edited.Fire()
}

// source calls during between reading each row and giving it, and after once it is given.
func (s *shaky) source(during func(i int), after func()) Source {
	return func(visit func(Row) error) (*Basis, error) {
		for i := range shakyRows {
			if s.down[name(i)] {
				continue
			}
			r := row(name(i), name(i), 0, "published", "gpt")
			s.read, r.Bundle = s.read+1, r.ID
			during(i)
			if err := visit(r); err != nil {
				return nil, err
			}
			after()
		}
		return &Basis{Time: "2027-01-31T00:00:00.000Z", Heads: []Head{}}, nil
	}
}

func (s *shaky) calm() Source { return s.source(func(int) {}, func() {}) }

// erased checks that no file has anything that is down.
func (s *shaky) erased(f folder) {
	s.t.Helper()
	files := os.DirFS(f.dir)
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(files, path)
		for bundle := range s.down {
			if bytes.Contains(data, []byte(bundle)) {
				s.t.Errorf("%s keeps %s", path, bundle)
			}
		}
		return nil
	})
}

func (s *shaky) holds(f folder, claims int, provisional bool) {
	s.t.Helper()
	current, _, _ := f.edition()
	card, edition, err := f.stored()
	if err != nil || card == nil || edition != current || card.Claims != claims || card.Provisional != provisional {
		s.t.Fatalf("at edition %s it has %+v, of edition %s: %v", current, card, edition, err)
	}
	if prose, _ := os.ReadFile(f.path(ReadmeFile)); bytes.Contains(prose, []byte("provisional")) != provisional {
		s.t.Errorf("its README is %s", prose)
	}
	s.erased(f)
}

func (s *shaky) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestATakingOutlastsWithdrawalsAtEveryRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where sifting takes no time, and so earns no rest
		s := &shaky{t: t, down: map[string]bool{}}
		f := s.folder()
		s.ok(f.take(t.Context(), s.calm()))
		s.holds(f, shakyRows, false)

		// By turns: work that is not in it, the row before, and the row in hand.
		s.read = 0
		s.ok(f.take(t.Context(), s.source(func(i int) { s.withdraw([]string{"other-" + name(i), name(i - 1), name(i)}[i%3]) }, func() {
			if card, edition, _ := f.stored(); card == nil || edition != fmt.Sprint(len(s.down)) {
				t.Errorf("the earlier snapshot cannot be served meanwhile")
			}
			s.erased(f)
		})))
		if s.holds(f, shakyRows/3, true); s.read != shakyRows {
			t.Errorf("%d rows were read from the record", s.read)
		}

		s.ok(f.take(t.Context(), s.calm()))
		s.holds(f, shakyRows/3, false)
		direct := t.TempDir()
		_, err := Write(direct, s.calm(), Filter{})
		s.ok(err)
		for _, file := range []string{LinesFile, ParquetFile, CardFile, ReadmeFile} {
			got, _ := os.ReadFile(f.path(file))
			if want, _ := os.ReadFile(filepath.Join(direct, file)); !bytes.Equal(got, want) {
				t.Errorf("%s differs from that of a node that was never disturbed", file)
			}
		}
	})
}

func TestAWithdrawalAfterTheLastRowIsNoticed(t *testing.T) {
	s := &shaky{t: t, down: map[string]bool{}}
	f := s.folder()
	s.ok(f.take(t.Context(), s.source(func(int) {}, func() {
		if s.read == shakyRows {
			s.withdraw(name(0))
		}
	})))
	s.holds(f, shakyRows-1, true)
}

func TestASnapshotIsMendedOrElseDeleted(t *testing.T) {
	s := &shaky{t: t, down: map[string]bool{}}
	f := s.folder()
	s.ok(f.take(t.Context(), s.calm()))
	s.ok(os.WriteFile(filepath.Join(f.dir, "draft-of-a-crash"), []byte(name(3)), 0o600))
	s.withdraw(name(3))
	s.ok(errors.Join(f.sweep(), f.mend(t.Context(), "1")))
	s.holds(f, shakyRows-1, true)

	s.withdraw(name(4))
	f.up = func(string) (bool, error) { return false, errors.New("the record is being rebuilt") }
	if err := f.mend(t.Context(), "2"); err == nil {
		t.Error("the failure was not reported")
	}
	if left, _ := os.ReadDir(f.dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
