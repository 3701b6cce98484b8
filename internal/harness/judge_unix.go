//go:build unix

package harness

import (
	"os/exec"
	"syscall"
)

// stopWhole has a command that is cancelled take its children with it: a judge's model
// would otherwise go on spending.
func stopWhole(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
