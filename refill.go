package pacer

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A refill learns how a quota's credit comes back, and forecasts the edge.
//
// Headers do not say how, so each answer is weighed against three accounts:
//
//   - All of it returns at the reset, as in a fixed window.
//   - What is spent returns a period later, as in a sliding log. That holds of
//     a fixed window too, and dates its end more closely than a reset does.
//   - It drips back, as in a bucket or a busy sliding counter. This is
//     believed only when neither of the others explains an answer.
//
// A forecast first times a single probe. Each time that credit comes as
// forecast, that much more may be in flight on the forecast's word.
type refill struct {
	Latest  latestAnswer
	Anchor  anchor
	Longest time.Duration // the longest reset or window seen
	Most    float64       // the most credit seen at once

	ResetsAt [2]instant // when the last two requests left that found the quota reset

	Period period
	Drip   drip

	Trust     float64 // credit that has come as forecast since a forecast last failed
	Refusals  int     // forecasts that were refused: each widens the margin
	RefusedAt instant
	Returns   bool // credit has come back on time since then

	Crowding crowding

	// For a quota that gives no reset.
	Dry   time.Duration // how long a refusal showed it to stay dry
	Haste int           // how often a wait found it full: each halves the next

	Uncounted   float64 // recent cost that the server may not have taken
	UncountedAt instant
}

// latestAnswer is what the most recently sent request learned.
type latestAnswer struct {
	Left, Back    instant
	Remaining     float64
	Edge          float64 // if requests are counted in the order that they leave
	Earliest, Due instant // bounds on the reset, or zeros
	Refused       bool    // by this quota
	Told          bool    // Due is a Retry-After that ends before the reset
}

// An anchor is an earlier answer, from which the edge's growth is measured.
type anchor struct {
	Left, Back    instant
	Remaining     float64
	Low, High     float64 // bounds on the edge
	Earliest, Due instant
}

const (
	// jitter is how much the time to reach the server is taken to vary.
	jitter = 50 * time.Millisecond

	// shortJitter is tried first on a window of a second, where jitter would be a twentieth.
	shortJitter = 30 * time.Millisecond

	// maxWidenings refusals have made the margin as wide as a network can need.
	maxWidenings = 4

	// blindWait is the first wait for a quota that gives no reset.
	blindWait = 2 * time.Second

	// longestDry keeps one absurd Retry-After from slowing all that follows.
	longestDry = 15 * time.Minute

	// slowestToken is the longest reset that is taken to bring a single token.
	slowestToken = 30 * time.Second

	// maxSlack is a drop of a sliding counter of 10 a minute.
	maxSlack = 6600 * time.Millisecond

	// maxStalls probes that find nothing settle that there is no drip. One
	// may only have come too soon.
	maxStalls = 2

	// provenDrip is how many requests' credit must come as forecast before
	// none is held back to check on it.
	provenDrip = 8
)

// margin is the time allowed for a request to be counted after it leaves.
func (r *refill) margin() time.Duration {
	least := jitter
	if 0 < r.Longest && r.Longest <= 2*time.Second {
		least = shortJitter
	}
	return least << min(r.Refusals, maxWidenings)
}

// spare returns how much credit to hold back for a probe that cannot be refused.
func (r *refill) spare(cost float64) float64 {
	switch d := &r.Drip; {
	case r.Most < 2*cost,
		d.On && d.Misses == 0 && r.Trust >= provenDrip*cost,
		!d.On && (d.Lumpy || d.Stalls >= maxStalls):
		return 0
	}
	return cost
}

// ripensAt returns when a drip, if there is one, will have raised the edge to need.
func (r *refill) ripensAt(need, cost, size float64, h history) instant {
	twoDrops := max(clock.Scale(r.Longest, min(2*cost/size, 0.5)), 2*jitter)
	switch {
	case r.Drip.rate() > 0:
		return r.drips(need, r.Drip.rate(), h)
	case r.Longest == 0:
		return h.last().Add(blindWait >> r.Haste)
	case r.Longest <= 2*time.Second: // such a reset is all rounding
		return h.last().Add(min(twoDrops, 5*jitter))
	}
	return h.last().Add(twoDrops)
}

// spoilsAt returns when to stop holding credit back, lest a reset waste it.
func (r *refill) spoilsAt(size float64) instant {
	switch {
	case r.Latest.Due == 0:
		return never
	case r.Drip.On || r.Longest <= 5*time.Second: // too short to date well
		return r.resets(size)
	}
	return r.Latest.Earliest.Add(-2 * r.margin())
}

// forecast returns when the edge should reach need, or never if there is no
// telling. The first time may rest on a guess, and is good for one probe.
func (r *refill) forecast(need, spare, size float64, p *price, h history) (likely, sure instant) {
	if r.Drip.rate() > 0 {
		return r.drips(need+spare, r.Drip.rate(), h), r.drips(need+spare, r.Drip.sureRate(), h)
	}
	spent := h.reached(need - r.Most)
	switch {
	case p.Strangers: // we cannot know what returns when, only when the first of it does
		spent = r.Period.OpenedAt
	case p.Estimated:
		spent = max(spent, r.Period.OpenedAt)
	}
	if r.Period.Length == 0 || spent == never || spent == 0 {
		return never, never
	}
	likely = spent.Add(r.Period.Length + r.periodMargin() + r.slack(size))
	switch {
	case r.Latest.Refused && likely <= max(r.Latest.Left, r.Latest.Earliest): // the refusal knows better
		return never, never
	case p.Strangers:
		return likely, never
	}
	return likely, likely
}

// periodMargin is generous where that costs no more than a hundredth.
func (r *refill) periodMargin() time.Duration {
	return max(r.margin(), min(r.Period.Length/100, time.Second))
}

// resets returns when the server's last word says to try again.
func (r *refill) resets(size float64) instant {
	switch {
	case r.Latest.Due == 0:
		blind := min(blindWait<<min(r.Refusals, 5)>>r.Haste, time.Minute)
		return max(r.Latest.Back.Add(blind), r.Latest.Left.Add(r.Dry))
	case r.Latest.Told:
		return r.Latest.Due
	}
	return r.Latest.Due.Add(r.slack(size))
}

// slack is added to a reset that has yet to be seen to return credit. At its
// reset a sliding counter only begins to drip, and the first reset seen may
// be the tail of a longer window, most often a minute.
func (r *refill) slack(size float64) time.Duration {
	switch {
	case r.Drip.Recedes && r.Drip.On, r.Returns && !r.Drip.Proven:
		return 0
	case r.Drip.Proven || r.Drip.On:
		return clock.Scale(r.Longest, 1.1/size)
	}
	firstDrop := clock.Scale(max(r.Longest, time.Minute), 1.1/size)
	if r.Refusals > 0 {
		return min(firstDrop, r.Longest)
	}
	return min(firstDrop, r.Longest/5, max(clock.Scale(r.Longest, 0.09), 900*time.Millisecond), maxSlack)
}

// drips returns when a bucket that was as the latest answer says, and has
// been spent as h says since, raises the edge to need.
func (r *refill) drips(need, rate float64, h history) instant {
	// Half of the margin is in Latest.Edge, unless requests go one by one.
	margin := r.margin() / 2
	switch {
	case rate == 0:
		return never
	case r.Most < 2 && r.Drip.Stated: // caution would overflow
		margin = r.margin()
	default:
		rate *= dripCaution
	}
	edge, at := r.Latest.Edge, r.Latest.Left
	sent := h.sentBy(at)
	for _, m := range h.since(at) {
		edge = min(edge+rate*m.At.Sub(at).Seconds(), sent+r.Most) // a full bucket overflows
		at, sent = m.At, m.Sent
	}
	return at.Add(margin + clock.Seconds((need-edge)/rate) - clock.Seconds((edge-need)/rate))
}

// spread returns the time over which strangers should scatter their probes.
func (r *refill) spread(cost float64) time.Duration {
	spread := min(r.Longest/20, 5*jitter)
	if rate := r.Drip.rate(); rate > 0 {
		spread = min(clock.Seconds(cost/rate), minHorizon)
	}
	if r.Longest >= slowestToken {
		spread = min(spread, r.Longest/20)
	}
	return max(spread, time.Duration(r.Crowding))
}
