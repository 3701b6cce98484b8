// Package roster adds and retires members in a node's federation file. It changes only
// the lines that it must, and writes nothing that the node would refuse.
package roster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/conf"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/node"
)

const (
	lockWait  = 10 * time.Second
	lockRetry = 20 * time.Millisecond
)

// A Refusal is a mistake in a file or a request. Nothing has been changed.
type Refusal struct{ error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// judged makes a refusal of any error but a failure to read.
func judged(err error) error {
	if err == nil || errors.As(err, new(*fs.PathError)) {
		return err
	}
	return Refusal{err}
}

// Load reads a node's federation file, and checks it as the node would.
func Load(s *node.Setup) (*federation.Config, error) {
	c, err := federation.Load(s.File("federation"))
	if err == nil {
		err = s.Accepts(*c)
	}
	return c, judged(err)
}

// A draft is the file's text, with what it must mean. An edit changes both, and the
// text is written only if reading it gives that meaning.
type draft struct {
	path string
	text document
	want *federation.Config
}

// edit runs change on the node's federation file, and reports whether that altered it.
func edit(ctx context.Context, s *node.Setup, dryRun bool, change func(*draft) error) (changed bool, err error) {
	// The target of a link is replaced, and not the link.
	path, err := filepath.EvalSymlinks(s.File("federation"))
	if err != nil {
		return false, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if !dryRun {
		unlock, err := lock(ctx, path, info)
		if err != nil {
			return false, err
		}
		defer unlock()
	}
	d := &draft{path: s.File("federation")}
	if d.want, err = federation.Load(d.path); err != nil {
		return false, judged(err)
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	after, marked := bytes.CutPrefix(before, byteOrderMark)
	d.text = document(after)
	if err := change(d); err != nil {
		return false, err
	}
	if err := d.verify(s); err != nil {
		return false, err
	}
	if after = []byte(d.text); marked {
		after = slices.Concat(byteOrderMark, after)
	}
	if changed = !bytes.Equal(before, after); !changed || dryRun {
		return changed, nil
	}
	if err := durable.Replace(path, after, info.Mode().Perm()); err != nil {
		return false, err
	}
	keepOwner(path, info)
	return true, nil
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// lock keeps two commands from each losing the other's change. It is on another file,
// since this one is replaced.
func lock(ctx context.Context, path string, info fs.FileInfo) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	l := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), flock.SetPermissions(0o644))
	if _, err := l.TryLockContext(ctx, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another command has been changing %s for %v; let it end, and try again", path, lockWait)
	} else if err != nil {
		return nil, fmt.Errorf("cannot change %s: %w", path, err)
	}
	keepOwner(l.Path(), info)
	return func() { _ = l.Close() }, nil
}

func (d *draft) verify(s *node.Setup) error {
	if err := d.want.Validate(); err != nil {
		return refuse("%s would be faulty, so it was left as it is:\n%w", d.path, err)
	}
	if err := s.Accepts(*d.want); err != nil {
		return judged(fmt.Errorf("this node would refuse the result, so nothing was changed: %w", err))
	}
	if len(d.text)+len(byteOrderMark) > conf.MaxFile {
		return refuse("%s would be larger than %d bytes, so it was left as it is", d.path, conf.MaxFile)
	}
	got := federation.Config{Rules: federation.DefaultRules()}
	if conf.Decode(d.path, []byte(d.text), &got) != nil || !reflect.DeepEqual(got.Rules, d.want.Rules) || got.TOML() != d.want.TOML() {
		return refuse("%s does not write each member as one [[member]] table, so it was left as it is; make the change by hand", d.path)
	}
	return nil
}

// replace gives a member new values, and rewrites only the lines of those.
func (d *draft) replace(i int, next federation.Member) {
	for _, line := range differing(next, d.want.Members[i]) {
		d.text = d.text.set(i, line)
	}
	d.want.Members[i] = next
}

// differing returns the lines of one entry that another lacks.
func differing(m, other federation.Member) []string {
	others := strings.Split(other.TOML(), "\n")
	return slices.DeleteFunc(strings.Split(m.TOML(), "\n"), func(line string) bool { return slices.Contains(others, line) })
}

// Find returns the index of the member with a name.
func Find(c *federation.Config, name string) (int, error) {
	var names []string
	for i, m := range c.Members {
		if names = append(names, m.Name); m.Name == name {
			return i, nil
		}
	}
	return 0, refuse("no member is called %q; the members are: %s", name, strings.Join(names, ", "))
}
