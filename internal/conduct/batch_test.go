package conduct

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

// runPool has workers drain a job of 1,000 calls, each with a timeout of 30 s, and returns how many failed.
func runPool(t *testing.T, rt http.RoundTripper, workers int) int {
	client := &http.Client{Transport: rt, Timeout: 30 * time.Second}
	var taken, failed atomic.Int64
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for taken.Add(1) <= 1000 {
				c := start(step(client.Do), get(t.Context()))
				if <-c.done; c.result.status != 200 {
					failed.Add(1)
				}
			}
		})
	}
	pool.Wait()
	return int(failed.Load())
}

func TestBatchIsNotUpsetByAStrayCall(t *testing.T) {
	for name, stray := range map[string]func(*testing.T, time.Duration) context.Context{"times out": deadline, "hangs up": cancelledAfter} {
		run(t, name, func(t *testing.T) {
			usual := slow(instant, success)
			rt := pacer.NewTransport(script(usual, usual, slow(8*time.Second, success), usual), pacer.WithLimit(2, time.Second))
			time.AfterFunc(40*time.Second, func() { start(rt, get(stray(t, time.Second))) })
			assert.Zero(t, runPool(t, rt, 40))
		})
	}
}

// A call that is bound to be late fails at once, but its worker does not then fail the whole job.
func TestPoolThatIsTooLargeForItsTimeoutLosesOnlyItsSurplus(t *testing.T) {
	const inTime = 29 // calls that get a turn within the timeout
	for _, workers := range []int{inTime, 32, 50} {
		run(t, fmt.Sprint(workers), func(t *testing.T) {
			rt := pacer.NewTransport(slow(20*time.Millisecond, success), pacer.WithLimit(1, time.Second))
			assert.LessOrEqual(t, runPool(t, rt, workers), 1000*(workers-inTime+2)/workers)
		})
	}
}

func TestQuickCallsPassASlowBatchOnTheSameRoute(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
			if req.URL.RawQuery == "quick" {
				return slow(300*time.Millisecond, success)(req)
			}
			return slow(20*time.Second, success)(req)
		}), pacer.WithLimit(2, time.Second))
		batch := burst(t.Context(), rt, 400)
		time.Sleep(time.Minute)
		for range 30 {
			do(t, rt, request(pacer.Priority(deadline(t, 10*time.Second), 1), "GET", api+"?quick", "")).wantOK(t)
			time.Sleep(3 * time.Second)
		}
		wantAllOK(t, batch)
	})
}
