package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/bundle"
	"github.com/sjnode/sjnode/internal/stall"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// Federation returns the members. The client keeps their URLs, and fails over
// to them from then on.
func (c *Client) Federation(ctx context.Context) (*Federation, error) {
	f, _, err := c.federation(ctx)
	return f, err
}

// federation also returns the URL that answered.
func (c *Client) federation(ctx context.Context) (f *Federation, via string, err error) {
	err = c.each(ctx, func(base string) error {
		f, via = new(Federation), base
		return c.call(ctx, callTimeout, base+"/api/v1/federation", nil, f)
	})
	if err != nil {
		return nil, "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range f.Members {
		if base, err := wire.NodeURL(m.URL); err == nil && m.takesWork() && !slices.Contains(c.nodes, base) {
			c.nodes = append(c.nodes, base)
		}
	}
	return f, via, nil
}

// Operator returns an operator, by its ID or by the digest of any of its keys.
func (c *Client) Operator(ctx context.Context, id string) (*Operator, error) {
	return ask[Operator](ctx, c, "/api/v1/operators/"+url.PathEscape(id), nil)
}

// Bundle returns an opened bundle.
func (c *Client) Bundle(ctx context.Context, hash string) (*Bundle, error) {
	return ask[Bundle](ctx, c, "/api/v1/bundles/"+url.PathEscape(hash), nil)
}

// Claim returns a published claim.
func (c *Client) Claim(ctx context.Context, id string) (*Claim, error) {
	if strings.Trim(id, "/") == "" { // the route would be that of search, whose answer reads as an empty claim
		return nil, &Error{Code: string(wire.CodeBadRequest), Message: `the ID is empty; write "claim:" and 64 lowercase hex digits`}
	}
	return ask[Claim](ctx, c, "/api/v1/claims/"+url.PathEscape(id), nil)
}

// Proof returns every member's receipt for an entry of a member's log.
func (c *Client) Proof(ctx context.Context, log string, index uint64) (*protocol.Proof, error) {
	return ask[protocol.Proof](ctx, c, fmt.Sprintf("/logs/%s/api/v1/log/entries/%d/receipts", url.PathEscape(log), index), nil)
}

// DownloadFile streams a public file to w. If it fails, which it does when the bytes do
// not match the digest, discard what was written.
func (c *Client) DownloadFile(ctx context.Context, digest string, w io.Writer) error {
	return c.stream(ctx, "/api/v1/files/"+url.PathEscape(digest), callTimeout, func(host string, body io.Reader) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(body, bundle.MaxFileBytes+1)); err != nil {
			return err
		}
		if hex.EncodeToString(hash.Sum(nil)) != wire.Hex(digest) {
			return fmt.Errorf("%s sent bytes that are not %s; ask another member", host, wire.Printable(digest))
		}
		return nil
	})
}

// stream gives read the body from the first node that answers a GET, and gives up once that
// has stalled for so long. It calls read only once, since what read has passed on cannot be
// taken back for another node's.
func (c *Client) stream(ctx context.Context, path string, patience time.Duration, read func(host string, body io.Reader) error) error {
	var failure error
	err := c.each(ctx, func(base string) error {
		ctx, watch := stall.Watch(ctx, patience)
		defer watch.Stop()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
		if err != nil {
			return err
		}
		response, err := c.send(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		failure = read(request.URL.Host, watch.Reader(response.Body))
		return nil
	})
	return cmp.Or(err, failure)
}
