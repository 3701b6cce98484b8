package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sjnode/sjnode/examples"
	"github.com/sjnode/sjnode/federation"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/protocol/flags"
)

func (c *cli) bundleInit() *cobra.Command {
	var key keyFile
	var family, model string
	var cmd *cobra.Command
	cmd = command("init DIR", "Write a small study that already passes into a new folder, for you to edit", 1, func(_ context.Context, args []string) error {
		dir, manifest := args[0], wire.Object{}
		if family != "" {
			manifest["model_families"] = []any{family}
		}
		if model != "" {
			manifest["models"] = []any{model}
		}
		if k, err := key.read(); err == nil {
			manifest["operator_key_digest"] = wire.KeyDigest(k.Public())
		} else if _, absent := os.Stat(string(key)); cmd.Flag("key").Changed || !errors.Is(absent, fs.ErrNotExist) {
			return err
		}
		if err := startStudy(dir, manifest); err != nil {
			return err
		}
		c.print(map[string]any{"dir": dir}, func() {
			c.printf("Wrote a study to %s. Replace its paper, claims and code with yours, and then:\n", dir)
			c.printf("  sjnode harness reproduce DIR    re-runs it as a verifier would\n  sjnode bundle check DIR         shows its flags and its price\n  sjnode publish DIR --set-author\n")
		})
		return nil
	})
	key.flag(cmd)
	cmd.Flags().StringVar(&family, "family", "", "the model `family` that writes it; by default verifiers assume every one that your key registered")
	cmd.Flags().StringVar(&model, "model", "", "the `ID` of the model that writes it")
	return cmd
}

// startStudy copies the example, with the given members in place of its author and models.
func startStudy(dir string, members wire.Object) error {
	if entries, err := os.ReadDir(dir); slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" && e.Name() != ".DS_Store" }) {
		return fmt.Errorf("%s is not empty; name a new folder", dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; name a new folder", err)
	}
	text, _ := fs.ReadFile(examples.Study(), "manifest.json")
	manifest, _ := wire.ParseObject(text)
	manifest = manifest.Without("model_families").Without("models")
	if maps.Copy(manifest, members); members.Has("model_families") && !slices.Contains(bundle.Families, members.Strs("model_families")[0]) {
		return usageError{fmt.Errorf("--family is not one of %s; for another, write it in manifest.json afterwards", strings.Join(bundle.Families, ", "))}
	}
	if issues := wire.Array(wire.Nonblank(100), 0, 1).Check(wire.Strings(members.Strs("models"))); len(issues) > 0 {
		return usageError{fmt.Errorf("--model: %s; %s", issues[0].Message, issues[0].Remedy)}
	}
	if err := os.CopyFS(dir, examples.Study()); err != nil {
		return err
	}
	text, _ = json.MarshalIndent(manifest, "", "  ")
	return os.WriteFile(filepath.Join(dir, "manifest.json"), append(text, '\n'), 0o644)
}

// checked is a bundle's report, with its price if it passes.
type checked struct {
	*protocol.BundleReport
	Cost *rounds.Quote `json:"cost"`
}

func (c *cli) bundleCheck() *cobra.Command {
	var federationFile string
	cmd := command("check DIR", "Check a bundle offline, and show its flags, its IDs and its price; runs none of its code", 1, func(_ context.Context, args []string) error {
		config := &federation.Config{Rules: federation.DefaultRules()}
		if federationFile != "" {
			var err error
			if config, err = federation.Load(federationFile); err != nil {
				return err
			}
		}
		found, err := protocol.CheckBundle(args[0], protocol.CheckOptions{ModelFamilies: config.Rules.ModelFamilies})
		if err != nil {
			return err
		}
		report := checked{BundleReport: found}
		if report.OK {
			if report.Cost, err = quote(args[0], &config.Rules); err != nil {
				return err
			}
		}
		if c.print(report, func() { c.printReport(args[0], report) }); !report.OK {
			return exitCode(exitRefused)
		}
		return nil
	})
	cmd.Flags().StringVar(&federationFile, "federation", "", "take the model families and the prices from this federation `file`")
	return cmd
}

// quote needs only the files that are parsed, so it hashes none again.
func quote(dir string, rules *federation.Rules) (*rounds.Quote, error) {
	b, err := bundle.LoadOutline(dir)
	if err != nil {
		return nil, err
	}
	return new(rounds.QuoteFor(b, rules)), nil
}

// printFindings names each flagged file from the working directory, so that an editor can jump to it.
func (c *cli) printFindings(dir string, notices []string, warnings []flags.Warning, issues []protocol.Issue) {
	for _, notice := range notices {
		c.printf("note: %s\n", notice)
	}
	for _, w := range warnings {
		w.File = filepath.Join(dir, w.File)
		c.printf("%s\n", w)
	}
	for _, issue := range issues {
		c.printf("%s\n", wire.Printable(issue.String()))
	}
	if len(issues) > 0 {
		c.printf("A node would refuse this bundle.\n")
	}
}

func (c *cli) printReport(dir string, r checked) {
	if c.printFindings(dir, r.Notices, r.Warnings, r.Issues); !r.OK {
		return
	}
	if c.printf("The bundle passes.\n"); len(r.Warnings) > 0 {
		c.printf("Flags never refuse a bundle, but its verifiers are shown them.\n")
	}
	c.printIDs(r.Bundle, r.Claims)
	var jobs []string
	for _, job := range r.Cost.Jobs {
		jobs = append(jobs, fmt.Sprintf("%d × %s at %d", job.Count, job.Kind, job.Each))
	}
	c.printf("Publishing prepays %d credits at an idle host, and up to %d at the busiest; what goes unused is refunded.\n  %s\n", r.Cost.Least, r.Cost.Most, strings.Join(jobs, ", "))
}
