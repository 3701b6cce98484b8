//go:build unix

package main_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/wire"
)

func packaged(name string) string { return must(filepath.Abs("../../packaging/" + name)) }

// onPath returns an environment in which scripts find this sjnode.
func (s *shell) onPath() []string {
	check(os.MkdirAll(s.path("bin"), 0o755))
	check(os.Symlink(must(os.Executable()), s.path("bin/sjnode")))
	return []string{"SJNODE_TEST_AS_MAIN=1", "PATH=" + s.path("bin") + ":" + os.Getenv("PATH")}
}

func TestSettingsOfARunningNode(t *testing.T) {
	l := newLeague(t, "a", "b")
	check(os.Rename(l.path("a/federation.toml"), l.path("elsewhere.toml")))
	l.env = []string{"SJNODE_HTTP_LISTEN=7447"}
	l.fails(2, "failed", "$SJNODE_HTTP_LISTEN: http.listen is", "run", "--dir", "a")

	address := freeAddress()
	l.env = []string{"SJNODE_HTTP_LISTEN=" + address, "SJNODE_LOG_LEVEL=error", "SJNODE_LOGLEVEL=debug"}
	l.start("run", "--dir", "a", "--set", "log_level=info", "--set", "federation=../elsewhere.toml").await("msg=serving", 1).await("SJNODE_LOGLEVEL is no setting", 1)
	l.getJSON("http://" + address + "/api/v1/log")
	l.fails(2, "failed", "http.listen comes from $SJNODE_HTTP_LISTEN", "run", "--dir", "b")

	l.env = nil
	l.edit("a", "gossip = true", "gossip = false")
	p := l.start("settings", "--dir", "a").exits(0)
	l.says(strings.Join(strings.Fields(p.String()), " "), "running node", `log_level = "info" # --set`, address+`" # $SJNODE_HTTP_LISTEN`, "p2p.gossip = true", "p2p.gossip has changed")
	l.says(l.text(0, "settings", "--dir", "a", "--preview"), "p2p.gossip = false")
	l.write("printed/node.toml", p.stdout.String())
	values := func(dir string) (all []any) {
		for _, setting := range objects(l.json(0, "settings", "--dir", dir), "settings") {
			all = append(all, setting["value"])
		}
		return all
	}
	if got, want := fmt.Sprint(values("printed")), fmt.Sprint(values("a")); got != want {
		t.Errorf("as a node.toml, what is printed gives %s, want %s", got, want)
	}
	// The file to edit is the one that the node reads.
	l.says(l.text(0, "member", "add", "--dir", "a", "b/federation.toml"), "b joined")
}

func TestVersionAndCompletion(t *testing.T) {
	s := newShell(t)
	if v := s.json(0, "version"); v.Str("go") != runtime.Version() || v.Str("version") == "" || !v.Has("commit") {
		t.Errorf("the version is %v", v)
	}
	s.fails(2, "usage", "choose one of [bash zsh fish]", "completion", "csh")
	s.initNode("north")
	s.says(s.text(0, "__complete", "member", "retire", "--dir", "north", ""), "north\n")
	s.says(s.text(0, "__complete", "run", "--dir", "north", "--set", ""), "http.listen=\n")
	env := s.onPath()
	for shell, c := range map[string][2]string{
		"bash": {"source ./bash; complete -p sjnode", "__start_sjnode"},
		"zsh":  {"autoload compinit; compinit -u -D; source ./zsh; print $_comps[sjnode]", "_sjnode"},
		"fish": {"source fish; complete -C 'sjnode member ret'", "retire"},
	} {
		s.write(shell, s.json(0, "completion", shell).Str("script"))
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skipf("%s is not installed", shell)
			}
			sub := *s
			sub.T = t
			out, _ := sub.foreign(0, ".", env, shell, "-c", c[0])
			sub.says(out, c[1])
		})
	}
}

func TestSystemdIsToldOnceTheNodeServes(t *testing.T) {
	s := newShell(t)
	short := must(os.MkdirTemp("", "notify")) // a socket's path has little room
	defer os.RemoveAll(short)
	manager := must(net.ListenPacket("unixgram", short+"/s"))
	defer manager.Close()
	url := s.initNode("a").Str("url")
	s.env = []string{"NOTIFY_SOCKET=" + short + "/s"}
	s.start("run", "--dir", "a")
	check(manager.SetDeadline(time.Now().Add(patience)))
	message := make([]byte, 100)
	if n, _, err := manager.ReadFrom(message); err != nil || string(message[:n]) != "READY=1" {
		t.Fatalf("got %q, %v", message[:n], err)
	}
	s.getJSON(url + "/api/v1/log")
	s.json(0, "reload", "--dir", "a")
}

// The Compose file's own arguments and environment are run as plain processes, with
// loopback for its network and free ports for its own.
func TestComposeFileFederates(t *testing.T) {
	s := newShell(t)
	t.Parallel()
	ports := map[string]string{}
	compose := regexp.MustCompile(`74[56]\d`).ReplaceAllStringFunc(string(must(os.ReadFile(packaged("compose.yaml")))), func(port string) string {
		if ports[port] == "" {
			_, ports[port], _ = net.SplitHostPort(freeAddress())
		}
		return ports[port]
	})
	compose = strings.NewReplacer("0.0.0.0", "127.0.0.1", "/data/", "data/").Replace(compose)
	args := []string{packaged("federate.sh"), "data"}
	for _, m := range regexp.MustCompile(`"(\w+):(\w+):(\d+:\d+)"`).FindAllStringSubmatch(compose, -1) {
		s.says(compose, "\n  "+m[2]+":\n") // the host is a service
		args = append(args, m[1]+":localhost:"+m[3])
	}
	env := s.onPath()
	s.foreign(0, ".", env, "sh", args...)
	before := s.read("data/north/federation.toml")
	check(os.Remove(s.path("data/federated"))) // as if it had been interrupted
	if s.foreign(0, ".", env, "sh", args...); s.read("data/north/federation.toml") != before {
		t.Error("running it again changed the federation file")
	}
	for _, block := range regexp.MustCompile(`( +SJNODE_.*\n)+`).FindAllString(compose, -1) {
		s.env = strings.Fields(strings.ReplaceAll(block, ": ", "="))
		s.start("run").await("msg=serving", 1)
	}
	s.env = nil
	for _, dir := range []string{"data/north", "data/south", "data/west"} {
		s.eventually(dir+" reaches the others", func() bool {
			members := objects(s.json(0, "status", "--dir", dir), "members")
			return len(members) == 3 && !slices.ContainsFunc(members, func(m wire.Object) bool { return m.Str("state") != "ok" })
		})
	}
	s.diagnosed("data/west", "settings", "ok", "agreement north", "ok", "agreement south", "ok", "url north", "ok", "peer west", "ok")
}

// A stand-in for go writes its arguments as the binary, since real builds take minutes.
func TestReleaseScript(t *testing.T) {
	for _, program := range []string{"bash", "git", "zip", "unzip", "sha256sum"} {
		if _, err := exec.LookPath(program); err != nil || runtime.GOOS != "linux" {
			t.Skipf("it needs Linux, with %s", program)
		}
	}
	s := newShell(t)
	env := s.onPath()
	s.write("bin/go", `#!/bin/sh
case $1 in
build) echo "$GOOS $GOARCH cgo=$CGO_ENABLED $7" >"$5" ;;
env) echo "$HOME/library" ;;
list) echo "example.org/library $HOME/library" ;;
esac`)
	check(os.Chmod(s.path("bin/go"), 0o755))
	for _, name := range []string{"library/LICENSE", "repo/LICENSE", "repo/README.md", "repo/docs/a.md", "repo/configs/node.toml", "repo/packaging/sjnode.service"} {
		s.write(name, name)
	}
	s.write("repo/packaging/release.sh", string(must(os.ReadFile(packaged("release.sh")))))
	sh := func(code int, script string) string {
		t.Helper()
		stdout, stderr := s.foreign(code, ".", env, "bash", "-ec", script)
		return stdout + stderr
	}
	commit := sh(0, "cd repo; git init -q -b main; git add .; git -c user.name=t -c user.email=t@example.org commit -qm t; git rev-parse HEAD")
	const release = "bash repo/packaging/release.sh "
	s.says(sh(0, release+"v1.2.3 one; "+release+"v1.2.3 two; cmp one/SHA256SUMS two/SHA256SUMS; cd one; sha256sum -c SHA256SUMS"),
		"linux_amd64.tar.gz: OK", "linux_arm64.tar.gz: OK", "darwin_amd64.tar.gz: OK", "darwin_arm64.tar.gz: OK", "windows_amd64.zip: OK")
	s.says(sh(0, "tar -xzf one/*linux_arm64*; cd sjnode_1.2.3_linux_arm64; cat sjnode packaging/sjnode.service licences/example.org/library/LICENSE"),
		"linux arm64 cgo=0", "version.release=v1.2.3", "version.commit="+commit)
	s.says(sh(0, "unzip -p one/*.zip '*/sjnode.exe'"), "windows amd64")
	s.says(sh(2, release+"1.2"), "usage")
	s.says(sh(2, release+"v1.2.3 one"), "exists")
	s.says(sh(2, "echo >>repo/README.md; "+release+"v1.2.3 three"), "uncommitted")
}
