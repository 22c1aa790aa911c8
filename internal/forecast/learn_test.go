package forecast

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// trusted returns a forecast of 10 in 5 s that has held so far, and whose quota was spent at t0.
func trusted(s shape, costs Costs) *Forecast {
	f := New(10, costs)
	f.shape, f.trust, f.most, f.longest = s, 50, 10, 5*time.Second
	f.period = period{length: f.longest, least: f.longest}
	f.sent.record(t0, 10)
	f.latest.Left, f.latest.proven = t0, 10
	return &f
}

func TestAResetIsNoUseOnceAProbeHasLeftForIt(t *testing.T) {
	f := trusted(lumps, Exact)
	f.reset = span{t0.Add(time.Second), t0.Add(time.Second)}
	assert.Equal(t, f.reset.latest, f.probeFor(11))
	f.sent.record(f.reset.latest, 1)
	assert.Greater(t, f.probeFor(12), t0.Add(f.period.length))
}

func TestTheMarginNarrowsAsTheForecastHolds(t *testing.T) {
	f := trusted(lumps, Exact)
	f.misses = 2
	assert.Equal(t, 4*jitter, f.margin())
	f.trust = 1000
	assert.Equal(t, jitter, f.margin())
}

func TestOnlyALullEndsTheTrustInADripThatIsFoundFull(t *testing.T) {
	for gap, trusts := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		f, left := trusted(drips, Exact), t0.Add(gap)
		f.sent.record(left, 1)
		f.Learn(&Answer{Left: left, Back: left, Size: 10, Remaining: 9, Reset: -1, Charge: Charge{Weight: 1}}, 10, 20)
		assert.Equal(t, trusts, f.trust > 0, gap)
	}
}

func TestARefusedScoutCostsNoTrust(t *testing.T) {
	for basis, trusts := range map[Basis]bool{Early: true, AsProbe: false} {
		f := trusted(lumps, Exact)
		f.Learn(&Answer{Left: t0, Back: t0, Verdict: Spent, Size: 10, Charge: Charge{Weight: 1, Basis: basis}}, 10, 10)
		assert.Equal(t, trusts, f.trust > 0, basis)
	}
}

func TestFindingNothingWhereHalfTheQuotaWasDueBeliesADrip(t *testing.T) {
	for gap, want := range map[time.Duration]shape{time.Second: drips, 4 * time.Second: onlyLumps} {
		f := trusted(drips, Shared)
		f.drip = drip{measured: 2, brought: plenty}
		f.lostRace(&sighting{Answer: Answer{Left: t0.Add(gap), Back: t0.Add(gap), Charge: Charge{Weight: 1}}})
		assert.Equal(t, want, f.shape, gap)
	}
}

func TestRefusalsDoNotPileUpAPriceBeyondItsBound(t *testing.T) {
	p := price{costs: Shared, spent: 1, weight: 1}
	for i := range instant(50) {
		p.raise(&Answer{Left: t0 + i, Back: t0 + i}, p.factor(40))
	}
	assert.LessOrEqual(t, p.spent/p.weight, refusalRaise*p.factor(40))
}

func TestNoLumpIsExpectedBeforeAResetThatCountsDown(t *testing.T) {
	for reset, waits := range map[time.Duration]bool{4 * time.Second: true, 5 * time.Second: false} {
		f, left := trusted(lumps, Exact), t0.Add(6*time.Second)
		f.latest.Reset, f.reset = reset, span{left.Add(reset), left.Add(reset)}
		assert.Equal(t, waits, f.probeFor(11) >= f.reset.earliest, reset)
	}
}

func TestAWindowThatIsMeasuredJustShortOfARoundLengthIsRounded(t *testing.T) {
	for millis, want := range map[int]int{58400: 60, 60900: 60, 52000: 52, 13200: 13, 4100: 4} {
		assert.Equal(t, time.Duration(want)*time.Second, rounded(time.Duration(millis)*time.Millisecond))
	}
}

func TestACrowdThatKeepsWinningSlowsAndScattersTheProbes(t *testing.T) {
	for spread, yields := range map[time.Duration]bool{0: false, time.Minute: true} {
		f, left := trusted(onlyLumps, Shared), t0.Add(time.Second)
		f.crowding, f.spurned = crowding(spread), int(spread.Seconds())
		f.Learn(&Answer{
			Left: left, Back: left, Verdict: Spent, RetryAt: left.Add(time.Second), Size: 10, Reset: -1, Luck: 0.5,
			Charge: Charge{Weight: 1, Basis: AsProbe},
		}, 10, 10)
		assert.Equal(t, yields, f.period.length > 5*time.Second, spread)
		assert.Equal(t, yields, f.scatter(&Claim{MaxScatter: time.Minute}) > 0, spread)
	}
}

func TestNoPriceIsLearnedWhileALogGivesCreditBack(t *testing.T) {
	for reset, learns := range map[time.Duration]bool{10 * time.Millisecond: false, 4 * time.Second: true} {
		f, left := trusted(lumps, Estimated), t0.Add(time.Second)
		f.Observe(&Answer{Left: left, Back: left, Size: 10, Remaining: 5, Reset: reset, AnsweredNow: 11, Charge: Charge{Weight: 1}})
		assert.Equal(t, learns, f.price.samples > 0, reset)
	}
}

func TestABucketWithRoomToSpareGetsAWiderMargin(t *testing.T) {
	for rate, want := range map[float64]time.Duration{2: 2 * jitter, 50: jitter} {
		f := trusted(drips, Exact)
		f.drip.measured, f.level = rate, level{left: t0, counted: 10}
		assert.Equal(t, t0.Add(want), f.dripsTo(10), rate)
	}
}

func TestAfterRefusalsInARowOnlyTheResetIsBelieved(t *testing.T) {
	f := trusted(drips, Shared)
	f.trust, f.drip.hope, f.level, f.reset = 0, 1, level{left: t0, counted: 10}, span{t0.Add(4 * time.Second), t0.Add(4 * time.Second)}
	assert.Less(t, f.probeFor(11), f.reset.latest)
	f.spurned = maxSpurned
	assert.GreaterOrEqual(t, f.probeFor(11), f.reset.latest)
}
