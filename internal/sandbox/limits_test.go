//go:build linux

package sandbox_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
)

// Every flood and hog here has an end of its own, in case a limit fails.

const mib = 1 << 20

// A box is an engine with an image and a workspace.
type box struct {
	*testing.T
	engine    *sandbox.Engine
	image     *sandbox.Image
	workspace string
}

func newWorkspace(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "work, space")
	t.Cleanup(func() {
		if err := sandbox.Remove(dir); err != nil {
			t.Error(err)
		}
	})
	must(t, os.MkdirAll(filepath.Join(dir, "results"), 0o755))
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var images = map[string]*sandbox.Image{}

func newBox(t *testing.T, name string) box {
	engine, override := sandboxtest.Engine(t, name)
	b := box{T: t, engine: engine, workspace: newWorkspace(t, nil)}
	if images[name] == nil {
		image, err := engine.Prepare(t.Context(), b.workspace, override, nil)
		must(t, err)
		images[name] = image
	}
	b.image = images[name]
	return b
}

func eachEngine(t *testing.T, test func(box)) {
	for _, name := range []string{sandbox.Bubblewrap, sandbox.Podman} {
		t.Run(name, func(t *testing.T) { test(newBox(t, name)) })
	}
}

// run runs a command, and fails unless it is stopped for the given reason, or for none.
func (b box) run(command string, limits sandbox.Limits, stopped string) (*sandbox.Outcome, string) {
	b.Helper()
	log := sandbox.NewLog(8 << 10)
	outcome, err := b.engine.Run(b.Context(), sandbox.Run{Image: b.image, Workspace: b.workspace, Command: command, Limits: limits, Log: log})
	must(b.T, err)
	if outcome.Stopped != stopped || (stopped != "" && outcome.Exit == 0) {
		b.Fatalf("ended with %+v, want stopped by %q:\n%s", outcome, stopped, log.Bytes())
	}
	return outcome, strings.TrimSpace(string(log.Bytes()))
}

func python(code string) string { return "python3 - <<'END'\n" + code + "\nEND" }

func TestARunHasItsWorkspaceAndNothingOfTheHost(t *testing.T) {
	t.Setenv("SJ_TEST_SECRET", "the verifier's token")
	t.Setenv("https_proxy", "the verifier's proxy")
	key := filepath.Join(t.TempDir(), "operator.key")
	must(t, os.WriteFile(key, []byte("the verifier's key"), 0o644))
	eachEngine(t, func(b box) {
		outcome, out := b.run(`echo "$PWD $HOME $XDG_CACHE_HOME" >results/where
			cp /bin/true /tmp/true && /tmp/true && cat && echo tmp runs programs >&2
			python3 -c 'import multiprocessing as m; print("sum", sum(m.Pool(2).map(abs, [-1, -2])))'
			grep -E '^(CapEff|NoNewPrivs)' /proc/self/status
			cp /bin/true results/setuid; chmod 4755 results/setuid
			{ env; cat /proc/1/environ '`+key+`'
			  for f in /etc/shadow /etc/ssh /home/*; do [ -e $f ] && echo "the verifier's $f"; done
			  for d in / /usr /etc /var/tmp; do touch $d/x && echo "the verifier's $d"; done; } 2>/dev/null
			exit 125`, sandbox.Limits{}, "")
		for _, want := range []string{"tmp runs programs", "sum 3", "CapEff:\t0000000000000000", "NoNewPrivs:\t1"} {
			if !strings.Contains(out, want) || strings.Contains(out, "verifier's") {
				b.Fatalf("want %q and nothing of the verifier's in:\n%s", want, out)
			}
		}
		if where, err := sandbox.ReadFile(b.workspace, "results/where", 100); string(where) != "/work /tmp /tmp/.cache\n" || outcome.Exit != 125 {
			b.Errorf("wrote %q, %v, and ended with %d", where, err, outcome.Exit)
		}
		if info, err := os.Stat(filepath.Join(b.workspace, "results/setuid")); err != nil || (os.Geteuid() == 0 && info.Mode()&os.ModeSetuid != 0) {
			b.Errorf("a program is left that runs as root: %v", err)
		}
		b.Logf("%s %s, user %d: %+v", b.engine.Name, b.engine.Version, os.Geteuid(), outcome)
		for _, limit := range strings.Fields("network files privileges time memory processes disk output") {
			if !outcome.Holds[limit] {
				b.Errorf("%s does not hold", limit)
			}
		}
		if l := outcome.Limits; l.Processes != 4096 || l.Memory < 512*mib || l.CPUs < 1 || l.Disk != sandbox.DefaultDisk || l.Time != sandbox.DefaultTime {
			b.Errorf("the defaults are %+v", l)
		}
	})
}

func TestTheNetworkIsOutOfReach(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	dial := python(fmt.Sprintf(`import socket
print("errno", socket.socket().connect_ex(("127.0.0.1", %d)))`, listener.Addr().(*net.TCPAddr).Port))
	eachEngine(t, func(b box) {
		if _, out := b.run(dial, sandbox.Limits{}, ""); out != "errno 111" {
			b.Errorf("got %q, want a refusal", out)
		}
		b.engine = sandbox.Unconfined()
		if _, out := b.run(dial, sandbox.Limits{}, ""); out != "errno 0" {
			b.Errorf("with no sandbox got %q, so the test shows nothing", out)
		}
	})
}

func TestAProcessFloodIsBounded(t *testing.T) {
	eachEngine(t, func(b box) {
		_, out := b.run(python(`import os
n = 0
try:
    while n < 300:
        os.posix_spawn("/bin/sleep", ["sleep", "60"], {})
        n += 1
except BlockingIOError:
    print(n)`), sandbox.Limits{Processes: 64}, "")
		if n, _ := strconv.Atoi(out); n < 8 || n > 64 {
			b.Errorf("started %q processes under a limit of 64", out)
		}
	})
}

func TestAMemoryHogIsStopped(t *testing.T) {
	limits := sandbox.Limits{Memory: 128 * mib, Time: time.Minute}
	eachEngine(t, func(b box) {
		b.run(python("import time\nhog = b'x' * (512 << 20)\ntime.sleep(60)"), limits, "memory")
		// No one process is over the limit.
		b.run(python(`import os, time
for _ in range(8):
    if os.fork() == 0:
        hog = b'x' * (64 << 20)
        time.sleep(60)
        os._exit(0)
os.wait()
os._exit(137)`), limits, "memory")
		// Pages that forks share count once.
		if outcome, out := b.run(python(`import os, time
shared = b'x' * (64 << 20)
for _ in range(6):
    if os.fork() == 0:
        break
time.sleep(0.5)`), limits, ""); outcome.Exit != 0 {
			b.Error(out)
		}
	})
}

func TestCPUsArePinnedWhereTheyAreSaidToBe(t *testing.T) {
	eachEngine(t, func(b box) {
		outcome, out := b.run(python("import os\nos.sched_setaffinity(0, range(64))\nprint(len(os.sched_getaffinity(0)))"), sandbox.Limits{CPUs: 1}, "")
		if out != strconv.Itoa(outcome.Limits.CPUs) || (outcome.Holds["cpus"] && out != "1") {
			b.Errorf("has %s CPUs, and reports %+v", out, outcome)
		}
	})
}

// leftOver fails if any process has the marker among its arguments, or any container has.
func (b box) leftOver(marker string) {
	b.Helper()
	names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, name := range names {
		if args, _ := os.ReadFile(name); bytes.Contains(args, []byte(marker)) {
			b.Errorf("still running: %q", args)
		}
	}
	if b.engine.HasImages() {
		if out, err := exec.Command(b.engine.Name, "ps", "--all", "--no-trunc").Output(); err != nil || bytes.Contains(out, []byte(marker)) {
			b.Errorf("a container is left: %v\n%s", err, out)
		}
	}
}

func TestAnEndlessLoopIsStopped(t *testing.T) {
	eachEngine(t, func(b box) {
		// The shorter limit ends while the sandbox is still being made.
		for _, limit := range []time.Duration{time.Millisecond, 1500 * time.Millisecond} {
			marker := rand.Text()
			b.run(`: `+marker+`; trap '' TERM INT; (sleep 600; :) & for i in $(seq 6000); do sleep 0.1; done`, sandbox.Limits{Time: limit}, "time")
			b.leftOver(marker)
		}
	})
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestNothingOutlivesAnInterruptOrTheCommand(t *testing.T) {
	eachEngine(t, func(b box) {
		marker := rand.Text()
		detach := `: ` + marker + `; (sleep 600; :) >/dev/null 2>&1 & `
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		_, err := b.engine.Run(ctx, sandbox.Run{Image: b.image, Workspace: b.workspace, Command: detach + "echo started; wait", Log: onWrite(cancel)})
		if !errors.Is(err, context.Canceled) {
			b.Errorf("got %v", err)
		}
		b.leftOver(marker)
		b.run(detach, sandbox.Limits{}, "")
		b.leftOver(marker)
	})
}

func TestADiskFillerIsStopped(t *testing.T) {
	fillers := map[string]string{
		"one file":      "head -c 64M /dev/zero >big",
		"many files":    "for i in $(seq 64); do head -c 1M /dev/zero >f$i; done; sleep 60",
		"empty files":   "for i in $(seq 5000); do : >f$i; done; sleep 60",
		"/tmp":          "head -c 64M /dev/zero >/tmp/big; sleep 60",
		"deleted files": "exec 3>a 4>b; rm a b; head -c 6M /dev/zero >&3; head -c 6M /dev/zero >&4; sleep 60",
		"a shut folder": "mkdir d; exec 3>d/a 4>d/b; chmod 0 d; head -c 6M /dev/zero >&3; head -c 6M /dev/zero >&4; sleep 60",
	}
	limits := sandbox.Limits{Disk: 8 * mib}
	eachEngine(t, func(b box) {
		for name, filler := range fillers {
			b.Run(name, func(t *testing.T) {
				box{t, b.engine, b.image, newWorkspace(t, nil)}.run(filler, limits, "disk")
			})
		}
		// What was there before does not count.
		b.workspace = newWorkspace(b.T, map[string]string{"data/big": strings.Repeat("x", 16*mib)})
		b.run("head -c 4M data/big >results/part", limits, "")
	})
}

func TestAnOutputFloodIsStopped(t *testing.T) {
	eachEngine(t, func(b box) {
		_, out := b.run("echo first; yes | head -c 64M; sleep 60", sandbox.Limits{Output: mib}, "output")
		if !strings.HasPrefix(out, "first\n") || !strings.Contains(out, fmt.Sprintf(" %d bytes left out", mib-16<<10)) {
			b.Errorf("kept %d bytes: %.40q", len(out), out)
		}
	})
}

func TestOnlyRegularResultsAreRead(t *testing.T) {
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "key"), []byte("secret"), 0o600))
	eachEngine(t, func(b box) {
		b.run(`cd results; echo 42 >good; ln -s '`+outside+`/key' link; ln -s '`+outside+`' folder; ln -s good near; ln -s . here; mkfifo pipe
			mkdir -p kept/in; echo 1 >kept/in/file; chmod 500 kept/in kept`, sandbox.Limits{}, "")
		for _, name := range []string{"link", "folder/key", "near", "here/good", "pipe", "pipe/x", "kept"} {
			if data, err := sandbox.ReadFile(b.workspace, "results/"+name, 100); !errors.Is(err, sandbox.ErrNotRegular) {
				b.Errorf("%s: read %q, %v", name, data, err)
			}
		}
		sizes, refused, err := sandbox.List(b.workspace, "results")
		if err != nil || len(sizes) != 2 || sizes["results/good"] != 3 || sizes["results/kept/in/file"] != 2 ||
			!slices.Equal(refused, strings.Fields("results/folder results/here results/link results/near results/pipe")) {
			b.Errorf("listed %v, refused %v, %v", sizes, refused, err)
		}
		must(b.T, sandbox.Remove(b.workspace))
		_, err = os.Stat(filepath.Join(outside, "key"))
		must(b.T, err)
	})
}
