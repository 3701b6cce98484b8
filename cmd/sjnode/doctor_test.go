//go:build unix

package main_test

import (
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sjnode/sjnode/internal/certtest"
	"github.com/sjnode/sjnode/internal/wire"
)

// checks runs the doctor, and returns the worst finding of each "CHECK MEMBER".
func (s *shell) checks(dir string) map[string]wire.Object {
	s.Helper()
	p := s.start("doctor", "--dir", dir, "--json")
	<-p.ended
	report, found, code := must(wire.ParseObject([]byte(p.stdout.String()))), map[string]wire.Object{}, 0
	rank := func(f wire.Object) int { return slices.Index([]string{"ok", "skip", "warn", "fail"}, f.Str("status")) }
	for _, f := range objects(report, "checks") {
		if name := strings.TrimSpace(f.Str("check") + " " + f.Str("member")); rank(f) > rank(found[name]) {
			found[name] = f
		}
		if f.Str("status") == "fail" {
			code = 1
		}
		if rank(f) > 1 && f.Str("remedy") == "" {
			s.Errorf("no remedy for %v", f)
		}
	}
	if p.exits(code); report["ok"] != (code == 0) {
		s.Errorf("ok is %v, with exit %d", report["ok"], code)
	}
	return found
}

// diagnosed takes pairs of a check and its status.
func (s *shell) diagnosed(dir string, want ...string) map[string]wire.Object {
	s.Helper()
	found := s.checks(dir)
	for pair := range slices.Chunk(want, 2) {
		if found[pair[0]].Str("status") != pair[1] {
			s.Errorf("%s is %v, want %s", pair[0], found[pair[0]], pair[1])
		}
	}
	return found
}

func TestDoctorFindsFaultsBetweenMembers(t *testing.T) {
	l := newLeague(t, "a", "b", "c")
	l.run("a", "b")
	found := l.diagnosed("a", "url c", "fail", "peer c", "fail", "log c", "fail", "agreement c", "skip", "agreement b", "ok")
	l.says(found["peer c"].Str("detail"), "connection refused")
	l.write("c/federation.toml", l.config.TOML())
	l.diagnosed("c", "node", "warn", "listen", "ok", "url c", "skip", "peer c", "skip", "url a", "ok", "peer a", "ok", "agreement a", "ok", "clock", "ok")

	l.run("c")
	l.eventually("a reaches c", func() bool { return l.sees("a", "c").State == "ok" })
	for name, f := range l.diagnosed("a", "node", "ok", "url a", "ok", "peer a", "ok", "log c", "ok") {
		if f.Str("status") != "ok" && name != "disk" { // which is this machine's
			t.Errorf("in a sound federation, %s is %v", name, f)
		}
	}

	whole := l.config.TOML()
	l.write("b/federation.toml", strings.Replace(whole[:strings.LastIndex(whole, "[[member]]")], "screens = 0", "screens = 1", 1))
	l.diagnosed("b", "federation", "warn")
	l.json(0, "reload", "--dir", "b")
	l.says(l.diagnosed("a", "agreement b", "fail", "agreement c", "ok")["agreement b"].Str("detail"), "screens is 1 there and 0 here", "it lacks c")

	b, c := &l.config.Members[1], &l.config.Members[2]
	port := func(address string) string { before, _, _ := strings.Cut(address, "/p2p/"); return before }
	b.URL, c.Addresses = c.URL, append(c.Addresses, strings.Replace(c.Addresses[0], port(c.Addresses[0]), port(b.Addresses[0]), 1))
	l.write("a/federation.toml", l.config.TOML())
	l.says(l.text(1, "doctor", "--dir", "a"), "FAIL  url b", "serves "+l.log("c"), "WARN  peer c", "is another node", "remedy: ask the administrator of c")
}

func TestDoctorFindsFaultsInTheDirectory(t *testing.T) {
	s := newShell(t)
	s.fails(2, "failed", "not a node's directory", "doctor", "--dir", "a")
	url := s.initNode("a").Str("url")
	s.diagnosed("a", "key", "ok", "permissions", "ok", "federation", "ok", "clock", "skip")

	taken := must(net.Listen("tcp", strings.TrimPrefix(url, "http://")))
	check(os.Chmod(s.path("a/log.key"), 0o644))
	check(os.Chmod(s.path("a"), 0o777))
	s.write("a/federation.toml", "[rules]\nscreens = 99\n")
	found := s.diagnosed("a", "key", "fail", "permissions", "fail", "listen", "fail", "federation", "fail")
	s.says(found["key"].Str("remedy")+found["permissions"].Str("remedy"), "chmod 600 a/log.key", "chmod 700 a")
	check(taken.Close())
	check(os.Chmod(s.path("a/log.key"), 0o600))
	check(os.Chmod(s.path("a"), 0o700))
	s.write("a/federation.toml", "")
	s.fails(2, "failed", "federation.toml is empty", "run", "--dir", "a")
	s.write("a/federation.toml", "[rules]\n")

	running := s.runNode("a")
	s.diagnosed("a", "federation", "ok", "permissions", "ok", "settings", "ok")
	s.write("a/node.toml", "role = 'boss'\n")
	s.says(s.diagnosed("a", "settings", "warn")["settings"].Str("detail"), "would not start again", "boss")
	running.signal(syscall.SIGTERM).exits(0)
	check(os.Rename(s.path("a/state"), s.path("state")))
	s.diagnosed("a", "settings", "fail", "key", "ok", "disk", "fail")
}

func TestDoctorFindsFaultsInHowANodeIsWatched(t *testing.T) {
	s := newShell(t)
	s.initNode("a")
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	s.env = []string{"SJNODE_METRICS_LISTEN=" + taken.Addr().String(), "SJNODE_ALARMS_WEBHOOK_FILE=hook", "SJNODE_ALARMS_COMMAND=./page"}
	found := s.diagnosed("a", "settings", "fail", "listen", "fail")
	s.says(found["settings"].Str("detail")+found["listen"].Str("remedy"), "alarms.webhook_file", "metrics.listen")
	s.fails(2, "failed", "alarms.webhook_file", "settings", "--dir", "a", "--preview")

	s.write("a/hook", "http://"+taken.Addr().String()+"/secret\n")
	check(os.Chmod(s.path("a/hook"), 0o644))
	s.says(s.diagnosed("a", "settings", "fail", "permissions", "warn")["settings"].Str("detail"), "alarms.command")

	check(os.Chmod(s.path("a/hook"), 0o600))
	s.env = []string{"SJNODE_ALARMS_WEBHOOK_FILE=hook"}
	s.diagnosed("a", "settings", "ok", "permissions", "ok")
	s.runNode("a")
	check(os.Remove(s.path("a/hook")))
	s.says(s.diagnosed("a", "settings", "warn")["settings"].Str("detail"), "would not start again", "alarms.webhook_file")
}

func TestDoctorAndReloadReadTheNodesOwnCertificate(t *testing.T) {
	s := newShell(t)
	address := freeAddress()
	_, port, _ := net.SplitHostPort(freeAddress())
	s.json(0, "init", "--dir", "a", "--name", "a", "--http", address, "--url", "https://"+address, "--p2p", "/ip4/127.0.0.1/udp/"+port+"/quic-v1")
	cert, key := certtest.New(-time.Hour, 90*24*time.Hour)
	s.write("a/cert.pem", string(cert))
	s.write("a/key.pem", string(key))
	s.env = []string{"SJNODE_HTTP_TLS_CERT=cert.pem", "SJNODE_HTTP_TLS_KEY=key.pem"}
	s.diagnosed("a", "tls", "ok", "listen", "ok", "permissions", "ok")
	s.runNode("a")
	s.env = nil
	s.says(s.diagnosed("a", "tls", "ok", "tls a", "fail", "peer a", "ok")["tls a"].Str("remedy"), "an authority that clients trust")
	s.says(s.text(0, "reload", "--dir", "a"), "read its certificate again")

	_, other := certtest.New(-time.Hour, time.Hour)
	s.write("a/key.pem", string(other))
	check(os.Chmod(s.path("a/key.pem"), 0o644))
	s.says(s.text(1, "reload", "--dir", "a"), "keeps its old certificate", "is not the key")
	s.diagnosed("a", "tls", "fail", "permissions", "warn")
}
