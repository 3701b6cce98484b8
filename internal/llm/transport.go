package llm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// MaxReply is the size of the largest HTTP reply that is read.
	MaxReply = 4 << 20
	// A shorter key is a placeholder for a local server, such as "none", and may be a word of a reply.
	minSecret  = 12
	maxMessage = 300
	hidden     = "[key]"
)

// An Error is a call that failed. It holds no key, and no request or response that could.
type Error struct {
	Model    string
	Status   int // 0 if no HTTP status came
	Reason   string
	Attempts int
	TooLong  bool // the request does not fit the model's context

	transient bool
	free      bool          // the provider certainly did no work that it charges for
	after     time.Duration // the wait that it asked for
}

func (e *Error) Error() string {
	text := e.Model + ": " + e.Reason
	if e.Attempts > 1 {
		text += fmt.Sprintf(" (after %d attempts)", e.Attempts)
	}
	return text
}

// guard stands between an SDK and the network. It bounds each reply, takes the key out of it, and
// turns every status but 200 into an error, so no redirect can carry the key to another server.
type guard struct{ key string }

func httpClient(key string) *http.Client { return &http.Client{Transport: guard{key}} }

// direct uses no proxy from the environment, which could read a key that is not encrypted.
var direct = &http.Transport{IdleConnTimeout: time.Minute}

var errTooLarge = fmt.Errorf("the reply is larger than %d bytes", MaxReply)

type statusError struct {
	status int
	header http.Header
	body   []byte
}

func (e *statusError) Error() string { return "HTTP " + strconv.Itoa(e.status) }

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	transport := http.DefaultTransport
	if g.key != "" && request.URL.Scheme == "http" {
		transport = direct
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxReply+1))
	tooLarge := len(body) > MaxReply
	if len(g.key) >= minSecret {
		body = bytes.ReplaceAll(body, []byte(g.key), []byte(hidden))
	}
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, &statusError{response.StatusCode, response.Header, body}
	case err != nil:
		return nil, err
	case tooLarge:
		return nil, errTooLarge
	case !json.Valid(body):
		return nil, errNoMessage
	}
	whole := *response
	whole.Header.Set("Content-Type", "application/json")
	whole.Body, whole.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return &whole, nil
}

func describe(model Model, key string, err error) *Error {
	e := &Error{Model: model.Name, Reason: err.Error(), transient: true}
	var status *statusError
	var network *net.OpError
	switch {
	case errors.As(err, &status):
		status.explain(model, e)
	case errors.Is(err, errTooLarge):
		e.Reason, e.transient = errTooLarge.Error(), false
	case errors.Is(err, errNoMessage):
		e.Reason = errNoMessage.Error()
	case errors.As(err, &network) && network.Op == "dial":
		e.Reason, e.free = "cannot connect: "+network.Error(), true
	case errors.Is(err, context.DeadlineExceeded):
		e.Reason = fmt.Sprintf("no reply within %s", model.timeout())
	}
	if len(key) >= minSecret {
		e.Reason = strings.ReplaceAll(e.Reason, key, hidden)
	}
	reason := []rune(strings.Join(strings.FieldsFunc(e.Reason, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	e.Reason = string(reason[:min(len(reason), maxMessage)])
	return e
}

var tooLong = regexp.MustCompile(`(?i)context[ _](length|size|window)|prompt is too long`)

func (s *statusError) explain(model Model, e *Error) {
	// Both APIs put an object in "error". Some other servers put text there, or in "message".
	var object struct {
		Error struct{ Message, Type string }
	}
	var text struct{ Error, Message string }
	_, _ = json.Unmarshal(s.body, &object), json.Unmarshal(s.body, &text)
	message := cmp.Or(object.Error.Message, text.Error, text.Message, http.StatusText(s.status))
	switch {
	case s.status == http.StatusUnauthorized && model.KeyEnv == "":
		message = "the server wants a key; name its environment variable in key_env"
	case s.status == http.StatusUnauthorized: // the provider's own message quotes part of the key
		message = "the key in " + model.KeyEnv + " was refused"
	case s.status/100 == 3:
		message = "redirects are not followed; put the final address in base_url"
	}
	e.Status, e.Reason = s.status, fmt.Sprintf("HTTP %d: %s", s.status, message)
	e.TooLong = s.status == http.StatusRequestEntityTooLarge || s.status == http.StatusBadRequest && tooLong.Match(s.body)
	e.transient = s.status >= 500 || s.status == http.StatusRequestTimeout || s.status == http.StatusConflict ||
		s.status == http.StatusTooManyRequests && object.Error.Type != "insufficient_quota"
	// Behind a 500 or a gateway's timeout, the model may have done the work.
	const overloaded = 529
	e.free = s.status >= 300 && s.status < 500 && s.status != http.StatusRequestTimeout || s.status == http.StatusServiceUnavailable || s.status == overloaded
	e.after = retryAfter(s.header)
}

func retryAfter(header http.Header) time.Duration {
	if ms, err := strconv.ParseUint(header.Get("Retry-After-Ms"), 10, 32); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(at)
	}
	return 0
}
