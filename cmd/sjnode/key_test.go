//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKeyFiles(t *testing.T) {
	s := newShell(t)
	const file = ".config/sciencejournal/operator.key"
	made := s.json(0, "key", "new")
	s.fails(2, "failed", "never overwritten", "key", "new")
	s.write(file, asOnWindows(strings.ToUpper(s.read(file))))
	s.says(s.text(0, "key", "show"), made.Str("key_digest"), made.Str("operator"))
	check(os.Chmod(s.path(file), 0o644))
	s.fails(2, "failed", "chmod 600", "key", "show")
	s.write("short.key", s.read(file)[:100])
	s.fails(2, "failed", "128 hex digits", "key", "show", "--key", "short.key")
}

func TestRegisterAndRotate(t *testing.T) {
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	s.runNode("a")
	operator := s.json(0, "key", "new", "--key", "vault/k").Str("operator")
	check(os.Symlink("vault/k", s.path("link")))
	s.fails(1, "not_found", `"sjnode key register"`, "key", "rotate", "--key", "link")
	s.fails(1, "invalid_entry", "write one of claude", "key", "register", "--key", "link", "--name", "T", "--family", "Claude")
	s.says(s.text(0, "key", "register", "--key", "link", "--name", "T", "--family", "claude"), "Registered "+operator)

	current := func(file string) bool {
		return s.json(0, "key", "show", "--key", file).Str("key_digest") == s.getJSON(s.node+"/api/v1/operators/"+operator).Str("key_digest")
	}
	old := s.read("vault/k")
	rotated := s.json(0, "key", "rotate", "--key", "link")
	if rotated.Str("operator") != operator || s.read("vault/k") == old || !current("vault/k") || !current("link") {
		t.Fatal("the new key is not both in the file and behind its link")
	}

	// Had the answer been lost, the new key would still be beside the old.
	s.write("lost", old)
	s.write("lost.next", s.read("vault/k"))
	again := s.json(0, "key", "rotate", "--key", "lost")
	if again.Obj("receipt").Uint("index") != rotated.Obj("receipt").Uint("index") || !current("lost") {
		t.Error("running it again did not finish the same rotation")
	}

	retired := must(filepath.Glob(s.path("vault/k.retired-*")))
	if len(retired) != 1 {
		t.Fatalf("retired keys: %v", retired)
	}
	s.fails(1, "failed_check", "is retired", "key", "rotate", "--key", retired[0])
	if files := must(os.ReadDir(s.path("vault"))); len(files) != 2 {
		t.Errorf("the vault holds %v", files)
	}
}
