package pacer

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/counter"
	"example.com/pacer/internal/dialect"
)

// A rig drives one bucket by hand, with a clock that ticks at each event.
type rig struct {
	localBucket
	now, reset instant
}

type flight struct {
	charge
	left instant
}

// newRig returns a bucket whose first request has just opened a window.
func newRig(limit int64, window time.Duration) *rig {
	r := unopenedRig(limit, window)
	r.adopt(1, r.reading(simStart, limit-1))
	return r
}

func unopenedRig(limit int64, window time.Duration) *rig {
	return &rig{newLocalBucket(1, quotaKey{Unit: unitRequests, Limit: limit}, float64(limit)), simStart, simStart.Add(window)}
}

func (r *rig) reading(left instant, remaining int64) *reading {
	r.pass(time.Millisecond)
	return newReading(dialect.Quota{Limit: r.Quota.Limit, Remaining: remaining, Reset: roundUp(r.reset.Sub(left), time.Second)}, left, r.now)
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func (r *rig) send() flight {
	r.pass(time.Millisecond)
	return flight{r.spend(claim{weight: 1}, r.now), r.now}
}

func (r *rig) answer(f flight, remaining int64) { r.settle(f.charge, r.reading(f.left, remaining)) }

// spendTo sends requests one by one until so much remains.
func (r *rig) spendTo(remaining int64) {
	for n := int64(r.credit()) - 1; n >= remaining; n-- {
		r.answer(r.send(), n)
	}
}

func (r *rig) refuse(f flight, retryAfter time.Duration) {
	refusal := r.reading(f.left, 0)
	refusal.refused, refusal.culprit = true, true
	if retryAfter > 0 {
		refusal.retryAt = r.now.Add(retryAfter)
	}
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
			r.pass(time.Duration(seed%3*seed) * time.Millisecond) // in some runs they overtake by seconds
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
		require.False(t, r.shared(), "seed %d", seed)
	}
}

func TestAFallThatWeDidNotCauseShowsStrangers(t *testing.T) {
	r := newRig(100, time.Minute)
	slow := r.send()
	r.answer(r.send(), 40)
	assert.True(t, r.shared())
	r.answer(slow, 98)
	assert.LessOrEqual(t, r.credit(), 40.0, "old news raised the edge")
}

func TestTheLastCreditIsHeldOnlyUnderABacklog(t *testing.T) {
	r := newRig(10, time.Minute)
	r.spendTo(1)
	assert.Zero(t, r.wait(claim{}))
	assert.Zero(t, r.wait(claim{backlog: true, hurried: true}))
	assert.InDelta(t, 12, r.wait(claim{backlog: true}).Seconds(), 0.1, "two drops of 10 a minute")
}

func TestTheSpareTellsAWindowFromADrip(t *testing.T) {
	probe := func(remaining int64) *rig {
		r := newRig(10, time.Minute)
		r.spendTo(1)
		r.pass(r.wait(claim{backlog: true}))
		r.answer(r.send(), remaining)
		r.spendTo(0)
		return r
	}
	window := probe(0)
	assert.GreaterOrEqual(t, window.now.Add(window.wait(claim{})), window.reset)
	assert.Less(t, probe(2).wait(claim{}), 7*time.Second, "10 a minute")
}

func TestOneProbeGoesPastTheEdge(t *testing.T) {
	r := newRig(1, time.Second)
	r.pass(time.Minute)
	require.Zero(t, r.wait(claim{}))
	r.send()
	assert.Equal(t, probePatience, r.wait(claim{}))
	assert.Equal(t, losingPatience, r.wait(claim{losing: true}), "while calls are being lost")
}

func TestARefusalOutranksAPeriodThatIsOverdue(t *testing.T) {
	r := newRig(3, time.Minute)
	r.spendTo(0)
	r.now, r.reset = simStart.Add(70*time.Second), simStart.Add(2*time.Minute)
	require.Zero(t, r.wait(claim{}), "the period has passed")

	r.refuse(r.send(), 0)
	assert.Greater(t, r.wait(claim{}), 10*time.Second)
}

func TestAStatedWaitIsNotStretchedByAGuess(t *testing.T) {
	r := newRig(3, time.Minute)
	r.spendTo(1)
	r.refuse(r.send(), 21*time.Second)
	assert.Equal(t, 21*time.Second, r.wait(claim{backlog: true}))
}

func TestALateAnswerWithCreditShowsThatZerosAreTrue(t *testing.T) {
	r := unopenedRig(4, time.Minute)
	r.adopt(1, r.reading(simStart, 0)) // it overtook the next
	r.adopt(1, r.reading(simStart, 3))
	for range maxZeros {
		r.answer(r.send(), 0)
	}
	assert.False(t, r.ignored())
}

func TestRefusalsAfterEveryResetShowStrangers(t *testing.T) {
	r := newRig(1, 5*time.Second)
	for refusals := range 5 {
		assert.False(t, r.shared(), "a margin may explain %d", refusals)
		r.pass(r.wait(claim{}))
		r.reset = r.now.Add(5 * time.Second)
		r.refuse(r.send(), 0)
	}
	assert.True(t, r.shared())
}

func TestAfterALullOneRequestChecksASharedQuota(t *testing.T) {
	r := newRig(1000, time.Hour)
	r.answer(r.send(), 900)
	r.pass(time.Minute)
	require.Zero(t, r.wait(claim{}))
	first := r.send()
	assert.Equal(t, probePatience, r.wait(claim{}))
	r.answer(first, 800)
	assert.Zero(t, r.wait(claim{}))
}

func TestForgottenCreditIsProvenAgainAtOnce(t *testing.T) {
	r := newRig(100, time.Hour)
	r.forgetCredit(r.now)
	require.Zero(t, r.wait(claim{}))
	probe := r.send()
	assert.Positive(t, r.wait(claim{}))
	r.answer(probe, 50)
	assert.InDelta(t, 50, r.credit(), 0)
}

func TestAStatedWindowGivesTheRateOfABucketSmallerThanItsLimit(t *testing.T) {
	r := unopenedRig(600, time.Minute)
	tell := func(left instant, remaining int64) *reading { // 10 a second, and 100 at once
		r.pass(time.Millisecond)
		return newReading(dialect.Quota{Limit: 600, Window: time.Minute, Remaining: remaining, Reset: time.Duration(100-remaining) * 100 * time.Millisecond, Exact: true}, left, r.now)
	}
	r.adopt(1, tell(r.now, 99))
	for remaining := int64(98); remaining >= 0; remaining-- {
		f := r.send()
		r.settle(f.charge, tell(f.left, remaining))
	}
	assert.InDelta(t, 10, r.rate(), 0.1)
	assert.Less(t, r.wait(claim{}), time.Second)
}

func TestAnAbsurdRetryAfterIsNoPeriod(t *testing.T) {
	r := unopenedRig(10, 0)
	refusal := newReading(dialect.Quota{Limit: 10, Reset: Unknown}, r.now, r.now+1)
	refusal.refused, refusal.culprit, refusal.retryAt = true, true, r.now.Add(24*time.Hour)
	r.adopt(1, refusal)
	assert.InDelta(t, 10/time.Hour.Seconds(), r.rate(), 1e-9)
}

func TestHearsayIsNotTestedWhileAnAnswerIsOnItsWay(t *testing.T) {
	d, use, a := demand{backlog: true}, counter.Use{Doubt: counter.Hearsay}, &account{}
	assert.True(t, d.scouts(use, a, time.Hour))
	a.sent++
	assert.False(t, d.scouts(use, a, time.Hour))
}
