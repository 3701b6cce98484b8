package alarm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A Webhook is posted each event as JSON. Its URL is often a secret, so no error has it.
type Webhook struct{ URL string }

// Check returns what is wrong with the URL, if anything.
func (w Webhook) Check() error {
	if u, err := url.Parse(w.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(`it is not a URL; write one such as "https://alerts.example.org/hook"`)
	} else if strings.Contains(w.URL, " ") { // which would be sent as part of the path
		return errors.New("it has a space; write the URL alone, with no comment")
	}
	return nil
}

// Name returns "webhook".
func (Webhook) Name() string { return "webhook" }

// A redirect would turn the POST into a GET, whose success would hide the loss.
var hookClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Tell succeeds on any 2xx status.
func (w Webhook) Tell(ctx context.Context, e Event) error {
	body, _ := json.Marshal(e)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return w.Check()
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := hookClient.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// A Command is a program and its arguments, run in Dir with no shell. It gets the event
// as JSON on its standard input, and in variables.
type Command struct {
	Args []string
	Dir  string
	// Withheld names the variables that it does not inherit.
	Withheld []string
}

// Name returns "command".
func (Command) Name() string { return "command" }

// Tell succeeds if the program exits 0.
func (c Command) Tell(ctx context.Context, e Event) error {
	body, _ := json.Marshal(e)
	cmd, output := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...), new(beginning)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, bytes.NewReader(append(body, '\n')), output, output
	cmd.WaitDelay = time.Second // a child that it leaves running may keep the pipes open
	cancelAsGroup(cmd)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(c.Withheld, name)
	})
	cmd.Env = append(inherited, "ALARM_STATE="+e.State, "ALARM_NODE="+e.Node, "ALARM_KIND="+string(e.Kind), "ALARM_SUBJECT="+e.Subject, "ALARM_MESSAGE="+e.Message)
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case len(*output) > 0:
		return fmt.Errorf("%s: %w: %q", c.Args[0], err, bytes.TrimSpace(*output))
	default:
		return fmt.Errorf("%s: %w", c.Args[0], err)
	}
}

// beginning keeps the start of what is written to it.
type beginning []byte

func (b *beginning) Write(p []byte) (int, error) {
	const most = 512
	*b = append(*b, p[:min(len(p), most-len(*b))]...)
	return len(p), nil
}
