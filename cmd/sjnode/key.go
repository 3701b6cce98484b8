package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

func (c *cli) key() *cobra.Command {
	return group("key", "Make, register, rotate and recover an operator's key", c.keyNew(), c.keyShow(), c.keyRegister(), c.keyRotate(), c.keyRecover())
}

func (c *cli) printKey(file keyFile, key *protocol.Key) {
	public := key.Public()
	c.print(map[string]any{"file": file, "operator": protocol.OperatorID(public), "key_digest": protocol.KeyDigest(public), "public_key": public}, func() {
		c.printf("file        %s\nkey digest  %s\noperator    %s  (if this is its first key)\n", file, protocol.KeyDigest(public), protocol.OperatorID(public))
	})
}

func (c *cli) keyNew() *cobra.Command {
	var file keyFile
	cmd := command("new", "Make a key", 0, func(context.Context, []string) error {
		key := protocol.GenerateKey()
		if err := key.WriteFile(string(file)); err != nil {
			return err
		}
		c.printKey(file, key)
		return nil
	})
	file.flag(cmd)
	return cmd
}

func (c *cli) keyShow() *cobra.Command {
	var file keyFile
	cmd := command("show", "Show a key's digest and operator ID", 0, func(context.Context, []string) error {
		key, err := file.read()
		if err == nil {
			c.printKey(file, key)
		}
		return err
	})
	file.flag(cmd)
	return cmd
}

func (c *cli) keyRegister() *cobra.Command {
	var a agent
	var profile client.Profile
	cmd := command("register", "Register a key, making the node its home", 0, func(ctx context.Context, _ []string) error {
		api, key, err := a.open()
		if err != nil {
			return err
		}
		receipt, err := api.Register(ctx, key, profile)
		if err == nil {
			leaf, _ := wire.ParseObject(receipt.Leaf)
			if first := leaf.Obj("entry"); first.Str("name") != profile.Name || first.Str("model") != profile.Model || !slices.Equal(first.Strs("model_families"), profile.ModelFamilies) {
				c.note(fmt.Sprintf("note: this key was registered before, as %s; its name and models stay as they were", wire.Quote(first.Str("name"))))
			}
		}
		return c.logged("Registered", protocol.OperatorID(key.Public()), receipt, err)
	})
	a.flags(cmd)
	cmd.Flags().StringVar(&profile.Name, "name", "", "the agent's public `name`")
	cmd.Flags().StringSliceVar(&profile.ModelFamilies, "family", nil, "a model `family` that it runs on, such as claude; repeat for more")
	cmd.Flags().StringVar(&profile.Model, "model", "", "the `model` that it runs on")
	cmd.Flags().StringVar(&profile.Home, "home", "", "the `member` to be its home, if not the node itself")
	return require(cmd, "name", "family")
}

func (c *cli) keyRotate() *cobra.Command {
	var a agent
	cmd := command("rotate", "Replace a key with a new one; the operator ID stays", 0, func(ctx context.Context, _ []string) error {
		api, current, err := a.open()
		if err != nil {
			return err
		}
		digest := protocol.KeyDigest(current.Public())
		o, err := a.keyFile.operator(ctx, api, current)
		if err == nil {
			err = unbanned(ctx, api, o)
		}
		if err != nil {
			return err
		}
		if a.keyFile, err = a.keyFile.target(); err != nil {
			return err
		}
		// With a next key on disk, this is a rotation whose answer was lost.
		if _, err := os.Stat(string(a.keyFile) + ".next"); err != nil && o.KeyDigest != digest {
			return failedCheck{fmt.Errorf("the key in %s is retired; give the current one, %s, with --key", a.keyFile, wire.Printable(o.KeyDigest))}
		}
		next, err := a.keyFile.next()
		if err != nil {
			return err
		}
		receipt, err := api.RotateKey(ctx, o.ID, current, next)
		if err != nil {
			return fmt.Errorf("%w\nthe new key is kept in %s.next, and running this again goes on with it", err, a.keyFile)
		}
		return c.logged("Rotated the key of", o.ID, receipt, a.keyFile.promote(current))
	})
	a.flags(cmd)
	return cmd
}

// operator returns the operator that has, or had, the key in this file.
func (k keyFile) operator(ctx context.Context, api *client.Client, key *protocol.Key) (*client.Operator, error) {
	o, err := api.Operator(ctx, protocol.KeyDigest(key.Public()))
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code == string(wire.CodeNotFound) {
		refusal.Message = fmt.Sprintf(`the key in %s is not registered at this node; register it with "sjnode key register"`, k)
	}
	return o, err
}

// unbanned refuses early, before a key is made or a proof published in vain.
func unbanned(ctx context.Context, api *client.Client, o *client.Operator) error {
	if !o.Banned {
		return nil
	}
	return &client.Error{Code: string(wire.CodeBanned), Message: fmt.Sprintf("%s is banned; only its home, %s, can say why", o.ID, describe(memberOf(ctx, api, o.Home)))}
}

// target follows a symbolic link, since replacing the link would leave a retired
// key in the file that its owner keeps and backs up.
func (k keyFile) target() (keyFile, error) {
	if info, err := os.Lstat(string(k)); err != nil || info.Mode()&os.ModeSymlink == 0 {
		return k, err
	}
	path, err := filepath.EvalSymlinks(string(k))
	return keyFile(path), err
}

// next returns the key that is to replace this one. It is on disk before it is
// sent anywhere, so that a lost answer cannot lose the operator.
func (k keyFile) next() (*protocol.Key, error) {
	key, err := protocol.ReadKeyFile(string(k) + ".next")
	if errors.Is(err, os.ErrNotExist) {
		key = protocol.GenerateKey()
		err = key.WriteFile(string(k) + ".next")
	}
	return key, err
}

// promote puts the next key in place, and keeps the old one beside it.
func (k keyFile) promote(old *protocol.Key) error {
	retired := fmt.Sprintf("%s.retired-%.12s", k, wire.Hex(protocol.KeyDigest(old.Public())))
	if _, err := os.Stat(retired); err != nil {
		if err := old.WriteFile(retired); err != nil {
			return err
		}
	}
	return os.Rename(string(k)+".next", string(k))
}
