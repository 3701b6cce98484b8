//go:build !linux

package buckettest

import "os/exec"

func dieWithParent(*exec.Cmd) {}
