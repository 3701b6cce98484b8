package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// systemFolders hold the host's programs and libraries. Some may be links into /usr.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"}

// shmSize is the size of /dev/shm, which is the engines' default.
const shmSize = 64 << 20

// queryTimeout bounds asking a program on the host a question.
const queryTimeout = time.Minute

// output returns what a program on the host prints, or its complaint as the error.
func output(ctx context.Context, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	stdout, stderr := NewLog(1<<20), NewLog(512)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", stdout, stderr, time.Second
	ownGroup(cmd)
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", filepath.Base(program), err, stderr.line())
	}
	return strings.TrimSpace(string(stdout.Bytes())), nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// reclaim gives a workspace back to root after a run. It fails only for folders
// nested so deep that nothing reads them.
func reclaim(workspace string) { _ = own(workspace, 0, os.Getegid()) }
