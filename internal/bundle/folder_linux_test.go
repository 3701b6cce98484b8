package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTheFolderMayBeALink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(dice().write(t), link))
	_, b, issues := checkFolder(t, link)
	wantIssues(t, issues)
	if b.Hash != diceHash {
		t.Errorf("hash %s", b.Hash)
	}
}

func TestWhatABundleCannotHold(t *testing.T) {
	deep := "env/" + strings.Repeat(strings.Repeat("d", 253)+"/", 2)
	dir := dice().without(paperFile, "code/run").with("data/caf\xe9", "").with("data/ROLLS.csv", "").with("data/huge", "").with(deep+"a", "").write(t)
	elsewhere := dice().write(t)
	must(t, os.Symlink(filepath.Join(elsewhere, paperFile), filepath.Join(dir, paperFile)))
	must(t, os.Symlink(filepath.Join(elsewhere, "code"), filepath.Join(dir, "code")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "data/pipe"), 0o644))
	must(t, os.Truncate(filepath.Join(dir, "data/huge"), MaxFileBytes+1))
	_, _, issues := checkFolder(t, dir)
	wantIssues(t, issues, "code# symbolic link", "data/caf\uFFFD# not UTF-8", "data/pipe# pipe", deep+"# shorten it", "paper.md# symbolic link",
		"data/huge# data/external.json", "data/rolls.csv# only in case")
}

func TestAFileSwappedForAPipeIsNotAwaited(t *testing.T) {
	dir := dice().write(t)
	f, _, _ := checkFolder(t, dir)
	must(t, os.Remove(filepath.Join(dir, paperFile)))
	must(t, syscall.Mkfifo(filepath.Join(dir, paperFile), 0o644))
	if _, err := f.Open(paperFile); err == nil || !strings.Contains(err.Error(), "ordinary file") {
		t.Errorf("got %v", err)
	}
}

func TestUnreadableFiles(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read anything")
	}
	dir := dice().write(t)
	must(t, os.Chmod(filepath.Join(dir, paperFile), 0))
	must(t, os.Chmod(filepath.Join(dir, "code"), 0))
	t.Cleanup(func() { must(t, os.Chmod(filepath.Join(dir, "code"), 0o755)) })
	_, _, issues := checkFolder(t, dir)
	wantIssues(t, issues, "code/# chmod", "paper.md# chmod")
}
