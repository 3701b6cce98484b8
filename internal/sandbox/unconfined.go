package sandbox

import (
	"context"
	"io"
	"os/exec"
	"runtime"
	"time"
)

// Unconfined returns an engine that isolates nothing: it runs commands on the
// host, as the user. It is for code that ships with this program, never for a
// bundle of someone else's, and Find does not return it.
func Unconfined() *Engine {
	return &Engine{
		Name: unconfined, Version: runtime.GOOS, driver: direct{}, memory: hostMemory(), cpus: hostCPUs(),
		holds: map[string]bool{
			"time": true, "output": true,
			"network": false, "files": false, "privileges": false, "memory": false, "processes": false, "cpus": false, "disk": false,
		},
	}
}

type direct struct{}

func (direct) prepare(context.Context, string, string, io.Writer) (*Image, error) {
	return &Image{Name: "host", Source: "host", Notes: []string{
		"There was no sandbox: the code ran directly on the host, with the host's interpreters, and env/ was not installed.",
	}}, nil
}

func (direct) run(ctx context.Context, j *job) (int, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", j.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = j.Workspace, j.Log, j.Log
	cmd.WaitDelay = time.Second // for output from what it left in the background
	ownGroup(cmd)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	_ = cmd.Cancel() // the rest of its group, if there is any
	return exitStatus(cmd.ProcessState), nil
}
