package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/internal/queue"
)

func TestMarginIsTheMeanAndTwoSpreads(t *testing.T) {
	r := newRig(second)
	assert.Equal(t, 10*time.Millisecond, r.margin(within(time.Minute)), "with no answer yet")
	r.answer(0, 2*second)
	assert.Equal(t, 2200*time.Millisecond, r.margin(within(time.Minute)), "with no spread")
	for range 100 {
		r.answer(0, second, 3*second)
	}
	assert.InEpsilon(t, 4*second, r.margin(within(time.Minute)), 0.06)
}

func TestRoutesAreTimedApart(t *testing.T) {
	r := newRig(second)
	r.answer(1, 10*second)
	r.answer(2, second)
	assert.Equal(t, 11*second, r.margin(within(time.Minute), route(1)))
	assert.Equal(t, 1100*time.Millisecond, r.margin(within(time.Minute), route(2)))
	assert.Greater(t, r.margin(within(time.Minute), route(3)), 8*second, "a new route is taken to be like the rest")
	assert.Equal(t, second, r.margin(within(2*second), route(3)), "unless its caller plainly expects otherwise")
}

func TestBusyRouteOutlastsAFloodOfOthers(t *testing.T) {
	r := newRig(second)
	r.answer(1, 10*second)
	for id := range uint64(1000) {
		r.pass(second)
		r.answer(0, second)
		r.answer(2+id, time.Millisecond)
	}
	assert.Equal(t, 1100*time.Millisecond, r.margin(within(time.Minute), route(0)))
	assert.Less(t, r.margin(within(time.Minute), route(1)), 2*second, "a silent one is forgotten")
}

func TestCutOffOnlyEverRaisesTheMargin(t *testing.T) {
	r := newRig(second)
	r.answer(0, second)
	cutOff := func(after time.Duration) { r.q.CutOff(&r.newCall("").Waiter, r.now.Add(-after), r.now) }
	cutOff(time.Millisecond)
	assert.Equal(t, 1100*time.Millisecond, r.margin(within(time.Minute)))
	cutOff(2 * second)
	assert.Greater(t, r.margin(within(time.Minute)), 1300*time.Millisecond)
}

func TestRouteThatWasSlowOnceIsTriedAgain(t *testing.T) {
	r := newRig(500 * time.Millisecond)
	r.answer(1, 30*second)
	for range 1000 {
		r.arrive("batch")
	}
	for r.ends["urgent"].verdict != queue.Taken && r.now.Sub(t0) < 5*time.Minute {
		r.arrive("urgent", within(2*second), route(1), priority(1))
		r.pass(5 * second)
	}
	assert.InDelta(t, 65, r.ends["urgent"].at.Seconds(), 6)
	r.answer(1, 100*time.Millisecond)
	r.pass(time.Minute)
	assert.Equal(t, 110*time.Millisecond, r.margin(within(2*second), route(1)))
}
