// Package promises has tests hold what programs may rely on to the listings in promises/.
package promises

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Keep fails for each line of a listing that is not among have, and for each of those that is
// not listed. With $SJ_PROMISE set, it adds the latter. It never removes a line.
func Keep(t testing.TB, name string, have []string) {
	t.Helper()
	path := filepath.Join("..", "..", "promises", name) // every caller is two folders down
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	gone, fresh := compare(promised, have)
	if len(gone) > 0 {
		t.Errorf("these are in promises/%s, and programs may rely on them; put them back:\n%s", name, strings.Join(gone, "\n"))
	}
	if os.Getenv("SJ_PROMISE") != "" {
		all := slices.Sorted(slices.Values(append(promised, fresh...)))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(fresh) > 0 {
		t.Errorf("these are not in promises/%s; if they are to stay for good, run SJ_PROMISE=1 go test ./... -run Promised:\n%s", name, strings.Join(fresh, "\n"))
	}
}

// compare returns the promised lines that are gone, and those that are not promised yet.
func compare(promised, have []string) (gone, fresh []string) {
	without := func(all, some []string) []string {
		sorted := slices.Sorted(slices.Values(some))
		return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(line string) bool {
			_, found := slices.BinarySearch(sorted, line)
			return found
		})
	}
	return without(promised, have), without(have, promised)
}
