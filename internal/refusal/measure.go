package refusal

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// The average of a run is the rate of a bucket that was never full. It is too
// low for a small bucket that overflowed, and for a window that went partly
// unused. This file has the better measures that those allow.

// trustedWindows is the age that is granted to a rate which comes from the size of a window.
const trustedWindows = 12

// measure returns the server's rate by the run that s has ended, and the size of its window if that gave the rate.
func (q *inquiry) measure(s *spell, paced *rate) (perSecond, size float64) {
	r := &q.run
	if w, ok := q.limit.(*window); ok && (r.count < w.size || w.state == shortening) { // it does not open whole, but its rate was right
		r.total, r.took = float64(w.size), w.period
		return r.perSecond(), float64(w.size)
	}
	if paced == nil && q.past.lumps > 0 && r.lumps == 0 {
		return q.measureAfterLump(s)
	}
	if perSecond = q.lastWindow(s); perSecond > 0 && paced != nil {
		if paced.beyond(s.first.left) { // the base itself has held, so the pace stays close to it
			perSecond = max(perSecond, paced.base)
		}
		return perSecond, q.burst
	}
	return q.measureAverage(s, paced)
}

// measureAverage is measure where no window has shown its size.
func (q *inquiry) measureAverage(s *spell, paced *rate) (perSecond, size float64) {
	r := &q.run
	if perSecond = r.perSecond(); s.closed.Sub(s.first.left) > 2*longSpell && !r.penalty && r.count <= 2*int(q.burst) {
		return perSecond, 0 // it was one burst, whose pace says nothing
	}
	perSecond = max(perSecond, q.log.sustained(r.from, s.first.left, q.burst/2))
	if secondly := q.secondly(); q.proof < 2 && perSecond < 0.75*secondly {
		r.total = secondly * r.took.Seconds()
		return secondly, secondly
	}
	if paced != nil && r.count <= int(q.burst) && q.burst >= leastWindow { // too few for a bucket to have overflowed
		return min(perSecond, paced.pace(s.first.left)), 0
	}
	if paced != nil {
		perSecond = paced.bound(perSecond, s.first.left, r.count)
	}
	return perSecond, 0
}

// secondly returns the size of a window of one second that would explain the last two spells, or 0.
func (q *inquiry) secondly() float64 {
	least, most := min(q.run.lastSecond, q.past.lastSecond), max(q.run.lastSecond, q.past.lastSecond)
	if least < leastSecond || 2*least < most {
		return 0
	}
	return float64(least)
}

// measureAfterLump is measure for the run after a long spell, whose true end nobody knows.
// Too low a pace would cost more than too high a one.
func (q *inquiry) measureAfterLump(s *spell) (perSecond, size float64) {
	r, past := &q.run, &q.past
	perSecond = float64(r.count) / max(s.closed.Sub(r.from), time.Millisecond).Seconds()
	q.since, r.total, r.took = r.from, 0, 0

	// A sliding counter that a burst has filled stays shut for one period or up to two, and then drips.
	if shut := r.closed.Sub(past.from); r.count <= past.count && shut > 2*past.lasted {
		if dripping := float64(past.count) / roundest(shut/2, shut).Seconds(); dripping < perSecond {
			return dripping, float64(past.count)
		} else if shut.Seconds()*perSecond >= leastLump { // a bucket would have opened sooner
			return math.Sqrt(dripping * perSecond), 0
		}
	}
	return perSecond, 0
}

// lastWindow returns the rate of a window that holds the first burst, or 0 if the limit may be a bucket.
func (q *inquiry) lastWindow(s *spell) float64 {
	n := int(q.burst)
	began := q.log.before(s.first.left, n)
	if n < leastWindow || q.run.count < n-1 || began == 0 || s.wait > 0 && s.wait == q.past.wait {
		return 0
	}
	perSecond := q.burst / s.closed.Add(s.gap/2).Sub(began).Seconds()
	if clock.Seconds(q.burst/4/perSecond) > q.firstSpell { // a bucket would have opened sooner
		return 0
	}
	return perSecond
}
