//go:build !unix

package harness

import "os/exec"

func stopWhole(*exec.Cmd) {}
