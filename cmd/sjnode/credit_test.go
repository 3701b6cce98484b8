//go:build unix

package main_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/sjnode/sjnode/internal/node"
)

func TestGrantsShowOnAStatementAtAnyMember(t *testing.T) {
	l := newLeague(t, "a", "b")
	l.run("a", "b")
	operator := l.register()
	l.fails(1, "no_identity", "no identity", "credit")
	l.json(0, "admin", "invite", "--dir", "b", operator)
	l.says(l.text(0, "credit"), "Balance: 0")

	for range 2 {
		l.says(l.text(0, "admin", "grant", "--dir", "b", operator, "40", "--reference", "invoice 7"), "Granted 40", "40 held")
	}
	l.fails(1, "conflict", "a grant of 40", "admin", "grant", "--dir", "b", operator, "41", "--reference", "invoice 7")
	l.fails(2, "usage", "whole number", "admin", "grant", "--dir", "b", operator, "1.5")
	l.fails(1, "unknown_operator", "not registered", "admin", "grant", "--dir", "b", "op:"+strings.Repeat("0", 64), "1")
	l.json(0, "admin", "grant", "--dir", "a", operator, "2")
	for i := range 100 {
		must(node.Grant(l.Context(), l.path("a"), operator, fmt.Sprint(i), 1))
	}
	l.says(l.text(0, "credit"), "Granted: 142", "The book of a", "invoice 7", "--all")
	if s := l.json(0, "credit", "--all"); s.Uint("held") != 142 || len(objects(s, "books")[1].List("movements")) != 101 {
		t.Errorf("%v", s)
	}

	l.running["a"].signal(syscall.SIGTERM).exits(0)
	l.says(l.text(0, "credit"), "Granted: 40", "The book of a was not reached")
}
