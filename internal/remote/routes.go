package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// Page is the most entries that one request may ask for.
	Page = 100

	maxProof   = 128  // hashes
	maxMembers = 1000 // of a federation, and copies of an entry
)

// envelope is an object with these members, whose others are ignored.
func envelope(members wire.Members) wire.Schema {
	closed := wire.Closed(members)
	return wire.AnyObject.Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		known := wire.Object{}
		for name := range members {
			name = strings.TrimSuffix(name, "?")
			if value, ok := v.(wire.Object)[name]; ok {
				known[name] = value
			}
		}
		closed(known, at, issues)
	})
}

func headOrNull(v any, at wire.Pointer, issues *wire.Issues) {
	if v != nil {
		wire.HeadSchema(v, at, issues)
	}
}

var (
	logSchema     = envelope(wire.Members{"log": wire.ID("log"), "public_key": wire.KeyText, "tree_head": headOrNull})
	entrySchema   = envelope(wire.Members{"index": wire.Uint, "leaf": wire.AnyObject, "leaf_hash": wire.HashText})
	signedSchema  = envelope(wire.Members{"index": wire.Uint, "entry": wire.AnyObject})
	proofSchema   = envelope(wire.Members{"proof": wire.Array(wire.HashText, 0, maxProof)})
	receiptSchema = envelope(wire.Members{
		"copies?": wire.Array(envelope(wire.Members{"log": wire.ID("log"), "index": wire.Uint}), 0, maxMembers),
	})
	membersSchema = envelope(wire.Members{
		"members": wire.Array(envelope(wire.Members{"name": wire.AnyString, "log": wire.ID("log")}), 0, maxMembers).Then(wire.Distinct("log")),
	})
	listingSchema = wire.Closed(wire.Members{
		"index": wire.Uint, "bundle?": wire.DigestText,
		"files?":   wire.Map(wire.AnyString, wire.DigestText, 0, wire.Unbounded),
		"digests?": wire.Array(wire.DigestText, 0, wire.Unbounded),
	}).Then(func(v any, at wire.Pointer, issues *wire.Issues) {
		if o := v.(wire.Object); o.Has("files") == o.Has("digests") {
			issues.Add(at, "the item has both files and digests, or neither", "give one")
		}
	})
)

// Description is what a node says of its log.
type Description struct {
	Log, PublicKey string
	Head           *wire.Head // nil for an empty log
	// CheckpointKeys is any JSON value, null included, if HasCheckpointKeys.
	CheckpointKeys    any
	HasCheckpointKeys bool
}

// Describe returns the log's ID, key and head, which are well formed.
func (c *Client) Describe(ctx context.Context) (*Description, error) {
	o, err := c.object(ctx, "/api/v1/log", maxReply, logSchema)
	if err != nil {
		return nil, err
	}
	d := &Description{Log: o.Str("log"), PublicKey: o.Str("public_key"), CheckpointKeys: o["checkpoint_keys"], HasCheckpointKeys: o.Has("checkpoint_keys")}
	if head, err := wire.ParseHead(o["tree_head"]); err == nil {
		d.Head = &head
	}
	return d, nil
}

// pages returns the items of a paged route for start ≤ index < end, and checks
// that their indexes ascend within that range. With whole, none may be missing.
func (c *Client) pages(ctx context.Context, route string, start, end uint64, item wire.Schema, whole bool) ([]wire.Object, error) {
	schema := envelope(wire.Members{"entries": wire.Array(item, 0, Page)})
	var items []wire.Object
	for width := uint64(Page); start < end; {
		count := min(width, end-start)
		path := fmt.Sprintf("%s?start=%d&end=%d", route, start, start+count)
		o, err := c.object(ctx, path, maxPageReply, schema)
		if errors.Is(err, errTooLarge) && count > 1 {
			width = count / 2
			continue
		} else if err != nil {
			return nil, err
		}
		page, next := o.List("entries"), start
		for _, v := range page {
			index := v.(wire.Object).Uint("index")
			if index < next || index >= start+count {
				return nil, c.misshapen(path, "entry %d is out of order, or was not asked for", index)
			}
			items, next = append(items, v.(wire.Object)), index+1
		}
		if whole && uint64(len(page)) != count {
			return nil, fmt.Errorf("GET %s%s: the page holds %d of the %d entries; try again, or use another node", c.url, path, len(page), count)
		}
		start += count
	}
	return items, nil
}

// Entry is a leaf, the hash that the node gives for it, and its entry as signed.
type Entry struct {
	Index    uint64
	Leaf     wire.Object
	LeafHash string
	Signed   wire.Object
}

// Entries returns exactly the entries with start ≤ index < end.
func (c *Client) Entries(ctx context.Context, start, end uint64) ([]Entry, error) {
	items, err := c.pages(ctx, "/api/v1/log/entries", start, end, entrySchema, true)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(items))
	g, groupCtx := errgroup.WithContext(ctx)
	g.SetLimit(c.opts.InFlight)
	for i, item := range items {
		e := &entries[i]
		*e = Entry{Index: item.Uint("index"), Leaf: item.Obj("leaf"), LeafHash: item.Str("leaf_hash")}
		g.Go(func() (err error) {
			e.Signed, err = c.signed(groupCtx, e.Index)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return entries, nil
}

func (c *Client) signed(ctx context.Context, index uint64) (wire.Object, error) {
	path := fmt.Sprintf("/api/v1/log/entries/%d/signed", index)
	o, err := c.object(ctx, path, maxReply, signedSchema)
	if err == nil && o.Uint("index") != index {
		return nil, c.misshapen(path, "it is of entry %d", o.Uint("index"))
	}
	return o.Obj("entry"), err
}

// Consistency returns the node's proof that one size of the log extends another.
func (c *Client) Consistency(ctx context.Context, first, second uint64) ([]string, error) {
	return c.proof(ctx, fmt.Sprintf("/api/v1/log/proofs/consistency?first=%d&second=%d", first, second))
}

// Inclusion returns the node's proof that an entry is in the log at a size.
func (c *Client) Inclusion(ctx context.Context, index, size uint64) ([]string, error) {
	return c.proof(ctx, fmt.Sprintf("/api/v1/log/proofs/inclusion?index=%d&size=%d", index, size))
}

func (c *Client) proof(ctx context.Context, path string) ([]string, error) {
	o, err := c.object(ctx, path, maxReply, proofSchema)
	if err != nil {
		return nil, err
	}
	return append([]string{}, o.Strs("proof")...), nil
}

// Checkpoint returns the checkpoint of a size, or the node's default one for
// size 0. It returns "" if the node has none.
func (c *Client) Checkpoint(ctx context.Context, size uint64) (string, error) {
	if size == 0 {
		return c.note(ctx, "/api/v1/log/checkpoint")
	}
	return c.note(ctx, fmt.Sprintf("/api/v1/log/checkpoint?size=%d", size))
}

// Witnessed asks a witness, whose monitoring prefix is the client's URL, for
// the checkpoint of a log that it last cosigned. It returns "" if there is none.
func (c *Client) Witnessed(ctx context.Context, logID string) (string, error) {
	return c.note(ctx, "/"+wire.Hash([]byte(wire.Origin(logID)))+"/checkpoint")
}

func (c *Client) note(ctx context.Context, path string) (string, error) {
	text, err := c.bytes(ctx, path, "text/plain", wire.MaxCheckpoint)
	switch {
	case errors.Is(err, ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case len(text) == 0:
		return "", c.misshapen(path, "it is empty")
	}
	return string(text), nil
}

// A Copy says where another log holds an entry.
type Copy struct {
	Log   string
	Index uint64
}

// Copies returns the copies that an entry's receipt lists.
func (c *Client) Copies(ctx context.Context, index uint64) ([]Copy, error) {
	o, err := c.object(ctx, fmt.Sprintf("/api/v1/log/entries/%d", index), maxReply, receiptSchema)
	var copies []Copy
	for _, v := range o.List("copies") {
		copies = append(copies, Copy{v.(wire.Object).Str("log"), v.(wire.Object).Uint("index")})
	}
	return copies, err
}

// A Member is one log of a federation.
type Member struct{ Name, Log string }

// Members returns the members of the node's federation, by its own account.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	o, err := c.object(ctx, "/api/v1/federation", maxPageReply, membersSchema)
	var members []Member
	for _, v := range o.List("members") {
		members = append(members, Member{v.(wire.Object).Str("name"), v.(wire.Object).Str("log")})
	}
	return members, err
}

// Listing is the files of one entry. Exactly one of Files and Digests is not nil.
type Listing struct {
	Index   uint64            `json:"index"`
	Bundle  string            `json:"bundle,omitempty"`
	Files   map[string]string `json:"files,omitzero"`
	Digests []string          `json:"digests,omitzero"`
}

// Listings returns the files served for the entries with start ≤ index < end,
// in ascending order. Paths are as the node gave them, and may be hostile.
func (c *Client) Listings(ctx context.Context, start, end uint64) ([]Listing, error) {
	items, err := c.pages(ctx, "/api/v1/files", start, end, listingSchema, false)
	if err != nil {
		return nil, err
	}
	listings := make([]Listing, len(items))
	for i, item := range items {
		l := Listing{Index: item.Uint("index"), Bundle: item.Str("bundle")}
		if files := item.Obj("files"); item.Has("files") {
			l.Files = make(map[string]string, len(files))
			for path := range files {
				l.Files[path] = files.Str(path)
			}
		} else {
			l.Digests = append([]string{}, item.Strs("digests")...)
		}
		listings[i] = l
	}
	return listings, nil
}

// Download hands a file to keep, and does so again from its start if the transfer
// breaks off. It fails with [ErrNotFound] if the node has none. The size is -1 if
// the node does not say. keep bounds what it reads, and checks the digest.
func (c *Client) Download(ctx context.Context, digest string, keep func(r io.Reader, size int64) error) error {
	if !wire.IsDigest(digest) {
		return fmt.Errorf("%s is not a digest", wire.Quote(digest))
	}
	path := "/api/v1/files/" + digest
	return c.retry(ctx, path, func() error {
		b, err := c.open(ctx, path, "application/octet-stream", fileTimeout)
		if err != nil {
			return err
		}
		defer b.Close()
		return keep(retried{b}, b.size)
	})
}

// retried marks the failures of a reader as transient.
type retried struct{ r io.Reader }

func (r retried) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if err != nil && err != io.EOF {
		err = transient{err}
	}
	return n, err
}
