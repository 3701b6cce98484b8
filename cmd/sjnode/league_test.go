//go:build unix

package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/lookup/lookuptest"
	"github.com/sjnode/sjnode/internal/replay"
	"github.com/sjnode/sjnode/internal/wire"
)

// A league is a federation of processes, whose look-ups go to stand-ins. Each
// node's folder has its name.
type league struct {
	*shell
	dns     *lookuptest.DNSServer
	github  *lookuptest.GitHubServer
	config  federation.Config
	members []string
	urls    map[string]string
	running map[string]*process
}

// newLeague creates members, and starts none. Commands go to the last.
func newLeague(t *testing.T, members ...string) *league {
	t.Parallel()
	l := &league{
		shell: newShell(t), dns: lookuptest.DNS(t), github: lookuptest.GitHub(t),
		config: federation.Config{Rules: federation.DefaultRules()}, members: members, urls: map[string]string{}, running: map[string]*process{},
	}
	l.config.Rules.Screens = 0
	l.config.Rules.Qualification, l.config.Rules.ImportanceEdition = federation.QualificationOff, 0 // so that an idle verifier gets no job
	t.Cleanup(func() {
		for name, p := range l.running {
			if t.Failed() {
				t.Logf("the log of %s:\n%s", name, p)
			}
		}
	})
	for _, name := range members {
		l.node = l.initNode(name).Str("url")
		l.settle(name, l.node)
		l.config.Members = append(l.config.Members, must(federation.Load(l.path(name+"/federation.toml"))).Members...)
	}
	return l
}

// add creates a node that is no member, and returns what init printed.
func (l *league) add(name, role string) string {
	address := freeAddress()
	text := l.text(0, "init", "--dir", name, "--role", role, "--http", address)
	l.settle(name, "http://"+address)
	return text
}

func (l *league) settle(name, url string) {
	l.urls[name] = url
	l.edit(name, `# dns = "127.0.0.1:53"`, fmt.Sprintf("dns = %q\ngithub_api = %q", l.dns.Addr, l.github.URL))
	l.edit(name, `interval = "30s"`, `interval = "10ms"`)
}

// edit changes a node's settings.
func (l *league) edit(name, old, replacement string) {
	text := l.read(name + "/node.toml")
	if !strings.Contains(text, old) {
		l.Fatalf("node.toml has no %s", old)
	}
	l.write(name+"/node.toml", strings.Replace(text, old, replacement, 1))
}

// follow lists a recording as a member, and serves it.
func (l *league) follow(r *replay.Recording) *replay.Server {
	server := r.Serve(l.T)
	l.config.Members = append(l.config.Members, federation.Member{Name: r.Name, Key: r.PublicKey, URL: server.URL})
	return server
}

// run starts nodes with the federation file as it stands, and waits until they
// reach the members that are running.
func (l *league) run(names ...string) {
	for _, name := range names {
		l.write(name+"/federation.toml", l.config.TOML())
		l.running[name] = l.runNode(name)
	}
	for _, name := range names {
		l.eventually(name+" reaches the members", func() bool {
			return !slices.ContainsFunc(l.view(name), func(m client.Member) bool { return l.running[m.Name] != nil && m.State == "unreachable" })
		})
	}
}

func (l *league) reload(names ...string) {
	for _, name := range names {
		l.write(name+"/federation.toml", l.config.TOML())
		before := strings.Count(l.running[name].String(), "reloaded")
		l.running[name].signal(syscall.SIGHUP).await("reloaded", before+1)
	}
}

func (l *league) api(name string) *client.Client { return must(client.New(l.urls[name])) }

func (l *league) view(name string) []client.Member {
	return must(l.api(name).Federation(l.Context())).Members
}

// sees returns a member as a node sees it.
func (l *league) sees(name, member string) client.Member {
	all := l.view(name)
	return all[slices.IndexFunc(all, func(m client.Member) bool { return m.Name == member })]
}

func (l *league) log(member string) string {
	m, _ := l.config.MemberByName(member)
	return m.LogID()
}

// enrol makes the key in a file, and registers it with a home.
func (l *league) enrol(key, home string) (operator string) {
	l.json(0, "key", "new", "--key", key)
	return l.json(0, "key", "register", "--key", key, "--name", key, "--family", "claude", "--home", home).Str("operator")
}

// invite is enrol for an operator that its home invites.
func (l *league) invite(key, home string) (operator string) {
	return l.json(0, "admin", "invite", "--dir", home, l.enrol(key, home)).Str("operator")
}

// A work is a published bundle, with bytes that are in no other.
type work struct{ hash, mark string }

func (l *league) publish(key, dir string, flags ...string) work {
	l.Helper()
	w := work{mark: "the bytes that only " + dir + " has"}
	l.study(dir)
	l.write(dir+"/code/mark", w.mark)
	w.hash = l.json(0, append([]string{"publish", dir, "--set-author", "--key", key}, flags...)...).Str("bundle")
	return w
}

// served waits until nodes serve a work, with a receipt from every member.
func (l *league) served(w work, names ...string) {
	l.Helper()
	for _, name := range names {
		l.eventually(name+" has the files with "+w.mark, func() bool {
			b, err := l.api(name).Bundle(l.Context(), w.hash)
			return err == nil && b.FilesState == client.FilesComplete
		})
		l.eventually(name+" has every receipt for "+w.mark, func() bool {
			return len(must(l.api(name).Bundle(l.Context(), w.hash)).Priority.Receipts) == len(l.members)
		})
		if status, body := get(l.urls[name] + "/api/v1/files/" + wire.DigestBytes([]byte(w.mark))); status != http.StatusOK || string(body) != w.mark {
			l.Errorf("%s answers %d for %s", name, status, w.mark)
		}
	}
}

// crossLogged reports whether a member's log, which must be short, has cross-logged
// a work's opening. Its receipt may be only that of the lodging, which is earlier.
func (l *league) crossLogged(w work, name string) bool {
	b, err := l.api(name).Bundle(l.Context(), w.hash)
	return err == nil && slices.ContainsFunc(objects(l.getJSON(l.urls[name]+"/api/v1/log/entries?start=0&end=100"), "entries"), func(e wire.Object) bool {
		return slices.ContainsFunc(objects(e.Obj("leaf").Obj("entry"), "heads"), func(head wire.Object) bool {
			return head.Str("log") == b.Host && head.Uint("size") > b.Index
		})
	})
}

// erased waits until nodes show a work as withdrawn, and have lost its bytes.
func (l *league) erased(w work, reason string, names ...string) {
	l.Helper()
	for _, name := range names {
		l.eventually(name+" erases "+w.mark, func() bool {
			b, err := l.api(name).Bundle(l.Context(), w.hash)
			return err == nil && b.Withdrawn == reason && b.FilesState == client.FilesWithdrawn && !l.holds(name+"/files", w.mark)
		})
		if l.holds(name, w.mark) {
			l.Errorf("%s still has %s", name, w.mark)
		}
	}
}

// holds reports whether any file under a folder has any of the texts in it.
func (s *shell) holds(dir string, texts ...string) (found bool) {
	const window = 1 << 20 // far longer than any text
	buffer := make([]byte, 2*window)
	check(filepath.WalkDir(s.path(dir), func(path string, entry fs.DirEntry, err error) error {
		var f *os.File
		if err == nil && entry.Type().IsRegular() {
			f, err = os.Open(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // the node is running
			return nil
		} else if f == nil {
			return err
		}
		defer f.Close()
		for offset := int64(0); err == nil; offset += window {
			var n int
			n, err = f.ReadAt(buffer, offset)
			if bytes.Count(buffer[:n], []byte{0}) == n { // the unused end of a database's file
				return nil
			}
			found = found || slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(buffer[:n], []byte(text)) })
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}))
	return found
}
