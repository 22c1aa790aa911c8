package conduct

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// mixedJob is [job] for requests that differ.
func mixedJob(t *testing.T, rt http.RoundTripper, n, workers int, nth func(i int) *http.Request) time.Duration {
	t.Helper()
	began := time.Now()
	var taken, lost atomic.Int64
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
				c := start(rt, nth(i-1))
				if <-c.done; c.result.status != 200 || c.result.body != "ok" {
					lost.Add(1)
				}
			}
		})
	}
	pool.Wait()
	assert.Zero(t, lost.Load(), "calls that were lost, of %d", n)
	return time.Since(began)
}

// wantUnhindered starts n calls, a gap apart. Each must succeed within a second.
func wantUnhindered(t *testing.T, rt http.RoundTripper, n int, gap time.Duration, nth func(i int) *http.Request) {
	t.Helper()
	calls := make([]*call, n)
	for i := range calls {
		calls[i] = start(rt, nth(i))
		time.Sleep(gap)
	}
	for i, c := range calls {
		got := c.wait(t, patience)
		got.wantOK(t)
		wantBetween(t, fmt.Sprint("bystander ", i), got.took, 0, time.Second)
	}
}

// oneAtATime lets a step keep state. It must not be slow.
func oneAtATime(s step) step {
	var mu sync.Mutex
	return func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		return s(req)
	}
}

// apart gives each value of key a server of its own.
func apart(key func(*http.Request) string, newServer func() step) step {
	servers := map[string]step{}
	return oneAtATime(func(req *http.Request) (*http.Response, error) {
		k := key(req)
		if servers[k] == nil {
			servers[k] = newServer()
		}
		return servers[k](req)
	})
}

// atRandom takes the odd step for a part of the requests.
func atRandom(part float64, odd, usual step) step {
	rng := rand.New(rand.NewPCG(8, 8))
	return oneAtATime(func(req *http.Request) (*http.Response, error) {
		if rng.Float64() < part {
			return odd(req)
		}
		return usual(req)
	})
}

// refusals counts the answers that are not 200.
type refusals struct{ atomic.Int64 }

func (r *refusals) of(s step) step {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := s(req)
		if err == nil && resp.StatusCode != 200 {
			r.Add(1)
		}
		return resp, err
	}
}

func (r *refusals) wantAtMost(t *testing.T, n int) {
	t.Helper()
	assert.LessOrEqual(t, int(r.Load()), n, "attempts that were refused")
}

// quietWindow admits limit requests in each period from now, with no headers.
// It refuses the rest with the step that refusal returns.
func quietWindow(limit int, period time.Duration, refusal func(reset time.Time) step) step {
	left, reset := limit, time.Now().Add(period)
	return oneAtATime(func(req *http.Request) (*http.Response, error) {
		for !time.Now().Before(reset) {
			left, reset = limit, reset.Add(period)
		}
		if left == 0 {
			return refusal(reset)(req)
		}
		left--
		return success(req)
	})
}

// refuseUntil answers 429 with a Retry-After that ends at reset.
func refuseUntil(reset time.Time) step { return refuse(wholeSeconds(time.Until(reset))) }

// wholeSeconds rounds d up.
func wholeSeconds(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }

// A tank is a token bucket that starts full. Its user locks it.
type tank struct {
	size, perSecond float64

	spent float64
	at    time.Time
}

func (b *tank) left() float64 {
	b.spent, b.at = max(b.spent-b.perSecond*time.Since(b.at).Seconds(), 0), time.Now()
	return b.size - b.spent
}

// until returns how long it is until the tank holds n.
func (b *tank) until(n float64) time.Duration {
	return time.Duration(max(n-b.left(), 0) / b.perSecond * float64(time.Second))
}

func (b *tank) take(n float64) bool {
	if b.until(n) > 0 {
		return false
	}
	b.spent += n
	return true
}
