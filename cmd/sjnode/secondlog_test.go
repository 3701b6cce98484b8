//go:build unix

package main_test

import (
	"strings"
	"testing"
)

func TestSecondLogOfAMember(t *testing.T) {
	l := newLeague(t, "b", "a")
	l.run(l.members...)
	l.add("s", "second-log")
	l.config.Members = l.config.Members[1:]
	l.run("s")
	l.invite("frank", "a")
	l.invite("grace", "b")
	l.json(0, "key", "rotate", "--key", "grace")
	l.served(l.publish("grace", "study", "--host", "a"), l.members...)

	l.copied(l.node)
	if text := l.text(0, "status", "--dir", "s"); strings.Contains(text, "different federation file") {
		t.Errorf("got:\n%s", text)
	}
	l.reports(0, "monitor", "check", l.urls["s"], "--trust", l.config.Members[0].Key, "--plain", "--state", "plain.json")
	l.reports(0, "monitor", "check", l.urls["s"], "--trust", l.config.Members[0].Key)
}
