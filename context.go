package pacer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/pacer/internal/request"
)

// wishes are what a caller asks for one request, through its context.
type wishes struct {
	priority int
	noWait   bool
	unpaced  bool
	maxWait  time.Duration // or 0
	costs    []request.Stated
}

type wishesKey struct{}

func wishesOf(ctx context.Context) wishes {
	w, _ := ctx.Value(wishesKey{}).(wishes)
	return w
}

// Priority returns a context whose requests pass all that wait with a lower
// priority. The default is 0, and equal priorities are served in order of
// arrival. While waiting callers keep cancelling, the newest go first.
func Priority(ctx context.Context, priority int) context.Context {
	w := wishesOf(ctx)
	w.priority = priority
	return context.WithValue(ctx, wishesKey{}, w)
}

// NoWait returns a context whose requests never wait and are never retried.
// One that cannot leave at once fails with a [*WaitError].
func NoWait(ctx context.Context) context.Context {
	w := wishesOf(ctx)
	w.noWait = true
	return context.WithValue(ctx, wishesKey{}, w)
}

// MaxWait returns a context whose requests leave within d of their call or not
// at all, retries included. Unlike a deadline, it lets the answer take any time.
// A request fails with a [*WaitError] as soon as it is sure to need longer.
// If d is 0 or less, it is [NoWait].
func MaxWait(ctx context.Context, d time.Duration) context.Context {
	w := wishesOf(ctx)
	w.maxWait, w.noWait = min(max(d, 0), longestSpan), d <= 0
	return context.WithValue(ctx, wishesKey{}, w)
}

// Unpaced returns a context whose requests go straight to the base transport,
// for calls that are known to be free, such as GitHub's /rate_limit. Each is
// sent once, whatever quota is spent or pause is running. It is not counted,
// and nothing is learned from its answer. Only [WithAttemptTimeout] applies.
func Unpaced(ctx context.Context) context.Context {
	w := wishesOf(ctx)
	w.unpaced = true
	return context.WithValue(ctx, wishesKey{}, w)
}

// Cost returns a context whose requests each take n from the quotas with the
// given [Quota.Unit] or [Quota.Name]. "tokens" leaves out a quota of output
// tokens. "input-tokens" and "output-tokens" match under any provider's prefix.
// Call it again for another unit. One that matches no quota is reported once,
// as [EventUnknownCost]. By default a request costs 1, or in tokens what its
// body shows, and the answers correct that.
//
// It panics if unit is empty or n is negative.
func Cost(ctx context.Context, unit string, n int64) context.Context {
	if unit == "" || n < 0 {
		panic(fmt.Sprintf("pacer: Cost: want a unit and a cost of at least 0, got %q and %d", unit, n))
	}
	w := wishesOf(ctx)
	w.costs = append(slices.Clip(w.costs), request.Stated{Name: unit, N: n})
	return context.WithValue(ctx, wishesKey{}, w)
}
