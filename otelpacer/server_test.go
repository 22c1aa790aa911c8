package otelpacer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/server"
)

func (b backend) newLimiter(tb testing.TB, config server.Config) *server.Limiter {
	config.Observer = b.Observer()
	limiter, err := server.New(config)
	require.NoError(tb, err)
	return limiter
}

func TestDecisionsAreCountedByRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		handler := b.newLimiter(t, server.Config{Rules: []server.Rule{
			{Name: "login", Match: []string{"/login"}, Limit: server.PerMinute(1)},
			{Name: "mail", Match: []string{"/mail"}, Limit: server.PerSecond(1), MaxDelay: time.Minute},
		}}).Wrap(http.NotFoundHandler())
		ctx, events := traced(t)
		for _, path := range []string{"/login", "/login", "/mail", "/mail", "/free"} {
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, "GET", path, nil))
		}

		assert.Equal(t, series{
			"pacer.backstop=false,pacer.outcome=admitted,pacer.rule=login": 1,
			"pacer.backstop=false,pacer.outcome=refused,pacer.rule=login":  1,
			"pacer.backstop=false,pacer.outcome=admitted,pacer.rule=mail":  2,
			"pacer.backstop=false,pacer.outcome=admitted":                  1,
		}, b.read(t, "pacer.server.decisions"))
		assert.Equal(t, series{"pacer.backstop=false,pacer.outcome=admitted,pacer.rule=mail": 1}, b.read(t, "pacer.server.delay.duration"))
		assert.Equal(t, []string{
			"pacer.server.decision pacer.backstop=false,pacer.outcome=refused,pacer.rule=login,pacer.wait=60",
			"pacer.server.decision pacer.backstop=false,pacer.outcome=admitted,pacer.rule=mail,pacer.wait=1",
		}, events())
	})
}

func TestSheddingIsAnOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
		handler := b.newLimiter(t, server.Config{Shedding: server.Shedding{MaxInFlight: 1}}).Wrap(slow)
		for range 3 {
			go handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
		}
		time.Sleep(time.Minute)
		assert.EqualValues(t, 2, b.read(t, "pacer.server.decisions")["pacer.backstop=false,pacer.outcome=shed"])
	})
}

type flakyStore struct {
	server.Store
	err error
}

func (s *flakyStore) Take(ctx context.Context, charges []server.Charge, verdicts []server.Verdict) error {
	return errors.Join(s.err, s.Store.Take(ctx, charges, verdicts))
}

func TestTheHealthOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, store := newBackend(), &flakyStore{Store: server.NewMemoryStore(0)}
		limiter := b.newLimiter(t, server.Config{Rules: []server.Rule{{Limit: server.PerHour(100)}}, Store: store})
		ctx, events := traced(t)
		for _, step := range []struct {
			err     error
			failing float64
		}{{nil, 0}, {errors.New("no SECRET"), 1}, {errors.New("no SECRET"), 1}, {nil, 0}} {
			store.err = step.err
			time.Sleep(time.Minute)
			_, err := limiter.Allow(ctx, "SECRET")
			require.NoError(t, err)
			assert.Equal(t, series{"": step.failing}, b.read(t, "pacer.server.store.failing"))
		}

		assert.Equal(t, series{"": 1}, b.read(t, "pacer.server.store.outages"))
		assert.EqualValues(t, 2, b.read(t, "pacer.server.decisions")["pacer.backstop=true,pacer.outcome=admitted,pacer.rule=default"])
		assert.Regexp(t, `^\[pacer.server.store.failed error.type=.* pacer.server.store.recovered\]$`, fmt.Sprint(events()))
		assert.NotContains(t, fmt.Sprint(events()), "SECRET")
	})
}

func TestADryRunIsCountedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		limiter := b.newLimiter(t, server.Config{Rules: []server.Rule{{Name: "tried", Limit: server.PerMinute(1), DryRun: true}}})
		ctx, events := traced(t)
		for range 2 {
			_, err := limiter.Allow(ctx, "k")
			require.NoError(t, err)
		}
		const refusal = "pacer.backstop=false,pacer.outcome=refused,pacer.rule=tried"
		assert.Equal(t, series{"pacer.backstop=false,pacer.outcome=admitted": 2}, b.read(t, "pacer.server.decisions"))
		assert.Equal(t, series{refusal: 1}, b.read(t, "pacer.server.dry_run.refusals"))
		assert.Equal(t, []string{"pacer.server.dry_run.refusal " + refusal + ",pacer.wait=60"}, events())
	})
}

func TestMemoryPastItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBackend()
		limiter := b.newLimiter(t, server.Config{Rules: []server.Rule{{Limit: server.PerSecond(1)}}, Store: server.NewMemoryStore(10)})
		for _, step := range []struct{ callers, full int }{{10, 0}, {11, 1}, {1, 0}} {
			time.Sleep(time.Minute)
			for i := range step.callers {
				_, err := limiter.Allow(t.Context(), fmt.Sprint(i))
				require.NoError(t, err)
			}
			assert.Equal(t, series{"": float64(step.full)}, b.read(t, "pacer.server.memory.full"))
		}
	})
}

func TestRulesAreBounded(t *testing.T) {
	b := newBackend()
	for i := range 1500 {
		b.Observer().Decided(t.Context(), server.Decision{Outcome: server.Refused, Rule: fmt.Sprint("tenant", i)})
	}
	decisions := b.read(t, "pacer.server.decisions")
	assert.Len(t, decisions, 1001)
	assert.EqualValues(t, 500, decisions["pacer.backstop=false,pacer.outcome=refused,pacer.rule=_OTHER"])
}

func BenchmarkDecision(b *testing.B) {
	config := server.Config{Rules: []server.Rule{{Limit: server.PerSecond(1e9)}}}
	bare, err := server.New(config)
	require.NoError(b, err)
	for name, limiter := range map[string]*server.Limiter{"bare": bare, "observed": newBackend().newLimiter(b, config)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = limiter.Allow(b.Context(), "key")
			}
		})
	}
}
