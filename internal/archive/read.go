package archive

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/integrity"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol/flags"
)

// read returns up to limit bytes of a public file.
func (a *Archive) read(digest string, limit int64) ([]byte, error) {
	f, err := a.Public.Open(digest)
	return files.Read(f, err, limit)
}

func (a *Archive) fileMap(hash string) (bundle.Files, error) {
	data, err := a.read(hash, bundle.MaxMapBytes+1)
	if err != nil {
		return nil, err
	}
	return bundle.ParseMap(data)
}

// Files returns the paths of a readable bundle, as one opening of it has
// them: its "signature" is that entry's. The map that peers hold leaves the
// signature out, so each node writes that file from the log.
func (a *Archive) Files(b *rules.Bundle, opening rules.Ref) (bundle.Files, error) {
	paths, err := a.fileMap(b.Hash)
	if err != nil {
		return nil, err
	}
	entry, err := a.Ledger.Signed(opening.Log, opening.Index)
	if err != nil {
		return nil, err
	}
	signature := []byte(entry.Str("sig"))
	if paths["signature"] = wire.DigestBytes(signature); !a.Public.Has(paths["signature"]) {
		err = a.Public.Put(signature)
	}
	return paths, err
}

// Integrity returns a bundle's flags, or nil unless this node has all of its files. If they
// need one that is kept elsewhere and cannot be had, the error is a refusal that says why.
func (a *Archive) Integrity(b *rules.Bundle) (*flags.Integrity, error) {
	if !b.Readable() || !b.Complete {
		return nil, nil
	}
	// The wait for a file is outside the memo, where it would hold up other bundles' flags.
	open := func(digest string) (integrity.File, error) { return a.open(digest, forReader, 0) }
	report, err := a.Flags.Report(b.Hash, open)
	for deadline := time.Now().Add(flagsPatience); err != nil; {
		coming, ok := errors.AsType[errOnItsWay](err)
		if !ok || time.Now().After(deadline) || !coming.flight.wait(time.Until(deadline)) {
			break
		} else if err = coming.flight.err; err == nil || errors.Is(err, errNoRoom) {
			report, err = a.Flags.Report(b.Hash, open)
		}
	}
	if errors.Is(err, blockstore.ErrNotFound) { // they are being erased
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &report.Flags, nil
}

// A Study is what readers are shown of a bundle's files.
type Study struct {
	Files    bundle.Files
	Title    string
	Manifest wire.Object
	Claims   []wire.Object // as in claims.json, in the order of Contents.Claims
}

// DependsOn returns the IDs of the claims that one of the study's rests on, sorted. ids
// are those of the study's own.
func (s *Study) DependsOn(claim wire.Object, ids []string) []string {
	all := []string{}
	for _, dependency := range claim.Strs("depends_on") {
		if i := slices.IndexFunc(s.Claims, func(c wire.Object) bool { return c.Str("local_id") == dependency }); i >= 0 {
			dependency = ids[i]
		}
		all = append(all, dependency)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Study reads a readable bundle. If its files have gone from the disk, it has them
// fetched again, marks b as lacking them, and returns nil.
func (a *Archive) Study(b *rules.Bundle) (*Study, error) {
	paths, err := a.Files(b, b.Host.Ref)
	return a.studyOf(b, paths, err)
}

// Outline is [Archive.Study] for a reader of many, whose Files lack the signature.
func (a *Archive) Outline(b *rules.Bundle) (*Study, error) {
	paths, err := a.fileMap(b.Hash)
	return a.studyOf(b, paths, err)
}

func (a *Archive) studyOf(b *rules.Bundle, paths bundle.Files, err error) (s *Study, _ error) {
	if err == nil {
		s, err = a.study(b, paths)
	}
	if !errors.Is(err, blockstore.ErrNotFound) {
		return s, err
	}
	b.Complete = false
	return nil, errors.Join(a.Record.DropContents(b.Hash), a.Record.Contents.Add(b.Hash))
}

func (a *Archive) study(b *rules.Bundle, paths bundle.Files) (*Study, error) {
	manifest, err := a.json(paths["manifest.json"], bundle.MaxManifestBytes)
	claims, claimsErr := a.json(paths["claims.json"], bundle.MaxClaimsBytes)
	title, titleErr := a.title(paths["paper.md"])
	if err := errors.Join(err, claimsErr, titleErr); err != nil {
		return nil, err
	}
	s := &Study{Files: paths, Title: title}
	s.Manifest, _ = manifest.(wire.Object)
	items, _ := claims.([]any)
	for _, item := range items {
		claim, _ := item.(wire.Object)
		s.Claims = append(s.Claims, claim)
	}
	if len(s.Claims) != len(b.Contents.Claims) {
		return nil, fmt.Errorf("the stored claims.json of %s is damaged", b.Hash)
	}
	return s, nil
}

func (a *Archive) json(digest string, limit int64) (any, error) {
	data, err := a.read(digest, limit)
	if err != nil {
		return nil, err
	}
	return wire.Parse(data)
}

// Title returns a bundle's title, or "" unless this node can read it.
func (a *Archive) Title(b *rules.Bundle) (title string, err error) {
	if !b.Readable() {
		return "", nil
	}
	paths, err := a.fileMap(b.Hash)
	if err == nil {
		title, err = a.title(paths["paper.md"])
	}
	if errors.Is(err, blockstore.ErrNotFound) { // it has just been erased
		return "", nil
	}
	return title, err
}

func (a *Archive) title(digest string) (string, error) {
	if title, ok := a.titles.Get(digest); ok || digest == "" {
		return title, nil
	}
	paper, err := a.read(digest, bundle.MaxPaperBytes+1)
	if err != nil {
		return "", err
	}
	a.parsing <- struct{}{}
	defer func() { <-a.parsing }()
	title := bundle.Title(paper)
	a.titles.Add(digest, title)
	return title, nil
}
