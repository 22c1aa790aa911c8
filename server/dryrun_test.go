package server

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The models are a limiter without the rule, and one that enforces it alone.
func TestADryRunReportsWhatItWouldRefuseAndChangesNoAnswer(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			inForce := Rule{Name: "old", Limit: PerMinute(20)}
			tried := Rule{Name: "new", Algorithm: algorithm, Limit: PerMinute(6), MaxDelay: 5 * time.Second}
			dry := tried
			dry.DryRun = true
			var got []Decision
			with := newLimiter(t, Config{
				Rules: []Rule{{Name: "tighter", Limit: PerHour(1), DryRun: true}, dry, inForce},
				Observer: Observer{WouldRefuse: func(_ context.Context, d Decision) {
					if d.Rule == "new" {
						got = append(got, d)
					}
				}},
			}).Wrap(okHandler)
			without := withRules(t, inForce).Wrap(okHandler)

			random, start := rand.New(rand.NewPCG(4, 5)), time.Now()
			var admitted []time.Duration
			for range 400 {
				time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
				at, answer := time.Since(start), get(without, "/")
				require.Equal(t, answer, get(with, "/"))
				require.Equal(t, at, time.Since(start))
				if answer.Code == 200 {
					admitted = append(admitted, at)
				}
			}
			decisions, err := tried.Simulate(admitted...)
			require.NoError(t, err)
			var want []Decision
			for _, d := range decisions {
				if !d.Allowed() {
					want = append(want, d)
				}
			}
			assert.Less(t, len(admitted), 400)
			assert.NotEmpty(t, want)
			assert.Equal(t, want, got, algorithm)
		})
	}
}

func TestADryRunIsLoggedAndKeepsItsCountersInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		c := Config{Rules: []Rule{{Name: "api", Limit: perDay(2), DryRun: true}}, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		l := newLimiter(t, c)
		assert.Equal(t, 50, countAllowed(t, l, 50, "sk-secret"))
		time.Sleep(logInterval)
		assert.Equal(t, Decision{Outcome: Admitted}, peek(t, l.Counter("api", Caller{ID: "sk-secret"})))
		assert.Regexp(t, `^.*dry run.* rule=api .* total=1\n.* total=49\n$`, log.String())
		assert.NotContains(t, log.String(), "sk-secret")

		c.Rules[0].DryRun = false
		require.NoError(t, l.Reload(c))
		assert.Equal(t, Refused, allow(t, l, "sk-secret").Outcome)
	})
}

func TestADryRunRunsUpNoDebtForWorkThatItWouldHaveRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withRules(t, Rule{Limit: PerMinute(100), DryRun: true})
		counter := l.Counter("", Caller{ID: "k"})
		for range 50 {
			require.NoError(t, counter.Charge(t.Context(), 60))
		}
		require.NoError(t, l.Reload(Config{Rules: []Rule{{Limit: PerMinute(100)}}}))
		assert.Equal(t, 72*time.Second, peek(t, counter).Reset)
	})
}

func TestADryRunDoesNotFailClosed(t *testing.T) {
	l := newLimiter(t, Config{Rules: []Rule{{Limit: perDay(1), DryRun: true}}, Store: &flakyStore{down: true}, FailClosed: true})
	w := get(l.Wrap(okHandler), "/")
	assert.Equal(t, "200 map[]", fmt.Sprint(w.Code, " ", w.Header()))
	assert.True(t, allow(t, l, "k").Allowed())
	assert.NoError(t, l.Counter("", Caller{ID: "k"}).Refund(t.Context(), 1))
}
