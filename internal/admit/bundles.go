package admit

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sjnode/sjnode/internal/audit"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/priority"
	"github.com/sjnode/sjnode/internal/rounds"
	"github.com/sjnode/sjnode/internal/rules"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

var bundleBody = wire.Closed(wire.Members{
	"entry":    entryOf("bundle"),
	"files":    wire.Map(wire.Any, wire.AnyString, 0, wire.Unbounded),
	"uploads?": wire.Map(wire.Any, wire.DigestText, 0, wire.Unbounded),
	"salt?":    wire.HashText,
})

// Published is the answer to a submission.
type Published struct {
	Bundle  *bundle.Bundle
	Salt    string
	Open    bool
	Receipt *protocol.Receipt // of the commitment
	// Round is nil if another member hosts it.
	Round *rounds.Round
}

// submission is a request on its way through the checks.
type submission struct {
	entry    wire.Object
	inline   map[string][]byte
	uploaded map[string]string // path to digest
	bundle   *bundle.Bundle
	issues   wire.Issues
}

func (s *submission) refuse(file string, at wire.Pointer, message, remedy string) {
	s.issues.Append(wire.Issue{File: file, Path: at, Message: message, Remedy: remedy})
}

func (s *submission) refusal() error {
	return wire.RefuseIssues(wire.CodeInvalidBundle, "the bundle", s.issues)
}

// Bundle takes {entry, files, uploads?, salt?}, and seals the bundle.
func (d *Door) Bundle(ctx context.Context, body wire.Object) (*Published, error) {
	s := &submission{entry: body.Obj("entry"), inline: map[string][]byte{}, uploaded: map[string]string{}, issues: bundleBody.Check(body)}
	wellFormed := len(s.issues) == 0
	if err := d.check(ctx, s, body); err != nil {
		return nil, err
	}
	if !wellFormed || s.bundle.KeyDigest == "" {
		return nil, s.refusal()
	}
	// A stranger learns what is wrong with its files, and nothing of the ledger's
	// sealed work: all that follows is for a proven author.
	author, err := d.author(ctx, s)
	var refusal *wire.Refusal
	if errors.As(err, &refusal) && len(s.issues) > 0 {
		s.refuse("manifest.json", "/operator_key_digest", "the node cannot take work from this key", refusal.Message)
		return nil, s.refusal()
	} else if err != nil {
		return nil, err
	}
	if len(s.issues) == 0 {
		if known, err := d.known(s.bundle); known != nil || err != nil {
			return known, err
		}
	}
	if err := d.checkAgainstRecord(ctx, s, author); err != nil {
		return nil, err
	}
	if len(s.issues) > 0 {
		return nil, s.refusal()
	}
	if err := errors.Join(d.Identity.Follow(ctx, author), d.Record.Pace(ctx)); err != nil {
		return nil, err
	}
	salt := body.Str("salt")
	if salt == "" {
		var secret [16]byte
		rand.Read(secret[:])
		salt = priority.Salt(secret, d.Ledger.Own().ID())
	}
	round, err := d.Rounds.Seal(ctx, rounds.Submission{
		Entry: s.entry, Salt: salt, Author: author, Bundle: s.bundle, Inline: s.inline, Uploaded: slices.Compact(slices.Sorted(maps.Values(s.uploaded))),
	})
	if err != nil {
		return nil, err
	}
	return d.sealed(s.bundle, round)
}

func (d *Door) sealed(b *bundle.Bundle, round *rounds.Round) (*Published, error) {
	if round.Ended != "" || round.Sig == "" {
		return nil, wire.Refuse(wire.CodeConflict, "this very bundle has opened at another member, whose files for it have not arrived; ask again shortly")
	}
	p, err := d.published(b, rules.Ref{Log: d.Ledger.Own().ID(), Index: round.Index}, round.Salt, round.Open())
	p.Round = round
	return p, err
}

func (d *Door) published(b *bundle.Bundle, commitment rules.Ref, salt string, open bool) (*Published, error) {
	receipt, err := d.Ledger.Receipt(commitment.Log, commitment.Index)
	return &Published{Bundle: b, Salt: salt, Open: open, Receipt: receipt}, err
}

// known answers for a bundle that this node has sealed, or that has opened at
// another member with files that bear it out.
func (d *Door) known(b *bundle.Bundle) (*Published, error) {
	own := d.Ledger.Own().ID()
	round, err := d.Rounds.Find(b.Hash)
	opened, openedErr := d.Record.Bundle(b.Hash)
	withdrawn, withdrawnErr := audit.Withdrawn(d.Ledger.Audit(own), b.Hash)
	switch err := errors.Join(err, openedErr, withdrawnErr); {
	case err != nil:
		return nil, err
	case withdrawn || opened != nil && opened.Down():
		return nil, wire.Refuse(wire.CodeConflict, "this very bundle has been withdrawn or voided, and cannot be published again; change it, and remove whatever it was withdrawn for")
	case round != nil && round.Ended == "" && round.Sig != "":
		return d.sealed(b, round)
	case opened == nil || !opened.Readable():
		return nil, nil
	}
	if seal := opened.Host.Seal; seal != nil {
		return d.published(b, rules.Ref{Log: opened.Host.Log, Index: seal.Index}, seal.Salt, true)
	}
	return d.published(b, opened.Host.Ref, "", true)
}

// check applies every rule that needs neither the ledger nor a key.
func (d *Door) check(ctx context.Context, s *submission, body wire.Object) error {
	select {
	case d.checking <- struct{}{}:
		defer func() { <-d.checking }()
	case <-ctx.Done():
		return ctx.Err()
	}
	files, decoded := s.decode(body)
	b, issues, err := bundle.Check(files, s.read, bundle.Options{Families: d.families()})
	var notInline wire.Issues
	if errors.As(err, &notInline) {
		issues, err = notInline, nil
	}
	s.bundle = b
	for _, issue := range issues {
		if _, readable := files[issue.File]; readable || !body.Obj("files").Has(issue.File) {
			s.issues.Append(issue) // a file that could not be decoded is not also missing
		}
	}
	if signed := s.entry.Str("bundle"); decoded && b.Hash != "" && wire.IsDigest(signed) && signed != b.Hash {
		s.refuse("", "/entry/bundle", "the entry signs "+signed+", but the files hash to "+b.Hash, "sign the files that you send")
	}
	return err
}

// decode reads the request's files. The signature is kept apart: it is the
// entry's "sig", and the node writes that file itself.
func (s *submission) decode(body wire.Object) (files bundle.Files, all bool) {
	files, before, total := bundle.Files{}, len(s.issues), 0
	for _, path := range body.Obj("files").Names() {
		data, err := base64.StdEncoding.DecodeString(body.Obj("files").Str(path))
		switch total += len(data); {
		case err != nil:
			s.refuse(path, "", "its content in the request is not base64", "encode it as standard, padded base64")
		case path == "signature":
			if total -= len(data); wire.Trim(string(data)) != s.entry.Str("sig") {
				s.refuse(path, "", "it is not the entry's sig", "leave the file out")
			}
		default:
			if len(data) > bundle.MaxInlineFile {
				s.refuse(path, "", fmt.Sprintf("it has %d bytes, and a file sent inline has at most %d", len(data), bundle.MaxInlineFile), "upload it ahead, at /api/v1/uploads")
			}
			s.inline[path], files[path] = data, wire.DigestBytes(data)
		}
	}
	if total > bundle.MaxInlineBytes {
		s.refuse("", "/files", fmt.Sprintf("the files have %d bytes, and those sent inline have at most %d", total, bundle.MaxInlineBytes), "upload the largest ahead, at /api/v1/uploads")
	}
	for _, path := range body.Obj("uploads").Names() {
		switch digest := body.Obj("uploads").Str(path); {
		case body.Obj("files").Has(path) || path == "signature":
			s.refuse(path, "", "it is given twice, once as an upload", "remove it from uploads")
		case wire.IsDigest(digest):
			s.uploaded[path], files[path] = digest, digest
		}
	}
	return files, len(s.issues) == before
}

// read gives the check only inline files, since the sender is not proven yet.
func (s *submission) read(path string, _ int64) ([]byte, error) {
	if data, ok := s.inline[path]; ok {
		return data, nil
	}
	return nil, wire.Issues{{File: path, Message: "the claims cannot be checked without this file", Remedy: "send it inline, in files"}}
}

// author returns the operator whose current key the manifest names, and that
// signed the entry.
func (d *Door) author(ctx context.Context, s *submission) (*rules.Operator, error) {
	digest := s.bundle.KeyDigest
	o, err := d.Identity.Find(ctx, func() (*rules.Operator, error) { return d.Record.OperatorByKey(digest) }, hasIdentity)
	switch {
	case err != nil:
		return nil, err
	case o == nil:
		return nil, wire.Refuse(wire.CodeUnknownOperator, `no operator has the key %s that manifest.json names at /operator_key_digest; `+
			`write your key's digest there, and register the key with "sjnode key register". If you have, this member may not list your home yet: use another`, digest)
	case o.Key().Key != digest:
		return nil, wire.Refuse(wire.CodeBadSignature, "manifest.json names a retired key at /operator_key_digest; write %s there, and sign with that key", o.Key().Key)
	case !d.signedBy(o, s.entry):
		return nil, badSignature(o)
	}
	return o, d.requireIdentity(o)
}
