//go:build linux

package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Root and other users are confined by different means, so root runs the tests again as nobody.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already ran as one")
	}
	const nobody = 65534
	// Not under TempDir, which is closed to others, and too long a path for Podman's sockets.
	home, err := os.MkdirTemp("", "sj-")
	must(t, err)
	defer os.RemoveAll(home)
	must(t, os.Chown(home, nobody, nobody))
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(home, "test"), self, 0o755))
	defer func() { // rootless Podman keeps its namespace alive with a process
		text, _ := os.ReadFile(filepath.Join(home, "libpod/tmp/pause.pid"))
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 1 {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}()

	cmd := exec.CommandContext(t.Context(), "./test", "-test.v", "-test.timeout=8m")
	cmd.Dir = home
	cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + home, "TMPDIR=" + home, "XDG_RUNTIME_DIR=" + home, "CI=" + os.Getenv("CI")}
	cmd.Env = append(cmd.Env, "STORAGE_DRIVER=overlay") // the default copies the image for each run
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	must(t, err)
}
