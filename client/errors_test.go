package client_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/wire"
)

func TestEachErrorCodeMatchesOnlyTheRefusalThatNodesSend(t *testing.T) {
	codes := map[client.ErrorCode]wire.Code{
		client.ErrBadRequest:         wire.CodeBadRequest,
		client.ErrInvalidEntry:       wire.CodeInvalidEntry,
		client.ErrInvalidBundle:      wire.CodeInvalidBundle,
		client.ErrBadSignature:       wire.CodeBadSignature,
		client.ErrStaleRequest:       wire.CodeStale,
		client.ErrUnknownOperator:    wire.CodeUnknownOperator,
		client.ErrNoIdentity:         wire.CodeNoIdentity,
		client.ErrUnproven:           wire.CodeUnproven,
		client.ErrBanned:             wire.CodeBanned,
		client.ErrInsufficientCredit: wire.CodeNoCredit,
		client.ErrReadOnly:           wire.CodeReadOnly,
		client.ErrNoAssignment:       wire.CodeNoAssignment,
		client.ErrWrongNode:          wire.CodeWrongNode,
		client.ErrConflict:           wire.CodeConflict,
		client.ErrNotFound:           wire.CodeNotFound,
		client.ErrTooLarge:           wire.CodeTooLarge,
		client.ErrRateLimited:        wire.CodeRateLimited,
		client.ErrUnavailable:        wire.CodeUnavailable,
		client.ErrInternal:           wire.CodeInternal,
	}
	for _, sent := range codes {
		// As Publish returns it, after another host gave no answer.
		err := errors.Join(io.EOF, fmt.Errorf("b: %w", &client.Error{Code: string(sent)}))
		for target, want := range codes {
			if got := errors.Is(err, target); got != (sent == want) {
				t.Errorf("a refusal with %s is %s: %v", sent, target, got)
			}
		}
	}
}
