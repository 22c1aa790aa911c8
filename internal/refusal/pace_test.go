package refusal

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/internal/clock"
)

// runEpisode admits n requests over busy, then refuses for a while, and returns the time after.
func runEpisode(p *pace, now clock.Instant, n int, busy, refusing time.Duration, overloaded bool) clock.Instant {
	for i := range n {
		at := now.Add(busy * time.Duration(i) / time.Duration(n))
		p.admitted(at, at+1)
	}
	for now = now.Add(busy); !p.inEpisode(); now++ {
		p.refused(now, 0, overloaded, false)
	}
	now = now.Add(refusing)
	p.refused(now, 0, overloaded, false)
	p.admitted(now+1, now+2)
	return now + 2
}

func TestOneEpisodeSetsNoLastingPace(t *testing.T) {
	var p pace
	now := runEpisode(&p, t0, 3, time.Second, 10*time.Minute, true)
	var took time.Duration
	for range 1000 {
		took += p.interval()
		p.admitted(now, now)
	}
	assert.Less(t, took, 2*time.Second)
}

func TestTwoEpisodesMeasureTheRate(t *testing.T) {
	var p pace
	now := runEpisode(&p, t0, 100, time.Second, 59*time.Second, false)
	runEpisode(&p, now, 99, time.Second, 59*time.Second, false)
	assert.InEpsilon(t, 0.6/admittedCaution, p.interval().Seconds(), 0.01)
}

func TestOutagesFarApartAreNoQuota(t *testing.T) {
	var p pace
	now := runEpisode(&p, t0, 1000, time.Hour, time.Minute, true)
	runEpisode(&p, now, 1000, time.Hour, time.Minute, true)
	assert.LessOrEqual(t, p.interval(), rampGap)
}

func TestStray503sAreNoLimit(t *testing.T) {
	var p pace
	for i := range clock.Instant(1000) {
		if i%20 == 0 {
			p.refused(t0+i, 0, true, false)
		} else {
			p.admitted(t0+i, t0+i)
		}
	}
	assert.Zero(t, p.Cuts)
	assert.Zero(t, p.readyAt(false))
}

func TestRefusalsFromBeforeACutDoNotCutAgain(t *testing.T) {
	var p pace
	runEpisode(&p, t0, 10, time.Second, time.Second, false)
	p.refused(t0.Add(time.Second), 0, false, false)
	assert.False(t, p.inEpisode())
}

func TestLateAnswersDoNotCountTowardsTheNextRate(t *testing.T) {
	var p pace
	now := runEpisode(&p, t0, 10, time.Second, time.Second, false)
	for range 50 {
		p.admitted(t0, now)
	}
	assert.InDelta(t, 1, p.Admitted, 0)
}

func TestAPaceThatIsMostlyRefusedIsHalved(t *testing.T) {
	p := pace{Gap: 10 * time.Millisecond, Horizon: steadyHorizon, Cuts: 2, From: t0, Admitted: 1}
	now := t0
	for range 10 {
		now = now.Add(p.Gap)
		p.refused(now, 0, false, false)
	}
	p.admitted(now+1, now+2)
	assert.Equal(t, 20*time.Millisecond, p.Gap)
}

// steadyPace has measured a limit that refuses with 429.
func steadyPace() (p pace, now clock.Instant) {
	now = runEpisode(&p, t0, 100, time.Second, 59*time.Second, false)
	now = runEpisode(&p, now, 99, time.Second, 59*time.Second, false)
	return p, now
}

func TestOutageLeavesTheRateOfALimitAlone(t *testing.T) {
	p, now := steadyPace()
	gap := p.Gap
	runEpisode(&p, now, 10, 6*time.Second, 5*time.Minute, true)
	assert.False(t, p.inEpisode())
	assert.Equal(t, gap, p.Gap)
}

func TestLostCallsHastenThePace(t *testing.T) {
	p, now := steadyPace()
	p.sent(now, true)
	p.lose(lossesPerAdmission * int(p.Horizon))
	assert.InEpsilon(t, p.Gap/2, p.interval(), 0.02, "by their number")

	p, now = steadyPace()
	p.sent(now.Add(losingHorizon), true)
	assert.InEpsilon(t, p.Gap, p.interval(), 0.02, "not by time alone")
	p.lose(1)
	assert.InEpsilon(t, p.Gap/2, p.interval(), 0.02, "by time")
}

func TestLostCallsBringTheNextProbeForward(t *testing.T) {
	p, now := steadyPace()
	p.refused(now, 0, false, false)
	now = now.Add(time.Minute)
	p.sent(now, true)
	p.refused(now, 0, false, false)
	assert.Equal(t, time.Minute, p.readyAt(false).Sub(now))
	assert.Equal(t, maxLosingGap, p.readyAt(true).Sub(now))
}

func TestLostCallsMakeForASmallerCutThatLastsLonger(t *testing.T) {
	cutAfterLosing := func(calls int) pace {
		p := pace{Gap: 100 * time.Millisecond, Horizon: steadyHorizon, Cuts: 2, From: t0, Admitted: 10}
		p.lose(calls)
		now := t0.Add(2 * time.Second)
		p.refused(now, time.Second, false, false)
		p.admitted(now+1, now+2)
		return p
	}
	batch, service := cutAfterLosing(0), cutAfterLosing(1)
	assert.Less(t, service.Gap, batch.Gap)
	assert.Greater(t, service.Horizon, batch.Horizon)
}

const t0 = clock.Instant(1e18)
