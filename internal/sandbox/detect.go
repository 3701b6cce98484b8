package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// openContainers finds the flags with which Docker or Podman works here, and
// which of its limits hold.
func openContainers(ctx context.Context, name string) (*Engine, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s is not on PATH", name)
	}
	c := &containers{name: name, program: program, uid: os.Geteuid(), gid: os.Getegid()}
	c.engine = &Engine{Name: name, driver: c}
	info, err := c.ask(ctx, "info", "--format={{json .}}")
	if err != nil {
		return nil, err
	}
	if err := c.learn([]byte(info)); err != nil {
		return nil, err
	}
	image, err := c.probeImage(ctx)
	if err != nil {
		return nil, err
	}
	seen, err := c.tryFlags(ctx, image)
	if err != nil {
		return nil, err
	}
	c.mounts = nil
	// An engine that cannot apply a limit may only warn.
	c.cgroups = cgroups{
		memory: c.cgroups.memory && seen.is("memory", probeLimits.Memory),
		pids:   c.cgroups.pids && seen.is("pids", int64(probeLimits.Processes)),
		cpus:   c.cgroups.cpus && seen.pinned(),
	}
	// The limit on a user's processes stands in for the cgroup, except for root.
	c.engine.holds = seen.holds(c.cgroups.memory || c.seen.Load(), c.cgroups.pids || c.uid > 0)
	return c.engine, nil
}

// learn reads what the engine says of itself.
func (c *containers) learn(text []byte) error {
	var info struct {
		// Docker's.
		ServerVersion, KernelVersion, OSType string
		MemTotal                             int64
		NCPU                                 int
		MemoryLimit, PidsLimit, CPUSet       bool
		SecurityOptions, ServerErrors        []string
		// Podman's.
		Version struct{ Version string }
		Host    struct {
			Kernel, CgroupVersion string
			MemTotal              int64
			CPUs                  int
			CgroupControllers     []string
			ServiceIsRemote       bool
			Security              struct{ Rootless, SELinuxEnabled bool }
		}
	}
	if err := json.Unmarshal(text, &info); err != nil {
		return fmt.Errorf("its description of itself cannot be read: %w", err)
	}
	e, host := c.engine, info.Host
	switch {
	case len(info.ServerErrors) > 0:
		return errors.New(strings.Join(info.ServerErrors, "; "))
	case c.name == Docker && info.OSType != "linux":
		return errors.New("it is not a Docker engine for Linux containers")
	case c.name == Docker:
		c.rootless = slices.Contains(info.SecurityOptions, "name=rootless")
		c.selinux = slices.Contains(info.SecurityOptions, "name=selinux")
		c.cgroups = cgroups{info.MemoryLimit, info.PidsLimit, info.CPUSet}
	default:
		c.rootless, c.selinux = host.Security.Rootless, host.Security.SELinuxEnabled
		if has := func(name string) bool { return slices.Contains(host.CgroupControllers, name) }; !c.rootless || host.CgroupVersion != "v1" {
			c.cgroups = cgroups{has("memory"), has("pids"), has("cpuset")}
		}
	}
	e.Version, e.memory = cmp.Or(info.ServerVersion, info.Version.Version), cmp.Or(info.MemTotal, host.MemTotal)
	e.cpus = upTo(cmp.Or(info.NCPU, host.CPUs))
	c.local = hostKernel() != "" && hostKernel() == cmp.Or(info.KernelVersion, host.Kernel) && !host.ServiceIsRemote
	if c.local && c.name == Podman { // it runs as our child, within our limits
		e.cpus = hostCPUs()
		c.files, c.procs = hardLimits()
	}
	return nil
}

// tryFlags probes with the engine's defaults, then with Podman's other runtimes
// (crun refuses hybrid cgroups), then without cgroups. It keeps the first that works.
func (c *containers) tryFlags(ctx context.Context, image *Image) (facts, error) {
	runtimes := [][]string{nil}
	for _, runtime := range []string{"runc", "crun"} {
		if _, err := exec.LookPath(runtime); err == nil && c.name == Podman && c.local {
			runtimes = append(runtimes, []string{"--runtime=" + runtime})
		}
	}
	var first error
	for _, c.cgroups = range slices.Compact([]cgroups{c.cgroups, {}}) {
		for _, c.global = range runtimes {
			seen, err := c.engine.probe(ctx, image)
			if err == nil {
				return seen, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, first
}

// probeImage returns an image that can be believed. Beside a local engine it is
// an empty one that borrows the host's programs, which needs no network.
func (c *containers) probeImage(ctx context.Context) (*Image, error) {
	if !c.local {
		return c.prepare(ctx, "", "busybox", io.Discard)
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, dir := range slices.Concat(systemFolders, []string{"/tmp", "/work"}) {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: dir[1:], Mode: 0o755}
		if target, err := os.Readlink(dir); err == nil && slices.Contains(systemFolders, dir) {
			header.Typeflag, header.Linkname = tar.TypeSymlink, target
		} else if exists(dir) && slices.Contains(systemFolders, dir) {
			c.mounts = append(c.mounts, "--volume="+dir+":"+dir+":ro")
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	c.mounts = append(c.mounts, "--env=PATH=/usr/bin:/bin")
	name := fmt.Sprintf("localhost/sjnode-probe:%.8x", sha256.Sum256(layer.Bytes()))
	if _, err := c.ask(ctx, "image", "inspect", name); err != nil {
		said := NewLog(512)
		cmd := c.command(ctx, said, "import", "-", name)
		cmd.Stdin = &layer
		if err := cmd.Run(); err != nil {
			return nil, fmt.Errorf("it cannot import an image (%w): %s", err, said.line())
		}
	}
	return &Image{Name: name}, nil
}
