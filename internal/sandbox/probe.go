package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// probeLimits are unlike any default, so that seeing one means that it was applied.
var probeLimits = Limits{Time: time.Minute, Memory: 200 << 20, CPUs: 1, Processes: 211, Disk: 13 << 20}

// probeScript prints what the kernel says of the sandbox that it runs in, as
// "key: value". It is never run in a bundle's image, which could lie.
const probeScript = `
say() { key=$1; shift; for f; do [ -r "$f" ] && read -r value <"$f" && echo "$key: $value"; done; }
cat /proc/self/status
echo "netns: $(readlink /proc/self/ns/net)"
echo "routes: $(grep -vc -e ^Iface -e ^lo /proc/net/route)"
say memory /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes
say pids /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max
while read -r a b _ hard _; do [ "$a $b" = "Max processes" ] && echo "nproc: $hard"; done </proc/self/limits
while read -r _ at _ options _; do echo "mount $at: ,$options,"; done </proc/self/mounts
[ -e "$(cat outside)" ] && echo "outside: visible"
echo >written && echo "end: yes"
`

// facts are what the probe printed.
type facts map[string]string

// probe runs the script, and fails unless the network and the host's files are out of reach.
func (e *Engine) probe(ctx context.Context, image *Image) (facts, error) {
	dir, err := os.MkdirTemp("", "sjnode-probe-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	workspace := filepath.Join(dir, "work")
	if err := errors.Join(os.Mkdir(workspace, 0o755), os.WriteFile(filepath.Join(workspace, "outside"), []byte(dir), 0o644)); err != nil {
		return nil, err
	}
	log := NewLog(64 << 10)
	outcome, err := e.Run(ctx, Run{Image: image, Workspace: workspace, Command: probeScript, Limits: probeLimits, Log: log})
	if err != nil {
		return nil, err
	}
	seen := facts{}
	for line := range strings.Lines(string(log.Bytes())) {
		key, value, _ := strings.Cut(line, ":")
		seen[key] = strings.TrimSpace(value)
	}
	if seen["end"] == "" {
		return nil, fmt.Errorf("a trial run ended with status %d: %.500s", outcome.Exit, log.line())
	}
	if _, err := os.Stat(filepath.Join(workspace, "written")); err != nil {
		return nil, errors.New("what a run writes does not reach its workspace; the engine must be on this machine")
	}
	network, _ := os.Readlink("/proc/self/ns/net")
	return seen, seen.isolated(network)
}

func (f facts) isolated(hostNetwork string) error {
	if f["netns"] == "" || f["netns"] == hostNetwork || f["routes"] != "0" {
		return errors.New("it does not cut a run off from the network")
	}
	if f["outside"] != "" {
		return errors.New("it does not hide the host's files from a run")
	}
	return nil
}

func (f facts) is(key string, n int64) bool { return f[key] == strconv.FormatInt(n, 10) }

func (f facts) pinned() bool {
	_, err := strconv.Atoi(f["Cpus_allowed_list"])
	return err == nil
}

// holds returns what an isolated engine confines. It takes on trust whether
// memory and processes are, since each engine has its own ways to bound them.
func (f facts) holds(memory, processes bool) map[string]bool {
	none := func(key string) bool { return f[key] != "" && strings.Trim(f[key], "0") == "" }
	return map[string]bool{
		"network": true, "files": true, "time": true, "output": true,
		"privileges": none("CapEff") && none("CapPrm") && f.is("NoNewPrivs", 1),
		"memory":     memory,
		"processes":  processes,
		"cpus":       f.pinned(),
		"disk":       strings.Contains(f["mount /"], ",ro,") && strings.Contains(f["mount /tmp"], fmt.Sprintf(",size=%dk,", probeLimits.Disk>>10)),
	}
}
