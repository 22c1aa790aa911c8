package pacer_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

func TestPriorityPassesABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(replyOK)
		rt := pacer.NewTransport(w, pacer.WithLimit(1, time.Second))
		for _, c := range []struct {
			query    string
			priority int
		}{{"?1", 0}, {"?6", -1}, {"?4", 0}, {"?2", 5}, {"?5", 0}, {"?3", 5}} {
			start(pacer.Priority(t.Context(), c.priority), rt, apiURL+c.query)
		}
		time.Sleep(time.Minute)
		assert.Len(t, w.sent(), 6)
		assert.IsIncreasing(t, w.sent())
	})
}

func TestRetryKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(refuse("5"), replyOK)
		rt := pacer.NewTransport(w, pacer.WithLimit(1, 10*time.Second))
		start(t.Context(), rt, apiURL+"?1")
		requireOK(t, get(t.Context(), rt, apiURL+"?2"))
		assert.Equal(t, []string{apiURL + "?1", apiURL + "?1", apiURL + "?2"}, w.sent())
	})
}

func TestRetryGivesUpItsPlaceAfterThreeAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(refuse("5"), refuse("5"), refuse("5"), replyOK)
		rt := pacer.NewTransport(w, pacer.WithLimit(1, time.Minute))
		first := start(t.Context(), rt, apiURL+"?1")
		requireOK(t, get(t.Context(), rt, apiURL+"?2"))
		requireOK(t, <-first)
		assert.Equal(t, []string{apiURL + "?1", apiURL + "?1", apiURL + "?1", apiURL + "?2", apiURL + "?1"}, w.sent())
	})
}

func TestNoWait(t *testing.T) {
	inBubble(t, "is not retried", func(t *testing.T) {
		for _, status := range []int{429, 502} {
			r := get(pacer.NoWait(t.Context()), pacer.NewTransport(newWire(reply(status), replyOK)), apiURL)
			assert.Equal(t, status, r.status)
		}
	})
	inBubble(t, "fails at once, at the head of the queue or behind it", func(t *testing.T) {
		rt := pacer.NewTransport(newWire(leaving(0), leaving(99)))
		requireOK(t, get(t.Context(), rt, apiURL))
		for range 2 {
			r := get(pacer.NoWait(t.Context()), rt, apiURL)
			requireBetween(t, requireWaitError(t, r, pacer.CauseQuota), time.Minute, 70*time.Second)
			assert.Zero(t, r.took)
			defer func(done <-chan result) { requireOK(t, <-done) }(start(t.Context(), rt, apiURL))
		}
	})
	inBubble(t, "does not fail for a first contact", func(t *testing.T) {
		rt := pacer.NewTransport(newWire(after(time.Second, replyOK)))
		first := start(t.Context(), rt, apiURL)
		requireOK(t, get(pacer.NoWait(t.Context()), rt, apiURL))
		requireOK(t, <-first)
	})
}

func TestMaxWait(t *testing.T) {
	inBubble(t, "bounds the wait behind others, and not the answer", func(t *testing.T) {
		rt := pacer.NewTransport(newWire(replyOK, replyOK, after(time.Hour, replyOK)), pacer.WithLimit(1, 10*time.Second))
		requireOK(t, get(t.Context(), rt, apiURL))
		ctx := pacer.MaxWait(t.Context(), 25*time.Second)
		second, third := start(ctx, rt, apiURL), start(ctx, rt, apiURL)
		late := get(ctx, rt, apiURL)
		requireBetween(t, requireWaitError(t, late, pacer.CauseQuota), 25*time.Second, 31*time.Second)
		assert.NotContains(t, late.err.Error(), "deadline")
		assert.Less(t, late.took, time.Second)
		requireOK(t, <-second)
		requireOK(t, <-third)
	})
	inBubble(t, "counts retries", func(t *testing.T) {
		w := newWire(refuse("10"))
		r := get(pacer.MaxWait(t.Context(), 15*time.Second), pacer.NewTransport(w), apiURL)
		assert.Equal(t, 429, r.status)
		assert.Equal(t, 2, w.count())
	})
}

func TestUnpaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(leaving(0), refuse("3000"), after(time.Hour, replyOK), replyOK)
		rt := pacer.NewTransport(w, pacer.WithAttemptTimeout(time.Second))
		requireOK(t, get(t.Context(), rt, apiURL))
		before, free := rt.Snapshot(), pacer.Unpaced(t.Context())

		assert.Equal(t, result{status: 429, body: "Too Many Requests"}, get(free, rt, apiURL), "at once, and only once")
		assert.Equal(t, before, rt.Snapshot())
		require.ErrorIs(t, get(free, rt, apiURL).err, context.DeadlineExceeded)
	})
}

func TestCost(t *testing.T) {
	tokens := reply(200, "X-RateLimit-Limit-Tokens", "1000", "X-RateLimit-Remaining-Tokens", "400", "X-RateLimit-Reset-Tokens", "30s")
	synctest.Test(t, func(t *testing.T) {
		w := newWire(tokens)
		rt := pacer.NewTransport(w)
		costing := func(n int64) result { // the helpers combine, in any order
			return get(pacer.Priority(pacer.Cost(pacer.NoWait(t.Context()), "tokens", n), 1), rt, apiURL)
		}
		requireOK(t, costing(600))
		requireWaitError(t, costing(900), pacer.CauseQuota)
		assert.Zero(t, requireWaitError(t, costing(1001), pacer.CauseTooLarge))
		assert.EqualError(t, costing(1001).err, `pacer: request not sent: it costs more than the quota holds (1001 of 1000 "tokens")`)
		requireOK(t, costing(100))
		assert.Equal(t, 2, w.count())
	})
	assert.Contains(t, panicOf(func() { pacer.Cost(t.Context(), "", 1) }), "pacer: Cost: ")
	assert.Contains(t, panicOf(func() { pacer.Cost(t.Context(), "tokens", -1) }), "pacer: Cost: ")
}

func TestDeadlineThatCanNoLongerBeMetFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := pacer.NewTransport(newWire(after(100*time.Millisecond, refuse("60")), replyOK))
		refused, patient := start(t.Context(), rt, apiURL), start(t.Context(), rt, apiURL)
		inTime, late := start(within(t, 90*time.Second), rt, apiURL), start(within(t, 30*time.Second), rt, apiURL)

		r := <-late
		requireWaitError(t, r, pacer.CausePause)
		assert.Equal(t, 100*time.Millisecond, r.took)
		for _, done := range []<-chan result{refused, patient, inTime} {
			requireOK(t, <-done)
		}
	})
}

func TestCancellationKeepsItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shutdown := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		done := start(ctx, pacer.NewTransport(newWire(refuse("60"))), apiURL)
		cancel(shutdown)
		err := (<-done).err
		require.ErrorIs(t, err, context.Canceled)
		require.ErrorIs(t, err, shutdown)
	})
}
