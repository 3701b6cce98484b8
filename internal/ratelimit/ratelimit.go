// Package ratelimit holds each of many callers to a rate, in bounded memory. A
// caller that is a little early is made to wait, so one that keeps only a few
// requests in flight is slowed and never refused.
package ratelimit

import (
	"context"
	"math"
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/sjnode/sjnode/internal/wake"
)

const (
	// burstSeconds is how many seconds' worth a caller that was idle may use at once.
	burstSeconds = 10
	// maxCallers is how many are remembered. One that is forgotten starts afresh,
	// which gives little to whoever has that many names.
	maxCallers = 1 << 16
)

// A Limiter is safe for concurrent use. A nil one limits nothing.
type Limiter[K comparable] struct {
	perMinute int
	patience  time.Duration
	buckets   *lru.Cache[K, *rate.Limiter]
}

// New returns a limiter whose Wait lasts no longer than patience, or nil if
// perMinute is not positive.
func New[K comparable](perMinute int, patience time.Duration) *Limiter[K] {
	if perMinute <= 0 {
		return nil
	}
	buckets, _ := lru.New[K, *rate.Limiter](maxCallers) // only a bad size fails
	return &Limiter[K]{perMinute, patience, buckets}
}

// PerMinute returns the rate of a limiter that is not nil.
func (l *Limiter[K]) PerMinute() int { return l.perMinute }

func (l *Limiter[K]) bucket(caller K) *rate.Limiter {
	if b, ok := l.buckets.Get(caller); ok {
		return b
	}
	b := rate.NewLimiter(rate.Limit(l.perMinute)/60, max(l.perMinute/(60/burstSeconds), 1))
	if earlier, ok, _ := l.buckets.PeekOrAdd(caller, b); ok {
		return earlier
	}
	return b
}

// Allow takes a turn if the caller has one now.
func (l *Limiter[K]) Allow(caller K) bool { return l == nil || l.bucket(caller).Allow() }

// Wait takes the caller's next turn and returns 0 when it has come. If that is
// too far off, or ctx ends, it returns in how many seconds to try again. A
// refusal costs no turn.
func (l *Limiter[K]) Wait(ctx context.Context, caller K) (retryAfter int) {
	if l == nil {
		return 0
	}
	b, now := l.bucket(caller), time.Now()
	// Not reserved and then cancelled: concurrent cancellations lose turns.
	if seconds := (1 - b.TokensAt(now)) / float64(b.Limit()); seconds > l.patience.Seconds() {
		return int(math.Ceil(seconds))
	}
	if delay := b.ReserveN(now, 1).DelayFrom(now); delay > 0 && !wake.Sleep(ctx, delay, nil) {
		return 1
	}
	return 0
}

// Site returns the addresses that count as one caller: an IPv4 address, or the
// /56 around an IPv6 one, since that is what a single subscriber is given.
func Site(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	site, _ := addr.Prefix(min(addr.BitLen(), 56)) // the length always fits
	return site
}
