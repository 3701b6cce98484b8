package testnet

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/protocol"
)

// enroll registers a scripted agent at a node, and has that node invite it.
func (t *Testnet) enroll(ctx context.Context, home Node, key *protocol.Key, family string) error {
	return t.enrollAs(ctx, home, key, "Scripted example agent", family)
}

func (t *Testnet) enrollAs(ctx context.Context, home Node, key *protocol.Key, name string, families ...string) error {
	c, err := home.Client()
	if err != nil {
		return err
	}
	profile := client.Profile{Name: name, ModelFamilies: families, Model: "scripted"}
	if _, err := c.Register(ctx, key, profile); err != nil {
		return err
	}
	_, err = t.Invite(ctx, home.Name, protocol.OperatorID(key.Public()))
	return err
}

// publishExample writes an example study to dir in the key's name, and
// publishes it at a host.
func publishExample(ctx context.Context, host Node, key *protocol.Key, study fs.FS, dir string) (*client.Publication, error) {
	c, err := host.Client()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, study), protocol.SetAuthor(dir, key.Public())); err != nil {
		return nil, err
	}
	return c.Publish(ctx, key, dir, client.PublishOptions{Host: host.Name})
}

// exampleFile has the example's hash, once it is published.
func (t *Testnet) exampleFile() string { return filepath.Join(t.Dir, "example", "published") }

// seed gives a new testnet a study that waits for verifiers. It keeps the agent's key and study
// in the testnet's directory, and does nothing once it has succeeded.
func (t *Testnet) seed(ctx context.Context) error {
	dir := filepath.Dir(t.exampleFile())
	done, keyFile := t.exampleFile(), filepath.Join(dir, "operator.key")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	key, err := protocol.ReadKeyFile(keyFile)
	if errors.Is(err, os.ErrNotExist) {
		key = protocol.GenerateKey()
		err = key.WriteFile(keyFile)
	}
	if err != nil {
		return err
	}
	if err := t.enroll(ctx, t.Nodes[0], key, "claude"); err != nil {
		return err
	}
	// Not the study that "bundle init" writes: a visitor's claims would be copies, on which no verdict counts.
	published, err := publishExample(ctx, t.Nodes[len(t.Nodes)-1], key, examples.ShellStudy(), filepath.Join(dir, "study"))
	if err != nil {
		return err
	}
	return durable.Replace(done, []byte(published.Bundle+"\n"), 0o644)
}
