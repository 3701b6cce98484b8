package protocol

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

// Issue is one reason why some input is refused.
type Issue struct {
	File    string `json:"file,omitempty"`
	Path    string `json:"path"` // a JSON Pointer; "" is the whole file
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// String gives the place, the message and the remedy in one line.
func (i Issue) String() string {
	return wire.Issue{File: i.File, Path: wire.Pointer(i.Path), Message: i.Message, Remedy: i.Remedy}.String()
}

// ClaimRef pairs a claim's name in its bundle with its global ID.
type ClaimRef struct {
	LocalID string `json:"local_id"`
	ClaimID string `json:"claim_id"`
}

// BundleReport is the result of checking a folder. Digests and IDs that the
// issues leave undefined are empty.
type BundleReport struct {
	OK                 bool            `json:"ok"`
	Bundle             string          `json:"bundle"`
	VerificationInputs string          `json:"verification_inputs"`
	Claims             []ClaimRef      `json:"claims"`
	Flags              flags.Integrity `json:"flags"`
	// Warnings are the flags, and any hidden content, each with its place and its remedy.
	Warnings []flags.Warning `json:"warnings"`
	Issues   []Issue         `json:"issues"`
	// Notices name what was left out of the bundle, such as ".git".
	Notices []string `json:"notices"`
}

// CheckOptions are all optional.
type CheckOptions struct {
	// ModelFamilies is a federation's list of them; nil means the protocol's own.
	ModelFamilies []string
}

// CheckBundle checks a bundle's folder by every rule that needs no ledger, and
// lists all its problems. It runs no code and needs no signature. The error is
// for a folder that cannot be read.
func CheckBundle(dir string, opts CheckOptions) (*BundleReport, error) {
	folder, _, err := bundle.LoadFolder(dir)
	if err != nil {
		return nil, err
	}
	b, issues, err := folder.Check(bundle.Options{Families: opts.ModelFamilies})
	if err != nil {
		return nil, err
	}
	files := integrity.Sorted(folder.Sizes, folder.Read)
	flagged, err := integrity.Check(b, files)
	if err != nil {
		return nil, err
	}
	scan, err := integrity.ScanFiles(files)
	if err != nil {
		return nil, err
	}
	unknown, err := integrity.UnknownResults(files)
	if err != nil {
		return nil, err
	}
	scripts, err := integrity.WindowsScripts(files)
	if err != nil {
		return nil, err
	}
	report := &BundleReport{
		OK: len(issues) == 0, Bundle: b.Hash, VerificationInputs: b.VerificationInputs,
		Claims: []ClaimRef{}, Flags: flagged.Flags, Warnings: append([]flags.Warning{}, slices.Concat(flagged.Warnings, unknown, scripts, scan.Warnings())...),
		Issues: []Issue{}, Notices: append([]string{}, folder.Notices...),
	}
	for _, c := range b.Claims {
		report.Claims = append(report.Claims, ClaimRef{c.LocalID, c.ID})
	}
	for _, i := range issues {
		report.Issues = append(report.Issues, Issue{i.File, string(i.Path), i.Message, i.Remedy})
	}
	return report, nil
}

// SetAuthor makes the manifest in a bundle's folder name a public key. It changes
// nothing else in the file.
func SetAuthor(dir, publicKey string) error {
	path := filepath.Join(dir, "manifest.json")
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > bundle.MaxManifestBytes {
		return fmt.Errorf("%s is not a plain file of at most %d bytes", path, bundle.MaxManifestBytes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	changed, err := bundle.SetAuthor(text, wire.KeyDigest(publicKey))
	if err != nil || bytes.Equal(changed, text) {
		return err
	}
	return durable.Replace(path, changed, info.Mode().Perm())
}
