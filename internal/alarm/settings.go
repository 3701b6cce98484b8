package alarm

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// CheckSettings returns what is wrong with the keys of an [alarms] table, without opening anything.
func CheckSettings(webhookFile string, command []string) (found []error) {
	if strings.Contains(webhookFile, "://") { // a secret, which the error of opening it would log
		found = append(found, errors.New("alarms.webhook_file is a URL; put that in a file, and write the file's name"))
	}
	if len(command) > 0 && command[0] == "" {
		found = append(found, errors.New(`alarms.command names no program; write one with its arguments, such as ["/usr/local/bin/page", "--urgent"]`))
	}
	return found
}

// Receivers returns whom an [alarms] table names. Its paths start at dir, and read returns a file's trimmed text.
// The command does not inherit the withheld variables.
func Receivers(dir, webhookFile string, command []string, read func(path string) (string, error), withheld ...string) (all []Receiver, err error) {
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if webhookFile != "" {
		var hook Webhook
		if hook.URL, err = read(within(webhookFile)); err != nil {
			return nil, fmt.Errorf("alarms.webhook_file, which names a file that holds the URL: %w", err)
		}
		if err := hook.Check(); err != nil {
			return nil, fmt.Errorf("alarms.webhook_file: %s: %w", webhookFile, err)
		}
		all = append(all, hook)
	}
	if len(command) > 0 {
		program := command[0]
		if filepath.Base(program) != program {
			if program, err = filepath.Abs(within(program)); err != nil {
				return nil, err
			}
		}
		if program, err = exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("alarms.command: %w; write the program, and then each argument, as an item of its own", err)
		}
		all = append(all, Command{Args: append([]string{program}, command[1:]...), Dir: dir, Withheld: withheld})
	}
	return all, nil
}

// Send tells a receiver of one event, once. It is for a command that ends too soon for a [Board]'s retries.
func Send(ctx context.Context, r Receiver, from, state string, a Alarm) error {
	a.Subject, a.Message = line(a.Subject), line(a.Message)
	return tell(ctx, r, (&Board{node: from}).event(state, a))
}
