package limiters

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/stretchr/testify/require"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"

	"example.com/pacer/server"
)

// A subject is one library's in-memory limiter, asked directly and as middleware.
type subject struct {
	allow func(key string) bool
	wrap  func(http.Handler) http.Handler
}

// libraries each allow count requests a period, and limit HTTP by address.
var libraries = []struct {
	name  string
	start func(tb testing.TB, count int, period time.Duration) subject
}{
	{"pacer", startPacer},
	{"sethvargo", startSethvargo},
	{"ulule", startUlule},
	{"throttled", startThrottled},
	{"httprate", startHTTPRate},
}

func startPacer(tb testing.TB, count int, period time.Duration) subject {
	return startPacerWith(tb, server.Rule{Limit: server.Limit{Count: count, Period: period}})
}

// startPacerWith keeps the default store, which a million keys nearly fill.
func startPacerWith(tb testing.TB, rules ...server.Rule) subject {
	l, err := server.New(server.Config{Rules: rules})
	require.NoError(tb, err)
	return subject{wrap: l.Wrap, allow: func(key string) bool {
		d, err := l.Allow(context.Background(), key)
		return err == nil && d.Allowed()
	}}
}

func startSethvargo(tb testing.TB, count int, period time.Duration) subject {
	store, err := memorystore.New(&memorystore.Config{Tokens: uint64(count), Interval: period})
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, store.Close(context.Background())) })
	middleware, err := httplimit.NewMiddleware(store, httplimit.IPKeyFunc())
	require.NoError(tb, err)
	return subject{wrap: middleware.Handle, allow: func(key string) bool {
		_, _, _, ok, err := store.Take(context.Background(), key)
		return err == nil && ok
	}}
}

func startUlule(_ testing.TB, count int, period time.Duration) subject {
	l := ulule.New(ululememory.NewStore(), ulule.Rate{Limit: int64(count), Period: period})
	return subject{wrap: stdlib.NewMiddleware(l).Handler, allow: func(key string) bool {
		result, err := l.Get(context.Background(), key)
		return err == nil && !result.Reached
	}}
}

func startThrottled(tb testing.TB, count int, period time.Duration) subject {
	store, err := memstore.NewCtx(0) // unbounded, which is its faster mode
	require.NoError(tb, err)
	l, err := throttled.NewGCRARateLimiterCtx(store, throttled.RateQuota{MaxRate: throttled.PerDuration(count, period), MaxBurst: count - 1})
	require.NoError(tb, err)
	l.SetMaxCASAttemptsLimit(1 << 20) // its default of 10 gives errors on a hot key
	middleware := &throttled.HTTPRateLimiterCtx{RateLimiter: l, VaryBy: &throttled.VaryBy{RemoteAddr: true}}
	return subject{wrap: middleware.RateLimit, allow: func(key string) bool {
		limited, _, err := l.RateLimitCtx(context.Background(), key, 1)
		return err == nil && !limited
	}}
}

// httprate decides only while it writes headers. To leave those out, allow makes
// the calls that its OnLimit makes to the counter, under one lock as it does.
func startHTTPRate(_ testing.TB, count int, period time.Duration) subject {
	counter := httprate.NewLocalLimitCounter(period)
	var mu sync.Mutex
	return subject{wrap: httprate.NewRateLimiter(count, period, httprate.WithKeyFuncs(peerAddress)).Handler, allow: func(key string) bool {
		now := time.Now().UTC()
		window := now.Truncate(period)
		mu.Lock()
		defer mu.Unlock()
		current, previous, err := counter.Get(key, window, window.Add(-period))
		spent := float64(previous)*float64(period-now.Sub(window))/float64(period) + float64(current)
		return err == nil && spent+1 <= float64(count) && counter.IncrementBy(key, window, 1) == nil
	}}
}

func peerAddress(r *http.Request) (string, error) { return httplimit.IPKeyFunc()(r) }

// A benchmark of a limiter that does not limit would mean nothing.
func TestEachLibraryLimits(t *testing.T) {
	for _, library := range libraries {
		s := library.start(t, 3, 24*time.Hour)
		var got []bool
		for _, key := range []string{"a", "a", "a", "a", "b"} {
			got = append(got, s.allow(key))
		}
		require.Equal(t, []bool{true, true, true, false, true}, got, library.name)
	}
}
