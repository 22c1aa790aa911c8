package pacer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDripImpliedRate(t *testing.T) {
	for name, c := range map[string]struct {
		reading
		want float64
		sure bool
	}{
		"a bucket that is full again":  {reading{remaining: 50, reset: 25 * time.Second}, 2, false},
		"a sliding counter near reset": {reading{remaining: 0, reset: time.Second}, 100.0 / 40, false},
		"a stated window":              {reading{limit: 600, window: time.Minute}, 10, true},
	} {
		d := drip{On: true}
		d.imply(&sighting{reading: c.reading, size: 100}, 40*time.Second)
		assert.InDelta(t, c.want, d.rate(), 1e-9, name)
		assert.Equal(t, c.sure, d.sureRate() > 0, name)
	}
}

func TestDripMeasuresBelowTheTruthAndRefutesAGuess(t *testing.T) {
	d := drip{On: true, Implied: 100}
	from := anchor{Left: t0, Back: t0, Low: 10, High: 10}
	s := &sighting{reading: reading{left: t0.Add(10 * time.Second)}, charge: charge{cost: 1}, size: 100, high: 31}
	assert.False(t, d.measure(s, from, 21, 10*time.Second, true))
	assert.InDelta(t, 2, d.rate(), 1e-9)
}

func TestARiseShowsWhatAResetBringsInSpiteOfStrangers(t *testing.T) {
	var d drip
	before := latestAnswer{Left: t0, Back: t0 + 1, Remaining: 2}
	after := func(wait time.Duration, remaining float64) *sighting {
		return &sighting{reading: reading{left: t0.Add(wait), back: t0.Add(wait), remaining: remaining}, size: 100}
	}

	d.noteRise(after(5*time.Minute, 8), before, time.Minute)
	assert.InDelta(t, 1, d.Brought, 1e-9, "five resets brought five")
	d.noteRise(after(time.Second, 63), before, time.Minute)
	assert.InDelta(t, 60, d.Brought, 1e-9, "a window that ended is not a minute's worth each second")
}

func TestALongRetryAfterBeliesADrip(t *testing.T) {
	d := drip{On: true, Stated: true, Implied: 0.1}
	refusal := func(wait time.Duration) *sighting {
		return &sighting{reading: reading{back: t0, retryAt: t0.Add(wait)}, charge: charge{weight: 1}}
	}
	assert.False(t, d.belied(refusal(10*time.Second)))
	assert.True(t, d.belied(refusal(time.Minute)))
}
