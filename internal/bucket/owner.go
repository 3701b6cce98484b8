package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/sjnode/sjnode/internal/durable"
	"github.com/sjnode/sjnode/internal/wire"
)

// A prefix has one owner, since a node erases whatever it no longer needs. The owner object
// names the node, and a token that changes at every start. That tells two copies of one data
// directory apart: the first to start takes the prefix from the other.

const (
	ownerKey = "owner"
	// ClaimFile, in the public store, has the tokens that the owner object may hold: the
	// next is written there before it is sent.
	ClaimFile = "bucket.claim"
	maxOwner  = 1 << 10
)

type owner struct {
	Node  string `json:"sjnode"`
	Token string `json:"token"`

	etag string
}

// A NotOurs error says that the prefix must not be used, however well the bucket works.
type NotOurs struct{ error }

var errUnclaimed = errors.New("the prefix has no owner object")

func (b *Bucket) claimPath() string { return filepath.Join(b.Dir, ClaimFile) }

func (b *Bucket) tokens() ([]string, error) {
	text, err := os.ReadFile(b.claimPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// Used reports whether this node has claimed a prefix before.
func (b *Bucket) Used() bool {
	tokens, _ := b.tokens()
	return len(tokens) > 0
}

// owner returns the owner object, if it names this node.
func (b *Bucket) owner(ctx context.Context) (o owner, err error) {
	var text []byte
	err = b.call(ctx, 0, "read "+b.key(ownerKey), func(ctx context.Context) error {
		body, info, _, err := b.s3.GetObject(ctx, b.Bucket, b.key(ownerKey), minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		o.etag = info.ETag
		text, err = io.ReadAll(io.LimitReader(body, maxOwner))
		return err
	})
	switch {
	case codeOf(err) == minio.NoSuchKey:
		return o, errUnclaimed
	case err != nil:
		return o, err
	case json.Unmarshal(text, &o) != nil || o.Node == "":
		return o, NotOurs{fmt.Errorf("%s%s is not an sjnode's; give this node an s3.prefix of its own", b, ownerKey)}
	case o.Node != b.Node:
		return o, NotOurs{fmt.Errorf("%s belongs to the node of %s; give this node an s3.prefix of its own", b, wire.Printable(o.Node))}
	}
	return o, nil
}

// examine returns the owner object, which has no token if the prefix is free to claim.
// inUse says that the node counts on what some prefix holds.
func (b *Bucket) examine(ctx context.Context, inUse bool) (owner, error) {
	tokens, err := b.tokens()
	if err != nil {
		return owner{}, err
	}
	o, err := b.owner(ctx)
	switch {
	case err == nil && len(tokens) > 0 && !slices.Contains(tokens, o.Token):
		return o, NotOurs{fmt.Errorf("another copy of this node has used %s since this one; if that is gone for good, as after a restore, delete %s and start again", b, b.claimPath())}
	case !errors.Is(err, errUnclaimed):
		return o, err
	case inUse && len(tokens) > 0:
		return o, NotOurs{fmt.Errorf("%s has no %s object, so it is not where this node's files are; correct [s3], or if they are lost for good, delete %s and start again",
			b, ownerKey, b.claimPath())}
	}
	if found, err := b.page(ctx, "", 1); err != nil {
		return o, err
	} else if len(found) > 0 && !inUse {
		return o, NotOurs{fmt.Errorf("%s has files already, and no %s object to say whose; give this node an empty s3.prefix", b, ownerKey)}
	}
	return o, b.unlocked(ctx)
}

// unlocked refuses a bucket that can be told to keep an object against all requests.
func (b *Bucket) unlocked(ctx context.Context) error {
	var state string
	err := b.call(ctx, 0, "ask whether the bucket locks objects", func(ctx context.Context) (err error) {
		state, _, _, _, err = b.s3.GetObjectLockConfig(ctx, b.Bucket)
		return err
	})
	if status := answer(err).StatusCode; status == http.StatusNotFound || status == http.StatusNotImplemented {
		return nil
	} else if state == "Enabled" {
		return NotOurs{fmt.Errorf("the bucket %s has object lock, so withdrawn files could not be erased; use one without", b.Bucket)}
	}
	return err
}

// Claim makes sure that the prefix is this node's, and takes it if it is free. It reads the
// credentials again, so that they can be replaced while the node runs.
func (b *Bucket) Claim(ctx context.Context, inUse bool) error {
	b.claiming.Lock()
	defer b.claiming.Unlock()
	if err := b.loadKeys(); err != nil {
		return err
	}
	o, err := b.examine(ctx, inUse)
	if err != nil || b.claimed && o.Token != "" {
		return err
	}
	var options minio.PutObjectOptions
	next := rand.Text()
	if o.Token == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(o.etag)
	}
	text, _ := json.Marshal(owner{Node: b.Node, Token: next})
	// A first claim that fails must leave no file, or the next start would take a mistake
	// in the settings for an outage.
	if o.Token != "" {
		if err := durable.Replace(b.claimPath(), []byte(o.Token+"\n"+next+"\n"), 0o600); err != nil {
			return err
		}
	} else if err := os.Remove(b.claimPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err = b.call(ctx, 0, "write "+b.key(ownerKey), func(ctx context.Context) error {
		err := b.putWhole(ctx, b.key(ownerKey), text, options)
		if answer(err).StatusCode == http.StatusNotImplemented { // then only reading it back shows a rival
			err = b.putWhole(ctx, b.key(ownerKey), text, minio.PutObjectOptions{})
		}
		return err
	})
	if err == nil {
		err = durable.Replace(b.claimPath(), []byte(next+"\n"), 0o600)
	}
	if err == nil {
		_, err = b.examine(ctx, true)
	}
	b.claimed = err == nil
	return err
}

// Check makes sure that the prefix is this node's or free, and writes nothing.
func (b *Bucket) Check(ctx context.Context, inUse bool) error {
	b.claiming.Lock()
	defer b.claiming.Unlock()
	err := b.loadKeys()
	if err == nil {
		_, err = b.examine(ctx, inUse)
	}
	return err
}

// Probe also checks that an object can be written, read in part and erased.
func (b *Bucket) Probe(ctx context.Context, inUse bool) error {
	if err := b.Check(ctx, inUse); err != nil {
		return err
	}
	data := []byte(rand.Text())
	key := b.key("probe-" + string(data))
	if err := b.call(ctx, 0, "write "+key, func(ctx context.Context) error { return b.putWhole(ctx, key, data, minio.PutObjectOptions{}) }); err != nil {
		return err
	}
	body, err := b.get(ctx, key, 3, 5)
	if err == nil {
		var got []byte
		if got, err = io.ReadAll(io.LimitReader(body, maxOwner)); err == nil && !bytes.Equal(got, data[3:8]) {
			err = fmt.Errorf("a range of %s came back wrong", key)
		}
		_ = body.Close()
	}
	return errors.Join(err, b.erase(ctx, key, doubt{key, true}))
}
