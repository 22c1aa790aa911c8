package server

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var slowHandler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })

// inOrder sends requests at one instant, one behind the other, and tells how
// each ended and when.
func inOrder(h http.Handler, requests ...*http.Request) []string {
	start, results := time.Now(), make([]string, len(requests))
	var wg sync.WaitGroup
	for i, r := range requests {
		wg.Go(func() {
			code := serve(h, r).Code
			results[i] = fmt.Sprint(code, " at ", time.Since(start))
		})
		synctest.Wait()
	}
	wg.Wait()
	return results
}

func gets(targets ...string) (requests []*http.Request) {
	for _, target := range targets {
		requests = append(requests, request("GET", target))
	}
	return requests
}

func TestTheLowestPriorityIsShedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newLimiter(t, Config{Identify: identifyByKey, Shedding: Shedding{
			MaxInFlight: 1, MaxQueue: 4, MaxWait: time.Minute,
			Priorities:   map[string]int{"/pay/": 1, "/batch": -1},
			PriorityFunc: func(_ *http.Request, c Caller) int { return len(c.Tier) },
		}}).Wrap(slowHandler)
		requests := append(gets("/batch", "/batch", "/a", "/b", "/pay/../c", "/pay/now", "/d"), request("GET", "/batch", "Key", "pro"))
		assert.Equal(t, []string{"200 at 1s", "503 at 0s", "200 at 4s", "200 at 5s", "503 at 0s", "200 at 3s", "503 at 0s", "200 at 2s"}, inOrder(h, requests...))
	})
}

func TestAShedRequestIsNotCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newLimiter(t, Config{Rules: []Rule{{Limit: perDay(3)}}, Shedding: Shedding{MaxInFlight: 1, MaxQueue: 1, MaxWait: 300 * time.Millisecond}}).Wrap(slowHandler)
		go get(h, "/")
		synctest.Wait()
		start := time.Now()
		w := get(h, "/")
		assert.Equal(t, 300*time.Millisecond, time.Since(start))
		assert.Equal(t, 503, w.Code)
		assert.Equal(t, "true", w.Header().Get("X-Should-Retry"))
		assert.Equal(t, "1", w.Header().Get("Retry-After"))
		assert.Equal(t, "2", w.Header().Get("X-RateLimit-Remaining"))
		assert.JSONEq(t, `{"error":"overloaded","message":"The service is overloaded. Retry in 1s."}`, w.Body.String())
		time.Sleep(time.Second)
		assert.Equal(t, 2, countOK(h, 5, "/"))
	})
}

func TestARefusedCallerTakesNoPlaceInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newLimiter(t, Config{Rules: []Rule{{Limit: perDay(1)}}, Shedding: Shedding{MaxInFlight: 1, MaxQueue: 1, MaxWait: time.Minute}}).Wrap(slowHandler)
		assert.Equal(t, []string{"200 at 1s", "429 at 0s", "200 at 2s"}, inOrder(h, append(gets("/", "/"), request("GET", "/", "From", "198.51.100.7:1"))...))
	})
}

func TestADelayedRequestHoldsNoSeatAndIsNotShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newLimiter(t, Config{
			Rules:    []Rule{{Match: []string{"/paced"}, Limit: Limit{Count: 1, Period: 1500 * time.Millisecond}, MaxDelay: time.Minute}},
			Shedding: Shedding{MaxInFlight: 1},
		}).Wrap(slowHandler)
		get(h, "/paced")
		assert.Equal(t, []string{"200 at 2s", "200 at 1s"}, inOrder(h, gets("/paced", "/other")...))
	})
}

func TestRequestsInFlightOutliveAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, Config{Shedding: Shedding{MaxInFlight: 1}})
		h := l.Wrap(slowHandler)
		go get(h, "/")
		synctest.Wait()
		require.NoError(t, l.Reload(Config{Shedding: Shedding{MaxInFlight: 2}}))
		assert.Equal(t, []string{"200 at 1s", "503 at 0s"}, inOrder(h, gets("/", "/")...))
	})
}

func TestNoSeatIsLostToCancellationsOrPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, Config{Shedding: Shedding{
			MaxInFlight: 3, MaxQueue: 5, MaxWait: 8 * time.Millisecond,
			PriorityFunc: func(r *http.Request, _ Caller) int { return int(r.ContentLength) },
		}})
		var inFlight, served atomic.Int64
		h := l.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			assert.LessOrEqual(t, inFlight.Add(1), int64(3))
			defer inFlight.Add(-1)
			time.Sleep(4 * time.Millisecond)
			if served.Add(1)%5 == 0 {
				panic(http.ErrAbortHandler)
			}
		}))
		random := rand.New(rand.NewPCG(1, 1))
		var wg sync.WaitGroup
		for range 2000 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(12))*time.Millisecond)
			r := request("GET", "/").WithContext(ctx)
			r.ContentLength = random.Int64N(4)
			wg.Go(func() {
				defer func() { _ = recover() }()
				defer cancel()
				serve(h, r)
			})
			time.Sleep(time.Duration(random.IntN(2)) * time.Millisecond)
		}
		wg.Wait()
		assert.Greater(t, served.Load(), int64(600))
		assert.Equal(t, []int{0, 0, 0}, []int{l.shedder.taken, l.shedder.waiting, len(l.shedder.lines)})
	})
}
