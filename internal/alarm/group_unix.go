//go:build unix

package alarm

import (
	"os/exec"
	"syscall"
)

// cancelAsGroup ends a command's children with it. A script that hangs in one would otherwise
// leave another behind at each try.
func cancelAsGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
