package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/harness"
	"github.com/sjnode/sjnode/internal/wire"
)

// maxOpening is enough for a million files with long paths.
const maxOpening = 2 << 30

// checkFailed makes the problems of a user's files a failed check.
func checkFailed(err error) error {
	if errors.As(err, new(wire.Issues)) {
		return failedCheck{err}
	}
	return err
}

func (c *cli) harnessWithhold() *cobra.Command {
	var out string
	about := map[string]*string{}
	cmd := command("withhold BUNDLE DATA", "Commit, in a bundle, to a folder of data that it must not publish", 2, func(_ context.Context, args []string) error {
		dir, described := args[0], wire.Object{}
		for name, text := range about {
			described[name] = *text
		}
		sets, err := bundle.LoadWithheld(dir)
		if err != nil {
			return checkFailed(err)
		}
		for _, private := range []string{args[1], out} {
			if inside, err := harness.Inside(dir, private); inside || err != nil {
				return errors.Join(err, fmt.Errorf("%s is inside the bundle, and would be published; keep it elsewhere", private))
			}
		}
		files, err := bundle.ListWithheld(args[1])
		if err != nil {
			return checkFailed(err)
		}
		opening, sets, issues := bundle.Withhold(sets, described, files)
		if len(issues) > 0 {
			return failedCheck{issues}
		}
		// The opening first: a commitment that nobody can open is worth nothing.
		f, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return fmt.Errorf("%w; give --out a new file", err)
		}
		_, err = f.Write(wire.Canonical(opening))
		list, _ := json.MarshalIndent(sets, "", "  ")
		if err = errors.Join(err, f.Sync(), f.Close(), os.MkdirAll(filepath.Join(dir, "data"), 0o755)); err == nil {
			err = durable.Replace(filepath.Join(dir, "data", "withheld.json"), append(list, '\n'), 0o644)
		}
		if err == nil {
			c.print(sets[len(sets)-1], func() {
				c.printf("data/withheld.json now commits to %d files. Keep %s private, and give it to whoever gets the data.\n", len(files), out)
			})
		}
		return err
	})
	for name, usage := range map[string]string{
		"name": "the set's `name`, in lowercase letters, digits and hyphens", "description": "what the data is, as `text`", "why": "why it is withheld, as `text`",
		"access": "how to ask for it, as `text`", "reason": "the `kind` of reason: consent, agreement, law, safety or other",
	} {
		about[name] = cmd.Flags().String(name, "", usage)
	}
	cmd.Flags().StringVar(&out, "out", "", "a new `file` for the private opening")
	return require(cmd, "name", "description", "why", "access", "reason", "out")
}

func (c *cli) harnessCheckWithheld() *cobra.Command {
	return command("check-withheld BUNDLE OPENING DATA", "Check that a folder of data is what a bundle committed to", 3, func(_ context.Context, args []string) error {
		sets, err := bundle.LoadWithheld(args[0])
		if err != nil {
			return checkFailed(err)
		}
		f, err := os.Open(args[1])
		if err != nil {
			return fmt.Errorf(`%w; give the file that "sjnode harness withhold" wrote`, err)
		}
		defer f.Close()
		text, err := io.ReadAll(io.LimitReader(f, maxOpening))
		if err != nil {
			return err
		}
		opening, err := wire.ParseObject(text)
		if err != nil {
			return failedCheck{fmt.Errorf("%s is no opening: %w", args[1], err)}
		}
		commitment := wire.Digest(opening)
		i := slices.IndexFunc(sets, func(set any) bool { return set.(wire.Object).Str("commitment") == commitment })
		if i < 0 {
			return failedCheck{fmt.Errorf("%s opens none of the bundle's %d withheld sets; use the opening that was made with it", args[1], len(sets))}
		}
		set := sets[i].(wire.Object)
		if issues := bundle.CheckOpening(set, opening); len(issues) > 0 {
			return failedCheck{issues}
		}
		held, err := bundle.ListWithheld(args[2])
		if err != nil {
			return checkFailed(err)
		}
		if issues := differences(opening.List("files"), held); len(issues) > 0 {
			return failedCheck{issues}
		}
		c.print(map[string]any{"ok": true, "set": set}, func() { c.printf("The %d files are those of the set %s.\n", len(held), set.Str("name")) })
		return nil
	})
}

func differences(committed, held []any) (issues wire.Issues) {
	unseen := map[string]string{}
	for _, file := range held {
		unseen[file.(wire.Object).Str("path")] = wire.Digest(file)
	}
	for _, file := range committed {
		path := file.(wire.Object).Str("path")
		if digest, ok := unseen[path]; !ok {
			issues.Append(wire.Issue{File: path, Message: "this file of the set is missing", Remedy: "ask for it"})
		} else if digest != wire.Digest(file) {
			issues.Append(wire.Issue{File: path, Message: "this is not the file that was committed to", Remedy: "ask for it again; even its line endings must be as they were"})
		}
		delete(unseen, path)
	}
	for _, file := range held {
		if path := file.(wire.Object).Str("path"); unseen[path] != "" {
			issues.Append(wire.Issue{File: path, Message: "this file is no part of the set", Remedy: "move it out of the folder"})
		}
	}
	return issues
}
