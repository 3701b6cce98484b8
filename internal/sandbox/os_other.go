//go:build !unix

package sandbox

import (
	"io/fs"
	"os"
	"os/exec"
)

const nonblock = 0

func ownGroup(cmd *exec.Cmd) { cmd.Cancel = func() error { return cmd.Process.Kill() } }

func exitStatus(state *os.ProcessState) int { return state.ExitCode() }

func allocated(info fs.FileInfo) int64 { return info.Size() }
