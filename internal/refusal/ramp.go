package refusal

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A ramp follows a spell that may have been an outage. It is at full speed in
// about a dozen round trips. It slows again near the count that got through before
// the spell, so that if a window ends there, one request is refused and not all.
type ramp struct {
	gap      time.Duration // at first, and half of that after rampRequests
	expected int           // or 0
	idle     bool          // the spell was no sign of a limit
	sent     int
	last     clock.Instant
}

const (
	shortestRampGap = 60 * time.Millisecond
	longestRampGap  = 250 * time.Millisecond
	rampRequests    = 4

	// A bucket shows itself within so many requests, or else by a streak.
	watchful = 40

	// rampEnd requests past the expected count, the gap is too small to matter.
	rampEnd = 100
)

// newRamp begins with the request that ended s, which left at the given time.
func newRamp(expected int, s *spell, left clock.Instant) *ramp {
	return &ramp{gap: min(max(3*s.took, shortestRampGap), longestRampGap), expected: expected, idle: !s.blocks, sent: 1, last: left}
}

func (r *ramp) readyAt(int) clock.Instant {
	distance := float64(r.sent)
	if r.expected > 0 {
		distance = min(distance, math.Abs(float64(r.sent-r.expected-1)))
	}
	x := distance / rampRequests
	return r.last.Add(clock.Scale(r.gap, 1/(1+x*x)))
}

func (r *ramp) expects(refusal) expectation {
	switch {
	case r.expected > 0 && alike(r.sent-1, r.expected):
		return awaited
	case r.idle || r.sent > watchful && (r.sent < r.expected*4/5 || r.expected == 0):
		return unexpected
	}
	return possible
}

func (r *ramp) send(now clock.Instant) { r.sent, r.last = r.sent+1, now }

func (r *ramp) faded(now clock.Instant) bool {
	return r.sent > r.expected+rampEnd || now.Sub(r.last) > memory
}

func (r *ramp) soonest(float64, clock.Instant) clock.Instant { return 0 }
func (r *ramp) ruling(clock.Instant) Ruling                  { return Ruling{Kind: Outage} }
