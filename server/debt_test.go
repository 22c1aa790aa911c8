package server

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A ledgerModel keeps a counter in the plainest way, one tick at a time.
type ledgerModel struct {
	algorithm             Algorithm
	count, capacity, span int // span is the period, in ticks
	now                   int

	missing        int   // from a bucket, in 1/span of a token
	used, previous int   // in windows; a log's used is its debt
	units          []int // when each unit in a log was spent
}

func (m *ledgerModel) tick() {
	m.now++
	m.missing = max(m.missing-m.count, 0)
	if m.algorithm == SlidingLog {
		m.units = slices.DeleteFunc(m.units, func(at int) bool { return at+m.span <= m.now })
		m.charge(0)
	} else if m.now%m.span == 0 {
		m.previous, m.used = min(m.used, m.count), max(m.used-m.count, 0)
	}
}

func (m *ledgerModel) charge(cost int) {
	m.missing += cost * m.span
	for m.used += cost; m.algorithm == SlidingLog && m.used > 0 && len(m.units) < m.count; m.used-- {
		m.units = append(m.units, m.now)
	}
}

func (m *ledgerModel) refund(cost int) {
	m.missing = max(m.missing-cost*m.span, 0)
	rest := max(cost-m.used, 0)
	m.used, m.previous, m.units = max(m.used-cost, 0), max(m.previous-rest, 0), m.units[:max(len(m.units)-rest, 0)]
}

func (m *ledgerModel) remaining() int {
	switch m.algorithm {
	case FixedWindow:
		return max(m.count-m.used, 0)
	case SlidingLog:
		return m.count - len(m.units)
	case SlidingCounter:
		return max((m.count-m.used)*m.span-m.previous*(m.span-m.now%m.span), 0) / m.span
	}
	return max(m.capacity*m.span-m.missing, 0) / m.span
}

// A sliding log pays a debt in whole charges where the model pays unit by unit, so
// from its first debt it may only be stricter.
func TestChargesRefundsAndResetsFollowTheModel(t *testing.T) {
	const tick = time.Second
	for _, algorithm := range allAlgorithms {
		for seed := range uint64(100) {
			synctest.Test(t, func(t *testing.T) {
				random, store := rand.New(rand.NewPCG(seed, 1)), NewMemoryStore(0)
				m := ledgerModel{algorithm: algorithm, count: 1 + random.IntN(12), span: []int{2, 5, 12}[random.IntN(3)]}
				c := Charge{Algorithm: algorithm, Limit: Limit{Count: m.count, Period: time.Duration(m.span) * tick}, Caller: "c"}
				if algorithm == TokenBucket || algorithm == LeakyBucket {
					c.Limit.Burst = random.IntN(15)
				}
				if algorithm == LeakyBucket {
					c.MaxDelay = time.Hour
				}
				m.capacity = c.Limit.capacity()

				exact := true
				for step := range 150 {
					for range random.IntN(2) * random.IntN(2*m.span) {
						time.Sleep(tick)
						m.tick()
					}
					v, err := []Verdict{{}}, error(nil)
					c.Cost = 1 + random.IntN(m.capacity)
					switch n := random.IntN(20); {
					case n == 0:
						v[0], err = store.Adjust(t.Context(), AdjustReset, c)
						m.refund(1e6)
						exact = true
					case n < 5:
						v[0], err = store.Adjust(t.Context(), AdjustRefund, c)
						m.refund(c.Cost)
					case n < 10:
						c.Cost *= 1 + random.IntN(3)
						v[0], err = store.Adjust(t.Context(), AdjustCharge, c)
						m.charge(c.Cost)
						exact = exact && (algorithm != SlidingLog || m.used == 0)
					default:
						err = store.Take(t.Context(), []Charge{c}, v)
						admitted, fits := v[0].Outcome == Admitted, c.Cost <= m.remaining()
						require.True(t, admitted == fits || fits && !exact, "%v, seed %d, step %d: %+v", algorithm, seed, step, v)
						if admitted {
							m.charge(c.Cost)
						}
					}
					require.NoError(t, err)
					got, want := v[0].Remaining, m.remaining()
					require.True(t, got == want || got < want && !exact, "%v, seed %d, step %d: %d remain, not %d", algorithm, seed, step, got, want)
				}
			})
		}
	}
}

func TestRetryAfterAndResetAreTrueInDebt(t *testing.T) {
	forRandomHistories(t, func(t *testing.T, m model, now, cost int64, _ Verdict, paid []payment) {
		m.account.log = slices.Clone(m.account.log)
		m.adjust(&m.account, AdjustCharge, cost*int64(1+len(paid)%4), now)
		v := m.try(1, now)
		if v.Outcome != Refused {
			return
		}
		retry, full := now+v.RetryAfter.Microseconds(), now+v.Reset.Microseconds()
		assert.Equal(t, Refused, m.try(1, retry-1).Outcome)
		assert.Equal(t, Admitted, m.try(1, retry).Outcome)
		assert.Positive(t, m.try(0, full-1).Reset)
		assert.Zero(t, m.try(0, full).Reset)
		assert.Equal(t, Admitted, m.try(0, now).Outcome, "what is free stays so")
	})
}

// Each answer's cost is known only when it ends, and several are under way at once.
func TestAnAPIBilledByTokensKeepsToItsLimit(t *testing.T) {
	const perMinute, minutes, together = 10_000, 60, 3
	for _, algorithm := range allAlgorithms {
		for _, tokens := range []int{300, 4000, 30_000} {
			synctest.Test(t, func(t *testing.T) {
				l := withRules(t, Rule{Algorithm: algorithm, Limit: PerMinute(perMinute)})
				var spent int
				for start := time.Now(); time.Since(start) < minutes*time.Minute; {
					d, err := l.Peek(t.Context(), Caller{ID: "k"}, 1)
					require.NoError(t, err)
					time.Sleep(time.Second)
					for i := 0; i < together && d.Allowed(); i++ {
						require.NoError(t, l.Counter("", Caller{ID: "k"}).Charge(t.Context(), tokens))
						spent += tokens
					}
				}
				assert.LessOrEqual(t, spent, (minutes+1)*perMinute+together*tokens, "%v, %d", algorithm, tokens)
				assert.GreaterOrEqual(t, spent, minutes*perMinute*85/100, "%v, %d", algorithm, tokens)
			})
		}
	}
}

func TestADebtOutlivesAChangeOfLimit(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			l := withRules(t, Rule{Algorithm: algorithm, Limit: PerMinute(100)})
			counter := l.Counter("", Caller{ID: "k"})
			require.NoError(t, counter.Charge(t.Context(), 150))
			require.NoError(t, l.Reload(Config{Rules: []Rule{{Algorithm: algorithm, Limit: PerMinute(10)}}}))
			assert.InDelta(t, 5.5, peek(t, counter).RetryAfter.Minutes(), 0.61, "%v: 50 are owed, and not 140", algorithm)
			require.NoError(t, l.Reload(Config{Rules: []Rule{{Algorithm: algorithm, Limit: PerMinute(200)}}}))
			assert.Equal(t, 50, peek(t, counter).Remaining, algorithm)
		})
	}
}
