package witness

import (
	"context"
	"crypto/ed25519"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ports"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

func tool(t *testing.T, name string) string {
	t.Helper()
	if dir := os.Getenv("SJ_TOOLS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("this test needs litewitness and witnessctl on PATH or in $SJ_TOOLS, and %s is missing: "+
			"go install filippo.io/torchwood/cmd/{litewitness,witnessctl}@v0.6.1", name)
	}
	return path
}

// sshAgent serves one key to one client, and returns the socket's path.
func sshAgent(t *testing.T, secret ed25519.PrivateKey) string {
	keyring := agent.NewKeyring()
	if err := keyring.Add(agent.AddedKey{PrivateKey: secret}); err != nil {
		t.Fatal(err)
	}
	// t.TempDir can be too long for a socket's address.
	dir := must(os.MkdirTemp("", "agent"))
	listener := must(net.Listen("unix", filepath.Join(dir, "socket")))
	t.Cleanup(func() { listener.Close(); _ = os.RemoveAll(dir) })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_ = agent.ServeAgent(keyring, conn)
		}
	}()
	return listener.Addr().String()
}

func startLitewitness(t *testing.T, log wire.NoteKey) Remote {
	litewitness, witnessctl := tool(t, "litewitness"), tool(t, "witnessctl")
	db := filepath.Join(t.TempDir(), "witness.db")
	for _, args := range [][]string{{"add-log"}, {"add-key", "-key", log.String()}} {
		if out, err := exec.Command(witnessctl, append(args, "-db", db, "-origin", log.Name)...).CombinedOutput(); err != nil {
			t.Fatalf("witnessctl %s: %v\n%s", args[0], err, out)
		}
	}
	// litewitness cannot say which port it was given, so one is picked for it.
	address := must(ports.Address())

	const name = "litewitness.example.org"
	seed := [32]byte{7}
	secret, vkey := ed25519.NewKeyFromSeed(seed[:]), must(VerifierKey(name, seed))
	var output journal
	cmd := exec.CommandContext(t.Context(), litewitness, "-db", db, "-name", name, "-listen", address,
		"-ssh-agent", sshAgent(t, secret), "-key", ssh.FingerprintSHA256(must(ssh.NewPublicKey(secret.Public()))))
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := wake.Poll(ctx, func() (bool, error) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err == nil && strings.Contains(output.String(), vkey), nil
	})
	if err != nil {
		t.Fatalf("litewitness did not start as %s:\n%s", vkey, output.String())
	}
	return Remote{Key: vkey, URL: "http://" + address}
}

func TestLitewitness(t *testing.T) {
	s := newSource(t)
	theirs, ours := startLitewitness(t, s.keys[0]), s.serve("ours")
	c := s.collector(nil, time.Millisecond, theirs, ours)
	stop := run(t, c)
	for _, size := range []uint64{1, 2, 3, 8, 257} {
		s.growTo(size)
		s.await(c, size, theirs, ours)
	}
	stop()

	// A collector that has lost its rows learns the size from a 409, and has
	// the same checkpoint cosigned again.
	s.store = kv.NewMemory()
	c = s.collector(nil, time.Millisecond, theirs, ours)
	run(t, c)
	for _, size := range []uint64{257, 1000} {
		s.growTo(size)
		s.await(c, size, theirs, ours)
	}
	if s.String() != "" {
		t.Errorf("logged:\n%s", s.String())
	}
}
