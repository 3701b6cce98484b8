//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// piping runs a command whose standard input is a pipe with these bytes.
func (s *shell) piping(input string, code int, args ...string) string {
	s.Helper()
	s.adjust = func(p *process) { p.cmd.Stdin = strings.NewReader(input) }
	defer func() { s.adjust = nil }()
	return s.text(code, args...)
}

func TestLoneNodeComesBackFromItsBackup(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	running := s.runNode("a")
	s.json(0, "admin", "invite", "--dir", "a", s.register())
	s.study("study")
	bundle := s.json(0, "publish", "--set-author", "study").Str("bundle")

	written := s.json(0, "backup", "--dir", "a", "online")
	archive := s.read("online")
	if info := must(os.Stat(s.path("online"))); info.Mode().Perm() != 0o600 || written.Uint("public_files") == 0 || written.Uint("bytes") != uint64(len(archive)) {
		t.Errorf("wrote %v, with the mode %v", written, info.Mode())
	}
	s.fails(2, "failed", "give --replace", "backup", "--dir", "a", "online")
	s.fails(2, "failed", "not a node's directory", "backup", "--dir", "nowhere", "--replace", "online")
	s.fails(2, "failed", "never replaces", "restore", "--dir", "a", "online")
	s.fails(1, "conflict", "not waiting", "restore", "resume", "--dir", "a")
	running.signal(syscall.SIGTERM).exits(0)
	offline := s.start("backup", "--dir", "a", "--with-key", "--json", "-").exits(0).stdout.String()
	s.says(s.piping(offline, 0, "backup", "verify", "-"), "a whole backup", "included")

	s.write("cut", archive[:len(archive)-1])
	s.write("flipped", archive[:len(archive)/2]+string([]byte{archive[len(archive)/2] ^ 4})+archive[len(archive)/2+1:])
	for file, says := range map[string]string{"cut": "cut short", "flipped": "do not match their checksum", "a/node.toml": "not an archive"} {
		s.fails(1, "failed_check", says, "backup", "verify", file)
		s.fails(1, "failed_check", says, "restore", "--dir", "b", "--log-key", "a/log.key", file)
	}
	s.fails(2, "failed", "give your copy of log.key", "restore", "--dir", "b", "online")
	s.initNode("other")
	s.fails(2, "failed", "and the archive is of", "restore", "--dir", "b", "--log-key", "other/log.key", "online")
	s.fails(2, "failed", "no node's directory", "restore", "--dir", "study", "online")
	if left, _ := filepath.Glob(s.path(".online*")); s.exists("b") || len(left) > 0 || s.read("online") != archive {
		t.Fatalf("a refusal changed something, and left %v", left)
	}
	s.says(s.piping(offline[:len(offline)-1], 1, "restore", "--dir", "b", "-"), "cut short")
	s.text(2, "run", "--dir", "b")
	s.piping(offline, 0, "restore", "--dir", "b", "-")

	// In place, over what a killed restore left, in a state that is a link to another disk.
	check(os.RemoveAll(s.path("a/state")))
	s.write("disk/UNFINISHED", "")
	s.write("disk/000001.sst", "part of a table")
	check(os.Symlink(s.path("disk"), s.path("a/state")))
	s.fails(2, "failed", "has not finished", "run", "--dir", "a")
	s.says(s.text(0, "restore", "--dir", "a", "online"), "kept the node.toml")
	for dir, resume := range map[string][]string{"a": {"resume"}, "b": {"resume", "--force"}} {
		running = s.runNode(dir)
		if status, _ := get(s.node + "/api/v1/bundles/" + bundle); status != 503 {
			t.Errorf("%s answers %d before the choice", dir, status)
		}
		if dir == "b" { // a still has the last signed head
			s.says(s.text(1, "restore", "status", "--dir", dir), "no other member holds this log")
			s.fails(1, "conflict", "could fork the log", "restore", "resume", "--dir", dir)
		}
		s.says(s.text(0, slices.Concat([]string{"restore"}, resume, []string{"--dir", dir})...), "has resumed")
		s.eventually("it has the files", func() bool { return s.getJSON(s.node+"/api/v1/bundles/"+bundle).Str("files_state") == "complete" })
		running.signal(syscall.SIGTERM).exits(0)
	}
	if !s.exists("disk/MANIFEST") {
		t.Error("the state has left its disk")
	}
}

func TestNewerFormatIsRefusedByEveryCommand(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.initNode("a")
	s.write("a/format", asOnWindows(s.read("a/format")))
	s.json(0, "backup", "--dir", "a", "archive")
	s.write("a/format", "2\n")
	s.write("a/node.toml", "a_newer_setting = true\n")
	for _, args := range [][]string{{"run"}, {"backup", "out"}, {"restore", "archive"}, {"settings"}, {"member", "show"}, {"member", "check"}, {"doctor"}} {
		p := s.start(append(args, "--dir", "a")...)
		<-p.ended
		if s.says(p.String(), "is of format 2, and this sjnode reads up to format 1"); p.cmd.ProcessState.Success() {
			t.Errorf("%v succeeded", args)
		}
	}
	s.write("a/format", "one\n")
	s.fails(2, "failed", "not the number of the directory's format", "run", "--dir", "a")
}
