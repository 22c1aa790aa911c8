package pacer_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

func TestCostNames(t *testing.T) {
	answer := reply(200,
		"Acme-RateLimit-Input-Tokens-Limit", "30000", "Acme-RateLimit-Input-Tokens-Remaining", "30000",
		"Acme-RateLimit-Output-Tokens-Limit", "8000", "Acme-RateLimit-Output-Tokens-Remaining", "8000")
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		rt := pacer.NewTransport(newWire(answer), pacer.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		costing := func(name string, n int64) result { return get(pacer.Cost(t.Context(), name, n), rt, apiURL) }
		for range 2 {
			requireOK(t, costing("tokens", 12400))
			requireOK(t, costing("input-tokens", 12400))
		}
		requireWaitError(t, costing("output-tokens", 12400), pacer.CauseTooLarge)
		requireWaitError(t, costing("input-tokens", 30001), pacer.CauseTooLarge)
		assert.NotContains(t, log.String(), "unknown_cost")

		for range 3 {
			requireOK(t, costing("tokns", 5))
		}
		assert.Equal(t, 1, strings.Count(log.String(), "tokns"))
	})
}

// perName is a server with a window for each name, which publishes it in the common headers.
type perName struct {
	limit  int
	period time.Duration
	name   func(*http.Request) string

	mu      sync.Mutex
	windows map[string]*namedWindow
	refused int
}

type namedWindow struct {
	used int
	end  time.Time
}

func (s *perName) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(20 * time.Millisecond)
	defer time.Sleep(20 * time.Millisecond)
	name := s.name(req)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.windows == nil {
		s.windows = map[string]*namedWindow{}
	}
	w := s.windows[name]
	if w == nil || !time.Now().Before(w.end) {
		w = &namedWindow{end: time.Now().Add(s.period)}
		s.windows[name] = w
	}
	status := 200
	if w.used++; w.used > s.limit {
		status, w.used = 429, s.limit
		s.refused++
	}
	return reply(status, "X-RateLimit-Limit", strconv.Itoa(s.limit), "X-RateLimit-Remaining", strconv.Itoa(s.limit-w.used),
		"X-RateLimit-Reset-After", fmt.Sprintf("%.3f", time.Until(w.end).Seconds()))(req)
}

func byPath(req *http.Request) string { return req.URL.Path }

func TestABusyCounterHoldsUpNoIdleOne(t *testing.T) {
	chat := func(ctx context.Context, n int) *http.Request {
		return newRequest(ctx, "POST", apiURL, fmt.Sprintf(`{"messages":[],"model":"m%d"}`, n))
	}
	byBody := func(req *http.Request) string {
		body, _ := io.ReadAll(req.Body)
		return string(body)
	}
	path := func(format string) func(context.Context, int) *http.Request {
		return func(ctx context.Context, n int) *http.Request {
			return newRequest(ctx, "POST", "https://api.test"+fmt.Sprintf(format, 'a'+n), "{}")
		}
	}
	for name, c := range map[string]struct {
		counter func(*http.Request) string
		request func(context.Context, int) *http.Request
	}{
		"model":           {byBody, chat},
		"model in a path": {byPath, path("/v1/models/%c:generate")},
		"id":              {byPath, path("/rooms/%d/posts")},
		"area":            {byPath, path("/%c/posts")},
	} {
		inBubble(t, name, func(t *testing.T) {
			api := &perName{limit: 5, period: time.Minute, name: c.counter}
			rt := pacer.NewTransport(api)
			var busy sync.WaitGroup
			for range 18 {
				busy.Go(func() { assert.Equal(t, 200, send(rt, c.request(t.Context(), 0)).status) })
			}
			for i := range 12 {
				time.Sleep(10 * time.Second)
				got := send(rt, c.request(t.Context(), 1+i%3))
				requireOK(t, got)
				assert.Less(t, got.took, 100*time.Millisecond)
			}
			busy.Wait()
			assert.LessOrEqual(t, api.refused, 1)
		})
	}
}

func TestThousandsOfBusyIDsAreEachKeptToTheirQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ids = 2000
		api := &perName{limit: 2, period: time.Minute, name: byPath}
		rt, began := pacer.NewTransport(api), time.Now()
		var rooms sync.WaitGroup
		for id := range ids {
			rooms.Go(func() {
				for range 5 {
					assert.Equal(t, 200, get(t.Context(), rt, fmt.Sprint("https://api.test/rooms/", id)).status)
				}
			})
		}
		rooms.Wait()
		assert.Zero(t, api.refused)
		assert.Less(t, time.Since(began), 135*time.Second, "the last calls have credit after two windows")
	})
}
