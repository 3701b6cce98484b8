// Package sandboxtest gives tests real sandboxes, with no image registry.
package sandboxtest

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/internal/sandbox"
)

// Engine returns the named engine and an image to pass as the override, which
// has sh, the usual utilities and the system's python3. For bubblewrap the image
// is "". Without the engine the test is skipped, or fails under CI=true.
func Engine(t testing.TB, name string) (*sandbox.Engine, string) {
	t.Helper()
	engine, err := sandbox.Find(t.Context(), name)
	if err != nil {
		Missing(t, "%s is needed: %v", name, err)
	}
	if !engine.HasImages() {
		return engine, ""
	}
	return engine, Image(t, engine, "/usr/bin/python3", "/usr/lib/python3.*")
}

// Missing skips a test for want of a program, or fails it under CI=true.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

var utilities = strings.Fields(`sh bash env cat cp mv rm ln ls mkdir rmdir mkfifo chmod touch head tail tr cut sort uniq wc seq
	sleep yes dd id nproc readlink dirname basename date tee test true false printf sha256sum grep sed awk`)

// imported holds the names of the images that are known to be there.
var imported sync.Map

// Image returns a local image that has the usual utilities and the host's files
// that match the patterns, with their libraries. It is imported once on a machine.
func Image(t testing.TB, engine *sandbox.Engine, patterns ...string) string {
	t.Helper()
	var wanted []string
	for _, name := range utilities {
		for _, dir := range []string{"/bin/", "/usr/bin/"} {
			if _, err := os.Stat(dir + name); err == nil {
				wanted = append(wanted, dir+name)
			}
		}
	}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		if len(matches) == 0 {
			Missing(t, "%s is needed for the test image", pattern)
		}
		wanted = append(wanted, matches...)
	}
	sum := sha256.New()
	for _, name := range wanted {
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			fmt.Fprint(sum, info.Size(), info.ModTime().Unix())
		}
		fmt.Fprintln(sum, name)
	}
	image := fmt.Sprintf("localhost/sjnode-test:%.8x", sum.Sum(nil))
	if _, ok := imported.Load(engine.Name + image); ok {
		return image
	}

	// Test binaries run side by side.
	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("sjnode-test-image-%d.lock", os.Geteuid())))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if exec.CommandContext(t.Context(), engine.Name, "image", "inspect", image).Run() != nil {
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(pack(w, wanted)) }()
		cmd := exec.CommandContext(t.Context(), engine.Name, "import", "--change=ENV PATH=/usr/bin:/bin", "-", image)
		cmd.Stdin = r
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("importing %s: %v\n%s", image, err, out)
		}
	}
	imported.Store(engine.Name+image, true)
	return image
}

// A tree is a set of the host's paths, none of which passes through a link.
type tree map[string]bool

// add adds a path, the folders above it, and each link on the way with its target.
// It returns where the path leads.
func (tr tree) add(name string) string {
	if name == "/" {
		return name
	}
	name = filepath.Join(tr.add(filepath.Dir(name)), filepath.Base(name))
	if _, err := os.Stat(name); err != nil {
		return name
	}
	tr[name] = true
	target, err := os.Readlink(name)
	if err != nil {
		return name
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(name), target)
	}
	return tr.add(target)
}

var library = regexp.MustCompile(`(/\S+) \(0x`)

func pack(to io.Writer, wanted []string) error {
	tr := tree{}
	var programs []string
	for _, name := range wanted {
		err := filepath.WalkDir(tr.add(name), func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() && (entry.Name() == "test" || strings.HasPrefix(entry.Name(), "config-")) {
				return fs.SkipDir // most of Python's bulk
			}
			if tr.add(name); strings.Contains(name, "bin/") || strings.HasSuffix(name, ".so") {
				programs = append(programs, name)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// It fails if any is a script, and still lists the rest.
	needed, _ := exec.Command("ldd", programs...).Output()
	for _, match := range library.FindAllSubmatch(needed, -1) {
		tr.add(string(match[1]))
	}
	w := tar.NewWriter(to)
	for _, name := range slices.Sorted(maps.Keys(tr)) {
		if err := packOne(w, name); err != nil {
			return err
		}
	}
	return errors.Join(w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}), w.Close())
}

func packOne(w *tar.Writer, name string) error {
	info, err := os.Lstat(name)
	if err != nil {
		return err
	}
	target, _ := os.Readlink(name)
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name, header.Uid, header.Gid = name[1:], 0, 0
	if err := w.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}

// PathWith returns a PATH that has a proof checker.
func PathWith(t testing.TB, program string) string {
	t.Helper()
	tools := os.Getenv("SJ_TOOLS")
	if cache, err := os.UserCacheDir(); tools == "" && err == nil {
		tools = filepath.Join(cache, "sjnode-ci")
	}
	own := filepath.Join(tools, "lean", "bin")
	_, installed := exec.LookPath(filepath.Join(own, program))
	if _, err := exec.LookPath(program); err != nil && installed != nil {
		Missing(t, "%s is needed, on PATH or in $SJ_TOOLS/lean/bin; .ci/run installs it", program)
	}
	return os.Getenv("PATH") + string(os.PathListSeparator) + own
}
