package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/redistest"
	"example.com/pacer/server"
)

func TestProcessesShareOneLimit(t *testing.T) {
	onEveryRedis(t, func(t *testing.T, connect func() redis.UniversalClient) {
		limit := 100
		if strings.Contains(t.Name(), "miniredis") {
			limit = 10 // its Lua is so slow that a crowd would be a real outage
		}
		var stores []*Store
		for range 5 {
			stores = append(stores, New(connect()))
		}
		for _, algorithm := range []server.Algorithm{server.TokenBucket, server.FixedWindow, server.SlidingLog, server.SlidingCounter} {
			var limiters []*server.Limiter
			for _, store := range stores {
				// A window of a year is unlikely to end during the test.
				limiters = append(limiters, newLimiter(t, store, server.Rule{Algorithm: algorithm, Limit: server.Limit{Count: limit, Period: 365 * 24 * time.Hour}}))
			}
			admitted, byBackstop := stampede(t, 10*limit, newKey(), limiters...)
			assert.Equal(t, limit, admitted, algorithm)
			assert.Zero(t, byBackstop, algorithm)
		}
	})
}

func TestLeakyBucketKeepsItsSpacingAcrossProcesses(t *testing.T) {
	addr := redistest.Addr(t)
	charge := server.Charge{Rule: "r", Algorithm: server.LeakyBucket, Limit: server.PerHour(60), MaxDelay: time.Hour, Caller: "c", Cost: 1}
	delays := make([]time.Duration, 20)
	var wg sync.WaitGroup
	for i := range delays {
		store := New(dial(t, addr))
		wg.Go(func() { delays[i] = take(t, store, charge)[0].Delay.Round(time.Minute) })
	}
	wg.Wait()
	slices.Sort(delays)
	for i, delay := range delays {
		assert.Equal(t, time.Duration(i)*time.Minute, delay)
	}
}

func TestStackedRulesAreChargedAllOrNothing(t *testing.T) {
	year := func(count int) server.Limit { return server.Limit{Count: count, Period: 365 * 24 * time.Hour} }
	onEveryRedis(t, func(t *testing.T, connect func() redis.UniversalClient) {
		store := New(connect())
		setClock(t, store).Store(time.Now().UnixMicro())
		for _, algorithm := range []server.Algorithm{server.TokenBucket, server.FixedWindow, server.SlidingLog, server.SlidingCounter} {
			each := server.Rule{Name: "each", Algorithm: algorithm, Limit: year(8)}
			both := newLimiter(t, store, server.Rule{Name: "all", Key: server.Global, Algorithm: algorithm, Limit: year(12)}, each)

			greedy, _ := stampede(t, 12, "greedy", both)
			assert.Equal(t, 8, greedy, algorithm)
			late, _ := stampede(t, 12, "late", both)
			assert.Equal(t, 4, late, "%v: refusals drained the global cap", algorithm)
			rest, _ := stampede(t, 12, "late", newLimiter(t, store, each))
			assert.Equal(t, 4, rest, "%v: the global cap's refusals were charged to the caller", algorithm)
		}
	})
}

// A refund comes after others have paid, and must not let in more than if the
// refunded request had never come.
func TestALateRefundMintsNothing(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		for _, gap := range []time.Duration{0, 5 * time.Second, 19 * time.Second, 61 * time.Second, 3 * time.Minute} {
			t.Run(fmt.Sprint(algorithm, "/", gap), func(t *testing.T) {
				store := New(dial(t, redistest.Addr(t)))
				now := setClock(t, store)
				refunded := server.Charge{Rule: "r", Algorithm: algorithm, Limit: server.PerMinute(3), Caller: "refunded", Cost: 1}
				if algorithm == server.LeakyBucket {
					refunded.MaxDelay = time.Minute
				}
				control := refunded
				control.Caller = "control"

				now.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
				payment := store.turns([]server.Charge{refunded}, make([]server.Verdict, 1))[0]
				require.NoError(t, store.run(t.Context(), store.decide, "take", payment))
				now.Add(gap.Microseconds())
				require.Equal(t, server.Admitted, take(t, store, refunded)[0].Outcome)
				want := take(t, store, control)[0]
				require.NoError(t, store.run(t.Context(), store.undo, "undo", payment))

				got := payment[0].verdict
				assert.LessOrEqual(t, got.Remaining, want.Remaining)
				assert.GreaterOrEqual(t, got.Reset, want.Reset)
				if gap == 0 && algorithm != server.LeakyBucket {
					assert.Equal(t, want, *got)
				}
			})
		}
	}
}

func TestAClockThatStepsBackMintsNothing(t *testing.T) {
	store := New(dial(t, redistest.Addr(t)))
	now := setClock(t, store)
	for _, algorithm := range allAlgorithms {
		charge := server.Charge{Rule: "r", Algorithm: algorithm, Limit: server.PerMinute(2), Caller: "c", Cost: 1}
		if algorithm == server.LeakyBucket {
			charge.MaxDelay = time.Minute
		}
		start := time.Now().UnixMicro()
		var got []server.Outcome
		for _, step := range []time.Duration{0, -time.Hour, -time.Hour, 0} {
			now.Store(start + step.Microseconds())
			got = append(got, take(t, store, charge)[0].Outcome)
		}
		assert.Equal(t, []server.Outcome{server.Admitted, server.Admitted, server.Refused, server.Refused}, got, algorithm)
	}
}

func TestSpendingOutlivesAChangedCount(t *testing.T) {
	store := New(dial(t, redistest.Addr(t)))
	admitted, _ := stampede(t, 20, "k", newLimiter(t, store, server.Rule{Limit: perDay(10)}))
	assert.Equal(t, 10, admitted)
	admitted, _ = stampede(t, 20, "k", newLimiter(t, store, server.Rule{Limit: perDay(15)}))
	assert.Equal(t, 5, admitted)
	admitted, _ = stampede(t, 20, "k", newLimiter(t, store, server.Rule{Limit: perDay(15), Algorithm: server.SlidingLog}))
	assert.Equal(t, 15, admitted, "another algorithm starts afresh")
}

// Later releases must read what this one stores. If this test has to change, so
// does counterFormat.
func TestStoredFormat(t *testing.T) {
	mini := miniredis.RunT(t)
	start := time.Date(2030, 1, 1, 0, 0, 50, 0, time.UTC)
	store := New(dial(t, mini.Addr()))
	limit := server.PerMinute(4)
	charges := []server.Charge{
		{Rule: "api", Algorithm: server.TokenBucket, Limit: limit, Caller: "sk-secret", Cost: 2},
		{Rule: "api", Algorithm: server.LeakyBucket, Limit: limit, MaxDelay: time.Minute, Address: "192.0.2.1", Cost: 2},
		{Rule: "a:{b} c", Algorithm: server.FixedWindow, Limit: limit, Cost: 2},
		{Rule: "api", Algorithm: server.SlidingCounter, Limit: limit, Endpoint: "/reset/token", Cost: 2},
		{Rule: "api", Algorithm: server.SlidingLog, Limit: limit, Cost: 2},
	}
	mini.SetTime(start)
	take(t, store, charges...)
	mini.SetTime(start.Add(20 * time.Second))
	take(t, store, charges...)

	got := map[string]string{}
	for _, key := range mini.Keys() {
		value, err := mini.Get(key)
		if err != nil {
			list, _ := mini.List(key)
			value = fmt.Sprintf("%q", list)
		}
		got[key] = fmt.Sprint(value, " for ", mini.TTL(key))
	}
	assert.Equal(t, map[string]string{
		"pacer:v1:{rvu-qQKI9qvM7RiPQD1WZQ}:api:token-bucket:60000000":        "1893456070000000 3 20000000 for 41s",
		"pacer:v1:{jChPrNIIx8cu48MYNaCHOA}:api:leaky-bucket:60000000":        "1893456070000000 3 20000000 for 41s",
		"pacer:v1:{all}:a%3A%7Bb%7D+c:fixed-window:60000000":                 "1893456070000000 2 0 for 51s",
		"pacer:v1:{all}:api:sliding-counter:60000000:0sx2aNDXGJ834dboto5HpQ": "1893456070000000 2 2 for 1m51s",
		"pacer:v1:{all}:api:sliding-log:60000000":                            `["1893456050000000 0 2" "1893456070000000 2 4"] for 1m1s`,
	}, got)
}

func TestPrefixesKeepServicesApart(t *testing.T) {
	client := dial(t, redistest.Addr(t))
	for _, prefix := range []string{"shop:", "blog:"} {
		admitted, _ := stampede(t, 5, "k", newLimiter(t, New(client, WithPrefix(prefix)), server.Rule{Limit: perDay(2)}))
		assert.Equal(t, 2, admitted)
		assert.Len(t, client.Keys(t.Context(), prefix+"v1:*").Val(), 1)
	}
}

func TestMeaninglessOptionsPanic(t *testing.T) {
	assert.PanicsWithValue(t, `redisstore: WithPrefix("{}"): a prefix must not contain braces`, func() { WithPrefix("{}") })
	assert.PanicsWithValue(t, "redisstore: WithTimeout(0s): the timeout must be positive", func() { WithTimeout(0) })
	assert.PanicsWithValue(t, "redisstore: the client is nil", func() { New(nil) })
}

func TestACancelledCallIsNeitherChargedNorAnOutage(t *testing.T) {
	l := newLimiter(t, New(dial(t, redistest.Addr(t))), server.Rule{Limit: perDay(2)})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := l.Allow(ctx, "k")
	require.ErrorIs(t, err, context.Canceled)
	admitted, byBackstop := stampede(t, 5, "k", l)
	assert.Equal(t, 2, admitted)
	assert.Zero(t, byBackstop)
}

func TestOneBadKeyFailsOnlyItsOwnCalls(t *testing.T) {
	client := dial(t, redistest.Addr(t))
	l := newLimiter(t, New(client), server.Rule{Limit: perDay(2)})
	stampede(t, 1, "spoiled", l)
	require.NoError(t, client.Set(t.Context(), client.Keys(t.Context(), "*").Val()[0], "junk", time.Hour).Err())
	_, byBackstop := stampede(t, 1, "spoiled", l)
	assert.Equal(t, 1, byBackstop)
	_, byBackstop = stampede(t, 1, "sound", l)
	assert.Zero(t, byBackstop)
}

// The first CROSSSLOT may come of a batch of callers, or of one request's rules.
func TestOneEndpointThatEnforcesSlots(t *testing.T) {
	shard := redistest.StartOneShard(t)
	each := server.Rule{Name: "each", Limit: perDay(5)}
	for _, rules := range [][]server.Rule{{each}, {each, {Name: "all", Key: server.Global, Limit: perDay(1000)}}} {
		store := New(shard.Client())
		l := newLimiter(t, store, rules...)
		var wg sync.WaitGroup
		for range 32 {
			wg.Go(func() {
				admitted, byBackstop := stampede(t, 10, newKey(), l)
				assert.Equal(t, 5, admitted)
				assert.Zero(t, byBackstop)
			})
		}
		wg.Wait()
		assert.True(t, store.link.sharded.Load())
	}
}

// These are the values that TestStoredFormat pins, as an earlier process left them.
func TestStoredCountersOpen(t *testing.T) {
	mini := miniredis.RunT(t)
	mini.SetTime(time.UnixMicro(1893456070000000))
	for algorithm, value := range map[string]string{"token-bucket": "3 20000000", "leaky-bucket": "3 20000000", "fixed-window": "2 0", "sliding-counter": "1 2"} {
		require.NoError(t, mini.Set("pacer:v1:{all}:r:"+algorithm+":60000000", "1893456070000000 "+value))
	}
	_, err := mini.Push("pacer:v1:{all}:r:sliding-log:60000000", "1893456050000000 0 2", "1893456070000000 2 3")
	require.NoError(t, err)

	store := New(dial(t, mini.Addr()))
	var remaining []int
	for _, algorithm := range allAlgorithms {
		v, err := store.Adjust(t.Context(), server.AdjustRefund, server.Charge{Rule: "r", Algorithm: algorithm, Limit: server.PerMinute(4), MaxDelay: time.Minute, Cost: 1})
		require.NoError(t, err)
		remaining = append(remaining, v.Remaining)
	}
	assert.Equal(t, []int{2, 2, 3, 2, 2}, remaining)
}
