package node

import (
	"context"

	"github.com/sjnode/sjnode/client"
	"github.com/sjnode/sjnode/internal/node"
	"github.com/sjnode/sjnode/protocol"
)

// Invite has the node that runs in dir, in this process or another, give an "invited"
// identity to an operator whose home it is. A refusal is a [*client.Error].
func Invite(ctx context.Context, dir, operator string) (*protocol.Receipt, error) {
	return node.Invite(ctx, dir, operator)
}

// Ban has the node that runs in dir ban an operator whose home it is, for good.
// Every node erases the operator's bundles.
func Ban(ctx context.Context, dir, operator string) (*protocol.Receipt, error) {
	return node.Ban(ctx, dir, operator)
}

// NewGrant is credit to mint. All of it is required.
type NewGrant struct {
	// Operator can spend it once its organization has done two jobs.
	Operator string
	Amount   int64
	// Reference is a name that the operator sees. A repeat with the same one changes nothing.
	Reference string
}

// Grant has the node that runs in dir mint credit. It returns the operator's account in that
// node's book, without movements.
func Grant(ctx context.Context, dir string, g NewGrant) (*client.Book, error) {
	return node.Grant(ctx, dir, g.Operator, g.Reference, g.Amount)
}
