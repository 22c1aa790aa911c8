package conduct

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"example.com/pacer"
)

// These tests are about refusals that no published quota explains.

// A file store with no quota headers refuses with a 403 whenever a bucket of 10 a second is empty. There is no ban.
func TestBrief403sDoNotStallTheJob(t *testing.T) {
	bubble(t, func(t *testing.T) {
		b := tank{size: 100, perSecond: 10}
		rt := pacer.NewTransport(slow(100*time.Millisecond, oneAtATime(func(req *http.Request) (*http.Response, error) {
			if !b.take(1) {
				return reply(403, userRateLimit)(req)
			}
			return success(req)
		})))
		wantBetween(t, "a job that needs 290s", job(t, rt, get(t.Context()), 3000, 8), 0, 435*time.Second)
	})
}

// A script that creates something every 3 s meets a hidden cap of 500 an hour after 25 minutes.
// The 403s state no wait and show a healthy quota. It resumes when the hour ends.
func TestHiddenHourlyCapOnWritesIsWaitedOut(t *testing.T) {
	bubble(t, func(t *testing.T) {
		began, used := time.Now(), 0
		reset := began.Add(time.Hour)
		var refused refusals
		rt := pacer.NewTransport(refused.of(func(req *http.Request) (*http.Response, error) {
			for !time.Now().Before(reset) {
				used, reset = 0, reset.Add(time.Hour)
			}
			used++
			header := quota(5000, 5000-used, reset, "X-RateLimit-Resource", "core")
			if used > 500 {
				return reply(403, secondaryLimit, header...)(req)
			}
			return reply(200, "ok", header...)(req)
		}))
		for range 600 {
			do(t, rt, request(t.Context(), "POST", api, "{}")).wantOK(t)
			time.Sleep(3 * time.Second)
		}
		refused.wantAtMost(t, 15)
		wantBetween(t, "a job that needs 65m", time.Since(began), 0, 100*time.Minute)
	})
}

// capped takes the first step while at most n requests are in progress, and the second for one more.
func capped(n int64, admitted, refused step) step {
	var busy atomic.Int64
	return func(req *http.Request) (*http.Response, error) {
		if busy.Add(1) > n {
			busy.Add(-1)
			return refused(req)
		}
		defer busy.Add(-1)
		return admitted(req)
	}
}

// A cap of 75 calls at once refuses with a limit of 0 and a reset two minutes off,
// though a place is free as soon as a call ends and the real quota is nearly full.
func TestCapOnConcurrencyWithAFarReset(t *testing.T) {
	bubble(t, func(t *testing.T) {
		began := time.Now()
		rt := pacer.NewTransport(capped(75,
			slow(200*time.Millisecond, newWindow(600, 600, time.Minute).answer),
			slow(20*time.Millisecond, reply(429, "busy", quota(0, 0, began.Add(114*time.Second))...))))
		wantAllOK(t, burst(t.Context(), rt, 80))
		wantBetween(t, "80 parallel calls", time.Since(began), 0, 15*time.Second)
	})
}

// Backing off from a second would use up all ten attempts in six minutes.
func TestRefusalsUntilTheResetDespiteCreditLoseNothing(t *testing.T) {
	for _, calls := range []int{1, 20} {
		run(t, fmt.Sprint(calls, " calls"), func(t *testing.T) {
			const wait = 15 * time.Minute
			reset := time.Now().Add(wait)
			rt := pacer.NewTransport(slow(100*time.Millisecond, until(reset,
				reply(429, "slow down", quota(1000, 400, reset)...), newWindow(1000, 1000, wait).answer)))
			wantBetween(t, "the wait", job(t, rt, get(t.Context()), calls, calls), wait, wait*5/4)
		})
	}
}
