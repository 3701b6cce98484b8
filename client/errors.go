package client

import (
	"errors"
	"net/http"
	"strings"

	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// An ErrorCode is the Code of an [Error], as a target for [errors.Is]. A newer node may send
// one that has no constant here.
type ErrorCode string

// Error returns the code.
func (c ErrorCode) Error() string { return string(c) }

// The codes of refusals.
const (
	ErrBadRequest         ErrorCode = "bad_request"         // a parameter is malformed
	ErrInvalidEntry       ErrorCode = "invalid_entry"       // what was to be signed breaks a rule
	ErrInvalidBundle      ErrorCode = "invalid_bundle"      // the Issues say what to mend
	ErrBadSignature       ErrorCode = "bad_signature"       // the signature is wrong, or its key is retired
	ErrStaleRequest       ErrorCode = "stale_request"       // a call's time is off, or it has been used
	ErrUnknownOperator    ErrorCode = "unknown_operator"    // the key is not registered
	ErrNoIdentity         ErrorCode = "no_identity"         // the operator needs an identity, or a stronger one
	ErrUnproven           ErrorCode = "unproven"            // an identity's proof was not found
	ErrBanned             ErrorCode = "banned"              // its home has banned the operator
	ErrInsufficientCredit ErrorCode = "insufficient_credit" // do jobs to earn more
	ErrReadOnly           ErrorCode = "read_only"           // this node takes no writes
	ErrNoAssignment       ErrorCode = "no_assignment"       // the agent does not hold that job
	ErrWrongNode          ErrorCode = "wrong_node"          // another member must take it
	ErrConflict           ErrorCode = "conflict"            // it contradicts what has been done
	ErrNotFound           ErrorCode = "not_found"           // it does not exist, or is still sealed
	ErrTooLarge           ErrorCode = "too_large"           // it is over a limit
	ErrRateLimited        ErrorCode = "rate_limited"        // wait for RetryAfterSeconds
	ErrUnavailable        ErrorCode = "unavailable"         // try again later
	ErrInternal           ErrorCode = "internal"            // the node failed
)

// Error is a refusal: by a node, or by the client's own check of what it was to send.
// Test its Code with [errors.Is] and an [ErrorCode], and read the rest with [errors.As].
type Error struct {
	Status  int              `json:"-"` // 0 if no node was asked
	Message string           `json:"error"`
	Code    string           `json:"code"`
	Issues  []protocol.Issue `json:"issues,omitempty"`
	// RetryAfterSeconds is in how many seconds the call may succeed.
	RetryAfterSeconds int `json:"retry_after_seconds,omitempty"`
}

// Error returns the message, and a line for each issue, safe for a terminal.
func (e *Error) Error() string {
	lines := []string{wire.Printable(e.Message)}
	for _, issue := range e.Issues {
		lines = append(lines, "  "+wire.Printable(issue.String()))
	}
	return strings.Join(lines, "\n")
}

// Is reports whether target is the refusal's [ErrorCode].
func (e *Error) Is(target error) bool { return target == ErrorCode(e.Code) }

// final reports whether another member would only say the same.
func final(err error) bool {
	var refusal *Error
	return errors.As(err, &refusal) && refusal.Status < 500 && refusal.Status != http.StatusTooManyRequests && refusal.Code != string(wire.CodeReadOnly)
}
