package node

import (
	"context"

	"github.com/sjnode/sjnode/client"
)

// Grant has the node that runs in dir mint credit for an operator, which can spend it
// once its organization has done two jobs. A repeat with the same reference changes
// nothing. It returns the operator's account in that node's book, without movements.
func Grant(ctx context.Context, dir, operator, reference string, amount int64) (*client.Book, error) {
	return adminCall[client.Book](ctx, dir, "grants", map[string]any{"operator": operator, "reference": reference, "amount": amount})
}

// GrantToPool has the node that runs in a directory mint credit into the pool of a swarm that it
// hosts. observer is "", or a person to list as its backer. A repeat with the same reference changes nothing.
func GrantToPool(ctx context.Context, dir, swarm, reference, observer string, amount int64) (*client.Pool, error) {
	body := map[string]any{"swarm": swarm, "reference": reference, "amount": amount}
	if observer != "" {
		body["observer"] = observer
	}
	return adminCall[client.Pool](ctx, dir, "pool-grants", body)
}
