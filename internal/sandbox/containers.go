package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sjnode/sjnode/internal/wake"
)

// containers drives Docker or Podman through its command. The fields are fixed
// once the probe has passed.
type containers struct {
	name, program string
	engine        *Engine
	global        []string // flags before the subcommand
	uid, gid      int      // negative on Windows
	rootless      bool
	local         bool // the engine shares this kernel, so its processes can be watched
	selinux       bool
	cgroups       cgroups
	files, procs  int64    // the host's hard limits, or 0 where they do not apply
	mounts        []string // flags that lend the probe the host's programs
}

// cgroups are the limits that the engine can have the kernel enforce.
type cgroups struct{ memory, pids, cpus bool }

// imageName matches a reference to an image. None can be taken for a flag.
var imageName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._/:@-]{0,511}$`)

func checkImageName(name string) error {
	if !imageName.MatchString(name) {
		return fmt.Errorf("%q is not the name of an image: give one such as python:3.12-slim", name)
	}
	return nil
}

func (c *containers) ask(ctx context.Context, args ...string) (string, error) {
	return output(ctx, c.program, slices.Concat(c.global, args)...)
}

func (c *containers) command(ctx context.Context, log io.Writer, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program, slices.Concat(c.global, args)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = log, log, cleanupTimeout
	ownGroup(cmd)
	return cmd
}

// ulimits returns flags for limits that the host can grant. Podman's defaults
// are above those of some hosts, and then no container starts.
func (c *containers) ulimits(processes int64) []string {
	var args []string
	if c.files > 0 {
		args = append(args, fmt.Sprintf("--ulimit=nofile=%d:%[1]d", c.files))
		processes = min(cmp.Or(processes, c.procs), c.procs)
	}
	if processes > 0 {
		args = append(args, fmt.Sprintf("--ulimit=nproc=%d:%[1]d", processes))
	}
	return args
}

// arguments returns the subcommand that runs a job. All that a bundle has a say
// in comes after "--", or is the value of a flag, joined to it by "=".
func (c *containers) arguments(j *job, container, pidFile string) ([]string, error) {
	if j.Image == nil {
		return nil, errors.New("the run names no image: get one from Prepare")
	}
	image := cmp.Or(j.Image.ID, j.Image.Name)
	if err := checkImageName(image); err != nil {
		return nil, err
	}
	if strings.Contains(j.Workspace[len(filepath.VolumeName(j.Workspace)):], ":") {
		return nil, fmt.Errorf("a folder with a colon in its path cannot be mounted: move %s", j.Workspace)
	}
	volume := "--volume=" + j.Workspace + ":/work"
	if c.selinux {
		volume += ":Z"
	}
	l := j.Limits
	args := []string{
		"run", "--name=" + container, "--label=" + workspaceLabel(j.Workspace), "--pull=never", "--log-driver=none", "--no-healthcheck", "--init",
		"--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only",
		volume, "--workdir=/work", fmt.Sprintf("--tmpfs=/tmp:rw,exec,nosuid,nodev,mode=1777,size=%d", l.Disk),
		"--env=XDG_CACHE_HOME=/tmp/.cache",
		"--ulimit=core=0:0", fmt.Sprintf("--ulimit=fsize=%d:%[1]d", l.Disk),
	}
	add := func(more ...string) { args = append(args, more...) }
	if j.Network { // the engine's default
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--network=none" })
	}
	if j.GPU {
		add(map[string]string{Docker: "--gpus=all", Podman: "--device=nvidia.com/gpu=all"}[c.name])
	}
	if !j.asImageUser {
		add("--env=HOME=" + cmp.Or(j.Image.Home, "/tmp"))
		if c.rootless {
			add("--user=0:0") // which the engine maps to the invoking user
		} else if c.uid >= 0 {
			add(fmt.Sprintf("--user=%d:%d", c.uid, c.gid))
		}
	}
	if c.cgroups.memory {
		add(fmt.Sprintf("--memory=%d", l.Memory), fmt.Sprintf("--memory-swap=%d", l.Memory))
	}
	if c.cgroups.cpus {
		add("--cpuset-cpus=" + strings.ReplaceAll(strings.Trim(fmt.Sprint(j.cpus), "[]"), " ", ","))
	}
	if c.cgroups.pids {
		add(fmt.Sprintf("--pids-limit=%d", l.Processes))
		add(c.ulimits(0)...)
	} else {
		add(c.ulimits(int64(l.Processes))...)
	}
	if c.name == Podman {
		// The timeout is for when this process is killed and cannot stop the run.
		add("--read-only-tmpfs=false", "--image-volume=ignore", "--http-proxy=false", "--systemd=false",
			fmt.Sprintf("--timeout=%d", (l.Time/time.Second)+60))
		if c.local {
			add("--pidfile=" + pidFile)
		}
	} else {
		// Docker passes on the user's proxy settings, which can hold passwords.
		for _, name := range []string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"} {
			add("--env="+name+"=", "--env="+strings.ToUpper(name)+"=")
		}
	}
	add(c.mounts...)
	return append(args, "--", image, "sh", "-c", j.Command), nil
}

func (c *containers) run(ctx context.Context, j *job) (int, error) {
	dir, err := os.MkdirTemp("", "sjnode-run-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	container, pidFile := "sjnode-"+strings.ToLower(rand.Text()), filepath.Join(dir, "pid")
	args, err := c.arguments(j, container, pidFile)
	if err != nil {
		return 0, err
	}
	if c.uid == 0 && !c.rootless {
		defer reclaim(j.Workspace)
	}

	// Killing the client would leave the container running, and one that is still
	// being made cannot be killed. So kill it until its client ends.
	after := context.WithoutCancel(ctx)
	client, abandon := context.WithCancel(after)
	defer abandon()
	said := NewLog(512)
	cmd := c.command(client, io.MultiWriter(j.Log, said), args...)
	cmd.Dir = dir // Podman leaves a file here when memory runs out
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var group sync.WaitGroup
	group.Go(func() { c.reveal(client, j, container, pidFile) })
	group.Go(func() {
		select {
		case <-client.Done():
			return
		case <-ctx.Done():
		}
		defer time.AfterFunc(cleanupTimeout, abandon).Stop()
		for ok := true; ok; ok = wake.Sleep(client, 250*time.Millisecond, nil) {
			_, _ = c.ask(after, "kill", container)
		}
	})
	_ = cmd.Wait()
	abandon()
	group.Wait()
	defer c.remove(after, container, j.Log)

	exit := exitStatus(cmd.ProcessState)
	if exit == 0 || ctx.Err() != nil {
		return exit, nil
	}
	// The engine's own failures have statuses that a command can end with too.
	state, _ := c.ask(after, "container", "inspect", "--format={{.State.Status}} {{.State.OOMKilled}}", container)
	status, outOfMemory, _ := strings.Cut(state, " ")
	if status != "exited" && status != "stopped" {
		return 0, errors.New(said.line())
	}
	// Engines miss some kills, such as that of a child, which its shell reports.
	if outOfMemory == "true" || (exit == exitKilled && c.cgroups.memory) {
		j.stop(exceeded("memory"))
	}
	return exit, nil
}

func (c *containers) remove(ctx context.Context, container string, log io.Writer) {
	if _, err := c.ask(ctx, "rm", "--force", "--volumes", container); err != nil && !strings.Contains(strings.ToLower(err.Error()), "no such container") {
		fmt.Fprintf(log, "\nsandbox: remove the container %s by hand: %v\n", container, err)
	}
}

// reveal shows the container to the watchdog as soon as it has started.
func (c *containers) reveal(ctx context.Context, j *job, container, pidFile string) {
	if !c.local || (c.uid != 0 && !c.rootless) { // root's processes are closed to other users
		return
	}
	for wake.Sleep(ctx, memoryInterval/2, nil) {
		text, _ := os.ReadFile(pidFile)
		if c.name == Docker {
			pid, _ := c.ask(ctx, "container", "inspect", "--format={{.State.Pid}}", container)
			text = []byte(pid)
		}
		// Docker names the process only once it is ready, and is too dear to keep asking.
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 0 && (j.watchInside(pid) || c.name == Docker) {
			return
		}
	}
}
