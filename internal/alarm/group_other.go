//go:build !unix

package alarm

import "os/exec"

func cancelAsGroup(*exec.Cmd) {}
