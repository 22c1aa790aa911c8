package conduct

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

// These are refusals that are about one request, which nothing in its path tells from the others.

// fetchAll gets n items, of which the bad are beneath /items/9, and returns how long that took. The others must succeed.
func fetchAll(t *testing.T, rt http.RoundTripper, n, workers int, bad func(i int) bool) time.Duration {
	t.Helper()
	began := time.Now()
	var taken atomic.Int64
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
				format := "/items/1%d"
				if bad(i) {
					format = "/items/9%d"
				}
				c := start(rt, path(t.Context(), "GET", format, i))
				<-c.done
				assert.True(t, bad(i) || c.result.status == 200, "item %d", i)
			}
		})
	}
	pool.Wait()
	return time.Since(began)
}

func TestBadObjectsThatHoldEveryWorkerAreNoLimit(t *testing.T) {
	for name, c := range map[string]struct {
		bad  step
		each time.Duration // the longest that one call's ten attempts take
	}{
		"429":         {reply(429, "no"), 6 * time.Minute},
		"503":         {reply(503, "no"), 6 * time.Minute},
		"Retry-After": {refuse("10"), 100 * time.Second},
	} {
		for _, workers := range []int{1, 4, 24} {
			run(t, fmt.Sprint(name, ", ", workers), func(t *testing.T) {
				const bad = 24
				rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/items/9", c.bad, success)))
				took := fetchAll(t, rt, 50*bad, workers, func(i int) bool { return i%50 == 25 })
				wantBetween(t, "the job", took, 0, time.Duration(bad/workers)*c.each*3/2)
			})
		}
	}
}

func TestCallsThatCannotSucceedDoNotTakeDaysToFail(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(slow(50*time.Millisecond, reply(429, "no")))
		wantBetween(t, "the job", fetchAll(t, rt, 20, 8, func(int) bool { return true }), 0, 2*time.Hour)
	})
}

func TestWaitsStatedToAFewCallsCostTheOthersLittle(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(slow(50*time.Millisecond, atRandom(0.05, refuse("30"), success)))
		got := load{method: "GET", url: api + "?id=", perSecond: 20, lasts: 2 * time.Minute, timeout: 3 * time.Second, leaves: byDeadline}.offer(t, rt)
		assert.Less(t, len(got.failed), got.made()*7/100)
	})
}

func TestAnOutageThatEndsBeforeItsStatedWaitCostsNoMoreCalls(t *testing.T) {
	bubble(t, func(t *testing.T) {
		down := reply(503, "maintenance", "Retry-After", "600")
		rt := pacer.NewTransport(slow(50*time.Millisecond, until(time.Now().Add(10*time.Second), down, success)))
		got := load{method: "GET", perSecond: 10, lasts: 2 * time.Minute, timeout: 3 * time.Second, leaves: byDeadline}.offer(t, rt)
		assert.Less(t, len(got.failed), 200)
	})
}

func TestADearQueryDoesNotPriceOutCheapOnes(t *testing.T) {
	bubble(t, func(t *testing.T) {
		points := tank{size: 1000, perSecond: 50}
		rt := pacer.NewTransport(slow(50*time.Millisecond, oneAtATime(func(req *http.Request) (*http.Response, error) {
			needs, result := 10.0, `"data":{"n":1}`
			if query, _ := io.ReadAll(req.Body); strings.Contains(string(query), "orders") {
				needs = 900
			}
			if points.left() < needs || !points.take(needs/2) {
				result = `"errors":[{"extensions":{"code":"THROTTLED"}}]`
			}
			return reply(200, fmt.Sprintf(`{%s,"extensions":{"cost":{"requestedQueryCost":%v,"actualQueryCost":%v,`+
				`"throttleStatus":{"maximumAvailable":1000,"currentlyAvailable":%d,"restoreRate":50}}}}`, result, needs, needs/2, int(points.left())))(req)
		})))
		ask := func(field string) result {
			return do(t, rt, request(deadline(t, 2*time.Second), "POST", "https://api.test/graphql", `{"query":"{`+field+`}"}`))
		}
		for _, field := range append(slices.Repeat([]string{"shop"}, 50), "orders", "shop", "orders", "shop") {
			time.Sleep(200 * time.Millisecond)
			got := ask(field)
			assert.Equal(t, 200, got.status, field)
			wantBetween(t, field, got.took, 0, time.Second)
		}
	})
}

func TestHeadersThatStickAtZeroAreDoubtedThoughTheServerFailsNowAndThen(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var seen atomic.Int64
		rt := pacer.NewTransport(slow(50*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			n, status := int(seen.Add(1)), 200
			if n%30 == 0 {
				status = 503
			}
			return reply(status, "", quota(100, max(100-n, 0), time.Now().Truncate(time.Minute).Add(time.Minute))...)(req)
		}))
		wantBetween(t, "a job that the headers would allow half an hour", job(t, rt, get(t.Context()), 3000, 8), 0, 10*time.Minute)
	})
}
