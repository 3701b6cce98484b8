package wire

import (
	"errors"
	"fmt"
)

// Code says why a node refused, for programs. Codes never change.
type Code string

// The codes. docs/api.md gives each one's status and meaning.
const (
	CodeBadRequest      Code = "bad_request"
	CodeInvalidEntry    Code = "invalid_entry"
	CodeInvalidBundle   Code = "invalid_bundle"
	CodeBadSignature    Code = "bad_signature"
	CodeStale           Code = "stale_request"
	CodeUnknownOperator Code = "unknown_operator"
	CodeNoIdentity      Code = "no_identity"
	CodeUnproven        Code = "unproven"
	CodeBanned          Code = "banned"
	CodeNoCredit        Code = "insufficient_credit"
	CodeReadOnly        Code = "read_only"
	CodeNoAssignment    Code = "no_assignment"
	CodeWrongNode       Code = "wrong_node"
	CodeConflict        Code = "conflict"
	CodeNotFound        Code = "not_found"
	CodeWrongMethod     Code = "method_not_allowed"
	CodeTooLarge        Code = "too_large"
	CodeRateLimited     Code = "rate_limited"
	CodeUnavailable     Code = "unavailable"
	CodeInternal        Code = "internal"

	// Only the shared memory has these. docs/memory.md gives them.
	CodeUnauthorized       Code = "unauthorized"
	CodeForbidden          Code = "forbidden"
	CodeRegistrationClosed Code = "registration_closed"
	CodeSecret             Code = "contains_secret"
	CodeStaleBase          Code = "stale_base"
	CodeNotCandidate       Code = "not_candidate"
	CodeBaseIsCurrent      Code = "base_is_current"
	CodeKeyReused          Code = "idempotency_key_reused"
)

// Refusal is the body of every error that a node answers with.
type Refusal struct {
	Message    string `json:"error"`
	Code       Code   `json:"code"`
	Issues     Issues `json:"issues,omitempty"`
	RetryAfter int    `json:"retry_after_seconds,omitempty"`
	// Details are for the shared memory, whose refusals have a form of their own.
	Details Object `json:"-"`
}

// Refuse makes a refusal. Its message says what to do next.
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RefuseIssues makes a refusal that lists the problems of some input.
func RefuseIssues(code Code, what string, issues Issues) *Refusal {
	count := "1 problem; fix it"
	if len(issues) != 1 {
		count = fmt.Sprintf("%d problems; fix them", len(issues))
	}
	return &Refusal{Code: code, Message: what + " has " + count + " and send it again", Issues: issues}
}

// RefusedAs reports whether err is, or wraps, a refusal with that code.
func RefusedAs(err error, code Code) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code
}

// After says in how many seconds the call may succeed.
func (r *Refusal) After(seconds int) *Refusal {
	r.RetryAfter = seconds
	return r
}

func (r *Refusal) Error() string {
	if len(r.Issues) > 0 {
		return r.Message + "\n" + r.Issues.Error()
	}
	return r.Message
}
