package admit

import (
	"context"
	"maps"

	"github.com/sjnode/sjnode/internal/wire"
)

// Caller checks a signed call of some type, with the given further members, for a
// feature that takes such calls from other members itself.
func (d *Door) Caller(ctx context.Context, callType string, members wire.Members, body wire.Object) (wire.Object, error) {
	call, _, err := d.caller(ctx, callSchema(callType, maps.Clone(members)), body)
	return call, err
}
