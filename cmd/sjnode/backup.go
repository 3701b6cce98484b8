package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/backup"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/internal/wire"
)

func (c *cli) backup() *cobra.Command {
	var site site
	var opts node.BackupOptions
	var public, replace bool
	var cmd *cobra.Command
	cmd = command("backup FILE", `Write one archive of a node, running or stopped; "-" is standard output`, 1, func(ctx context.Context, args []string) (err error) {
		if opts.Overrides = site.overrides(); cmd.Flag("public").Changed {
			opts.Public = &public
		}
		var a *node.Archive
		write := func(out io.Writer) (err error) {
			a, err = node.Backup(ctx, site.dir, out, opts)
			return err
		}
		if out := c.stdout; args[0] != "-" {
			err = writeWhole(args[0], replace, write)
		} else if isTerminal(out) {
			return usage(cmd, errors.New("an archive is not for a terminal; redirect it, or name a file"))
		} else {
			c.stdout = c.stderr // nothing but the archive goes there, not even an error as JSON
			err = write(out)
		}
		if err != nil {
			return err
		}
		return c.printArchive("Wrote", a)
	})
	site.whenStopped(cmd)
	cmd.Flags().BoolVar(&opts.Key, "with-key", false, "add log.key, with which whoever has the archive can sign as the node")
	cmd.Flags().BoolVar(&public, "public", false, "add the public files, or with =false leave them out (default: only if no other member has them)")
	cmd.Flags().BoolVar(&replace, "replace", false, "replace FILE, once the new archive is whole")
	cmd.AddCommand(command("verify FILE", `Check every byte of an archive, and restore nothing; "-" is standard input`, 1, func(ctx context.Context, args []string) error {
		a, err := withArchive(ctx, args[0], node.CheckBackup)
		if err != nil {
			return err
		}
		return c.printArchive("This is", a)
	}))
	return cmd
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	null, _ := os.Stat(os.DevNull)
	return err == nil && info.Mode()&os.ModeCharDevice != 0 && !os.SameFile(info, null)
}

// writeWhole gives a file its name only once write has finished, and its bytes are on the disk.
func writeWhole(path string, replace bool, write func(io.Writer) error) error {
	switch info, err := os.Stat(path); {
	case err != nil:
	case !info.Mode().IsRegular():
		return fmt.Errorf(`%s is not a file; name one, or give "-" and redirect that`, path)
	case !replace:
		return fmt.Errorf("%s exists; choose another name, or give --replace", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*") // for its owner alone
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

// interruptible is a file that stops being read when its context ends.
type interruptible struct {
	io.ReadSeeker
	ctx context.Context
}

func (f interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, err
	}
	return f.ReadSeeker.Read(p)
}

// withArchive makes a fault of the archive a failed check.
func withArchive[T any](ctx context.Context, path string, read func(io.Reader) (*T, error)) (_ *T, err error) {
	f := os.Stdin
	if path != "-" {
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close()
	} else if isTerminal(f) {
		return nil, usageError{errors.New("pipe the archive in, or name its file")}
	}
	result, err := read(interruptible{f, ctx})
	if errors.As(err, new(backup.Fault)) {
		err = failedCheck{err}
	}
	return result, err
}

func (c *cli) printArchive(verb string, a *node.Archive) error {
	c.print(a, func() { c.describeArchive(verb+" a whole backup", a) })
	if a.Damaged > 0 {
		return exitCode(exitRefused)
	}
	return nil
}

func (c *cli) describeArchive(what string, a *node.Archive) {
	c.printf("%s of %s\n", what, a.Log)
	c.printf("  taken         %s, by sjnode %s\n  size          %s\n", a.Time.Format(time.RFC3339), wire.Printable(a.Version), humanize.Bytes(uint64(a.Bytes)))
	c.printf("  own entries   %d\n  sealed files  %d\n", a.Entries, a.SealedFiles)
	c.printf("  public files  %s\n", map[bool]string{true: fmt.Sprint(a.PublicFiles), false: "left out"}[a.HasPublic])
	c.printf("  log.key       %s\n", map[bool]string{true: "included, so guard the archive as you do the key", false: "left out; a restore needs your copy"}[a.HasKey])
	if a.Withdrawn > 0 {
		c.printf("Sealed works that were erased while it was written, and are not in it: %d\n", a.Withdrawn)
	}
	if a.Damaged > 0 {
		c.printf("Files that were damaged on the node's disk, and are not in it: %d. Keep your earlier backups, and run \"sjnode fsck\".\n", a.Damaged)
	}
}
