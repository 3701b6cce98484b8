package ratelimit

import (
	"context"
	"net/netip"
	"sync"

	"github.com/sjnode/sjnode/internal/wire"
)

// A bill is one request's, which may have its signature checked several times.
type bill struct {
	operators *Limiter[string]
	once      sync.Once
	refusal   error
}

type billKey struct{}

// WithOperators returns the context of a request that [Operator] is to count.
func WithOperators(ctx context.Context, operators *Limiter[string]) context.Context {
	return context.WithValue(ctx, billKey{}, &bill{operators: operators})
}

// Operator counts a request against an operator, once, and only if its context
// came from [WithOperators]. A relayed call was counted where it arrived.
//
// Call it only for what the operator has signed and nobody else could send again:
// a logged entry is public, and replaying it would use up its signer's turns.
func Operator(ctx context.Context, id string) error {
	b, ok := ctx.Value(billKey{}).(*bill)
	if !ok {
		return nil
	}
	b.once.Do(func() {
		defer Aside(ctx)()
		if seconds := b.operators.Wait(ctx, id); seconds > 0 {
			b.refusal = wire.Refuse(wire.CodeRateLimited, "this node takes %d signed calls a minute from an operator; wait, or use another member", b.operators.PerMinute()).After(seconds)
		}
	})
	return b.refusal
}

type siteKey struct{}

// WithSite returns the context of a write that came from a [Site] with limits.
func WithSite(ctx context.Context, site netip.Prefix) context.Context {
	return context.WithValue(ctx, siteKey{}, site)
}

// SiteOf returns what [WithSite] was given. It reports false for a caller that is exempt.
func SiteOf(ctx context.Context) (netip.Prefix, bool) {
	site, ok := ctx.Value(siteKey{}).(netip.Prefix)
	return site, ok
}
