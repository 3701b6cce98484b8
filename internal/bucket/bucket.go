// Package bucket keeps a node's larger public files in S3-compatible storage:
//
//	PREFIX/owner       which node the prefix is for
//	PREFIX/files/HASH  a file, whole
//	PREFIX/probe-…     for a moment, what a check writes
//
// It contacts the endpoint that it is given and nothing else: no proxy, no region
// look-up, and no service that hands out credentials.
package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/sjnode/sjnode/internal/wake"
	"github.com/sjnode/sjnode/internal/wire"
)

const (
	dialTimeout = 5 * time.Second
	// callTimeout is for a call with no large body, and for each read of a body.
	callTimeout = 15 * time.Second
	// partTimeout is for sending a part, and for joining the parts.
	partTimeout = 5 * time.Minute
	// doubtTime is how long a write that got no answer may still take effect.
	doubtTime = time.Minute
	tries     = 3 // for a read or a part; the mover repeats all else
	idleConns = 32
)

// Options are what a bucket needs beside its table.
type Options struct {
	Config
	// Environ is where the keys are, if there is no CredentialsFile.
	Environ []string
	// Node is the node's log ID, and Dir its public store's directory.
	Node, Dir string
}

// A Bucket is a [blockstore.Remote].
type Bucket struct {
	Options
	s3        *minio.Core
	transport *http.Transport
	keys      atomic.Pointer[keys]
	troubled  wake.Signal // a read has failed

	callTimeout, doubtTime time.Duration // tests shorten them

	claiming sync.Mutex
	claimed  bool // since this process began

	mu     sync.Mutex
	doubts map[doubt]time.Time // until when
}

// Open reads the credentials, and contacts nothing. The table has no problems.
func Open(o Options) (*Bucket, error) {
	b := &Bucket{Options: o, callTimeout: callTimeout, doubtTime: doubtTime, doubts: map[doubt]time.Time{}}
	if err := b.loadKeys(); err != nil {
		return nil, err
	}
	endpoint, err := url.Parse(o.Endpoint)
	if err != nil {
		return nil, errors.New("s3.endpoint is not a URL")
	}
	b.transport = &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: dialTimeout, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		MaxIdleConnsPerHost: idleConns, IdleConnTimeout: 10 * time.Second, DisableCompression: true,
	}
	lookup := minio.BucketLookupDNS
	if o.PathStyle {
		lookup = minio.BucketLookupPath
	}
	// With no retries of the library's, every write that got no answer is known here.
	b.s3, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds: credentials.New(provider{b}), Secure: endpoint.Scheme == "https", Region: o.Region, BucketLookup: lookup, Transport: b.transport, MaxRetries: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("s3.endpoint: %w", err)
	}
	b.s3.SetS3EnableDualstack(false)
	return b, nil
}

// Close closes idle connections.
func (b *Bucket) Close() error {
	b.transport.CloseIdleConnections()
	return nil
}

func (b *Bucket) loadKeys() error {
	k, err := readKeys(b.CredentialsFile, b.Environ)
	if err == nil {
		b.keys.Store(&k)
	}
	return err
}

// provider gives the keys that were last read.
type provider struct{ b *Bucket }

func (provider) IsExpired() bool { return true }

func (p provider) Retrieve() (credentials.Value, error) {
	k := p.b.keys.Load()
	return credentials.Value{AccessKeyID: k.id, SecretAccessKey: k.secret, SessionToken: k.token, SignerType: credentials.SignatureV4}, nil
}

func (p provider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.Retrieve()
}

// A failure says, for the operator, what the bucket would not do. A reader is told only to
// come back.
type failure struct {
	doing string
	cause error
}

func (f failure) Error() string {
	cause := f.cause.Error()
	if inner, ok := errors.AsType[*url.Error](f.cause); ok {
		cause = inner.Err.Error()
	}
	if errors.Is(f.cause, context.DeadlineExceeded) {
		cause = "it did not answer in time"
	} else if code := codeOf(f.cause); code != "" {
		cause = fmt.Sprintf("%.60s: %.200s%s", code, cause, hints[code])
	}
	return "cannot " + f.doing + ": " + wire.Printable(cause)
}

func (f failure) Unwrap() []error {
	return []error{f.cause, wire.Refuse(wire.CodeUnavailable, "this node's file storage cannot be read just now; try again, or use another member").After(10)}
}

var hints = map[string]string{
	"AccessDenied":                 " (check the key, and what its policy allows)",
	"InvalidAccessKeyId":           " (check the access key)",
	"SignatureDoesNotMatch":        " (check the secret key, and s3.region)",
	"AuthorizationHeaderMalformed": " (check s3.region)",
	"PermanentRedirect":            " (check s3.endpoint and s3.region)",
	"RequestTimeTooSkewed":         " (set this machine's clock)",
	"NoSuchBucket":                 " (create it, or correct s3.bucket)",
}

func answer(err error) minio.ErrorResponse {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response
}

func codeOf(err error) string { return answer(err).Code }

// call bounds one request.
func (b *Bucket) call(ctx context.Context, timeout time.Duration, doing string, fn func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(timeout, b.callTimeout))
	defer cancel()
	if err := fn(ctx); err != nil {
		return failure{doing, err}
	}
	return nil
}

// again repeats what is harmless to repeat, unless it was refused or timed out.
func again(ctx context.Context, fn func() error) error {
	for try := 1; ; try++ {
		err := fn()
		status := answer(err).StatusCode
		final := err == nil || errors.Is(err, context.DeadlineExceeded) || 0 < status && status < 500 && status != http.StatusTooManyRequests
		if final || try == tries || !wake.Sleep(ctx, wake.Backoff(try, 100*time.Millisecond, time.Second), nil) {
			return err
		}
	}
}

// A doubt is a write that may land late: an upload after the erasure that followed it, or an
// erasure after the next upload.
type doubt struct {
	digest  string
	erasure bool
}

var errDoubt = errors.New("an earlier request for it got no answer, and may yet take effect")

// write is call for a request that makes or removes an object.
func (b *Bucket) write(ctx context.Context, d doubt, timeout time.Duration, doing string, fn func(context.Context) error) error {
	err := b.call(ctx, timeout, doing, fn)
	op, _ := errors.AsType[*net.OpError](err)
	status := answer(err).StatusCode
	if unsent := op != nil && op.Op == "dial"; err != nil && !unsent && (status == 0 || status == http.StatusGatewayTimeout) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.doubts[d] = time.Now().Add(b.doubtTime)
	}
	return err
}

func (b *Bucket) inDoubt(d doubt) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for other, until := range b.doubts {
		if time.Now().After(until) {
			delete(b.doubts, other)
		}
	}
	_, found := b.doubts[d]
	return found
}
