package kv

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

func TestEachJournalIsMappedWithoutReadingAhead(t *testing.T) {
	dir := t.TempDir()
	store, err := Open(dir, Options{Sync: true, Size: Small})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for i := range 12 { // more than one journal takes
		if err := store.Commit(map[string][]byte{fmt.Sprint(i): make([]byte, MaxValue)}); err != nil {
			t.Fatal(err)
		}
	}
	mappings, _ := os.ReadFile("/proc/self/smaps")
	journal := regexp.MustCompile(regexp.QuoteMeta(dir) + `/00002\.mem\n(?s:.*?)VmFlags:(.*)`).FindSubmatch(mappings)
	if journal == nil || !regexp.MustCompile(` rr\b`).Match(journal[1]) {
		t.Errorf("the second journal is mapped as %q", journal)
	}
}
