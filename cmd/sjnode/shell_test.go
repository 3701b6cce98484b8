//go:build unix

package main_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	patience = time.Minute
	// labour is for a command that has work of its own to do, such as filling a testnet.
	labour = 3 * time.Minute
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A shell runs sjnode as one user would, in a home directory of its own.
type shell struct {
	*testing.T
	home string
	node string   // $SJ_NODE
	env  []string // besides that; with no PATH, there is no sandbox
	// adjust, if set, changes each process before it starts.
	adjust func(*process)
}

func newShell(t *testing.T) *shell {
	return &shell{T: t, home: t.TempDir(), node: "http://" + freeAddress()}
}

func freeAddress() string { return must(ports.Address()) }

func (s *shell) path(name string) string { return filepath.Join(s.home, name) }
func (s *shell) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

func (s *shell) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	check(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *shell) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

func (s *shell) study(dir string) { check(os.CopyFS(s.path(dir), examples.Study())) }

// onlyShell returns a folder for PATH that has sh, and nothing else.
func (s *shell) onlyShell() string {
	check(os.Mkdir(s.path("bin"), 0o755))
	check(os.Symlink(must(exec.LookPath("sh")), s.path("bin/sh")))
	return s.path("bin")
}

func (s *shell) eventually(what string, done func() bool) {
	s.Helper()
	s.within(patience, what, done)
}

func (s *shell) within(limit time.Duration, what string, done func() bool) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), limit)
	defer cancel()
	if wake.Poll(ctx, func() (bool, error) { return done(), nil }) != nil {
		s.Fatal("gave up waiting until " + what)
	}
}

func (s *shell) says(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// output can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	s              *shell
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// start runs a command in the background, until the test ends at the latest.
func (s *shell) start(args ...string) *process {
	p := &process{s: s, cmd: exec.CommandContext(s.Context(), must(os.Executable()), args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = s.home, &p.stdout, &p.stderr, patience
	p.cmd.Env = []string{"SJNODE_TEST_AS_MAIN=1", "HOME=" + s.home, "SJ_NODE=" + s.node, "TMPDIR=" + os.TempDir(), "GORACE=atexit_sleep_ms=0"}
	p.cmd.Env = append(append(p.cmd.Env, "SJ_RRID_URL=off", "SJ_OPENALEX_URL=off"), s.env...)
	if dir := os.Getenv("GOCOVERDIR"); dir != "" {
		p.cmd.Env = append(p.cmd.Env, "GOCOVERDIR="+dir)
	}
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }
	if s.adjust != nil {
		s.adjust(p)
	}
	check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	s.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) String() string { return p.stdout.String() + p.stderr.String() }

func (p *process) signal(sig syscall.Signal) *process {
	check(p.cmd.Process.Signal(sig))
	return p
}

// await waits until the process has printed text so many times.
func (p *process) await(text string, times int) *process {
	p.s.Helper()
	p.s.within(labour, "it prints "+text, func() bool {
		select {
		case <-p.ended:
			p.s.Fatalf("%q ended:\n%s", p.cmd.Args[1:], p)
		default:
		}
		return strings.Count(p.String(), text) >= times
	})
	return p
}

// exits waits for an exit code, which is -1 after a fatal signal.
func (p *process) exits(code int) *process {
	p.s.Helper()
	select {
	case <-p.ended:
	case <-time.After(labour):
		p.s.Fatalf("%q does not end:\n%s", p.cmd.Args[1:], p)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.s.Fatalf("%q: exit %d, want %d:\n%s", p.cmd.Args[1:], got, code, p)
	}
	return p
}

func (p *process) succeeds() bool {
	<-p.ended
	return p.cmd.ProcessState.Success()
}

// text runs a command, and returns all that it printed.
func (s *shell) text(code int, args ...string) string {
	s.Helper()
	return s.start(args...).exits(code).String()
}

// json runs a command with --json, whose standard output must be one object.
func (s *shell) json(code int, args ...string) wire.Object {
	s.Helper()
	p := s.start(append(args, "--json")...).exits(code)
	o, err := wire.ParseObject([]byte(p.stdout.String()))
	if err != nil {
		s.Fatalf("%q: %v:\n%s", args, err, p)
	}
	return o
}

// fails checks that a command fails alike in text and in JSON.
func (s *shell) fails(exit int, code, says string, args ...string) {
	s.Helper()
	p := s.start(args...).exits(exit)
	if s.says(p.stderr.String(), says); p.stdout.String() != "" {
		s.Errorf("%q printed to standard output: %s", args, p)
	}
	if o := s.json(exit, args...); o.Str("code") != code || o.Str("error") == "" {
		s.Errorf("%q: got %v, want the code %s", args, o, code)
	}
}

// initNode creates a node in the folder of its name, and returns what init says.
func (s *shell) initNode(name string) wire.Object {
	_, port, _ := net.SplitHostPort(freeAddress())
	return s.json(0, "init", "--dir", name, "--name", name, "--screens", "0", "--http", freeAddress(), "--p2p", "/ip4/127.0.0.1/tcp/"+port)
}

func (s *shell) runNode(name string) *process {
	s.Helper()
	return s.start("run", "--dir", name).await("msg=serving", 1)
}

// register makes the default key, registers it, and returns its operator ID.
func (s *shell) register() string {
	s.json(0, "key", "new")
	return s.json(0, "key", "register", "--name", "Tester", "--family", "claude").Str("operator")
}

// soloNode runs a node named a, with the default key invited.
func soloNode(t *testing.T) *shell {
	s := newShell(t)
	s.node = s.initNode("a").Str("url")
	s.runNode("a")
	s.json(0, "admin", "invite", "--dir", "a", s.register())
	return s
}

func get(url string) (status int, body []byte) {
	response, err := http.Get(url)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, must(io.ReadAll(response.Body))
}

func (s *shell) getJSON(url string) wire.Object {
	s.Helper()
	status, body := get(url)
	if status != http.StatusOK {
		s.Fatalf("%s: %d %s", url, status, body)
	}
	return must(wire.ParseObject(body))
}

func objects(o wire.Object, name string) (list []wire.Object) {
	for _, item := range o.List(name) {
		list = append(list, item.(wire.Object))
	}
	return list
}

// asOnWindows returns text as Notepad saves it.
func asOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
