package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errDown = errors.New("down")

// A flakyStore stands for a shared one.
type flakyStore struct {
	*MemoryStore
	down bool
}

func (s *flakyStore) Take(ctx context.Context, charges []Charge, verdicts []Verdict) error {
	if s.down {
		return errDown
	}
	return s.MemoryStore.Take(ctx, charges, verdicts)
}

func (s *flakyStore) Peek(ctx context.Context, charges []Charge, verdicts []Verdict) error {
	if s.down {
		return errDown
	}
	return s.MemoryStore.Peek(ctx, charges, verdicts)
}

func (s *flakyStore) Adjust(ctx context.Context, how Adjustment, c Charge) (Verdict, error) {
	if s.down {
		return Verdict{}, errDown
	}
	return s.MemoryStore.Adjust(ctx, how, c)
}

func TestTheBackstopTakesOverAndEachChangeIsToldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &flakyStore{MemoryStore: NewMemoryStore(0)}
		var log strings.Builder
		var changes []error
		l := newLimiter(t, Config{
			Rules: []Rule{{Limit: perDay(10)}}, Store: store,
			Logger:   slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
			Observer: Observer{StoreChanged: func(_ context.Context, err error) { changes = append(changes, err) }},
		})
		assert.Equal(t, 4, countAllowed(t, l, 4, "sk-secret"))
		store.down = true
		assert.Equal(t, 6, countAllowed(t, l, 50, "sk-secret"), "an outage gives no new quota")
		for i := range 20 {
			store.down = i%2 == 1
			assert.Equal(t, store.down, allow(t, l, "other").Backstop)
		}
		store.down = false
		time.Sleep(calmBeforeRecovery)
		countAllowed(t, l, 5, "other")

		assert.Equal(t, []error{errDown, nil}, changes)
		assert.Equal(t, 1, strings.Count(log.String(), "level=WARN"))
		assert.Equal(t, 1, strings.Count(log.String(), "level=INFO"))
		assert.Contains(t, log.String(), "outcome=refused rule=default")
		assert.NotContains(t, log.String(), "sk-secret")
	})
}

func TestTheBackstopKnowsWhatOtherProcessesSpent(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			store := &flakyStore{MemoryStore: NewMemoryStore(0)}
			c := Config{Rules: []Rule{{Algorithm: algorithm, Limit: PerMinute(10)}}, Store: store}
			this, other := newLimiter(t, c), newLimiter(t, c)
			for key, cost := range map[string]int{"busy": 7, "spent": 10} {
				_, err := other.AllowN(t.Context(), Caller{ID: key}, cost)
				require.NoError(t, err)
				_, err = this.AllowN(t.Context(), Caller{ID: key}, 4)
				require.NoError(t, err)
			}
			store.down = true
			assert.Equal(t, Refused, allow(t, this, "spent").Outcome, algorithm)
			assert.Equal(t, 2, allow(t, this, "busy").Remaining, algorithm)
		})
	}
}

func TestFailingClosed(t *testing.T) {
	l := newLimiter(t, Config{Rules: []Rule{{Except: []string{"/health"}, Limit: perDay(10)}}, Store: &flakyStore{down: true}, FailClosed: true})
	w := get(l.Wrap(okHandler), "/")
	assert.Equal(t, 503, w.Code)
	assert.Equal(t, "true", w.Header().Get("X-Should-Retry"))
	assert.Equal(t, "1", w.Header().Get("Retry-After"))
	assert.JSONEq(t, `{"error":"unavailable","message":"The service is unavailable. Retry in 1s."}`, w.Body.String())
	assert.Equal(t, 200, get(l.Wrap(okHandler), "/health").Code, "a request that meets no rule needs no store")

	d, err := l.Allow(t.Context(), "k")
	require.ErrorIs(t, err, errDown)
	assert.Equal(t, Unavailable, d.Outcome)
}

func TestTheObserverGetsEachDecisionWithItsContext(t *testing.T) {
	type traceKey struct{}
	var seen []string
	l := newLimiter(t, Config{Rules: []Rule{{Name: "api", Limit: perDay(1)}}, Observer: Observer{Decided: func(ctx context.Context, d Decision) {
		seen = append(seen, fmt.Sprint(ctx.Value(traceKey{}), " ", d.Rule, " ", d.Outcome))
	}}})
	for i := range 2 {
		serve(l.Wrap(okHandler), request("GET", "/").WithContext(context.WithValue(t.Context(), traceKey{}, i)))
	}
	_, err := l.AllowN(context.WithValue(t.Context(), traceKey{}, 2), Caller{ID: "k"}, 2)
	require.NoError(t, err)
	assert.Equal(t, []string{"0 api admitted", "1 api refused", "2 api too_costly"}, seen)
}
