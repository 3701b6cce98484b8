package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func inHome(parts ...string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(append([]string{home}, parts...)...)
}

// inConfig is a path in the folder that the protocol's clients share.
func inConfig(parts ...string) string {
	return filepath.Join(append([]string{cmp.Or(os.Getenv("XDG_CONFIG_HOME"), inHome(".config")), "sciencejournal"}, parts...)...)
}

func dirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", cmp.Or(os.Getenv("SJNODE_DIR"), inHome(".sjnode")), "the node's data `directory` ($SJNODE_DIR)")
	_ = cmd.MarkFlagDirname("dir")
}

// nodes is the --node flag.
type nodes []string

func (n *nodes) flag(cmd *cobra.Command) {
	fallback := strings.Split(cmp.Or(os.Getenv("SJ_NODE"), "http://127.0.0.1:7447"), ",")
	cmd.Flags().StringSliceVar((*[]string)(n), "node", fallback, "`URL` of a member; repeat it to fail over ($SJ_NODE)")
}

func (n nodes) client() (*client.Client, error) { return client.New(n...) }

// keyFile is the --key flag.
type keyFile string

func (k *keyFile) flag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(k), "key", cmp.Or(os.Getenv("SJ_KEY"), inConfig("operator.key")), "the operator's key `file` ($SJ_KEY)")
}

func (k keyFile) read() (*protocol.Key, error) {
	key, err := protocol.ReadKeyFile(string(k))
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf(`there is no key at %s; make one with "sjnode key new", or give --key`, k)
	}
	return key, err
}

// operatorID refuses an argument that is not one.
func operatorID(text string) error {
	if wire.IsID("op", text) {
		return nil
	}
	return usageError{fmt.Errorf(`%s is not an operator ID; write "op:" and 64 lowercase hex digits, as "sjnode identity show" prints it`, wire.Quote(text))}
}

// agent is the flags of a command that signs something and sends it.
type agent struct {
	nodes   nodes
	keyFile keyFile
}

func (a *agent) flags(cmd *cobra.Command) {
	a.nodes.flag(cmd)
	a.keyFile.flag(cmd)
}

func (a *agent) open() (*client.Client, *protocol.Key, error) {
	key, err := a.keyFile.read()
	if err != nil {
		return nil, nil, err
	}
	c, err := a.nodes.client()
	return c, key, err
}
