package pacer

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/dialect"
)

// A rig drives one bucket by hand, with a clock that ticks at each event.
type rig struct {
	localBucket
	now   instant
	reset instant
}

type flight struct {
	charge
	left instant
}

// newRig returns a bucket whose first request has just opened a window.
func newRig(limit int64, window time.Duration) *rig {
	r := &rig{localBucket: localBucket{Quota: quotaKey{Unit: unitRequests, Limit: limit}, Size: float64(limit)}, now: t0, reset: t0.Add(window)}
	r.adopt(1, r.reading(t0, limit-1))
	return r
}

func (r *rig) reading(left instant, remaining int64) reading {
	r.now = r.now.Add(time.Millisecond)
	reset := (r.reset.Sub(left) + time.Second - 1).Truncate(time.Second)
	return newReading(dialect.Quota{Limit: r.Quota.Limit, Remaining: remaining, Reset: reset}, left, r.now)
}

func (r *rig) send() flight {
	r.now = r.now.Add(time.Millisecond)
	return flight{r.spend(claim{weight: 1}, r.now), r.now}
}

func (r *rig) answer(f flight, remaining int64) { r.settle(f.charge, r.reading(f.left, remaining)) }
func (r *rig) credit() float64                  { return r.Edge - r.Sent }

func (r *rig) refuse(f flight) {
	refusal := r.reading(f.left, 0)
	refusal.refused, refusal.culprit = true, true
	r.settle(f.charge, refusal)
}

func (r *rig) wait(c claim) time.Duration {
	c.weight = 1
	at, _ := r.readyAt(c, r.now)
	return max(at.Sub(r.now), 0)
}

// However requests and answers overtake each other, proven credit is never
// refused, and none is left unknown.
func TestCreditIsExactUnderReordering(t *testing.T) {
	const limit = 60
	for seed := range uint64(300) {
		rng, r := rand.New(rand.NewPCG(seed, 1)), newRig(limit, time.Hour)
		type counted struct {
			flight
			remaining int64
		}
		var out []flight
		var back []counted
		remaining := int64(limit - 1)
		for r.credit() > 0 || len(out)+len(back) > 0 {
			switch move := rng.IntN(3); {
			case move == 0 && r.credit() > 0:
				out = append(out, r.send())
			case move == 1 && len(out) > 0:
				i := rng.IntN(len(out))
				remaining--
				require.GreaterOrEqual(t, remaining, int64(0), "seed %d", seed)
				back, out = append(back, counted{out[i], remaining}), slices.Delete(out, i, i+1)
			case move == 2 && len(back) > 0:
				i := rng.IntN(len(back))
				r.answer(back[i].flight, back[i].remaining)
				back = slices.Delete(back, i, i+1)
			}
		}
		require.Zero(t, remaining, "seed %d", seed)
		require.False(t, r.Price.Strangers || r.Refill.Drip.On, "seed %d", seed)
	}
}

func TestAFallThatWeDidNotCauseShowsStrangers(t *testing.T) {
	r := newRig(100, time.Minute)
	slow := r.send()
	r.answer(r.send(), 40)
	assert.True(t, r.Price.Strangers)
	r.answer(slow, 98)
	assert.LessOrEqual(t, r.credit(), 40.0, "old news raised the edge")
}

func TestTheLastCreditIsHeldOnlyUnderABacklog(t *testing.T) {
	r := newRig(10, time.Minute)
	for remaining := int64(8); remaining >= 1; remaining-- {
		r.answer(r.send(), remaining)
	}
	assert.Zero(t, r.wait(claim{}))
	assert.Zero(t, r.wait(claim{backlog: true, hurried: true}))
	assert.InDelta(t, 12, r.wait(claim{backlog: true}).Seconds(), 0.1, "two drops of 10 a minute")
}

func TestTheHeldCreditTellsAWindowFromADrip(t *testing.T) {
	probe := func(remaining int64) *rig {
		r := newRig(10, time.Minute)
		for remaining := int64(8); remaining >= 1; remaining-- {
			r.answer(r.send(), remaining)
		}
		r.now = r.now.Add(r.wait(claim{backlog: true}))
		r.answer(r.send(), remaining)
		return r
	}
	window := probe(0)
	assert.False(t, window.Refill.Drip.On)
	assert.GreaterOrEqual(t, window.now.Add(window.wait(claim{})), window.reset)

	drip := probe(2)
	assert.True(t, drip.Refill.Drip.On)
	assert.InDelta(t, 10.0/60, drip.Refill.Drip.rate(), 0.02)
}

func TestOneProbeGoesPastTheEdge(t *testing.T) {
	r := newRig(1, time.Minute)
	r.now = r.now.Add(2 * time.Minute)
	require.Zero(t, r.wait(claim{}))
	r.send()
	assert.Equal(t, probePatience, r.wait(claim{}))
}

func TestAWrongPriceAndRateHoldNobodyLongerThanAWindow(t *testing.T) {
	r := newRig(400, time.Hour)
	r.answer(r.send(), 0)
	r.Price.shareWith(200)
	r.Refill.Drip = drip{On: true, Measured: 0.001}
	r.Refill.Latest.Earliest, r.Refill.Latest.Due = 0, 0 // no reset bounds it

	assert.InDelta(t, time.Hour, r.wait(claim{}), float64(5*time.Minute))
}

func TestARefusalOutranksAPeriodThatIsOverdue(t *testing.T) {
	r := newRig(3, time.Minute)
	r.answer(r.send(), 1)
	r.answer(r.send(), 0)
	r.now, r.reset = t0.Add(70*time.Second), t0.Add(2*time.Minute)
	require.Zero(t, r.wait(claim{}), "the period has passed")

	r.refuse(r.send())
	assert.Greater(t, r.wait(claim{}), 10*time.Second)
}

func TestALateAnswerWithCreditShowsThatZerosAreTrue(t *testing.T) {
	r := &rig{localBucket: localBucket{Quota: quotaKey{Unit: unitRequests, Limit: 4}, Size: 4}, now: t0, reset: t0.Add(time.Minute)}
	r.adopt(1, r.reading(t0, 0)) // it overtook the next
	r.adopt(1, r.reading(t0, 3))
	for range maxZeros {
		r.answer(r.send(), 0)
	}
	assert.False(t, r.ignored())
}

func TestWithNoResetARefusalTellsHowLongToWait(t *testing.T) {
	r := refill{Latest: latestAnswer{Left: t0, Back: t0}}
	probe := t0.Add(2 * time.Second)
	r.refused(&sighting{reading: reading{left: probe, back: probe, reset: Unknown, retryAt: t0.Add(3 * time.Minute)}, charge: charge{waited: true}})
	assert.Equal(t, t0.Add(3*time.Minute), r.resets(20))
}

func TestRefusalsAfterEveryResetShowStrangers(t *testing.T) {
	r := newRig(1, 5*time.Second)
	for refusals := range maxWidenings + 1 {
		assert.False(t, r.Price.Strangers, "a margin may explain %d", refusals)
		r.now, r.reset = r.reset.Add(2*time.Second), r.reset.Add(5*time.Second)
		r.refuse(r.send())
	}
	assert.True(t, r.Price.Strangers)
}

func TestLostCallsCutGuessedWaitsShort(t *testing.T) {
	t.Run("a slow probe", func(t *testing.T) {
		r := newRig(1, time.Minute)
		r.now = r.now.Add(2 * time.Minute)
		r.send()
		r.Refill.Period.Length = 0
		assert.Equal(t, probePatience, r.wait(claim{}))
		assert.Equal(t, losingProbePatience, r.wait(claim{losing: true}))
	})
	t.Run("scattering among strangers", func(t *testing.T) {
		r := newRig(1, time.Minute)
		r.Price.suspectStrangers()
		r.Refill.Crowding, r.Jitter = maxCrowding, 0.5
		assert.Equal(t, (time.Duration(maxCrowding)-maxLosingGap)/2, r.wait(claim{})-r.wait(claim{losing: true}))
	})
}

func TestShortWindowGetsANarrowMargin(t *testing.T) {
	assert.Equal(t, jitter, newRig(10, time.Minute).Refill.margin())
	r := newRig(10, time.Second)
	assert.Equal(t, shortJitter, r.Refill.margin())
	r.Refill.Refusals++
	assert.Greater(t, r.Refill.margin(), jitter, "until it is refused")
}

// The slow answers of a burst prove nothing yet, and the last that is heard may show the least.
func TestBurstIsNotCountedTwice(t *testing.T) {
	r := newRig(20, time.Minute)
	r.now = r.now.Add(time.Second)
	var burst []flight
	for range 19 {
		burst = append(burst, r.send())
	}
	r.answer(burst[0], 18)
	r.answer(burst[18], 0)
	assert.InDelta(t, 20, r.Refill.Latest.Edge, 0)
}
