//go:build unix

package main_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAlarmsReachACommandAndTheDoctor(t *testing.T) {
	s := newShell(t)
	s.initNode("a")
	running := s.runNode("a")
	s.says(s.text(0, "alarms", "--dir", "a"), "No alarms")
	s.fails(1, "failed_check", "tells nobody", "alarms", "--dir", "a", "--test")
	running.signal(syscall.SIGTERM).exits(0)
	s.fails(2, "failed", "no node is running", "alarms", "--dir", "a")

	s.write("a/page", "#!/bin/sh\n[ -e broken ] && { echo no signal; exit 1; }\necho \"$ALARM_STATE $ALARM_KIND $1\" >>paged\n")
	check(os.Chmod(s.path("a/page"), 0o700))
	s.write("a/paged", "")
	s.write("a/files/sealed/q-"+strings.Repeat("7", 64)+"/"+strings.Repeat("8", 64), "held")
	s.start("run", "--dir", "a", "--set", `alarms.command=["./page", "two words"]`).await("msg=serving", 1)
	s.eventually("the command has run", func() bool { return s.read("a/paged") == "firing quarantine two words\n" })
	listed := s.text(1, "alarms", "--dir", "a")
	if s.says(listed, "quarantine (files/sealed)", "counsel"); strings.Contains(listed, "7777") {
		t.Error("the alarm names sealed work")
	}
	s.says(s.text(1, "doctor", "--dir", "a"), "FAIL  alarm: quarantine")
	s.says(s.text(0, "alarms", "--dir", "a", "--test"), "The command took the test")
	s.write("a/broken", "")
	s.says(s.text(1, "alarms", "--dir", "a", "--test"), "no signal")
}
