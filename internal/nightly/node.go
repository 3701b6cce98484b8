package nightly

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	nodeTimeout = 2 * time.Minute
	nodeTries   = 4
	firstRetry  = 200 * time.Millisecond
	lastRetry   = time.Minute
	// maxAnswer has room for a whole page of the largest candidates, escaped.
	maxAnswer = 192 << 20
)

// A node is what a worker calls. Every call is safe to repeat.
type node struct {
	client *http.Client
	base   string
	token  string
}

// socket returns the admin routes of the node in a data directory.
func socket(dir string) node { return node{client: local.Client(dir), base: local.URL + "/admin"} }

// remote returns routes that take a token. No redirect or proxy may show that to another server.
func remote(base, token string) node {
	transport := &http.Transport{IdleConnTimeout: time.Minute}
	if strings.HasPrefix(base, "https:") {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return node{&http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, base, token}
}

// within returns a path of the settings, which starts at the worker's folder.
func (w *Worker) within(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return w.path(path)
}

// A Refusal is a node's.
type Refusal struct {
	Status  int
	Code    wire.Code
	Message string
	after   time.Duration
}

func (r *Refusal) Error() string { return fmt.Sprintf("the node answered %d: %s", r.Status, r.Message) }

func refusedAs(err error, code wire.Code) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// call posts a body, or with nil gets. It tries again after a failure that may pass.
func (n node) call(ctx context.Context, path string, body, answer any) error {
	for tries := 1; ; tries++ {
		err := n.try(ctx, path, body, answer)
		wait := wake.Backoff(tries, firstRetry, lastRetry)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			if wait = max(wait, refusal.after); refusal.Status < 500 && refusal.Status != http.StatusTooManyRequests {
				return err
			}
		}
		if err == nil || errors.As(err, new(local.Absent)) || tries == nodeTries || wait > lastRetry || !wake.Sleep(ctx, wait, nil) {
			return err
		}
	}
}

func (n node) try(ctx context.Context, path string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	method, data := http.MethodGet, []byte(nil)
	if body != nil {
		method = http.MethodPost
		data, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, n.base+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Idempotency-Key", wire.DigestBytes(data))
	}
	if n.token != "" {
		request.Header.Set("Authorization", "Bearer "+n.token)
	}
	response, err := n.client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the node: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer)); err != nil {
		return fmt.Errorf("reading the node's answer: %w", err)
	}
	if response.StatusCode/100 != 2 {
		return refusalOf(response, data)
	} else if json.Unmarshal(data, answer) != nil {
		return &Refusal{Status: response.StatusCode, Message: "this is not the JSON of an sjnode; check its address"}
	}
	return nil
}

// refusalOf reads the shared memory's form, or the ledger's.
func refusalOf(response *http.Response, data []byte) *Refusal {
	body, _ := wire.ParseObject(data)
	message := cmp.Or(body.Obj("error").Str("message"), body.Str("error"), http.StatusText(response.StatusCode))
	if response.StatusCode/100 == 3 {
		message = "redirects are not followed; write the node's final address"
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
	return &Refusal{response.StatusCode, wire.Code(cmp.Or(body.Obj("error").Str("code"), body.Str("code"))), clip(screened(message), maxText), time.Duration(seconds) * time.Second}
}

// RemoveArticle has the node that runs in dir erase its article on a bundle.
func RemoveArticle(ctx context.Context, dir, bundle string) error {
	return socket(dir).call(ctx, "/article-removals", map[string]string{"bundle": bundle}, new(any))
}
