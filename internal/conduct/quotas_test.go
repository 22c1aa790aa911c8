package conduct

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// job has workers send n copies of req, all of which must succeed, and returns how long they took.
func job(t *testing.T, rt http.RoundTripper, req *http.Request, n, workers int) time.Duration {
	began := time.Now()
	var next atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for int(next.Add(1)) <= n {
				c := start(rt, req.Clone(req.Context()))
				<-c.done
				assert.NoError(t, c.result.err)
				assert.Equal(t, 200, c.result.status)
			}
		})
	}
	wg.Wait()
	return time.Since(began)
}

// A refusal by a named quota holds those who use that quota, and nobody else.
func TestRetryAfterPausesOnlyItsQuota(t *testing.T) {
	bubble(t, func(t *testing.T) {
		reset := time.Now().Add(time.Minute)
		rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
			if strings.HasPrefix(req.URL.Path, "/search") && time.Now().Before(reset) {
				return reply(429, "", quota(30, 0, reset, "X-RateLimit-Resource", "search", "Retry-After", "60")...)(req)
			}
			return reply(200, "ok", quota(5000, 4000, reset.Add(time.Hour), "X-RateLimit-Resource", "core")...)(req)
		}))
		refused := start(rt, request(t.Context(), "GET", "https://api.test/search/code", ""))
		time.Sleep(time.Second)

		wantAtOnce(t, "a request to another quota", do(t, rt, get(t.Context())).took)
		held := do(t, rt, request(t.Context(), "GET", "https://api.test/search/issues", ""))
		wantBetween(t, "a request to the same quota", held.took, 59*time.Second, withRounding(time.Minute))
		refused.wait(t, patience).wantOK(t)
	})
}

// Requests that stay in flight for an hour do not stop the quota from coming back.
func TestLongPollsHoldNobodyUp(t *testing.T) {
	bubble(t, func(t *testing.T) {
		srv := newWindow(10, 10, 10*time.Second)
		rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/poll" {
				return slow(time.Hour, srv.answer)(req)
			}
			return slow(20*time.Millisecond, srv.answer)(req)
		}))
		do(t, rt, get(t.Context())).wantOK(t)
		var polls []*call
		for range 8 {
			polls = append(polls, start(rt, request(t.Context(), "GET", "https://api.test/poll", "")))
		}
		time.Sleep(time.Second)

		wantBetween(t, "ten windows of work", job(t, rt, get(t.Context()), 100, 4), 90*time.Second, 115*time.Second)
		assert.Zero(t, srv.refused.Load())
		wantAllOK(t, polls)
	})
}

// A limit that changes in mid-job is followed, up or down.
func TestChangedLimitIsFollowed(t *testing.T) {
	for _, limit := range []int{5, 200} {
		run(t, strconv.Itoa(limit), func(t *testing.T) {
			srv := newWindow(50, 50, 10*time.Second)
			time.AfterFunc(25*time.Second, func() {
				srv.mu.Lock()
				defer srv.mu.Unlock()
				srv.limit, srv.left = limit, min(srv.left, limit)
			})
			took := job(t, pacer.NewTransport(slow(20*time.Millisecond, srv.answer)), get(t.Context()), 3*50+10*limit, 16)
			wantBetween(t, "thirteen windows of work", took, 120*time.Second, 130*time.Second)
			assert.LessOrEqual(t, srv.refused.Load(), int32(1))
		})
	}
}

// Whatever numbers a server makes up, the client neither panics, spins nor loses a wake-up.
func TestArbitraryQuotaNumbers(t *testing.T) {
	numbers := strings.Fields("0 1 2 3 10 60 100 3600 -1 0.0001 NaN 1e308 999999999 1772442060 1772442060000 999999999999999 9223372036854775807")
	for seed := range uint64(60) {
		run(t, fmt.Sprint(seed), func(t *testing.T) {
			var mu sync.Mutex
			rng := rand.New(rand.NewPCG(seed, 0))
			pick := func() string { return numbers[rng.IntN(len(numbers))] }
			limit, suffix := pick(), []string{"", "-Tokens", "-Concurrent"}[seed%3]
			rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
				mu.Lock()
				answer := slow(time.Duration(rng.IntN(3))*200*time.Millisecond, reply([]int{200, 200, 200, 200, 304, 403, 429, 503}[rng.IntN(8)], "",
					"X-RateLimit-Limit"+suffix, limit, "X-RateLimit-Remaining"+suffix, pick(), "X-RateLimit-Reset"+suffix, pick(), "Retry-After", pick()))
				mu.Unlock()
				return answer(req)
			}))
			for range 10 {
				for _, c := range burst(t.Context(), rt, 8) {
					c.wait(t, 8*10*2*maxWait) // every attempt of every call may wait
				}
				time.Sleep(maxWait)
			}
		})
	}
}

// Over a real HTTP/2 connection, refused uploads are replayed and a published quota is kept.
func TestOverHTTP2(t *testing.T) {
	var requests atomic.Int32
	limit := newWindow(20, 20, time.Second)
	srv := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, 2, req.ProtoMajor)
		if requests.Add(1) == 1 { // before the upload has been read
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		verdict, _ := limit.answer(req)
		for _, name := range []string{"X-RateLimit-Limit", "X-RateLimit-Remaining"} {
			w.Header().Set(name, verdict.Header.Get(name))
		}
		w.Header().Set("X-RateLimit-Reset", "1")
		n, _ := io.Copy(io.Discard, req.Body)
		w.WriteHeader(verdict.StatusCode)
		_, _ = fmt.Fprint(w, n)
	}))
	srv.EnableHTTP2 = true
	srv.StartTLS()
	defer srv.Close()

	rt := pacer.NewTransport(srv.Client().Transport)
	start(rt, request(t.Context(), "POST", srv.URL, strings.Repeat("x", 2<<20))).wait(t, realLimit).want(t, 200, strconv.Itoa(2<<20))
	job(t, rt, request(deadline(t, realLimit), "GET", srv.URL, ""), 45, 8)
	require.LessOrEqual(t, limit.refused.Load(), int32(4))
}

// The job fills five windows exactly, so a request that one of them leaves unspent costs a sixth.
func TestAShortWindowWithARoundedEpochIsFilled(t *testing.T) {
	for name, c := range map[string]struct {
		added   time.Duration
		refused int64
	}{"rounded up": {time.Second, 0}, "rounded down": {0, 1}} {
		run(t, name, func(t *testing.T) {
			time.Sleep(time.Second / 2)
			srv := newWindow(40, 40, 3*time.Second)
			rt := pacer.NewTransport(slow(10*time.Millisecond, func(req *http.Request) (*http.Response, error) {
				resp, err := srv.answer(req)
				epoch, _ := strconv.ParseInt(resp.Header.Get("X-RateLimit-Reset"), 10, 64)
				resp.Header.Set("X-RateLimit-Reset", strconv.FormatInt(time.Unix(epoch, 0).Add(c.added).Unix(), 10))
				return resp, err
			}))
			wantBetween(t, "a job that needs 12s", job(t, rt, get(t.Context()), 200, 16), 0, 15*time.Second)
			assert.LessOrEqual(t, int64(srv.refused.Load()), c.refused)
		})
	}
}
