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
