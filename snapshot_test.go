package pacer_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

// queueUp begins n calls, which last until ctx ends or they are answered.
func queueUp(ctx context.Context, rt http.RoundTripper, n int, url string, header ...string) {
	for range n {
		go get(ctx, rt, url, header...)
	}
	synctest.Wait()
}

// publishing returns a transport and the URL of an API with a fixed window.
func publishing(t *testing.T, limit server.Limit, opts ...pacer.Option) (*pacer.Transport, string) {
	api := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: limit, Algorithm: server.FixedWindow}), pacertest.InMemory())
	return pacer.NewTransport(api.Transport(), opts...), api.URL
}

func TestSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := pacer.NewTransport(newWire(refuse("30"), leaving(42), after(time.Minute, replyOK)))
		assert.Empty(t, rt.Snapshot())

		get(pacer.NoWait(t.Context()), rt, "https://paused.test/")
		queued := start(t.Context(), rt, "https://paused.test/")
		requireOK(t, get(t.Context(), rt, apiURL))
		inFlight := start(t.Context(), rt, apiURL)
		time.Sleep(10 * time.Second)

		scopes := rt.Snapshot()
		require.Len(t, scopes, 2)
		idle, paused := scopes[0], scopes[1]
		assert.Equal(t, "api.test", idle.Host)
		assert.Equal(t, []pacer.Quota{{Unit: "requests", Limit: 100, Remaining: 41, Reset: 50 * time.Second}}, idle.Quotas)
		require.Len(t, idle.Limits, 1)
		assert.Equal(t, idle.Quotas[0], idle.Limits[0].Quota)
		assert.Equal(t, "100 requests, published", idle.Limits[0].String())
		assert.Zero(t, idle.EmptyIn)

		assert.Equal(t, "paused.test", paused.Host)
		assert.Equal(t, 1, paused.Waiting)
		assert.Equal(t, pacer.CausePause, paused.Cause)
		requireBetween(t, paused.EmptyIn, 20*time.Second, 25*time.Second)
		i := slices.IndexFunc(paused.Limits, func(l pacer.LimitState) bool { return l.Kind == pacer.LimitPause })
		requireBetween(t, paused.Limits[i].Reset, 20*time.Second, 23*time.Second)

		requireOK(t, <-queued)
		requireOK(t, <-inFlight)
	})
}

func TestSnapshotBlamesTheSlowestLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, url := publishing(t, server.PerHour(5000), pacer.WithLimit(100, time.Hour))
		queueUp(t.Context(), rt, 350, url)
		time.Sleep(10 * time.Minute)

		scope := rt.Snapshot()[0]
		require.Len(t, scope.Limits, 2)
		stated, published := scope.Limits[0], scope.Limits[1]
		assert.Equal(t, "100 requests per 1h, stated", stated.String())
		assert.Equal(t, "all requests", stated.Whom)
		assert.InDelta(t, 100, 3600*stated.Rate, 0.01)
		assert.Equal(t, []int{250, 250, 0}, []int{scope.Waiting, stated.Waiting, published.Waiting})
		assert.InDelta(t, 170, stated.EmptyIn.Minutes(), 1)
		assert.Equal(t, stated.EmptyIn, scope.EmptyIn)
		assert.EqualValues(t, 4900, published.Remaining)
	})
}

func TestEstimatesAllowForAReserve(t *testing.T) {
	for _, algorithm := range []server.Algorithm{server.FixedWindow, server.TokenBucket} {
		inBubble(t, algorithm.String(), func(t *testing.T) {
			api := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: server.PerMinute(100), Algorithm: algorithm}), pacertest.InMemory())
			rt := pacer.NewTransport(api.Transport(), pacer.WithReserve(0.5))
			queueUp(t.Context(), rt, 1020, api.URL)
			time.Sleep(150 * time.Second)

			scope := rt.Snapshot()[0]
			estimate, _ := rt.EstimateWait(newRequest(t.Context(), "GET", api.URL, ""))
			took := (<-start(t.Context(), rt, api.URL)).took
			assert.InEpsilon(t, took, estimate, 0.1)
			assert.InEpsilon(t, took, scope.EmptyIn, 0.1)
			assert.InEpsilon(t, float64(scope.Waiting)/took.Seconds(), scope.Limits[0].Rate, 0.1)
		})
	}
}

func TestSnapshotTellsWhatWasLearned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: server.PerSecond(5)}), pacertest.InMemory(), pacertest.WithLatency(50*time.Millisecond))
		rt := pacer.NewTransport(api.Transport(), pacer.WithParser(func(status int, _ http.Header, _ []byte, _ time.Time) pacer.Report {
			return pacer.Report{Refused: status == 429}
		}))
		queueUp(t.Context(), rt, 2000, api.URL+"/hooks/hush?key=hush", "Authorization", "Bearer hush")
		time.Sleep(2 * time.Minute)

		scope := rt.Snapshot()[0]
		learned := scope.Limits[0]
		assert.Equal(t, pacer.LimitLearned, learned.Kind)
		assert.Regexp(t, `^\d+ requests? per \S+, learned from \d+ refusals?$`, learned.String())
		assert.Positive(t, learned.Refusals)
		assert.InEpsilon(t, 5, learned.Rate, 0.4)
		assert.InEpsilon(t, float64(learned.Waiting)/5, learned.EmptyIn.Seconds(), 0.5)
		assert.NotRegexp(t, "hush|hooks", fmt.Sprintf("%#v", scope))
	})
}

func TestScopesCanBeToldApart(t *testing.T) {
	ids := func() (ids []string) {
		events := &journal{}
		rt := pacer.NewTransport(newWire(reply(429)), events.option(), pacer.WithMaxAttempts(1),
			pacer.WithLabel(func(req *http.Request) string { return req.Header.Get("X-Name") }))
		for token, label := range map[string]string{"a": "", "b": "acme\t", "c": "globex"} {
			get(t.Context(), rt, apiURL, "Authorization", token, "X-Name", label)
			e := events.events[len(events.events)-1]
			assert.True(t, slices.ContainsFunc(rt.Snapshot(), func(s pacer.ScopeState) bool { return s.ID == e.Scope && s.Label == e.Label }))
		}
		for i, scope := range rt.Snapshot() {
			assert.Equal(t, []string{"", "acme", "globex"}[i], scope.Label)
			assert.Regexp(t, `^[0-9a-f]{8}$`, scope.ID)
			assert.NotContains(t, ids, scope.ID)
			ids = append(ids, scope.ID)
		}
		return ids
	}
	assert.Equal(t, ids(), ids(), "in another Transport")
}

func TestSnapshotTellsWhoSpendsAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := pacertest.NewServer(t, pacertest.GitHub(server.PerHour(5000), server.PerMinute(30)), pacertest.InMemory())
		rt := pacer.NewTransport(api.Transport())
		whomAfter := func(paths ...string) map[string]string {
			for _, path := range paths {
				requireOK(t, get(t.Context(), rt, api.URL+path))
			}
			whom := map[string]string{}
			for _, l := range rt.Snapshot()[0].Limits {
				whom[l.Name] = l.Whom
			}
			return whom
		}
		assert.Equal(t, map[string]string{"core": "all requests"}, whomAfter("/user", "/repos/a/b"))
		assert.Equal(t, map[string]string{"core": "some requests", "search": "/search"}, whomAfter("/search/code", "/search/issues"))
	})
}

func TestSnapshotNamesModels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := pacer.NewTransport(newWire(leaving(50)))
		requireOK(t, send(rt, newRequest(t.Context(), "POST", apiURL, `{"tools":[{"model":"other"}],"model":"small-2"}`)))
		assert.Equal(t, "model small-2", rt.Snapshot()[0].Limits[0].Whom)
	})
}

func TestSnapshotOfManyCountersIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := pacer.NewTransport(responderTransport(func(req *http.Request) (*http.Response, error) {
			left, _ := strconv.Atoi(req.URL.RawQuery)
			return reply(200, "X-RateLimit-Limit", strconv.Itoa(1000+left), "X-RateLimit-Remaining", req.URL.RawQuery, "X-RateLimit-Reset", "60")(req)
		}))
		for left := 300; left > 100; left-- {
			requireOK(t, send(rt, newRequest(t.Context(), "POST", fmt.Sprint(apiURL, "?", left), fmt.Sprintf(`{"model":"m%d"}`, left))))
		}
		limits := rt.Snapshot()[0].Limits
		assert.Len(t, limits, 64)
		assert.Equal(t, "model m101", limits[0].Whom)
	})
}

func TestEstimateWait(t *testing.T) {
	estimate := func(ctx context.Context, rt *pacer.Transport, url string) time.Duration {
		wait, known := rt.EstimateWait(newRequest(ctx, "GET", url, ""))
		if !known {
			return pacer.Unknown
		}
		return wait
	}
	inBubble(t, "counts those ahead, and sends nothing", func(t *testing.T) {
		rt, url := publishing(t, server.PerMinute(100))
		assert.Zero(t, estimate(t.Context(), rt, url))
		queueUp(t.Context(), rt, 3050, url)
		time.Sleep(10 * time.Second)

		urgent := pacer.Priority(t.Context(), 1)
		last, first := estimate(t.Context(), rt, url), estimate(urgent, rt, url)
		assert.Zero(t, estimate(pacer.Unpaced(t.Context()), rt, url))
		assert.Equal(t, 2950, rt.Snapshot()[0].Waiting)
		lastDone, firstDone := start(t.Context(), rt, url), start(urgent, rt, url)
		assert.InEpsilon(t, (<-firstDone).took, first, 0.05)
		assert.InEpsilon(t, (<-lastDone).took, last, 0.05)
	})
	inBubble(t, "goes by the cost", func(t *testing.T) {
		rt := pacer.NewTransport(newWire(leaving(40)))
		requireOK(t, get(t.Context(), rt, apiURL))
		assert.Zero(t, estimate(pacer.Cost(t.Context(), "requests", 40), rt, apiURL))
		requireBetween(t, estimate(pacer.Cost(t.Context(), "requests", 100), rt, apiURL), 50*time.Second, 70*time.Second)
		assert.EqualValues(t, pacer.Unknown, estimate(pacer.Cost(t.Context(), "requests", 101), rt, apiURL))
	})
	inBubble(t, "is not known before the first answer", func(t *testing.T) {
		rt := pacer.NewTransport(newWire(after(time.Hour, replyOK)))
		queueUp(t.Context(), rt, 50, apiURL)
		assert.EqualValues(t, pacer.Unknown, estimate(t.Context(), rt, apiURL))
		assert.EqualValues(t, pacer.Unknown, rt.Snapshot()[0].EmptyIn)
		assert.Equal(t, pacer.CauseFirstContact, rt.Snapshot()[0].Cause)
	})
}

func TestSnapshotOfAnAmpleQuotaIsUpToDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		remaining := 5000
		transport := pacer.NewTransport(newWire(func(req *http.Request) (*http.Response, error) {
			remaining--
			return reply(200, "X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", strconv.Itoa(remaining), "X-RateLimit-Reset", "60")(req)
		}))
		for range 40 {
			requireOK(t, get(t.Context(), transport, apiURL))
		}
		assert.EqualValues(t, 4960, transport.Snapshot()[0].Quotas[0].Remaining)
	})
}
