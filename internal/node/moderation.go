package node

import (
	"context"

	"github.com/sjnode/sjnode/internal/moderation"
)

// ModerationQueue returns a page of what waits for the administrator of the node that runs in dir. The
// cursor is "" for the first, and then the Next of the page before.
func ModerationQueue(ctx context.Context, dir, cursor string) (*moderation.Page, error) {
	return adminCall[moderation.Page](ctx, dir, "moderation-queue", map[string]string{"cursor": cursor})
}

// Moderate has the node that runs in dir keep something, or remove it for good. Whatever that node
// logged can be removed, whether or not it is in the queue.
func Moderate(ctx context.Context, dir, id string, keep bool) (*moderation.Moderated, error) {
	return adminCall[moderation.Moderated](ctx, dir, "moderation", map[string]any{"id": id, "keep": keep})
}
