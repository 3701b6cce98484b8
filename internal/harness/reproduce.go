package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
	"github.com/sjnode/sjnode/protocol/flags"
)

// ownMark says that a folder is the harness's to write in.
const ownMark = ".sjnode-harness"

// imageSources are the files that a container's image can be built from. Bubblewrap needs
// none, so a run under it does not show that they are missing.
var imageSources = []string{"env/requirements.txt", "env/environment.yml", "env/environment.yaml", "env/Dockerfile", "env/Containerfile"}

// A SelfCheck is what verifiers would find in a bundle.
type SelfCheck struct {
	// OK is set if a node would take it, every computed claim is reproduced and every proof passes.
	OK     bool   `json:"ok"`
	Bundle string `json:"bundle"`
	// Verdicts is by local ID. A claim with both kinds of evidence has its computation's,
	// unless only its proof fails.
	Verdicts map[string]string `json:"verdicts"`
	// Claims has a verdict, with its reason, for each kind of each claim's evidence.
	Claims   []Verdict        `json:"claims"`
	Issues   []protocol.Issue `json:"issues"`
	Warnings []flags.Warning  `json:"warnings"`
	Notices  []string         `json:"notices"`
	Runs     []*Record        `json:"runs"`
	Out      string           `json:"out"`
}

func (c *SelfCheck) warn(file, kind, message, fix string) {
	c.Warnings = append(c.Warnings, flags.Warning{File: file, Line: 1, Column: 1, Kind: kind, Message: message, Remedy: fix})
}

// Reproduce is an author's self check. It needs no node, and writes only in out; if that is
// "", beside the bundle. options is called only if there is something to run.
func Reproduce(ctx context.Context, dir, out string, catalogues Catalogues, options func() (Options, error)) (*SelfCheck, error) {
	report, err := protocol.CheckBundle(dir, protocol.CheckOptions{})
	if err != nil {
		return nil, err
	}
	c := &SelfCheck{Bundle: report.Bundle, Verdicts: map[string]string{}, Claims: []Verdict{}, Issues: report.Issues, Warnings: report.Warnings, Notices: report.Notices, Runs: []*Record{}}
	// Which families there are is for each federation to say.
	c.Issues = slices.DeleteFunc(c.Issues, func(i protocol.Issue) bool { return strings.HasPrefix(i.Path, "/model_families/") })
	if len(c.Issues) > 0 {
		return c, nil
	}
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		return nil, err
	}
	b, _, err := folder.Check(bundle.Options{})
	if err != nil {
		return nil, err
	}
	s := &study{Folder: folder, claims: b.Claims}
	s.minutes, _ = b.Manifest.Obj("compute")["minutes"].(float64)
	if err := c.inspect(ctx, s, catalogues); err != nil {
		return nil, err
	}
	computed, proved := s.with("produced_by"), s.with("proof")
	if c.OK = true; len(computed.claims)+len(proved.claims) == 0 {
		return c, nil
	}
	if !slices.ContainsFunc(imageSources, func(path string) bool { return s.Files[path] != "" }) {
		c.warn("env/requirements.txt", "no_image", "nothing in env/ describes an image, so verifiers cannot run this in a container",
			"add one of "+strings.Join(imageSources, ", ")+"; the first may be empty")
	}
	opts, err := options()
	if err == nil {
		c.Out, err = claimOut(dir, out)
	}
	if err == nil && len(computed.claims) > 0 {
		err = c.run(ctx, &bench{study: computed, Options: opts, dir: c.Out}, (*bench).compute)
	}
	if err == nil && len(proved.claims) > 0 {
		err = c.run(ctx, &bench{study: proved, Options: opts, dir: filepath.Join(c.Out, "proof-check")}, (*bench).prove)
	}
	return c, err
}

func (c *SelfCheck) inspect(ctx context.Context, s *study, catalogues Catalogues) error {
	var data []string
	for _, path := range integrity.Sorted(s.Sizes, nil).Paths {
		if strings.HasPrefix(path, "data/") && path != "data/external.json" && path != "data/withheld.json" {
			data = append(data, path)
		} else if strings.HasPrefix(path, "code/") {
			scan, err := integrity.ScanFiles(integrity.Files{Paths: []string{path}, Sizes: s.Sizes, Read: s.Read})
			if err != nil {
				return err
			}
			if len(scan.Binary) > 0 {
				c.warn(path, "binary_code", "reviewers cannot read this file, which is not UTF-8 text", "ship its source, or move it to data/")
			}
		}
	}
	if len(data) > 0 {
		c.warn(data[0], "public_data", fmt.Sprintf("every file under data/ becomes public, and there are %d", len(data)), "make sure that none is private")
	}
	for _, r := range catalogues.Materials.Materials(ctx, s.rrids()) {
		switch {
		case r.Status == "unknown":
			c.warn("materials.json", "rrid", r.ID+" is not in the catalogue", "check it")
		case r.Status != "found":
			c.warn("materials.json", "rrid", r.ID+" was not looked up: "+r.Why, "check it yourself")
		case len(r.Problems) > 0:
			c.warn("materials.json", "rrid", r.ID+" has a problem on record: "+wire.Quote(r.Problems[0]), "say in the paper how that bears on the work")
		}
	}
	return nil
}

func (c *SelfCheck) run(ctx context.Context, b *bench, check func(*bench, context.Context) (*Verdicts, error)) error {
	b.evidence, b.external = filepath.Join(b.dir, EvidenceFolder), filepath.Join(c.Out, "external")
	b.hidden = len(slices.DeleteFunc(slices.Clone(c.Warnings), func(w flags.Warning) bool { return w.Kind != "hidden_content" }))
	if err := b.checkReport(); err != nil {
		return err
	}
	v, err := check(b, ctx)
	r := new(Record)
	if err == nil {
		err = readJSON(filepath.Join(b.dir, runFile), r)
	}
	if err != nil {
		return err
	}
	c.Claims, c.Runs = append(c.Claims, v.Claims...), append(c.Runs, r)
	for _, claim := range v.Claims {
		good := claim.Verdict == "reproduced" || claim.Verdict == "passed"
		if earlier := c.Verdicts[claim.LocalID]; earlier == "" || earlier == "reproduced" && !good {
			c.Verdicts[claim.LocalID] = claim.Verdict
		}
		c.OK = c.OK && good
	}
	for _, name := range r.Overridden {
		c.warn("manifest.json", "override", "this run used --"+name+", which verifiers will not", "make it work without")
	}
	if r.Outcome != nil && r.Outcome.Seconds > 60*b.minutes {
		c.warn("manifest.json", "over_budget", fmt.Sprintf("the run took %.1f minutes, and %v are declared", r.Outcome.Seconds/60, b.minutes), "declare more, or you may pay twice")
	}
	return nil
}

// claimOut returns a folder outside the bundle that is new, empty or from an earlier self check.
func claimOut(dir, out string) (string, error) {
	source, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if out == "" {
		out = source + "-harness"
	}
	if inside, err := Inside(dir, out); err != nil {
		return "", err
	} else if inside {
		return "", fmt.Errorf("%s is inside the bundle, which a self check must not change; give --out a folder elsewhere", out)
	}
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%w; give --out a new folder", err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return bundle.IsClutter(e.Name()) || e.Name() == "external" })
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ownMark }) {
		return "", fmt.Errorf("%s holds other files; give --out a new folder", out)
	}
	return out, writeFile(filepath.Join(out, ownMark), nil)
}

// Inside reports whether a path, which need not exist, is a folder or is under it, by any links.
func Inside(dir, path string) (bool, error) {
	folder, err := os.Stat(dir)
	at, absErr := filepath.Abs(path)
	for ; err == nil && absErr == nil; at = filepath.Dir(at) {
		if resolved, err := filepath.EvalSymlinks(at); err == nil {
			at = resolved
		}
		info, _ := os.Stat(at)
		if inside := os.SameFile(info, folder); inside || at == filepath.Dir(at) {
			return inside, nil
		}
	}
	return false, errors.Join(err, absErr)
}
