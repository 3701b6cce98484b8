package bucket

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sjnode/sjnode/blockstore"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// partSize is all of a file that an upload holds in memory.
	partSize = 8 << 20
	pageSize = 1000
	filesDir = "files/"
)

func (b *Bucket) fileKey(digest string) string { return b.key(filesDir + wire.Hex(digest)) }

// Read implements [blockstore.Remote]. If the bucket is this node's, and has lost the
// file, the error is also [blockstore.ErrMismatch].
func (b *Bucket) Read(digest string, offset, length int64) (body io.ReadCloser, err error) {
	ctx := context.Background()
	err = again(ctx, func() error {
		body, err = b.get(ctx, b.fileKey(digest), offset, length)
		return err
	})
	if err == nil {
		return body, nil
	}
	b.troubled.Fire()
	if code := codeOf(err); code == minio.NoSuchKey || code == minio.InvalidRange {
		if _, notOurs := b.owner(ctx); notOurs == nil {
			err = fmt.Errorf("%w: the bucket has lost %s: %w", blockstore.ErrMismatch, digest, err)
		}
	}
	return nil, err
}

func (b *Bucket) get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+length-1); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s := &stream{ctx: ctx, cancel: cancel, patience: b.callTimeout, doing: "read " + key}
	s.watchdog = time.AfterFunc(s.patience, func() { cancel(context.DeadlineExceeded) })
	defer s.watchdog.Stop()
	body, _, header, err := b.s3.GetObject(ctx, b.Bucket, key, options)
	if err == nil && offset > 0 && !strings.HasPrefix(header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)) {
		_ = body.Close()
		err = errors.New("it answered with another range")
	}
	if err != nil {
		defer cancel(nil)
		return nil, s.failed(err)
	}
	s.body = body
	return s, nil
}

// A stream times the bucket, and not its own reader.
type stream struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration
	doing    string
}

func (s *stream) Read(p []byte) (int, error) {
	s.watchdog.Reset(s.patience)
	defer s.watchdog.Stop()
	n, err := s.body.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // io.Reader's contract
		err = s.failed(err)
	}
	return n, err
}

func (s *stream) failed(err error) error {
	if cause := context.Cause(s.ctx); cause != nil {
		err = cause
	}
	return failure{s.doing, err}
}

func (s *stream) Close() error {
	defer s.cancel(nil)
	return s.body.Close()
}

// sums has the server check what it receives.
func sums(data []byte) (md5Base64, sha256Hex string) {
	weak, strong := md5.Sum(data), sha256.Sum256(data)
	return base64.StdEncoding.EncodeToString(weak[:]), hex.EncodeToString(strong[:])
}

func (b *Bucket) putWhole(ctx context.Context, key string, data []byte, options minio.PutObjectOptions) error {
	weak, strong := sums(data)
	options.DisableContentSha256 = true // which only turns signing in chunks off
	_, err := b.s3.PutObject(ctx, b.Bucket, key, bytes.NewReader(data), int64(len(data)), weak, strong, options)
	return err
}

// Put implements [blockstore.Remote].
func (b *Bucket) Put(ctx context.Context, digest string, r io.Reader, size int64) error {
	if b.inDoubt(doubt{digest, true}) {
		return errDoubt
	}
	key, part := b.fileKey(digest), make([]byte, min(size, partSize))
	doing := "write " + key
	if size <= partSize {
		if _, err := io.ReadFull(r, part); err != nil {
			return err
		}
		return b.write(ctx, doubt{digest, false}, partTimeout, doing, func(ctx context.Context) error {
			return b.putWhole(ctx, key, part, minio.PutObjectOptions{})
		})
	}
	// Success takes the file's mark away, so nothing of an earlier attempt may be left.
	if err := b.abortUploads(ctx, key); err != nil {
		return err
	}
	var upload string
	err := b.call(ctx, 0, doing, func(ctx context.Context) (err error) {
		upload, err = b.s3.NewMultipartUpload(ctx, b.Bucket, key, minio.PutObjectOptions{})
		return err
	})
	var parts []minio.CompletePart
	for left := size; left > 0 && err == nil; left -= partSize {
		data := part[:min(left, partSize)]
		if _, err = io.ReadFull(r, data); err != nil {
			break
		}
		options := minio.PutObjectPartOptions{DisableContentSha256: true}
		options.Md5Base64, options.Sha256Hex = sums(data)
		err = again(ctx, func() error {
			return b.call(ctx, partTimeout, doing, func(ctx context.Context) error {
				sent, err := b.s3.PutObjectPart(ctx, b.Bucket, key, upload, len(parts)+1, bytes.NewReader(data), int64(len(data)), options)
				if err == nil {
					parts = append(parts, minio.CompletePart{PartNumber: len(parts) + 1, ETag: sent.ETag})
				}
				return err
			})
		})
	}
	if err != nil {
		return err
	}
	return b.write(ctx, doubt{digest, false}, partTimeout, doing, func(ctx context.Context) error {
		_, err := b.s3.CompleteMultipartUpload(ctx, b.Bucket, key, upload, parts, minio.PutObjectOptions{})
		return err
	})
}

// Erase implements [blockstore.Remote]. It takes every version, and every unfinished upload.
func (b *Bucket) Erase(ctx context.Context, digest string) error {
	late := b.inDoubt(doubt{digest, false})
	if err := b.erase(ctx, b.fileKey(digest), doubt{digest, true}); err != nil || !late {
		return err
	}
	return errDoubt
}

func (b *Bucket) erase(ctx context.Context, key string, d doubt) error {
	if err := b.abortUploads(ctx, key); err != nil {
		return err
	}
	// Asked each time, since anyone with a console can turn it on.
	versioned, err := b.Versioned(ctx)
	if err != nil {
		return err
	}
	versions := []string{""}
	if versioned {
		if versions, err = b.versions(ctx, key); err != nil {
			return err
		}
	}
	for _, version := range versions {
		err := b.write(ctx, d, 0, "erase "+key, func(ctx context.Context) error {
			return b.s3.RemoveObject(ctx, b.Bucket, key, minio.RemoveObjectOptions{VersionID: version})
		})
		if err != nil && codeOf(err) != minio.NoSuchKey {
			return err
		}
	}
	if versioned {
		if versions, err = b.versions(ctx, key); err == nil && len(versions) > 0 {
			err = fmt.Errorf("the bucket keeps a version of %s that it said it had erased", key)
		}
	}
	return err
}

// Versioned reports whether the bucket keeps, or has ever kept, what is deleted from it.
func (b *Bucket) Versioned(ctx context.Context) (versioned bool, err error) {
	err = b.call(ctx, 0, "ask whether the bucket keeps versions", func(ctx context.Context) error {
		config, err := b.s3.GetBucketVersioning(ctx, b.Bucket)
		if versioned = config.Status != ""; answer(err).StatusCode == http.StatusNotImplemented {
			return nil
		}
		return err
	})
	return versioned, err
}

func (b *Bucket) versions(ctx context.Context, key string) (versions []string, err error) {
	err = b.call(ctx, 0, "list the versions of "+key, func(ctx context.Context) error {
		for object := range b.s3.ListObjectsIter(ctx, b.Bucket, minio.ListObjectsOptions{Prefix: key, Recursive: true, WithVersions: true}) {
			if object.Err != nil {
				return object.Err
			} else if object.Key == key {
				versions = append(versions, object.VersionID)
			}
		}
		return ctx.Err() // the list ends in silence
	})
	return versions, err
}

func (b *Bucket) abortUploads(ctx context.Context, key string) error {
	var page minio.ListMultipartUploadsResult
	err := b.call(ctx, 0, "list unfinished uploads", func(ctx context.Context) (err error) {
		page, err = b.s3.ListMultipartUploads(ctx, b.Bucket, key, "", "", "", pageSize)
		return err
	})
	if err != nil {
		return err
	}
	for _, upload := range page.Uploads {
		if upload.Key != key {
			continue
		}
		err := b.call(ctx, 0, "drop an unfinished upload of "+key, func(ctx context.Context) error {
			return b.s3.AbortMultipartUpload(ctx, b.Bucket, key, upload.UploadID)
		})
		if err != nil && codeOf(err) != minio.NoSuchUpload {
			return err
		}
	}
	if page.IsTruncated && len(page.Uploads) > 0 {
		return fmt.Errorf("%s has more unfinished uploads to drop", key)
	}
	return nil
}

// page lists the next files after one, or from the first if after is "".
func (b *Bucket) page(ctx context.Context, after string, most int) (digests []string, err error) {
	options := minio.ListObjectsOptions{Prefix: b.key(filesDir), MaxKeys: most}
	if after != "" {
		options.StartAfter = b.fileKey(after)
	}
	err = b.call(ctx, 0, "list the files", func(ctx context.Context) error {
		for object := range b.s3.ListObjectsIter(ctx, b.Bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			if digest := wire.DigestPrefix + strings.TrimPrefix(object.Key, options.Prefix); wire.IsDigest(digest) {
				if digests = append(digests, digest); len(digests) == most {
					return nil
				}
			}
		}
		return ctx.Err()
	})
	return digests, err
}
