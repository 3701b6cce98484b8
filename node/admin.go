package node

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/local"
	"github.com/sjnode/sjnode/protocol"
)

const adminTimeout = 30 * time.Second

// Invite has the node that runs in dir give an "invited" identity to an operator
// whose home it is. A refusal is a [*client.Error].
func Invite(ctx context.Context, dir, operator string) (*protocol.Receipt, error) {
	return admin(ctx, dir, "invitations", map[string]string{"operator": operator})
}

// admin calls a route that only the node's local socket has.
func admin(ctx context.Context, dir, route string, body any) (*protocol.Receipt, error) {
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
	if err != nil {
		return nil, errors.Unwrap(err) // the URL would only confuse
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := &client.Error{Status: response.StatusCode, Message: response.Status}
		_ = json.NewDecoder(response.Body).Decode(refusal)
		return nil, refusal
	}
	receipt := new(protocol.Receipt)
	return receipt, json.NewDecoder(response.Body).Decode(receipt)
}
