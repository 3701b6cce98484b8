package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALogKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	const text = "abcdefghijklmnopqrstuvwxyz"
	for size := range len(text) {
		for step := 1; step <= size; step++ {
			log := NewLog(4)
			for piece := range slices.Chunk([]byte(text[:size]), step) {
				_, _ = log.Write(piece)
			}
			got := string(log.Bytes())
			if size <= 8 && got != text[:size] ||
				size > 8 && (!strings.HasPrefix(got, "abcd\n[") || !strings.HasSuffix(got, "]\n"+text[size-4:size])) {
				t.Fatalf("%d bytes by %d: %q", size, step, got)
			}
		}
	}
}

func TestReadFileAndListAtTheirEdges(t *testing.T) {
	dir := t.TempDir()
	deep := filepath.Join(dir, "deep", strings.Repeat("d/", maxDepth+1))
	if err := errors.Join(os.MkdirAll(deep, 0o755), os.WriteFile(filepath.Join(dir, "file"), []byte("four"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadFile(dir, "file", 4); string(data) != "four" {
		t.Errorf("got %q, %v", data, err)
	}
	for name, want := range map[string]error{"file": ErrTooLarge, "absent": fs.ErrNotExist, "absent/file": fs.ErrNotExist, ".": ErrNotRegular} {
		if _, err := ReadFile(dir, name, 3); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
	for _, name := range []string{"", "../file", "deep/../file", filepath.Join(dir, "file")} {
		if _, err := ReadFile(dir, name, 4); err == nil {
			t.Errorf("read %q", name)
		}
	}
	for name, want := range map[string]int{"absent": 0, "file": 1, "deep": 1} {
		if sizes, refused, err := List(dir, name); err != nil || len(sizes) != 0 || len(refused) != want {
			t.Errorf("%s: %v, refused %v, %v", name, sizes, refused, err)
		}
	}
}

func TestFindSaysWhyEachEngineWasPassedOver(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	defer func(kept map[string]*Engine) { found.engines = kept }(found.engines)
	found.engines = nil
	_, err := Find(t.Context(), "")
	for _, want := range []string{"docker: docker is not on PATH", "podman: ", "bubblewrap: ", "install"} {
		if !errors.Is(err, ErrNoEngine) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
	if _, err := Find(t.Context(), Unconfined().Name); err == nil {
		t.Error("found an engine that confines nothing")
	}
}

func TestAnEngineThatDoesNotIsolateIsRefused(t *testing.T) {
	if _, err := Unconfined().probe(t.Context(), nil); err == nil {
		t.Error("the host passed the probe")
	}
	for _, seen := range []facts{
		{"netns": "host", "routes": "0"},
		{"netns": "own", "routes": "1"},
		{"netns": "own", "routes": "0", "outside": "visible"},
		{},
	} {
		if seen.isolated("host") == nil {
			t.Errorf("%v passed", seen)
		}
	}
}

// No Docker engine is at hand in CI, so this is all that tests its flags.
func TestDockersArguments(t *testing.T) {
	c := &containers{name: Docker, uid: 1000, gid: 100, engine: &Engine{}}
	if err := c.learn([]byte(`{"ServerVersion": "28.2.2", "OSType": "linux", "KernelVersion": "elsewhere", "NCPU": 8, "MemTotal": 8589934592,
		"MemoryLimit": true, "PidsLimit": true, "CPUSet": true, "SecurityOptions": ["name=seccomp,profile=builtin"]}`)); err != nil {
		t.Fatal(err)
	}
	limits, _ := c.engine.fill(Limits{Time: time.Minute, Disk: 1000})
	j := &job{Run: Run{Image: &Image{Name: "x", ID: "sha256:ab"}, Workspace: "/jobs/a,b", Command: "--privileged", Limits: limits}, cpus: []int{2, 3}}
	args, err := c.arguments(j, "box", "")
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasSuffix(strings.ToLower(arg), "_proxy=") })
	want := strings.Fields(`run --name=box --label=sjnode.workspace=44099152e93d221e41d0b30a270ed625a2207e7d99c0db8854bed47d10acd505
		--pull=never --log-driver=none --no-healthcheck --init
		--network=none --cap-drop=ALL --security-opt=no-new-privileges --read-only
		--volume=/jobs/a,b:/work --workdir=/work --tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size=1000
		--env=XDG_CACHE_HOME=/tmp/.cache --ulimit=core=0:0 --ulimit=fsize=1000:1000 --env=HOME=/tmp --user=1000:100
		--memory=6442450944 --memory-swap=6442450944 --cpuset-cpus=2,3 --pids-limit=4096
		-- sha256:ab sh -c --privileged`)
	if err != nil || !slices.Equal(args, want) || limits.CPUs != 6 {
		t.Errorf("got %q, %v, for %+v", args, err, limits)
	}
	if got := strings.Join(c.buildArguments("tag", "/f", "/dir"), " "); got != "build --tag=tag --file=/f --force-rm -- /dir" {
		t.Errorf("builds with %s", got)
	}

	for _, run := range []Run{
		{Image: &Image{Name: "--privileged"}, Workspace: "/job"},
		{Image: &Image{Name: "x --privileged"}, Workspace: "/job"},
		{Image: &Image{Name: "x"}, Workspace: "/:/host"},
	} {
		if args, err := c.arguments(&job{Run: run}, "box", ""); err == nil {
			t.Errorf("would run %q", args)
		}
	}
}
