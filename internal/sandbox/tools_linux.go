package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// interpreters are the programs that are looked for outside the system's folders.
var interpreters = []string{"python3", "python", "Rscript", "julia", "node", "lean", "rocq", "coqc"}

// installed are the parts of an installation that a run sees. The rest, such as
// etc/ or the project around a virtual environment, may hold secrets.
var installed = []string{"bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"}

// tools is what bubblewrap shows of the host, beyond the system's folders.
type tools struct {
	path  []string // the run's PATH, in the order of the host's
	shown []string // mounted read-only, each at its own path
	notes []string
}

// A toolCache keeps the tools for one value of PATH, since asking a version manager is slow.
type toolCache struct {
	mu    sync.Mutex
	path  string
	tools *tools
}

func (c *toolCache) get(ctx context.Context) *tools {
	c.mu.Lock()
	defer c.mu.Unlock()
	if path := os.Getenv("PATH"); c.tools == nil || c.path != path {
		t := findTools(ctx, path)
		if ctx.Err() != nil {
			return t
		}
		c.path, c.tools = path, t
	}
	return c.tools
}

func findTools(ctx context.Context, path string) *tools {
	t := &tools{}
	found := map[string]bool{}
	for _, dir := range append(filepath.SplitList(path), "/usr/local/bin", "/usr/bin", "/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		for _, name := range interpreters {
			if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !found[name] {
				if found[name] = t.add(behindShim(ctx, program)); !found[name] {
					t.notes = append(t.notes, fmt.Sprintf("A %s on the host's PATH was hidden, since it is not in an installation of its own.", name))
				}
			}
		}
		if inSystem(dir) {
			t.path = appendNew(t.path, dir)
		}
	}
	return t
}

// add shows the installation that a program belongs to, if it can be told apart
// from the user's other files.
func (t *tools) add(program string) bool {
	file, err := filepath.EvalSymlinks(program)
	if err != nil {
		return false
	}
	bin := filepath.Dir(file)
	if !inSystem(file) && !t.show(bin) {
		return false
	}
	// Python finds a virtual environment by the path that it was called by.
	if called := filepath.Dir(program); exists(filepath.Join(called, "..", "pyvenv.cfg")) && t.show(called) {
		bin = called
	} else if inSystem(program) && inSystem(file) {
		return true
	}
	t.path = appendNew(t.path, bin)
	return true
}

func (t *tools) show(bin string) bool {
	prefix, home := filepath.Dir(bin), homeFolder()
	if filepath.Base(bin) != "bin" || !exists(filepath.Join(prefix, "lib")) ||
		within(home, prefix) || filepath.Base(prefix) == ".local" ||
		within(prefix, "/work") { // the workspace goes there
		return false
	}
	for _, part := range installed {
		// A link is shown as what it leads to, so that has to be inside too.
		name := filepath.Join(prefix, part)
		if target, err := filepath.EvalSymlinks(name); err == nil && within(target, resolved(prefix)) {
			t.shown = appendNew(t.shown, name)
		}
	}
	return true
}

// behindShim returns the program that a version manager's stand-in would run.
// The stand-in itself needs the user's home.
func behindShim(ctx context.Context, program string) string {
	dir, name := filepath.Split(program)
	manager := filepath.Join(dir, "elan")
	if filepath.Base(dir) == "shims" { // as in ~/.pyenv/shims, and likewise for asdf, mise and nodenv
		root := filepath.Join(dir, "..")
		tool := strings.TrimPrefix(filepath.Base(root), ".")
		if manager = filepath.Join(root, "bin", tool); !exists(manager) {
			manager = tool
		}
	} else if name != "lean" || !exists(manager) {
		return program
	}
	// This runs in /, where no bundle's .python-version or lean-toolchain has a say.
	if chosen, err := output(ctx, manager, "which", name); err == nil && filepath.IsAbs(chosen) {
		return chosen
	}
	return program
}

func homeFolder() string {
	home, _ := os.UserHomeDir()
	return resolved(home)
}

func resolved(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	return name
}

func inSystem(name string) bool {
	return slices.ContainsFunc(systemFolders, func(dir string) bool { return within(name, dir) })
}

func within(name, dir string) bool {
	return strings.HasPrefix(filepath.Clean(name)+"/", strings.TrimSuffix(dir, "/")+"/")
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
