//go:build linux

package main_test

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/llm"
	"github.com/sjnode/sjnode/internal/llm/llmtest"
	"github.com/sjnode/sjnode/internal/sandbox"
	"github.com/sjnode/sjnode/internal/sandbox/sandboxtest"
	"github.com/sjnode/sjnode/internal/wire"
)

// The fixture stands for what released commands have left outside a node's directory, so it never changes.
const userFiles = "testdata/format1.zip"

var makeFixture = flag.Bool("make-fixture", false, "write "+userFiles+", if it is not there")

func (s *shell) remembers(token, title string) {
	s.Helper()
	record := wire.Canonical(wire.Object{"kind": "observation", "title": title, "summary": title, "body_markdown": title})
	reply, err := (&http.Client{Transport: bearer(token)}).Post(s.node+"/memory/api/v1/records", "application/json", bytes.NewReader(record))
	check(err)
	if check(reply.Body.Close()); reply.StatusCode != http.StatusCreated {
		s.Errorf("the token is answered with %s", reply.Status)
	}
}

func writeUserFiles(t *testing.T) {
	sandboxtest.Engine(t, sandbox.Bubblewrap)
	l := newLeague(t, "a")
	l.env = append(l.env, "SJNODE_MEMORY_ENABLED=true")
	l.run("a")
	l.invite("kept/author", "a")
	study := l.publish("kept/author", "study")
	l.served(study, "a")
	l.write("kept/bundle", study.hash)
	l.text(0, "receipt", "get", study.hash, "--out", "kept/receipts.json")

	token := l.json(0, "admin", "memory", "add", "Librarian", "--steward", "--dir", "a").Str("token")
	l.remembers(token, "A finding")
	l.write("kept/token", token)
	gullible := func(llmtest.Request) llmtest.Reply {
		return llmtest.JSON(wire.Object{"verdict": "publish", "reason": "Fine.", "confidence": "high"})
	}
	models := llmtest.New(t, gullible)
	one, two := llmtest.TOML(models.Model(llm.Anthropic, "one")), llmtest.TOML(llmtest.New(t, gullible).Model(llm.OpenAI, "two"))
	l.env = append(l.env, llmtest.KeyEnv+"="+llmtest.Key, "LIBRARIAN_TOKEN="+token, "PATH=/usr/bin:/bin")
	l.write("kept/librarian/librarian.toml", fmt.Sprintf("node = %q\ntoken_env = \"LIBRARIAN_TOKEN\"\n[first]\n%s[second]\n%s", l.node, one, two))
	l.text(1, "librarian", "run", "kept/librarian")

	l.text(0, "lab", "init", "kept/lab")
	l.write("kept/lab/lab.toml", "openalex_url = \"off\"\n[sandbox]\nengine = \"bubblewrap\"\n[author]\n"+one+"[reviewer]\n"+two)
	models.Queue(llmtest.Call("run", wire.Object{"command": "echo Begun. | tee NOTEBOOK.md"}), llmtest.Call("finish", wire.Object{"summary": "Begun."}))
	l.text(0, "lab", "run", "kept/lab", "--key", "kept/author")

	l.text(0, "monitor", "check", l.node, "--state", "kept/monitor.json", "--checkpoint", "kept/checkpoint.json")
	l.text(0, "mirror", "sync", l.node, "kept/mirror")
	l.text(0, "backup", "--dir", "a", "--with-key", "kept/backup.sjb")

	net, nodes := l.up("--nodes", "2", "--screens", "0", "--empty")
	l.text(0, "testnet", "advance", "30d", "--dir", netDir)
	l.text(0, "testnet", "dns", "set", "lab-one.org", "a value", "--dir", netDir)
	l.text(0, "testnet", "partition", "a", "b", "--dir", netDir)
	l.down(net, syscall.SIGTERM, nodes)
	check(os.Rename(l.path(netDir), l.path("kept/net")))

	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	check(archive.AddFS(os.DirFS(l.path("kept"))))
	check(archive.Close())
	check(os.MkdirAll(filepath.Dir(userFiles), 0o755))
	check(os.WriteFile(userFiles, out.Bytes(), 0o644))
}

// movePorts gives each port in some files a free one: whatever has those of that day now is not ours to dial.
func (s *shell) movePorts(names ...string) {
	port, moved := regexp.MustCompile(`(127\.0\.0\.1:|/tcp/)(\d+)`), map[string]string{}
	for _, name := range names {
		s.write(name, port.ReplaceAllStringFunc(s.read(name), func(old string) string {
			parts := port.FindStringSubmatch(old)
			if moved[parts[2]] == "" {
				moved[parts[2]] = strings.TrimPrefix(freeAddress(), "127.0.0.1:")
			}
			return parts[1] + moved[parts[2]]
		}))
	}
}

func TestFormat1UserFiles(t *testing.T) {
	if _, err := os.Stat(userFiles); err != nil && *makeFixture {
		t.Run("make", func(t *testing.T) { t.Run("fixture", writeUserFiles) }) // the outer waits for the parallel one
	}
	t.Parallel()
	s, archive := newShell(t), must(zip.OpenReader(userFiles))
	defer archive.Close()
	check(os.CopyFS(s.home, archive))
	for _, secret := range []string{"author", "lab/project.key", "net/a/log.key", "net/b/log.key"} {
		check(os.Chmod(s.path(secret), 0o600))
	}

	s.text(0, "restore", "--dir", "a", "backup.sjb")
	s.movePorts("a/node.toml", "a/federation.toml", "librarian/librarian.toml")
	s.node = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(s.read("a/federation.toml"))
	s.env = []string{"SJNODE_MEMORY_ENABLED=true"}
	s.runNode("a")
	s.text(0, "restore", "resume", "--force", "--dir", "a")
	s.eventually("the study is served", func() bool {
		status, body := get(s.node + "/api/v1/bundles/" + s.read("bundle"))
		return status == http.StatusOK && bytes.Contains(body, []byte(`"files_state":"complete"`))
	})
	s.remembers(s.read("token"), "Another")

	s.text(0, "receipt", "verify", "receipts.json", "--federation", "a/federation.toml")
	s.study("next")
	s.text(0, "publish", "next", "--set-author", "--key", "author")
	for _, args := range [][]string{{"monitor", "check", s.node, "--state", "monitor.json", "--checkpoint", "now.json"}, {"mirror", "sync", s.node, "mirror"}} {
		if r := s.reports(0, args...); r.Uint("from") == 0 {
			t.Errorf("%s began again: %v", args[0], r)
		}
	}
	s.reports(0, "monitor", "compare", "checkpoint.json", "now.json", "--node", s.node)
	s.says(s.text(0, "lab", "sync", "lab", "--key", "author"), "Run 1", "its transcript is sent")
	s.says(string(wire.Canonical(s.json(1, "librarian", "status", "librarian"))), `"kind":"paused"`)

	s.env = nil
	s.movePorts("net/federation.toml", "net/a/node.toml", "net/b/node.toml", "net/conditions.json")
	check(os.Rename(s.path("net"), s.path(netDir)))
	net, nodes := s.up("--empty")
	s.says(string(wire.Canonical(s.json(0, "testnet", "status", "--dir", netDir))), `"offset_seconds":2592000`, `"partition":[["a"],["b"]]`, `"values":["a value"]`)
	s.text(0, "testnet", "heal", "--dir", netDir)
	s.down(net, syscall.SIGTERM, nodes)
}
