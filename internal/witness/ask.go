package witness

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/sjnode/sjnode/internal/wire"
)

const (
	// maxAsks bounds the requests for one cosignature. One conflict is usual when
	// a reply was lost; more mean that someone else is submitting too.
	maxAsks = 3
	// maxReply has room for 16 lines of ML-DSA.
	maxReply = 64 << 10
	// maxQuoted is how much of a refusal is logged.
	maxQuoted = 300
)

var errDiverged = errors.New("the witness reports a history that this log does not have, as when a log is restored from an old backup or its key is in use elsewhere")

// collect has p cosign the checkpoint of the given size, and keeps the result.
// Only p's worker calls it.
func (c *Collector) collect(ctx context.Context, p *peer, size uint64) error {
	old := p.held.size
	for range maxAsks {
		if old > size { // anyone may have shown the witness a later checkpoint
			if size = c.config.Log.Size(); old > size {
				return fmt.Errorf("%w: it has cosigned size %d, and the log has size %d", errDiverged, old, size)
			}
		}
		r, err := c.request(old, size)
		if err != nil {
			return err
		}
		status, reply, err := c.post(ctx, p.url, r)
		if err != nil {
			return err
		}
		known, isSize := parseSize(strings.TrimSuffix(reply, "\n"))
		switch conflict := status == http.StatusConflict && isSize; {
		case status == http.StatusOK:
			return c.keep(p, r.note+reply)
		case conflict && known != r.old:
			old = uint64(known)
		// Version 1.0.0 of the protocol answers another root of the same size with 409.
		case conflict, status == http.StatusUnprocessableEntity:
			return fmt.Errorf("%w: from size %d to %d it answered %d %.*q", errDiverged, old, size, status, maxQuoted, reply)
		case status == http.StatusNotFound, status == http.StatusForbidden:
			return fmt.Errorf("it answered %d %.*q; check its URL, and that it has been given this log's checkpoint key", status, maxQuoted, reply)
		default:
			return fmt.Errorf("it answered %d %.*q", status, maxQuoted, reply)
		}
	}
	return fmt.Errorf("its size changed %d times in a row", maxAsks)
}

// request carries the log's lines alone: witnesses limit a request's length.
func (c *Collector) request(old, size uint64) (request, error) {
	text, err := c.config.Log.Checkpoint(size)
	if err != nil {
		return request{}, err
	}
	if text == "" {
		return request{}, fmt.Errorf("the log has no checkpoint of size %d", size)
	}
	proof, err := c.config.Log.ProveConsistency(old, size)
	if err != nil {
		return request{}, err
	}
	r := request{old: int64(old), note: text}
	for _, digits := range proof {
		hash, err := hex.DecodeString(digits)
		if err != nil || len(hash) != tlog.HashSize {
			return request{}, fmt.Errorf("the log's proof has the malformed hash %s", wire.Quote(digits))
		}
		r.proof = append(r.proof, tlog.Hash(hash))
	}
	return r, nil
}

func (c *Collector) post(ctx context.Context, url string, r request) (status int, reply string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(r.String()))
	if err != nil {
		return 0, "", err
	}
	post.Header.Set("Content-Type", "text/plain; charset=utf-8")
	response, err := c.client.Do(post)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if len(body) > maxReply {
		err = fmt.Errorf("its answer is longer than %d bytes", maxReply)
	}
	return response.StatusCode, string(body), err
}

// keep verifies a cosigned note, stores it, and only then shows it.
func (c *Collector) keep(p *peer, text string) error {
	held, err := c.verify(p, text)
	if err != nil {
		return fmt.Errorf("its answer is no cosignature by the configured key: %w", err)
	}
	if err := c.config.Store.Commit(map[string][]byte{p.row: []byte(held.note + held.line)}); err != nil {
		return fmt.Errorf("storing its cosignature: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p.held = held
	return nil
}
