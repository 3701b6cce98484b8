// Package local is the socket by which a node's administrator reaches it. Whoever
// can open the socket is trusted, so it lives where only the node's user can.
package local

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/sjnode/sjnode/internal/durable"
)

// URL is the base of requests made through [Client].
const URL = "http://local"

const (
	folder  = "run"
	socket  = "admin.sock"
	pointer = "admin.path" // holds the socket's path when that is elsewhere
	// maxPath is the longest socket path that every system takes.
	maxPath = 100
)

type listener struct {
	net.Listener
	cleanup []string
}

func (l listener) Close() error {
	err := l.Listener.Close()
	for _, path := range l.cleanup {
		_ = os.Remove(path)
	}
	return err
}

// Listen opens the socket of a data directory, which the caller has locked.
func Listen(dir string) (net.Listener, error) {
	dir, err := filepath.Abs(filepath.Join(dir, folder))
	if err == nil {
		err = errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)) // what a killed node left
	}
	if err != nil {
		return nil, err
	}
	path, cleanup := filepath.Join(dir, socket), []string(nil)
	if len(path) > maxPath {
		short, err := os.MkdirTemp("", "sjnode")
		if err != nil {
			return nil, err
		}
		path, cleanup = filepath.Join(short, socket), []string{short, filepath.Join(dir, pointer)}
		if err := durable.Replace(filepath.Join(dir, pointer), []byte(path), 0o600); err != nil {
			return nil, err
		}
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	return listener{l, cleanup}, nil
}

// Absent says why a node's socket cannot be reached.
type Absent string

func (a Absent) Error() string { return string(a) }

// Denied reports whether this user may not even ask if a node runs in dir.
func Denied(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, folder, socket))
	return errors.Is(err, os.ErrPermission)
}

// Settings is the file that marks a directory as a node's.
const Settings = "node.toml"

func isNode(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, Settings))
	return !errors.Is(err, os.ErrNotExist)
}

// RunCommand returns the shell command that starts the node in a directory.
func RunCommand(dir string) string { return "sjnode run --dir " + Word(dir) }

// Word quotes a path for a shell, if it needs that.
func Word(path string) string {
	if strings.ContainsAny(path, " \t\n'\"$`&|;<>()[]{}*?!#~") {
		return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return path
}

// Client returns an HTTP client of the node that runs in a data directory.
func Client(dir string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			path := filepath.Join(dir, folder, socket)
			if elsewhere, err := os.ReadFile(filepath.Join(dir, folder, pointer)); err == nil {
				path = string(elsewhere)
			} else if absolute, err := filepath.Abs(path); err == nil {
				path = absolute
			}
			conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
			switch {
			case errors.Is(err, os.ErrPermission):
				return nil, Absent(fmt.Sprintf("the node in %s is another user's; run this as that user", dir))
			case err != nil && !isNode(dir):
				return nil, Absent(fmt.Sprintf(`no node is running in %s, which is not a node's directory: it has no %s; give the right --dir, create a node with "sjnode init", or bring a lost one back with "sjnode restore"`, dir, Settings))
			case err != nil:
				return nil, Absent(fmt.Sprintf("no node is running in %s; start it with: %s", dir, RunCommand(dir)))
			}
			return conn, nil
		},
	}}
}

// Post sends JSON to the node that runs in a data directory. It sets no time limit.
func Post(ctx context.Context, dir, path string, body any) (*http.Response, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, URL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := Client(dir).Do(request)
	return response, errors.Unwrap(err) // the URL would only confuse
}
