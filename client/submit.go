package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	uploadsPerRequest = 100
	// maxUploadTries is how many times in a row an upload may make no progress.
	maxUploadTries = 3
	// uploadStall allows for the node hashing a whole file before it answers.
	uploadStall = 5 * time.Minute
)

// submit sends the bundle to one host: large files ahead, and the rest inline.
func (p *publishing) submit(ctx context.Context, host Member, entry wire.Object, reply *Submission) error {
	inline, ahead := bundle.Split(p.folder.Sizes)
	files, uploads := wire.Object{}, wire.Object{}
	for _, path := range inline {
		data, err := p.folder.Read(path, bundle.MaxInlineFile)
		if err != nil {
			return err
		}
		files[path] = base64.StdEncoding.EncodeToString(data)
	}
	paths := map[string]string{} // by digest, so that equal files go once
	for _, path := range ahead {
		uploads[path], paths[p.folder.Files[path]] = p.folder.Files[path], path
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Values(paths)), uploadsPerRequest) {
		if err := p.upload(ctx, host, batch); err != nil {
			return err
		}
	}
	body, timeout := wire.Object{"entry": entry, "files": files, "salt": p.Salt}, 10*callTimeout
	if len(uploads) > 0 {
		body["uploads"], timeout = uploads, submitTimeout
	}
	return p.call(ctx, timeout, host.URL+"/api/v1/bundles", body, reply)
}

type transfer struct {
	Digest string `json:"digest"`
	Held   int64  `json:"held"`
	URL    string `json:"url"`
}

// upload sends files ahead, going on from whatever the host already holds.
func (p *publishing) upload(ctx context.Context, host Member, paths []string) error {
	wanted := make([]any, len(paths))
	for i, path := range paths {
		wanted[i] = wire.Object{"digest": p.folder.Files[path], "bytes": float64(p.folder.Sizes[path])}
	}
	most, tries := int64(-1), 0
	for {
		body, err := p.signedCall(wire.Object{"type": "upload_request", "files": wanted})
		if err != nil {
			return err
		}
		var reply struct{ Uploads []transfer }
		if err := p.call(ctx, callTimeout, host.URL+"/api/v1/uploads", body, &reply); err != nil {
			return err
		}
		if len(reply.Uploads) != len(paths) {
			return fmt.Errorf("asked to upload %d files, and was answered for %d", len(paths), len(reply.Uploads))
		}
		held := int64(0)
		for i, t := range reply.Uploads {
			if held += min(t.Held, p.folder.Sizes[paths[i]]); err == nil {
				err = p.put(ctx, host, paths[i], t)
			}
		}
		if tries++; held > most {
			most, tries = held, 1
		}
		if err == nil || tries == maxUploadTries || !wake.Sleep(ctx, time.Duration(tries)*time.Second, nil) {
			return err
		}
	}
}

func (p *publishing) put(ctx context.Context, host Member, path string, t transfer) error {
	size := p.folder.Sizes[path]
	if t.Held == size {
		return nil
	}
	if t.Digest != p.folder.Files[path] || t.Held < 0 || t.Held > size || !strings.HasPrefix(t.URL, "/") {
		return fmt.Errorf("the node's answer for %s is malformed", wire.Quote(path))
	}
	p.report("uploading %s to %s: %d of %d bytes to go", wire.Printable(path), wire.Printable(host.Name), size-t.Held, size)
	f, err := p.folder.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	ctx, watch := stall.Watch(ctx, uploadStall)
	defer watch.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, fmt.Sprintf("%s%s?offset=%d", host.URL, t.URL, t.Held),
		watch.Reader(io.NewSectionReader(f, t.Held, size-t.Held)))
	if err != nil {
		return err
	}
	request.ContentLength = size - t.Held
	return p.receive(request, new(transfer))
}
