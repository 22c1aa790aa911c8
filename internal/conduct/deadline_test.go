package conduct

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// wantTurnedAway stops the test unless the call failed unsent.
func (r result) wantTurnedAway(t *testing.T, cause pacer.Cause) (retryAfter time.Duration) {
	t.Helper()
	var wait *pacer.WaitError
	require.ErrorAs(t, r.err, &wait)
	require.Equal(t, cause, wait.Cause)
	return wait.RetryAfter
}

// inOrder starts n GETs at the same moment, each once the one before has settled down.
func inOrder(t *testing.T, rt http.RoundTripper, n int, timeout time.Duration) (calls []*call) {
	for range n {
		calls = append(calls, start(rt, get(deadline(t, timeout))))
		synctest.Wait()
	}
	return calls
}

// A service that has just started does not lose its first calls to first contact.
func TestColdStartKeepsShortDeadlines(t *testing.T) {
	for timeout, latency := range map[time.Duration]time.Duration{
		300 * time.Millisecond: 290 * time.Millisecond, time.Second: 850 * time.Millisecond, 10 * time.Second: 8 * time.Second,
	} {
		run(t, timeout.String(), func(t *testing.T) {
			wantAllOK(t, burst(deadline(t, timeout), pacer.NewTransport(slow(latency, success)), 200))
		})
		run(t, timeout.String()+" behind a batch", func(t *testing.T) {
			rt := pacer.NewTransport(slow(latency, success))
			batch := burst(t.Context(), rt, 200)
			synctest.Wait()
			wantAllOK(t, burst(deadline(t, timeout), rt, 200))
			wantAllOK(t, batch)
		})
	}
}

func TestWaitMustLeaveTimeForTheAnswer(t *testing.T) {
	const latency = 2 * time.Second
	setUp := func(t *testing.T, steps ...step) (*wire, http.RoundTripper) { // its next turn is in 8 s
		w := script(append([]step{slow(latency, success)}, steps...)...)
		rt := pacer.NewTransport(w, pacer.WithLimit(1, 10*time.Second))
		do(t, rt, get(t.Context())).wantOK(t)
		return w, rt
	}
	run(t, "too little", func(t *testing.T) {
		w, rt := setUp(t)
		got := do(t, rt, get(deadline(t, 10*time.Second)))
		wantBetween(t, "RetryAfter", got.wantTurnedAway(t, pacer.CauseQuota), 8*time.Second, 8*time.Second+instant)
		assert.ErrorContains(t, got.err, "too late for an answer by its deadline")
		wantAtOnce(t, "failing", got.took)
		w.wantAttempts(t, 1)
	})
	run(t, "enough", func(t *testing.T) {
		_, rt := setUp(t)
		do(t, rt, get(deadline(t, 10500*time.Millisecond))).wantOK(t)
	})
	run(t, "a call that need not wait always goes", func(t *testing.T) {
		_, rt := setUp(t, success)
		time.Sleep(time.Minute)
		do(t, rt, get(deadline(t, time.Second))).wantOK(t)
	})
	run(t, "a retry", func(t *testing.T) {
		w, rt := setUp(t, refuse("20"), success)
		time.Sleep(time.Minute)
		got := do(t, rt, get(deadline(t, 21*time.Second)))
		got.want(t, 429, "slow down")
		wantAtOnce(t, "giving up", got.took)
		w.wantAttempts(t, 2)
	})
}

func TestAttemptThatHangsLeavesTimeForItsRetry(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(script(slow(time.Hour, success), success), pacer.WithAttemptTimeout(5*time.Second))
		do(t, rt, get(deadline(t, 10*time.Second))).wantOK(t)
	})
}

// Only another call can end this wait, so there is no telling beforehand.
func TestWaitOfUnknownLengthEndsUnsent(t *testing.T) {
	bubble(t, func(t *testing.T) {
		w := script(slow(time.Second, success), slow(time.Minute, success))
		client := &http.Client{Transport: pacer.NewTransport(w, pacer.WithMaxInFlight(1)), Timeout: 10 * time.Second}
		do(t, client.Transport, get(t.Context())).wantOK(t)
		busy := start(client.Transport, get(t.Context()))
		synctest.Wait()

		got := do(t, step(client.Do), get(t.Context()))
		assert.Zero(t, got.wantTurnedAway(t, pacer.CauseInFlight))
		wantBetween(t, "the wait", got.took, 8*time.Second, 9*time.Second)
		busy.wait(t, patience).wantOK(t)
		w.wantAttempts(t, 2)
	})
}

func TestQueueAheadIsCounted(t *testing.T) {
	run(t, "a stated limit", func(t *testing.T) {
		rt := pacer.NewTransport(slow(instant, success), pacer.WithLimit(5, time.Minute))
		do(t, rt, get(t.Context())).wantOK(t)
		calls := inOrder(t, rt, 50, 150*time.Second)
		wantAllOK(t, calls[:14])
		for _, c := range calls[14:] {
			got := c.wait(t, patience)
			wantBetween(t, "RetryAfter", got.wantTurnedAway(t, pacer.CauseQuota), 179*time.Second, 180*time.Second)
			wantAtOnce(t, "failing", got.took)
		}
	})
	run(t, "a published quota", func(t *testing.T) {
		srv := newWindow(5, 1, time.Minute)
		rt := pacer.NewTransport(slow(instant, srv.answer))
		do(t, rt, get(t.Context())).wantOK(t)
		calls := inOrder(t, rt, 50, 90*time.Second)
		wantAllOK(t, calls[:5])
		for i, c := range calls[5:] {
			got := c.wait(t, patience)
			if got.wantTurnedAway(t, pacer.CauseQuota); i >= 3 { // if it were a bucket, the first few might make it
				wantAtOnce(t, "failing", got.took)
			}
		}
		assert.Zero(t, srv.refused.Load())
	})
	run(t, "those who pass it", func(t *testing.T) {
		rt := pacer.NewTransport(success, pacer.WithLimit(1, 10*time.Second))
		calls := inOrder(t, rt, 3, 25*time.Second)
		time.Sleep(time.Second)
		urgent := start(rt, get(pacer.Priority(t.Context(), 1)))
		got := calls[2].wait(t, patience)
		got.wantTurnedAway(t, pacer.CauseQuota)
		wantAtOnce(t, "failing once it was passed", got.took-time.Second)
		wantAllOK(t, []*call{calls[0], calls[1], urgent})
	})
}

func TestBatchKeepsItsOrderWhenSomeCallsTimeOut(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(success, pacer.WithLimit(1, time.Second))
		var calls []*call
		var ends []time.Time
		for i := range 20 {
			time.Sleep(instant)
			start(rt, get(deadline(t, time.Duration(i)*instant)))
			calls, ends = append(calls, start(rt, get(deadline(t, time.Hour)))), append(ends, time.Now())
		}
		for i, c := range calls {
			got := c.wait(t, patience)
			got.wantOK(t)
			ends[i] = ends[i].Add(got.took)
		}
		assert.IsIncreasing(t, ends)
	})
}

// A registry counts GETs of manifests over six hours. HEADs show the same
// quota but are free, so the answers in flight give their credit back.
func TestAnswersInFlightMayEndALongWait(t *testing.T) {
	registry := func(pulls *atomic.Int32) step {
		return slow(200*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			if req.Method == "GET" {
				pulls.Add(1)
			}
			return reply(200, "ok", "RateLimit-Limit", "100;w=21600", "RateLimit-Remaining", fmt.Sprintf("%d;w=21600", 35-pulls.Load()))(req)
		})
	}
	for _, heads := range []int{10, 200} {
		for _, timeout := range []time.Duration{time.Minute, 24 * time.Hour} {
			run(t, fmt.Sprint(heads, " within ", timeout), func(t *testing.T) {
				rt := pacer.NewTransport(registry(new(atomic.Int32)))
				for round := range 30 {
					url := fmt.Sprint("https://api.test/v2/app/manifests/1.", round)
					var calls []*call
					for range heads {
						calls = append(calls, start(rt, request(deadline(t, timeout), "HEAD", url, "")))
					}
					wantAllOK(t, calls)
					do(t, rt, request(t.Context(), "GET", url, "")).wantOK(t)
				}
			})
		}
	}
	run(t, "304s of a quota that is well known", func(t *testing.T) {
		srv := newWindow(10, 10, 10*time.Minute)
		rt := pacer.NewTransport(slow(200*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("If-None-Match") != "" {
				return reply(304, "", quota(srv.limit, srv.left, srv.reset)...)(req)
			}
			return srv.answer(req)
		}))
		wantAllOK(t, burst(t.Context(), rt, 35))
		var calls []*call
		for range 100 {
			calls = append(calls, start(rt, get(deadline(t, time.Minute), "If-None-Match", `"1"`)))
		}
		for _, c := range calls {
			c.wait(t, patience).want(t, 304, "")
		}
	})
	run(t, "304s", func(t *testing.T) {
		rt := pacer.NewTransport(slow(200*time.Millisecond, reply(304, "", quota(5000, 5, time.Now().Add(time.Hour))...)))
		for _, c := range burst(deadline(t, time.Minute), rt, 200) {
			c.wait(t, patience).want(t, 304, "")
		}
	})
}

// A call whose turn a slow store delays is not sent to be cut off.
func TestSlowFleetStoreSendsNothingTooLate(t *testing.T) {
	bubble(t, func(t *testing.T) {
		w, fleet := script(slow(time.Second, success)), newStore(time.Millisecond)
		rt := pacer.NewTransport(w, pacer.WithFleet(fleet), pacer.WithLimit(1, 10*time.Second))
		do(t, rt, get(t.Context())).wantOK(t)
		late := start(rt, get(deadline(t, 10500*time.Millisecond)))
		time.Sleep(6 * time.Second)
		fleet.rtt.Store(int64(1900 * time.Millisecond))
		late.wait(t, patience).wantTurnedAway(t, pacer.CauseQuota)
		w.wantAttempts(t, 1)
		time.Sleep(time.Minute)
	})
}
