package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/api"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/internal/moderation"
	"github.com/sjnode/sjnode/internal/wire"
	"github.com/sjnode/sjnode/protocol"
)

// TakedownReasons are those that [Withdraw] takes.
var TakedownReasons = api.TakedownReasons

const adminTimeout = 30 * time.Second

// Invite has the node that runs in dir give an "invited" identity to an operator
// whose home it is. A refusal is a [*client.Error].
func Invite(ctx context.Context, dir, operator string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "invitations", map[string]string{"operator": operator})
}

// Ban has the node that runs in dir ban an operator whose home it is, for good.
// Every node erases the operator's bundles.
func Ban(ctx context.Context, dir, operator string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "bans", map[string]string{"operator": operator})
}

// Recover has the node that runs in dir give a new public key to an operator whose
// only identity is its invitation. The lost key's work is disowned from the index
// since on; nil disowns nothing. from is as for [client.Client.RecoverKey].
func Recover(ctx context.Context, dir, operator, key string, since *uint64, from time.Time) (*protocol.Receipt, error) {
	body := map[string]any{"operator": operator, "key": key}
	if since != nil {
		body["since"] = *since
	}
	if !from.IsZero() {
		body["from"] = wire.FormatTime(from)
	}
	return admin(ctx, dir, "recoveries", body)
}

// Withdraw has the node that runs in dir withdraw a bundle. If it is the bundle's
// host, every node erases the files; otherwise it alone does.
func Withdraw(ctx context.Context, dir, bundle, reason string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "withdrawals", map[string]string{"bundle": bundle, "reason": reason})
}

// WithdrawKnown is [Withdraw], but refuses a hash that the node has never seen.
func WithdrawKnown(ctx context.Context, dir, bundle, reason string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "withdrawals", map[string]string{"bundle": bundle, "reason": reason, "if": "known"})
}

// Retract has the node that runs in dir retract a bundle that it hosts, for good. The
// bundle stays served, under the notice.
func Retract(ctx context.Context, dir, bundle, reason, notice string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "retractions", map[string]string{"bundle": bundle, "reason": reason, "notice": notice})
}

// RemoveWords has the node that runs in dir erase a notice or an addendum for good. If
// only its own log names the words, every member erases them; otherwise it alone does.
func RemoveWords(ctx context.Context, dir, digest string) (*moderation.WordsRemoval, error) {
	return adminCall[moderation.WordsRemoval](ctx, dir, "word-removals", map[string]string{"digest": digest})
}

// admin is adminCall for a route that logs something.
func admin(ctx context.Context, dir, route string, body any) (*protocol.Receipt, error) {
	return adminCall[protocol.Receipt](ctx, dir, route, body)
}

// adminCall calls a route that only the node's local socket has.
func adminCall[T any](ctx context.Context, dir, route string, body any) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, local.URL+"/admin/"+route, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	response, err := local.Client(dir).Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the node in %s did not answer within %v; its log may say why", dir, adminTimeout)
	} else if err != nil {
		return nil, errors.Unwrap(err) // the URL would only confuse
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := &client.Error{Status: response.StatusCode, Message: response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal)
		return nil, refusal
	}
	reply := new(T)
	return reply, json.NewDecoder(response.Body).Decode(reply)
}
