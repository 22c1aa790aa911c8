package otelpacer_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/jarcoal/httpmock"
	goredis "github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/pacer"
	"example.com/pacer/otelpacer"
	"example.com/pacer/redisstore"
	"example.com/pacer/server"
)

func answering(responder httpmock.Responder) http.RoundTripper {
	mock := httpmock.NewMockTransport()
	mock.RegisterNoResponder(responder)
	return mock
}

// withQuota answers with a quota of 100 that resets in a minute, named and spent as the query says.
func withQuota(req *http.Request) (*http.Response, error) {
	resp := httpmock.NewStringResponse(200, "")
	resp.Header.Set("X-RateLimit-Limit", "100")
	resp.Header.Set("X-RateLimit-Reset", "60")
	resp.Header.Set("X-RateLimit-Remaining", req.URL.Query().Get("left"))
	if name := req.URL.Query().Get("name"); name != "" {
		resp.Header.Set("X-RateLimit-Resource", name)
	}
	return resp, nil
}

func TestARefusalIsCountedAndTraced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		refusal := httpmock.NewStringResponder(429, "").HeaderSet(http.Header{"Retry-After": {"30"}})
		transport := b.NewTransport(answering(refusal.Then(httpmock.NewStringResponder(200, ""))))
		ctx, events := traced(t)
		start := time.Now()
		require.NoError(t, get(ctx, t, transport, "https://u:SECRET@API.test:8443/SECRET?key=SECRET", "SECRET"))

		const host = "server.address=api.test,server.port=8443"
		assert.Equal(t, series{"http.response.status_code=429," + host: 1}, b.read(t, "pacer.client.refusals"))
		assert.Equal(t, series{"http.response.status_code=429," + host: 1}, b.read(t, "pacer.client.retries"))
		assert.InDeltaMapValues(t, series{"pacer.cause=pause," + host: time.Since(start).Seconds()}, b.read(t, "pacer.client.wait.duration"), 0.001)
		assert.Empty(t, b.read(t, "pacer.client.give_ups"))

		trail := strings.Join(events(), "\n")
		assert.Regexp(t, `^pacer.client.refusal .*429,pacer.attempts=1,pacer.scope.id=\w{8},pacer.wait=30,.*\npacer.client.retry .*\npacer.client.wait .*cause=pause.*\npacer.client.resume `, trail)
		assert.NotContains(t, trail, "SECRET")
	})
}

func TestTheQueueAndGivingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		transport := b.NewTransport(answering(withQuota), pacer.WithMaxQueue(3))
		const url = "https://api.test/?left=0"
		require.NoError(t, get(t.Context(), t, transport, url, "a"))

		ctx, leave := context.WithCancel(t.Context())
		var waiting sync.WaitGroup
		for range 3 {
			waiting.Go(func() { assert.ErrorIs(t, get(ctx, t, transport, url, "a"), context.Canceled) })
		}
		synctest.Wait()
		assert.Equal(t, series{"server.address=api.test": 3}, b.read(t, "pacer.client.queue.length"))
		require.Error(t, get(ctx, t, transport, url, "a"))
		assert.Equal(t, series{"pacer.cause=queue_full,server.address=api.test": 1}, b.read(t, "pacer.client.give_ups"))

		leave()
		waiting.Wait()
		assert.Equal(t, series{"server.address=api.test": 0}, b.read(t, "pacer.client.queue.length"))
		runtime.KeepAlive(transport)
	})
}

func TestWhatHoldsAQueueBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		transport := b.NewTransport(answering(withQuota), pacer.WithLimit(2, time.Minute), pacer.WithLabel(func(*http.Request) string { return "acme" }))
		for range 7 {
			go func() { _ = get(t.Context(), t, transport, "https://api.test/?left=90", "SECRET") }()
		}
		time.Sleep(10 * time.Second)

		const scope = "pacer.scope.label=acme,server.address=api.test"
		const stated, published = "pacer.limit.kind=stated,pacer.quota.unit=requests," + scope, "pacer.limit.kind=published,pacer.quota.unit=requests," + scope
		assert.Equal(t, series{stated: 5, published: 0}, b.read(t, "pacer.client.limit.waiting"))
		assert.InDelta(t, 2.0/60, b.read(t, "pacer.client.limit.rate")[stated], 1e-9)
		assert.InDeltaMapValues(t, series{scope: 170}, b.read(t, "pacer.client.queue.empty_in"), 1)
		runtime.KeepAlive(transport)
	})
}

func TestRetriesThatAreNotYetDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		transport := b.NewTransport(answering(httpmock.NewStringResponder(429, "").HeaderSet(http.Header{"Retry-After": {"60"}})))
		go func() { _ = get(t.Context(), t, transport, "https://api.test/", "SECRET") }()
		time.Sleep(10 * time.Second)
		assert.Equal(t, series{"server.address=api.test": 1}, b.read(t, "pacer.client.retry.waiting"))
		runtime.KeepAlive(transport)
	})
}

func TestScopeLabelsAreBounded(t *testing.T) {
	b := newBackend()
	transport := b.NewTransport(answering(httpmock.NewStringResponder(429, "")), pacer.WithMaxAttempts(1),
		pacer.WithLabel(func(req *http.Request) string { return req.URL.RawQuery }))
	for i := range 100 {
		require.NoError(t, get(t.Context(), t, transport, fmt.Sprint("https://api.test/?", i), fmt.Sprint(i)))
	}
	refusals := b.read(t, "pacer.client.refusals")
	assert.Len(t, refusals, 17)
	assert.EqualValues(t, 84, refusals["http.response.status_code=429,server.address=api.test"])
}

func TestTheTightestCredentialSpeaksForAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		transports := []*pacer.Transport{b.NewTransport(answering(withQuota)), b.NewTransport(answering(withQuota))}
		for i, left := range []string{"50", "7", "90", "20"} {
			require.NoError(t, get(t.Context(), t, transports[i%2], "https://api.test/?name=core&left="+left, left))
		}
		const quota = "pacer.quota.name=core,pacer.quota.unit=requests,server.address=api.test"
		assert.Equal(t, series{quota: 7}, b.read(t, "pacer.client.quota.remaining"))
		assert.Equal(t, series{quota: 100}, b.read(t, "pacer.client.quota.limit"))

		time.Sleep(2 * time.Minute)
		assert.Equal(t, series{quota: 100}, b.read(t, "pacer.client.quota.remaining"), "the reset has passed")
		runtime.KeepAlive(transports)
	})
}

func TestTheHealthOfTheFleet(t *testing.T) {
	b, redis := newBackend(), miniredis.RunT(t)
	client := goredis.NewClient(&goredis.Options{Addr: redis.Addr()})
	t.Cleanup(func() { _ = client.Close() })
	transport := b.NewTransport(answering(withQuota), redisstore.Fleet(client))
	awaitFailing := func(want float64) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.NoError(c, get(t.Context(), t, transport, "https://api.test/?left=99", "a"))
			assert.Equal(c, series{"": want}, b.read(t, "pacer.client.fleet.failing"))
		}, 30*time.Second, 50*time.Millisecond)
	}

	awaitFailing(0)
	redis.Close()
	awaitFailing(1)
	require.NoError(t, redis.Restart())
	awaitFailing(0)
	assert.Equal(t, series{"": 1}, b.read(t, "pacer.client.fleet.outages"))
}

func TestHostsAreBounded(t *testing.T) {
	b := newBackend()
	transport := b.NewTransport(answering(httpmock.NewStringResponder(429, "")), pacer.WithMaxAttempts(1))
	require.NoError(t, get(t.Context(), t, transport, "https://\xff.test", "a"))
	for i := range 1000 {
		require.NoError(t, get(t.Context(), t, transport, fmt.Sprintf("https://%d.test", i), "a"))
	}
	refusals := b.read(t, "pacer.client.refusals")
	assert.Len(t, refusals, 101)
	assert.EqualValues(t, 901, refusals["http.response.status_code=429,server.address=_OTHER"])
	assert.Len(t, b.read(t, "pacer.client.queue.length"), 101)
	runtime.KeepAlive(transport)
}

func TestQuotaNamesAreBounded(t *testing.T) {
	b := newBackend()
	transport := b.NewTransport(answering(withQuota))
	everSeen := series{}
	names := []string{"SECRET" + strings.Repeat("0", 26), "%ff"}
	for i := range 100 {
		names = append(names, fmt.Sprint("quota", i))
	}
	for _, name := range names {
		require.NoError(t, get(t.Context(), t, transport, "https://api.test/?left=5&name="+name, name))
		for labels := range b.read(t, "pacer.client.quota.remaining") {
			everSeen[labels]++
			assert.NotRegexp(t, `(?i)SECRET|[^ -~]`, labels)
		}
	}
	assert.Len(t, everSeen, 17)
	runtime.KeepAlive(transport)
}

func TestADroppedTransportIsNotKeptAlive(t *testing.T) {
	b := newBackend()
	transport := b.NewTransport(answering(withQuota))
	require.NoError(t, get(t.Context(), t, transport, "https://api.test/?left=5", "a"))
	require.NotEmpty(t, b.read(t, "pacer.client.quota.remaining"))
	runtime.KeepAlive(transport)

	runtime.GC()
	assert.Empty(t, b.read(t, "pacer.client.quota.remaining"))
}

// globalBackend is installed once, as in a program, and only after the first use.
var globalBackend = sync.OnceValue(func() backend {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	return backend{reader: reader}
})

func TestTheGlobalProviderMayBeSetLater(t *testing.T) {
	transport, observer := otelpacer.NewTransport(answering(withQuota)), otelpacer.Observer()
	b := globalBackend()

	require.NoError(t, get(t.Context(), t, transport, "https://api.test/?left=5", "a"))
	observer.Decided(t.Context(), server.Decision{Outcome: server.Admitted})
	assert.Equal(t, series{"pacer.quota.unit=requests,server.address=api.test": 5}, b.read(t, "pacer.client.quota.remaining"))
	assert.Contains(t, b.read(t, "pacer.server.decisions"), "pacer.backstop=false,pacer.outcome=admitted")
	runtime.KeepAlive(transport)
}
