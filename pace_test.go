package pacer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// runEpisode admits n requests over busy, then refuses for a while, and returns the time after.
func runEpisode(p *pace, now instant, n int, busy, refusing time.Duration, overloaded bool) instant {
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
	for i := range instant(1000) {
		if i%20 == 0 {
			p.refused(t0+i, 0, true, false)
		} else {
			p.admitted(t0+i, t0+i)
		}
	}
	assert.Zero(t, p.Cuts)
	assert.Zero(t, p.readyAt())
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
