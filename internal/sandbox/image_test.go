//go:build linux

package sandbox_test

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
)

func TestAContainerfileIsBuiltOnceForItsInputs(t *testing.T) {
	engine, base := sandboxtest.Engine(t, sandbox.Podman)
	sandbox.BuildOffline(t)
	files := map[string]string{
		"env/Containerfile":    "FROM " + base + "\nCOPY . /context\nRUN echo built >/context/made\nENV HOME=/home/author\n",
		"env/requirements.txt": "has-lower-precedence",
		"data/input":           rand.Text(),
		"results/earlier":      "is not in the context",
	}
	prepare := func() (box, string) {
		b, log := box{T: t, engine: engine, workspace: newWorkspace(t, files)}, sandbox.NewLog(4<<10)
		var err error
		b.image, err = engine.Prepare(t.Context(), b.workspace, "", log)
		must(t, err)
		t.Cleanup(func() { _ = exec.Command("podman", "rmi", "--ignore", b.image.Name).Run() })
		return b, string(log.Bytes())
	}
	first, log := prepare()
	if _, out := first.run("cat /context/data/input; echo '' $HOME $(ls /context)", sandbox.Limits{}, ""); out != files["data/input"]+" /tmp data env made" ||
		log == "" || first.image.Source != "env/Containerfile" {
		t.Errorf("%+v printed %q, and its build %q", first.image, out, log)
	}
	if again, log := prepare(); again.image.ID != first.image.ID || log != "" {
		t.Errorf("built again:\n%s", log)
	}

	files["data/input"] = rand.Text()
	if os.Geteuid() == 0 { // others may have just the one ID
		files["env/Containerfile"] += "USER 1234\n"
	}
	changed, _ := prepare()
	_, out := changed.run("cat /context/data/input; echo '' $HOME", sandbox.Limits{}, "")
	if !strings.HasPrefix(out, files["data/input"]) || (os.Geteuid() == 0 && !strings.HasSuffix(out, " /home/author")) {
		t.Errorf("%+v printed %q", changed.image, out)
	}
}

func TestWhatCannotStartIsAnError(t *testing.T) {
	b := newBox(t, sandbox.Podman)
	if _, err := b.engine.Prepare(t.Context(), b.workspace, "", nil); !errors.Is(err, sandbox.ErrNoImage) {
		t.Errorf("with no env/: %v", err)
	}
	broken := newWorkspace(t, map[string]string{"env/Dockerfile": "FROM scratch\nCOPY absent /\n"})
	if _, err := b.engine.Prepare(t.Context(), broken, "", nil); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("with a bad Dockerfile: %v", err)
	}
	if _, err := b.engine.Prepare(t.Context(), b.workspace, "--help", nil); err == nil {
		t.Error("a flag was taken for an image")
	}
	for _, run := range []sandbox.Run{
		{Workspace: b.workspace},
		{Workspace: b.workspace, Image: &sandbox.Image{Name: "localhost/sjnode-absent"}},
		{Workspace: b.workspace, Image: b.image, Limits: sandbox.Limits{Memory: -1}},
		{Workspace: filepath.Join(b.workspace, "absent"), Image: b.image},
	} {
		if outcome, err := b.engine.Run(t.Context(), run); err == nil {
			t.Errorf("%+v gave %+v", run, outcome)
		}
	}
}

func TestBubblewrapShowsAnInstallationAndNotWhatIsAroundIt(t *testing.T) {
	b := newBox(t, sandbox.Bubblewrap)
	if notes := strings.Join(b.image.Notes, " "); !strings.Contains(notes, "env/ was not installed") || !strings.Contains(notes, "Python 3") {
		t.Errorf("the notes are %q", notes)
	}
	if _, err := b.engine.Prepare(t.Context(), b.workspace, "python:3.12-slim", nil); err == nil {
		t.Error("it took an image")
	}

	home := t.TempDir()
	julia := filepath.Join(home, ".jlenv/versions/1/bin/julia")
	for name, script := range map[string]string{
		".jlenv/shims/julia":          "echo the shim",
		".jlenv/bin/jlenv":            "echo " + julia,
		".jlenv/versions/1/bin/julia": "echo julia runs",
		".jlenv/versions/1/lib/x":     "",
		".jlenv/versions/1/etc/token": "",
		".local/bin/Rscript":          "",
		".local/lib/x":                "",
		".local/share/keyring":        "",
		"bin/node":                    "",
		"lib/x":                       "",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(home, name), []byte("#!/bin/sh\n"+script), 0o755))
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", home+"/.jlenv/shims:"+home+"/.local/bin:"+home+"/bin:/usr/bin:/bin")
	_, out := b.run("julia; cd "+home+"; touch .jlenv/versions/1/lib/y 2>/dev/null; find . -type f | sort", sandbox.Limits{}, "")
	if want := "julia runs\n./.jlenv/versions/1/bin/julia\n./.jlenv/versions/1/lib/x"; out != want {
		t.Errorf("got:\n%s\nwant:\n%s", out, want)
	}
}
