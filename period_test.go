package pacer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func opening(reset time.Duration, absolute bool) *sighting {
	return &sighting{reading: reading{left: t0, back: t0, remaining: 39, reset: reset, absolute: absolute}, charge: charge{weight: 1}, size: 40}
}

func TestPeriodTriesASecondLessOnlyIfItMayBeRoundedUp(t *testing.T) {
	for _, c := range []struct {
		reset, want time.Duration
		absolute    bool
	}{
		{4 * time.Second, 3 * time.Second, true},
		{11 * time.Second, 10 * time.Second, true},
		{4 * time.Second, 4 * time.Second, false},
		{10 * time.Second, 10 * time.Second, true},
		{time.Second, time.Second, true},
		{61 * time.Second, 61 * time.Second, true}, // too little to gain
	} {
		var p period
		p.learn(opening(c.reset, c.absolute), latestAnswer{}, c.reset)
		assert.Equal(t, c.reset, p.Length, "the first reset may be the tail of a window")
		p.learn(opening(c.reset, c.absolute), latestAnswer{}, c.reset)
		assert.Equal(t, c.want, p.Length, "%+v", c)
	}
}

func TestARefusalEndsTheTrialForGood(t *testing.T) {
	var p period
	s := opening(3*time.Second, true)
	p.learn(s, latestAnswer{}, s.reset)
	p.learn(s, latestAnswer{}, s.reset)
	assert.Equal(t, s.reset, p.refused(s, false))
	p.learn(s, latestAnswer{}, s.reset)
	assert.Equal(t, s.reset, p.Length)
}

func TestARefusalDatesAWindowThatGivesNoReset(t *testing.T) {
	p := period{OpenedAt: t0}
	left := t0.Add(4300 * time.Millisecond)
	assert.Equal(t, time.Minute, p.refused(&sighting{reading: reading{left: left, back: left, retryAt: left.Add(55 * time.Second)}}, true))
}

func TestALogThatNeverOpensAgainIsTriedToo(t *testing.T) {
	var p period
	s := opening(11*time.Second, true)
	p.learn(s, latestAnswer{}, s.reset)
	s.remaining, s.waited, s.gained = 20, true, 21
	p.learn(s, latestAnswer{Back: t0}, s.reset)
	assert.Equal(t, 10*time.Second, p.Length)
}

func TestNoWindowOpensThriceInASecond(t *testing.T) {
	reopens := func(milliseconds ...int) (last bool) {
		var p period
		for _, ms := range milliseconds {
			s := opening(time.Second, true)
			s.left = t0.Add(time.Duration(ms) * time.Millisecond)
			last = p.reopens(s)
		}
		return last
	}
	assert.True(t, reopens(0, 300, 600))
	assert.False(t, reopens(990, 1010, 2010), "the end of one window, and two whole ones")
	assert.False(t, reopens(1990, 990, 2010), "the same, with a late answer")
}
