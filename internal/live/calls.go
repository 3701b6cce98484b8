package live

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sjnode/sjnode/internal/local"
)

// The routes that a testnet's node has on its local socket. They take nothing, and answer a [View].
const (
	// Look changes nothing.
	Look = "/admin/node/testnet/look"
	// Apply has the node read the conditions again.
	Apply = "/admin/node/testnet/apply"
	// Settle has it hear from its peers, and do all that is due.
	Settle = "/admin/node/testnet/settle"
)

// A View is how a node sees the testnet. Members go by their names.
type View struct {
	Reaches []string          `json:"reaches"`
	Retired []string          `json:"retired"`
	Sizes   map[string]uint64 `json:"sizes"`
}

// Call posts to the local socket of a directory. If nothing listens there, the error is a [local.Absent].
func Call[T any](ctx context.Context, dir, route string, body any) (*T, error) {
	response, err := local.Post(ctx, dir, route, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := struct{ Error string }{response.Status}
		_ = json.NewDecoder(response.Body).Decode(&refusal)
		return nil, errors.New(refusal.Error)
	}
	reply := new(T)
	return reply, json.NewDecoder(response.Body).Decode(reply)
}
