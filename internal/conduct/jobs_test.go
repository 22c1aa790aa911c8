package conduct

import (
	"math"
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

// oneAtATime lets a step keep state. It must not be slow.
func oneAtATime(s step) step {
	var mu sync.Mutex
	return func(req *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		return s(req)
	}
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
