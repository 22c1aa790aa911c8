package conduct

import (
	"fmt"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// Retry-After holds back what was refused, and never another host or credential. See bystander_test.go for other paths.
func TestRetryAfterPausesItsScopeOnly(t *testing.T) {
	const pause = 30 * time.Second
	for _, c := range []struct {
		name, url, token string
		held             bool
	}{
		{"same URL", api, "Bearer alice", true},
		{"other query", api + "?page=2", "Bearer alice", true},
		{"other path", "https://api.test/users/7", "Bearer alice", false},
		{"other credential", api, "Bearer bob", false},
		{"other host", "https://other.test/items", "Bearer alice", false},
	} {
		run(t, c.name, func(t *testing.T) {
			rt := pacer.NewTransport(script(refuse("30"), success))
			refused := start(rt, get(t.Context(), "Authorization", "Bearer alice"))
			time.Sleep(time.Second)

			got := do(t, rt, request(t.Context(), "GET", c.url, "", "Authorization", c.token))
			got.wantOK(t)
			if c.held {
				wantBetween(t, "a request made 1s into the pause", got.took, pause-time.Second, 2*pause)
			} else {
				wantAtOnce(t, "a request outside the paused scope", got.took)
			}
			refused.wait(t, patience)
		})
	}
}

// A success that spends the last of the quota holds the next request until the reset.
func TestSpentQuotaHoldsTheNextRequest(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const untilReset = 45 * time.Second
		rt := pacer.NewTransport(script(reply(200, "ok", quota(60, 0, time.Now().Add(untilReset))...), success))

		first := do(t, rt, get(t.Context()))
		first.wantOK(t)
		wantAtOnce(t, "returning the success that spent the quota", first.took)

		next := do(t, rt, get(t.Context()))
		next.wantOK(t)
		wantBetween(t, "the next request", next.took, untilReset, withRounding(untilReset))
	})
}

// Old news, from a cache or from a reply that was overtaken, does not reopen the quota.
func TestStaleRepliesNeverRaiseTheCredit(t *testing.T) {
	run(t, "cached", func(t *testing.T) {
		srv := newWindow(100, 3, 10*time.Minute)
		cached := reply(200, "ok", quota(100, 95, srv.reset,
			"Age", "120", "Date", httpDate(time.Now().Add(-2*time.Minute)))...)
		rt := pacer.NewTransport(script(srv.answer, cached, slow(time.Second, srv.answer)))
		do(t, rt, get(t.Context())).wantOK(t)
		do(t, rt, get(t.Context())).wantOK(t)

		wantAllOK(t, burst(t.Context(), rt, 20))
		assert.LessOrEqual(t, srv.refused.Load(), int32(1), "only a probe may be refused")
	})
	run(t, "overtaken", func(t *testing.T) {
		reset := time.Now().Add(10 * time.Minute)
		left := func(n int) step { return reply(200, "ok", quota(1000, n, reset)...) }
		w := script(left(900), slow(time.Minute, left(899)), left(0), success)
		rt := pacer.NewTransport(w)
		do(t, rt, get(t.Context())).wantOK(t)
		straggler := start(rt, get(t.Context()))
		time.Sleep(10 * time.Second) // another program spends the quota
		do(t, rt, get(t.Context())).wantOK(t)
		straggler.wait(t, patience).wantOK(t)

		do(t, rt, get(t.Context())).wantOK(t)
		assert.GreaterOrEqual(t, w.wantAttempts(t, 4)[3].at, reset, "sent before the reset, with no quota left")
	})
}

// A request that could only queue until its deadline fails now, and is not sent.
func TestQueueingPastTheDeadlineFailsUnsent(t *testing.T) {
	for name, first := range map[string]func() step{
		"pause":       func() step { return refuse("600") },
		"spent quota": func() step { return reply(200, "ok", quota(60, 0, time.Now().Add(10*time.Minute))...) },
	} {
		run(t, name, func(t *testing.T) {
			w := script(first(), success)
			rt := pacer.NewTransport(w)
			do(t, rt, get(deadline(t, time.Second)))

			got := do(t, rt, get(deadline(t, 20*time.Second)))
			w.wantAttempts(t, 1)
			assert.Error(t, got.err, "got status %d", got.status)
			wantAtOnce(t, "failing", got.took)
		})
	}
}

// Callers who left the queue use up none of the next window.
func TestCancelledWaitersGiveTheirPlaceBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const stay = 10 * time.Second
		began := time.Now()
		rt := pacer.NewTransport(script(newWindow(5, 1, time.Minute).answer))
		do(t, rt, get(t.Context())).wantOK(t)
		for _, c := range burst(cancelledAfter(t, stay), rt, 50) {
			wantBetween(t, "a cancelled wait", c.wait(t, patience).took, stay, stay+instant)
		}

		do(t, rt, get(t.Context())).wantOK(t)
		wantBetween(t, "serving the only caller left", time.Since(began), time.Minute, withRounding(time.Minute))
	})
}

// An unknown server meets one request first, yet its being slow does not serialise the rest.
func TestFirstContactRampsUp(t *testing.T) {
	run(t, "slow server", func(t *testing.T) {
		w := script(slow(time.Minute, success))
		began := time.Now()
		calls := burst(t.Context(), pacer.NewTransport(w), 64)
		time.Sleep(125 * time.Millisecond)
		for want := 1; want <= 64; want *= 2 {
			require.Len(t, w.attempts(), want, "requests in flight after %v", time.Since(began))
			time.Sleep(250 * time.Millisecond)
		}
		wantAllOK(t, calls)
	})
	run(t, "fast server with no limit", func(t *testing.T) {
		const latency = 100 * time.Millisecond
		began := time.Now()
		wantAllOK(t, burst(t.Context(), pacer.NewTransport(script(slow(latency, success))), 200))
		wantBetween(t, "200 parallel requests", time.Since(began), latency, time.Second)
	})
}

// A stream of one-off credentials neither grows the heap for ever nor flushes out a pause.
func TestManyCredentialsStayBoundedAndKeepPauses(t *testing.T) {
	bubbleWithin(t, 3*time.Minute, func(t *testing.T) {
		const paused = "Bearer paused"
		sent := 0
		rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Authorization") == paused {
				sent++
				return refuse("4200")(req)
			}
			return reply(200, "ok", quota(100, 99, time.Now().Add(time.Minute))...)(req)
		}))
		do(t, rt, get(deadline(t, time.Second), "Authorization", paused))

		flood(t, rt, "Authorization", 0, 100_000)
		half := liveHeap()
		flood(t, rt, "Authorization", 100_000, 200_000)
		assert.LessOrEqual(t, liveHeap()-half, int64(4<<20), "bytes that the second 100,000 credentials added to the heap")

		do(t, rt, get(deadline(t, time.Second), "Authorization", paused))
		assert.Equal(t, 1, sent, "the pause was forgotten")
	})
}

// flood makes one request per numbered credential, 100 to the second.
func flood(t *testing.T, rt http.RoundTripper, header string, from, to int) {
	t.Helper()
	for i := from; i < to; i++ {
		resp, err := rt.RoundTrip(get(t.Context(), header, fmt.Sprintf("Bearer tenant-%032d", i)))
		require.NoError(t, err, "credential %d", i)
		resp.Body.Close()
		if i%100 == 0 {
			time.Sleep(time.Second)
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
