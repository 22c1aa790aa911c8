package server

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flood asks once about each of a range of keys.
func flood(l *Limiter, from, to int) (admitted int) {
	for i := from; i < to; i++ {
		if d, _ := l.Allow(context.Background(), strconv.Itoa(i)); d.Allowed() {
			admitted++
		}
	}
	return admitted
}

func heapMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestTenMillionKeysLeaveTheHeapLevel(t *testing.T) {
	if testing.Short() || raceDetector() {
		t.Skip("slow, and on one goroutine")
	}
	// At one a day, the flood's keys have no more credit than the refused caller.
	l, empty := withRules(t, Rule{Limit: perDay(1)}), heapMiB()
	require.Equal(t, 1, countAllowed(t, l, 2, "refused"))
	var heaps []float64
	for i := 0; i < 10e6; i += 1e6 {
		require.Equal(t, int(1e6), flood(l, i, i+1e6))
		heaps = append(heaps, heapMiB()-empty)
		require.Equal(t, Refused, allow(t, l, "refused").Outcome)
	}
	t.Logf("MiB of heap after each million: %.1f", heaps)
	assert.InDelta(t, heaps[0], heaps[9], 1)
	assert.Less(t, heaps[9], 70.0)
}

func TestAFloodEvictsThoseWithTheMostCredit(t *testing.T) {
	for _, algorithm := range []Algorithm{TokenBucket, FixedWindow, SlidingLog, SlidingCounter} {
		synctest.Test(t, func(t *testing.T) {
			store := NewMemoryStore(2048)
			l := newLimiter(t, Config{Store: store, Rules: []Rule{{Algorithm: algorithm, Limit: perDay(10)}}})
			global := newLimiter(t, Config{Store: store, Rules: []Rule{{Name: "total", Key: Global, Limit: perDay(1000)}}})
			allow(t, global, "k")
			for i := range 50 {
				countAllowed(t, l, 5, "regular"+strconv.Itoa(i))
			}

			assert.Equal(t, 50_000, flood(l, 0, 50_000))
			for i := range 50 {
				assert.Equal(t, 5, countAllowed(t, l, 10, "regular"+strconv.Itoa(i)), algorithm)
			}
			assert.Equal(t, 998, allow(t, global, "k").Remaining, "a global counter stays, although it has the most")
			for i := range store.shards {
				s := &store.shards[i]
				assert.Len(t, s.places, store.bound.places)
				assert.LessOrEqual(t, len(s.extras), s.size)
			}
		})
	}
}

func TestAStoreFullOfRefusedCallersTurnsNewOnesAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, Config{Store: NewMemoryStore(2048), Rules: []Rule{{Limit: PerMinute(1)}}})
		var admitted int
		for i := range 20_000 {
			admitted += countAllowed(t, l, 2, strconv.Itoa(i))
		}
		assert.EqualValues(t, l.settings.Load().memory.held.Load(), admitted)
		assert.Less(t, admitted, 3*2048)
		assert.Zero(t, flood(l, 0, 20_000))
		d := allow(t, l, "new")
		assert.Equal(t, time.Minute, d.RetryAfter)
		time.Sleep(d.RetryAfter)
		assert.True(t, allow(t, l, "new").Allowed())
	})
}

func TestGrowingLosesNoCounterAndIdleOnesMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := withRules(t, Rule{Algorithm: SlidingLog, Limit: PerMinute(1)})
		for round := range 20 {
			time.Sleep(time.Minute)
			assert.Equal(t, 5000, flood(l, round*5000, (round+1)*5000))
			assert.Zero(t, flood(l, round*5000, (round+1)*5000))
		}
		synctest.Wait() // for a sweep that is under way
		var places int
		for i := range l.memory.shards {
			places += len(l.memory.shards[i].places)
		}
		assert.Less(t, places, 30_000)
	})
}

func TestKeyPartsCannotRunIntoEachOther(t *testing.T) {
	store, verdicts := NewMemoryStore(0), make([]Verdict, 1)
	for _, parts := range [][4]string{
		{"r", "ab", "", "c"}, {"r", "a", "", "bc"}, {"r", "c", "", "ab"}, {"r", "", "ab", "c"}, {"ra", "b", "", "c"}, {"r", "r", "", ""}, {"r", "a", "", "a"}, {"r", "", "", ""},
	} {
		charge := Charge{Rule: parts[0], Caller: parts[1], Address: parts[2], Endpoint: parts[3], Limit: perDay(1), Cost: 1}
		require.NoError(t, store.Take(t.Context(), []Charge{charge}, verdicts))
		assert.Equal(t, Admitted, verdicts[0].Outcome, parts)
	}
}

func TestADecisionAllocatesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stack []Rule
		for _, algorithm := range []Algorithm{TokenBucket, FixedWindow, SlidingLog, SlidingCounter} {
			stack = append(stack, Rule{Name: algorithm.String(), Algorithm: algorithm, Limit: PerSecond(5)})
		}
		for _, l := range []*Limiter{withRules(t, stack[0]), withRules(t, stack...)} {
			countAllowed(t, l, 3, "k")
			assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = l.Allow(context.Background(), "k") }))
		}
	})
}

func TestTheStoreIsExactUpToItsBoundAndTellsWhenThatIsPassed(t *testing.T) {
	for _, bound := range []int{1, 100, 5000, defaultMaxKeys} {
		if bound == defaultMaxKeys && (testing.Short() || raceDetector()) {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			var told []bool
			l := newLimiter(t, Config{
				Rules: []Rule{{Limit: PerSecond(1)}}, Store: NewMemoryStore(bound), Logger: slog.New(slog.NewTextHandler(&log, nil)),
				Observer: Observer{MemoryChanged: func(_ context.Context, full bool) { told = append(told, full) }},
			})
			// The second crowd comes before the timer has swept the first away.
			for _, from := range []int{bound, 0} {
				time.Sleep(2 * time.Second)
				require.Equal(t, bound, flood(l, from, from+bound))
				require.Zero(t, flood(l, from, from+bound))
			}
			assert.Empty(t, told)

			time.Sleep(2 * time.Second)
			flood(l, 0, bound+1)
			assert.Equal(t, []bool{true}, told)
			time.Sleep(time.Minute)
			flood(l, 0, 1)
			assert.Equal(t, []bool{true, false}, told)
			assert.Regexp(t, `^.*WARN.* bound=\d+\n.*INFO.*\n$`, log.String())
		})
	}
}

func TestExpiredLogsGiveTheirMemoryBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, empty := withRules(t, Rule{Algorithm: SlidingLog, Limit: PerMinute(1e6)}), heapMiB()
		for range 20 {
			flood(l, 0, 10_000)
		}
		require.Greater(t, heapMiB()-empty, 4.0)
		time.Sleep(time.Minute + duration(sweepInterval))
		synctest.Wait()
		assert.Less(t, heapMiB()-empty, 0.5, "with no further request")

		for range 200_000 {
			flood(l, 0, 1)
		}
		for range 3 {
			time.Sleep(40 * time.Second)
			flood(l, 0, 1)
		}
		assert.Less(t, heapMiB()-empty, 0.5, "from a log that stays in use")
		runtime.KeepAlive(l)
	})
}

func TestAStoreThatIsDroppedIsCollected(t *testing.T) {
	l := withRules(t, Rule{Limit: perDay(1)})
	flood(l, 0, 10)
	store := weak.Make(l.memory)
	runtime.GC()
	assert.Nil(t, store.Value())
}

func TestAFloodEvictsNoDebtor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, Config{Store: NewMemoryStore(100), Rules: []Rule{{Limit: perDay(1)}}})
		require.NoError(t, l.Counter("", Caller{ID: "debtor"}).Charge(t.Context(), 5))
		assert.Equal(t, 50_000, flood(l, 0, 50_000))
		assert.Equal(t, 5*day, allow(t, l, "debtor").RetryAfter)

		var err error
		for i := 0; i < 50_000 && err == nil; i++ {
			err = l.Counter("", Caller{ID: strconv.Itoa(-i)}).Charge(t.Context(), 5)
		}
		assert.ErrorIs(t, err, errNoRoom)
	})
}
