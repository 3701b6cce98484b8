package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

const maxJudgment = 4 << 20

// CommandJudge returns a judge that runs its user's shell command, which prints a
// [Judgment] as JSON. Nothing of a job goes into the command's text: it finds the folder
// in $SJ_JOB_DIR, and the kind in $SJ_JOB_KIND.
func CommandJudge(command string, stderr io.Writer) func(context.Context, *Folder) (*Judgment, error) {
	return func(ctx context.Context, f *Folder) (*Judgment, error) {
		dir, err := filepath.Abs(f.Dir)
		if err != nil {
			return nil, err
		}
		output := &limited{room: maxJudgment}
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "SJ_JOB_DIR="+dir, "SJ_JOB_KIND="+f.Job.Kind), output, stderr, time.Second
		stopWhole(cmd)
		if err := cmd.Run(); output.room == 0 {
			return nil, fmt.Errorf("the judge printed over %d bytes", maxJudgment)
		} else if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil, errors.New("the judge did not answer by the job's deadline")
		} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) { // which is a success that left a process behind
			return nil, fmt.Errorf("the judge failed: %w", err)
		}
		// Strictly, so that a misspelt or repeated member is never taken for silence.
		o, err := wire.ParseObject(output.text.Bytes())
		j := new(Judgment)
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(wire.Canonical(o)))
			decoder.DisallowUnknownFields()
			err = decoder.Decode(j)
		}
		if err != nil {
			return nil, fmt.Errorf("the judge must print one JSON object, and nothing else: %s", wire.Printable(err.Error()))
		}
		return j, nil
	}
}
