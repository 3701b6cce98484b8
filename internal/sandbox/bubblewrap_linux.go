package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// bubblewrap runs the host's programs in namespaces.
//
// An ordinary user gets a user namespace. Root does not: it would still own the
// host's files there, and be exempt from the limit on processes. It makes the
// mounts and then becomes a user that owns nothing but the workspace.
type bubblewrap struct {
	program string
	engine  *Engine
	tools   toolCache
}

func openBubblewrap(ctx context.Context) (*Engine, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on PATH")
	}
	version, err := output(ctx, program, "--version")
	if err != nil {
		return nil, err
	}
	e := &Engine{Name: Bubblewrap, Version: strings.TrimPrefix(version, "bubblewrap "), memory: hostMemory(), cpus: hostCPUs()}
	e.driver = &bubblewrap{program: program, engine: e}
	seen, err := e.probe(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("%w (it needs version 0.7, prlimit and setpriv from util-linux, and leave to make namespaces)", err)
	}
	e.holds = seen.holds(false, seen.is("nproc", int64(probeLimits.Processes)) && !strings.HasPrefix(seen["Uid"], "0\t"))
	e.holds["cpus"] = e.holds["cpus"] && seccompFilter() != nil // or a run can unpin itself
	return e, nil
}

// versionScript names the interpreters that a run will find.
const versionScript = `for p in python3 Rscript julia node; do
  command -v $p >/dev/null && echo "$p ($($p --version 2>&1 | head -n 1))"
done`

func (b *bubblewrap) prepare(ctx context.Context, _, _ string, _ io.Writer) (*Image, error) {
	image := &Image{Name: "host", Source: "host", Notes: []string{
		"bubblewrap has no images, so env/ was not installed: the code ran with the host's own interpreters and libraries, whose versions may differ from those that the bundle asks for.",
	}}
	image.Notes = append(image.Notes, b.tools.get(ctx).notes...)
	empty, err := os.MkdirTemp("", "sjnode-versions-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	log := NewLog(1 << 10)
	if _, err := b.engine.Run(ctx, Run{Workspace: empty, Command: versionScript, Limits: Limits{Time: time.Minute}, Log: log}); err != nil {
		return nil, err
	}
	if versions := strings.TrimSpace(string(log.Bytes())); versions != "" {
		image.Notes = append(image.Notes, "The host has "+strings.ReplaceAll(versions, "\n", ", ")+".")
	}
	return image, nil
}

// The files that bwrap inherits, in order from descriptor 3.
const (
	fdReady   = "3" // a socket: the sandbox says that it is set up, and waits for an answer
	fdInfo    = "4"
	fdPasswd  = "5"
	fdGroup   = "6"
	fdHosts   = "7"
	fdSeccomp = "8"
)

// starter is the last of our own code in the sandbox. It tells a command that
// fails from a sandbox that did, and holds the command until it can be watched.
const starter = `{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
cd /work && echo >&` + fdReady + ` && read -r _ <&` + fdReady + ` && exec sh -c "$1" ` + fdReady + `>&-`

// etcShown is all of /etc that a run sees: what interpreters need, and no secrets.
var etcShown = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "fonts", "mime.types", "protocols", "services",
	"R", "python3*", "matplotlibrc", "java-*", "julia", "ocamlfind.conf", "ocamlfind.conf.d", "texmf",
}

// etcForNetwork is what finding hosts and checking their certificates takes.
var etcForNetwork = []string{"resolv.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "ca-certificates"}

func gpus() (devices []string) {
	for _, pattern := range []string{"/dev/nvidia*", "/dev/kfd", "/dev/dri/renderD*"} {
		names, _ := filepath.Glob(pattern)
		devices = append(devices, names...)
	}
	return devices
}

func (b *bubblewrap) arguments(j *job, tools *tools, uid int) []string {
	args := []string{
		"--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", "sandbox",
		"--die-with-parent", "--new-session", "--cap-drop", "ALL", "--info-fd", fdInfo,
	}
	add := func(more ...string) { args = append(args, more...) }
	shown := etcShown
	if j.Network {
		shown = slices.Concat(etcShown, etcForNetwork)
	} else {
		add("--unshare-net")
	}
	var become []string
	if uid == os.Geteuid() {
		add("--unshare-user")
	} else {
		add("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP")
		id := strconv.Itoa(uid)
		become = []string{systemProgram("setpriv"), "--reuid", id, "--regid", id, "--clear-groups", "--inh-caps=-all", "--bounding-set=-all", "--"}
	}
	if seccompFilter() != nil {
		add("--seccomp", fdSeccomp)
	}

	add("--proc", "/proc", "--dev", "/dev")
	if j.GPU {
		for _, device := range gpus() {
			add("--dev-bind", device, device)
		}
		add("--ro-bind", "/sys", "/sys") // where the drivers' libraries look for them
	}
	add("--perms", "1777", "--size", strconv.Itoa(shmSize), "--tmpfs", "/dev/shm", "--remount-ro", "/dev")
	add("--perms", "1777", "--size", strconv.FormatInt(j.Limits.Disk, 10), "--tmpfs", "/tmp")
	add("--bind", j.Workspace, "/work")
	made := map[string]bool{"/": true, "/tmp": true}
	show := func(name string) {
		// Left to itself, bwrap may make the folders above for their owner alone.
		for i, c := range name {
			if above := name[:i]; c == '/' && i > 0 && !made[above] {
				made[above] = true
				add("--perms", "0755", "--dir", above)
			}
		}
		add("--ro-bind", name, name)
	}
	for _, dir := range systemFolders {
		if target, err := os.Readlink(dir); err == nil {
			add("--symlink", target, dir)
		} else if exists(dir) {
			show(dir)
		}
	}
	for _, dir := range []string{"/usr/etc", "/usr/local/etc", "/usr/local/var", homeFolder()} {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && inSystem(dir) {
			add("--tmpfs", dir, "--remount-ro", dir)
		}
	}
	for _, pattern := range shown {
		names, _ := filepath.Glob("/etc/" + pattern)
		for _, name := range names {
			if exists(name) {
				show(name)
			}
		}
	}
	for _, name := range tools.shown {
		show(name)
	}
	add("--perms", "0755", "--dir", "/etc")
	add("--perms", "0644", "--ro-bind-data", fdPasswd, "/etc/passwd")
	add("--perms", "0644", "--ro-bind-data", fdGroup, "/etc/group")
	add("--perms", "0644", "--ro-bind-data", fdHosts, "/etc/hosts")
	add("--remount-ro", "/", "--chdir", "/", "--")

	add(become...)
	_, most := hardLimits()
	add(systemProgram("prlimit"), "--core=0", fmt.Sprintf("--nproc=%d", min(int64(j.Limits.Processes), most)), fmt.Sprintf("--fsize=%d", j.Limits.Disk), "--")
	return append(args, "/bin/sh", "-c", starter, "sh", j.Command)
}

// systemProgram returns a path that is the same inside the sandbox.
func systemProgram(name string) string {
	if exists("/usr/bin/" + name) {
		return "/usr/bin/" + name
	}
	return "/bin/" + name
}

// stranger returns the user that root's runs become. The limit on processes is
// by user, so each run gets its own, from a range that systemd leaves unused.
func stranger() int {
	if mapped, _ := os.ReadFile("/proc/self/uid_map"); !strings.Contains(string(mapped), "4294967295") {
		return 65534 // in a container, which has few IDs
	}
	return 0x7000_0000 + rand.IntN(1<<27)
}

func (b *bubblewrap) run(ctx context.Context, j *job) (int, error) {
	if j.GPU && len(gpus()) == 0 {
		return 0, errors.New("this machine has no GPU under /dev")
	}
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		uid = stranger()
		gid = uid
		defer reclaim(j.Workspace)
		if err := own(j.Workspace, uid, gid); err != nil {
			return 0, fmt.Errorf("giving the workspace to user %d: %w", uid, err)
		}
	}
	var ends pipes
	defer ends.close()
	ready, info := ends.pair(), ends.pair()
	ends.holding(fmt.Appendf(nil, "sandbox:x:%d:%d::/tmp:/bin/sh\n", uid, gid))
	ends.holding(fmt.Appendf(nil, "sandbox:x:%d:\n", gid))
	ends.holding([]byte("127.0.0.1 localhost sandbox\n::1 localhost\n"))
	if filter := seccompFilter(); filter != nil {
		ends.holding(filter)
	}
	if ends.err != nil {
		return 0, ends.err
	}

	tools := b.tools.get(ctx)
	said := NewLog(512)
	cmd := exec.CommandContext(ctx, b.program, b.arguments(j, tools, uid)...)
	// Not --clearenv: bwrap is the sandbox's first process, and its own environment can be read.
	cmd.Env = []string{"PATH=" + strings.Join(tools.path, ":"), "HOME=/tmp", "XDG_CACHE_HOME=/tmp/.cache", "LANG=C.UTF-8"}
	cmd.Stdout = io.MultiWriter(j.Log, said)
	cmd.Stderr, cmd.ExtraFiles, cmd.WaitDelay = cmd.Stdout, ends.theirs, cleanupTimeout
	ownGroup(cmd)

	started, ended := make(chan error), make(chan struct{})
	go func() {
		// The child inherits this thread's CPU set, and dies with this thread. It
		// is never unlocked, so it ends here and nothing else runs on it.
		runtime.LockOSThread()
		defer close(ended)
		var set unix.CPUSet
		for _, cpu := range j.cpus {
			set.Set(cpu)
		}
		_ = unix.SchedSetaffinity(0, &set) // the probe sees whether it worked
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return 0, err
	}
	ends.handOver()

	var child struct {
		PID int `json:"child-pid"`
	}
	_ = json.NewDecoder(info).Decode(&child)
	gone := func() {}
	_, err := ready.Read(make([]byte, 1))
	if err == nil {
		gone = follow(child.PID)
		j.watchInside(child.PID)
		_, err = ready.Write([]byte("\n"))
	}
	<-ended
	gone()
	if err != nil {
		return 0, errors.New(said.line())
	}
	return exitStatus(cmd.ProcessState), nil
}

// follow returns a function that kills a sandbox's first process and waits for
// it. That process ends only after all the others have, which bwrap does not wait for.
func follow(pid int) (gone func()) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil { // before Linux 5.3; it still dies with its parent
		return func() {}
	}
	return func() {
		defer unix.Close(fd)
		_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
		for {
			_, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(cleanupTimeout.Milliseconds()))
			if !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}
}

// pipes are the connections to a child, with the first error in making them.
type pipes struct {
	ours, theirs []*os.File
	err          error
}

func (p *pipes) pair() *os.File {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		p.err = errors.Join(p.err, err)
		return nil
	}
	ours := os.NewFile(uintptr(fds[0]), "bwrap")
	p.ours, p.theirs = append(p.ours, ours), append(p.theirs, os.NewFile(uintptr(fds[1]), "bwrap"))
	return ours
}

// holding adds one from which the child reads data, which must fit the kernel's buffer.
func (p *pipes) holding(data []byte) {
	ours := p.pair()
	_, err := ours.Write(data)
	p.err = errors.Join(p.err, err, ours.Close())
}

// handOver closes our copies of the child's ends, so that reads end when it does.
func (p *pipes) handOver() {
	for _, f := range p.theirs {
		f.Close()
	}
}

func (p *pipes) close() {
	p.handOver()
	for _, f := range p.ours {
		f.Close()
	}
}
