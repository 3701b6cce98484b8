//go:build unix

package main_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestStatusAndDoctorShowStorage(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.initNode("n")
	settings := s.read("n/node.toml")
	s.write("n/node.toml", strings.Replace(settings, `size = "0"`, `size = "1.5 GB"`, 1))
	p := s.runNode("n")
	s.says(s.text(0, "status", "--dir", "n"), "Public files:", "of 1.5 GB")
	if status := s.json(0, "status", "--dir", "n"); status.Obj("storage").Uint("quota_bytes") != 15e8 || len(status.List("members")) != 1 {
		t.Errorf("got %v", status)
	}
	p.signal(syscall.SIGTERM).exits(0)

	s.write("n/node.toml", strings.Replace(settings, "[s3]", "[s3]\nendpoint = \"http://"+freeAddress()+"\"\nbucket = \"files\"\ncredentials_file = \"keys\"", 1))
	s.write("n/keys", asOnWindows("AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=hush\n"))
	said := s.text(1, "doctor", "--dir", "n") + s.text(2, "run", "--dir", "n") + s.text(0, "settings", "--dir", "n")
	if s.says(said, "cannot read owner", "the settings are [s3]", "s3.credentials_file"); strings.Contains(said, "hush") {
		t.Error(said)
	}
}

func TestAMirrorLimitsEachAddress(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.says(s.text(2, "mirror", "serve", "m", "--trusted-proxies", "0.0.0.0/0"), "list only your proxies")
	p := s.start("mirror", "serve", "m", "--port", "0", "--requests-per-minute", "1", "--exempt", "").await("Serving", 1)
	url := strings.TrimSpace(p.stdout.String()[strings.Index(p.stdout.String(), "http://"):])
	s.eventually("the mirror refuses", func() bool {
		status, _ := get(url + "/api/health")
		return status == http.StatusTooManyRequests
	})
}
