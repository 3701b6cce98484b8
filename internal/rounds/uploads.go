package rounds

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/files"
	"github.com/sjnode/sjnode/internal/kv"
	"github.com/sjnode/sjnode/internal/ledger"
	"github.com/sjnode/sjnode/internal/wire"
)

// uploadLifetime is how long an upload waits for its bundle.
const uploadLifetime = 48 * time.Hour

// An Upload is a file that an operator sends ahead of its bundle.
type Upload struct {
	Digest  string
	Size    int64
	Expires time.Time

	Token string `json:"-"` // the secret that guards it
	Held  int64  `json:"-"`
}

// token differs by operator, so that no upload tells whether somebody else has
// sent the same file.
func (r *Rounds) token(operator, digest string) string {
	return r.Ledger.Secret("upload " + operator + " " + digest)
}

// upload returns the upload with this token, or nil if there is none in force.
func (r *Rounds) upload(token string) (*Upload, error) {
	u, err := kv.GetJSON[Upload](r.Ledger.State(), rowUpload+token)
	if u == nil || r.Ledger.Now().After(u.Expires) {
		return nil, err
	}
	return u, nil
}

// allowance changes an operator's uploads by token, after dropping the lapsed.
func (r *Rounds) allowance(tx *ledger.Tx, operator string, change func(map[string]Upload)) error {
	type use struct{ Size, Expires int64 }
	row := rowAllowance + wire.Hex(operator)
	before, err := kv.GetJSON[map[string]use](tx, row)
	if err != nil {
		return err
	}
	uploads, after, total := map[string]Upload{}, map[string]use{}, int64(0)
	if before == nil {
		before = &map[string]use{}
	}
	for token, u := range *before {
		if expires := time.Unix(u.Expires, 0); !r.Ledger.Now().After(expires) {
			uploads[token] = Upload{Size: u.Size, Expires: expires}
		}
	}
	change(uploads)
	for token, u := range uploads {
		after[token], total = use{u.Size, u.Expires.Unix()}, total+u.Size
	}
	if total > bundle.MaxUploadBytes || len(after) > bundle.MaxFiles {
		return wire.Refuse(wire.CodeTooLarge, "an operator may upload %d files and %d bytes ahead; submit the bundles that use your earlier uploads, "+
			"let them lapse, or point to public data in data/external.json", bundle.MaxFiles, int64(bundle.MaxUploadBytes))
	}
	for token := range *before {
		if _, kept := after[token]; !kept {
			tx.Set(rowUpload+token, nil)
		}
	}
	kv.SetJSON(tx, row, after)
	return nil
}

// Reserve makes room for an operator's files, each given by Digest and Size, and
// fills in the rest. Asking again renews them and says how much has arrived.
func (r *Rounds) Reserve(ctx context.Context, operator string, uploads []Upload) error {
	expires := r.Ledger.Now().Add(uploadLifetime).Truncate(time.Second)
	for i := range uploads {
		uploads[i].Token, uploads[i].Expires = r.token(operator, uploads[i].Digest), expires
	}
	err := r.Ledger.Do(ctx, func(tx *ledger.Tx) error {
		return r.allowance(tx, operator, func(allowed map[string]Upload) {
			for _, u := range uploads {
				// What has arrived stays counted, even if less is asked for now.
				allowed[u.Token] = Upload{Size: max(u.Size, allowed[u.Token].Size), Expires: expires}
				kv.SetJSON(tx, rowUpload+u.Token, u)
			}
		})
	})
	for i := 0; i < len(uploads) && err == nil; i++ {
		unlock, lockErr := r.locks.Lock(ctx, uploads[i].Token) // waits out a sweep that found it lapsed
		if lockErr != nil {
			return lockErr
		}
		uploads[i].Held, _, err = r.Sealed.Progress(files.HolderUpload+uploads[i].Token, uploads[i].Digest)
		unlock()
	}
	return err
}

// release frees the allowance of uploads that a sealed bundle now holds.
func (r *Rounds) release(tx *ledger.Tx, operator string, digests []string) error {
	if len(digests) == 0 {
		return nil
	}
	return r.allowance(tx, operator, func(uploads map[string]Upload) {
		for _, digest := range digests {
			delete(uploads, r.token(operator, digest))
		}
	})
}

// Receive streams part of an upload to disk, from offset on.
func (r *Rounds) Receive(token string, offset int64, body io.Reader) (*Upload, error) {
	var u *Upload
	var err error
	if wire.IsHex(token, 64) {
		u, err = r.upload(token)
	}
	if err != nil {
		return nil, err
	}
	if u == nil {
		return nil, wire.Refuse(wire.CodeNotFound, "there is no such upload, or it has lapsed; ask for it again at /api/v1/uploads")
	}
	u.Token = token
	u.Held, err = r.Sealed.Append(files.HolderUpload+token, u.Digest, u.Size, offset, body)
	switch {
	case errors.Is(err, blockstore.ErrOffset) || errors.Is(err, blockstore.ErrBusy):
		err = wire.Refuse(wire.CodeConflict, "this upload cannot go on from offset %d now; ask at /api/v1/uploads how much is held, and send the rest", offset)
	case errors.Is(err, blockstore.ErrMismatch):
		err = wire.Refuse(wire.CodeBadRequest, "the bytes sent are not those of %s, and were discarded; send the file again from offset 0", u.Digest)
	case errors.Is(err, blockstore.ErrTooLarge):
		err = wire.Refuse(wire.CodeTooLarge, "more was sent than the %d bytes asked for; ask again with the file's true size", u.Size)
	}
	return u, err
}

// OpenUpload opens an operator's finished upload, or returns nil.
func (r *Rounds) OpenUpload(operator, digest string) (blockstore.File, error) {
	token := r.token(operator, digest)
	if u, err := r.upload(token); u == nil {
		return nil, err
	}
	f, err := r.Sealed.Open(files.HolderUpload+token, digest)
	if errors.Is(err, blockstore.ErrNotFound) {
		return nil, nil
	}
	return f, err
}
