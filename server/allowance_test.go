package server

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The clock stands still, so the model is a count for each key.
func TestKeysAndLimitsFromFunctionsFollowTheModel(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		for _, key := range []Key{0, ByAddress, ByEndpoint, ByAddress | ByEndpoint} {
			synctest.Test(t, func(t *testing.T) {
				random, plans, spent := rand.New(rand.NewPCG(uint64(key), 3)), map[string]Limit{}, map[string]int{}
				rule := Rule{
					Algorithm: algorithm, Key: key, KeyFunc: userInQuery, Limit: PerMinute(3),
					LimitFunc: func(_ context.Context, c Caller) Limit { return plans[c.ID] },
				}
				h := withRules(t, rule).Wrap(okHandler)
				for step := range 600 {
					user := []string{"", "a", "b", "192.0.2.1"}[random.IntN(4)]
					address, path := fmt.Sprint("192.0.2.", random.IntN(2)), fmt.Sprint("/", random.IntN(2))
					counter := "user " + user
					if user == "" || key&ByAddress != 0 {
						counter += " at " + address
					}
					if key&ByEndpoint != 0 {
						counter += path
					}
					if user != "" && random.IntN(10) == 0 {
						plans[user] = []Limit{{}, Unlimited, PerMinute(0), PerMinute(step/20 + 1)}[random.IntN(4)]
					}
					limit := plans[user]
					if limit == (Limit{}) {
						limit = rule.Limit
					}

					// A context that has ended spares the wait in a leaky bucket, and gives a 503.
					ctx, cancel := context.WithCancel(t.Context())
					cancel()
					w := serve(h, request("GET", path+"?user="+user, "From", address).WithContext(ctx))
					require.Equal(t, spent[counter] >= limit.Count, w.Code == 429, "%v, %v, step %d", algorithm, key, step)
					require.Equal(t, limit == Unlimited, w.Header().Get("RateLimit") == "")
					if w.Code != 429 && limit != Unlimited {
						spent[counter]++
					}
				}
			})
		}
	}
}

func TestATierCanBeUnlimited(t *testing.T) {
	rule := Rule{Limit: perDay(1), Tiers: map[string]Limit{"pro": Unlimited}}
	l := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{rule}})
	assert.Equal(t, 50, countOK(l.Wrap(okHandler), 50, "/", "Key", "pro"))
	assert.Equal(t, 1, countOK(l.Wrap(okHandler), 50, "/", "Key", "tier-only"))
	pro := Caller{ID: "alice", Tier: "pro"}
	require.NoError(t, l.Counter("", pro).Charge(t.Context(), 99))
	d, err := l.AllowN(t.Context(), pro, 99)
	require.NoError(t, err)
	assert.Equal(t, Decision{Outcome: Admitted}, d)
	assert.True(t, allow(t, l, "alice").Allowed(), "nothing was counted")

	h := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{rule, {Name: "all", Key: Global, Limit: perDay(5)}}}).Wrap(okHandler)
	assert.Equal(t, `"all";q=5;w=86400`, get(h, "/", "Key", "pro").Header().Get("RateLimit-Policy"))
	assert.Equal(t, 4, countOK(h, 50, "/", "Key", "pro"))

	h = newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{{Limit: Unlimited, Tiers: map[string]Limit{"basic": perDay(2)}}}}).Wrap(okHandler)
	assert.Equal(t, []int{9, 2}, []int{countOK(h, 9, "/"), countOK(h, 9, "/", "Key", "basic")})
}

func TestLimitFuncComesBeforeTiersAndABadLimitIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		plans := map[string]Limit{"alice": perDay(7), "bob": perDay(-1)}
		h := newLimiter(t, Config{Identify: identifyByKey, Logger: slog.New(slog.NewTextHandler(&log, nil)), Rules: []Rule{{
			Limit: perDay(1), Tiers: map[string]Limit{"pro": perDay(4), "basic": perDay(2)},
			LimitFunc: func(_ context.Context, c Caller) Limit {
				assert.NotEmpty(t, c.Tier, "it is asked only about verified callers")
				return plans[c.ID]
			},
		}}}).Wrap(okHandler)
		assert.Equal(t, `"default";q=7;w=86400`, get(h, "/", "Key", "pro").Header().Get("RateLimit-Policy"))
		assert.Equal(t, []int{6, 2, 1}, []int{countOK(h, 9, "/", "Key", "pro"), countOK(h, 9, "/", "Key", "basic"), countOK(h, 9, "/")})
		assert.Equal(t, 1, strings.Count(log.String(), "the count must be"))
		assert.NotContains(t, log.String(), "bob")

		plans["alice"] = perDay(0)
		w := get(h, "/", "Key", "pro")
		assert.Equal(t, 429, w.Code)
		assert.Equal(t, "0", w.Header().Get("X-RateLimit-Limit"))
		assert.Equal(t, "false", w.Header().Get("X-Should-Retry"))
	})
}
