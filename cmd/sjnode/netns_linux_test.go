package main_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// A namespace is a network of its own. It has no name, and so ends with the test's
// process however that ends, and nothing in it can reach the machine's network.
type namespace struct {
	t    *testing.T
	file *os.File
}

// onOwnThread runs fn on a thread that ends with it, so that no other code can find
// itself in another namespace.
func onOwnThread(fn func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- fn()
			return
		}
		// The first thread would not end. While it is held, the next is another.
		done <- onOwnThread(fn)
		runtime.UnlockOSThread()
	}()
	return <-done
}

// newNamespace skips the test if it cannot make one, except as root in CI.
func newNamespace(t *testing.T) *namespace {
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	ns := &namespace{t: t}
	_, err := exec.LookPath("ip")
	if err == nil {
		err = onOwnThread(func() (err error) {
			if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
				ns.file, err = os.Open("/proc/thread-self/ns/net")
			}
			return err
		})
	}
	if err != nil {
		end := t.Skipf
		if os.Getenv("CI") == "true" {
			end = t.Fatalf
		}
		end("network namespaces need ip, from iproute2, and CAP_SYS_ADMIN: %v", err)
	}
	t.Cleanup(func() { ns.file.Close() })
	ns.ip("link set lo up")
	return ns
}

// inside runs fn in the namespace, where its sockets and child processes stay.
func (ns *namespace) inside(fn func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return fn()
	})
}

func (ns *namespace) ip(format string, args ...any) {
	ns.t.Helper()
	var out []byte
	cmd := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...)
	if err := ns.inside(func() (err error) { out, err = cmd.CombinedOutput(); return err }); err != nil {
		ns.t.Fatalf("%s: %v: %s", cmd, err, out)
	}
}

// plug gives another namespace an address on this one's bridge.
func (ns *namespace) plug(other *namespace, port, address string) {
	ns.ip("link add name %s type veth peer name eth0 netns /proc/%d/fd/%d", port, os.Getpid(), other.file.Fd())
	ns.ip("link set dev %s master br0 up", port)
	other.ip("address add %s/24 dev eth0", address)
	other.ip("link set dev eth0 up")
}

// client returns one that calls IP addresses from inside the namespace.
func (ns *namespace) client() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
			err = ns.inside(func() error { conn, err = new(net.Dialer).DialContext(ctx, network, address); return err })
			return conn, err
		},
	}}
}
