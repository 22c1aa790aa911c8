package forecast

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A drip is the rate at which credit comes back, if it does so a little at a
// time. Too low a rate loses little: a bucket keeps what that leaves, and the next answer shows it.
type drip struct {
	measured float64 // each second, and never more than the truth
	from     point   // where the measure under way began
	spans    int     // measures that were long enough to be close to the truth
	brought  float64 // the most that was seen to come back within one reset, whatever the shape
	implied  float64 // if the reset is when the quota is full again

	// hope is the part of the quota that is guessed to come back in each period.
	// It is 0 where the reset may be no more than the time to the next token.
	hope float64
}

// A point is the most that the edge was at some time.
type point struct {
	at   instant
	edge float64
}

// nowhere is a point from which no growth can be counted.
var nowhere = point{edge: math.Inf(1)}

const (
	// dripCaution keeps a forecast behind the truth.
	dripCaution = 0.9

	// missFactor is what a probe that falls short leaves of a rate.
	missFactor = 0.8

	// A good measure of a rate spans so many requests and so many seconds.
	rateSpan = 32
	rateTime = 4

	// slowestToken is the longest reset that is taken to bring a single token.
	slowestToken = 30 * time.Second
)

// dripRate returns how much drips back each second, or 0.
func (f *Forecast) dripRate() float64 {
	d, period := &f.drip, f.period.length.Seconds()
	switch f.shape {
	case fills:
		if f.price.costs != Exact { // then only the reset is good enough to go by
			return max(d.implied*d.hope, 1/(period+1))
		}
		return max(d.measured, d.implied*d.hope, 1/(period+1))
	case drips:
		return max(d.measured, d.hope*f.size/period, 1/(period+1)) // whatever a reset means, it returns something
	}
	return 0
}

// dripsTo returns when the drip raises the edge to need, given what was sent since the level was seen.
func (f *Forecast) dripsTo(need float64) instant {
	rate, room := dripCaution*f.dripRate()/f.Price(), f.room()
	edge, at := f.Edge(), f.level.left
	sent := f.sent.sentBy(at)
	for _, m := range f.sent.marks[f.sent.after(at):] {
		edge = min(edge+rate*m.at.Sub(at).Seconds(), sent+room) // a full bucket overflows
		at, sent = m.at, m.sent
	}
	margin := max(f.margin(), min(2*jitter, clock.Seconds(room/8/rate))) // generous, where the bucket has room to keep what that leaves
	return at.Add(margin + clock.Seconds((need-edge)/rate) - clock.Seconds((edge-need)/rate))
}

// imply notes the rate that an answer's reset suggests. A short reset is too coarse to tell.
func (f *Forecast) imply(s *sighting) {
	if s.Window > 0 {
		f.drip.implied = s.Size / s.Window.Seconds()
	} else if s.Reset > f.longest/2 {
		f.drip.implied = max(s.Size-s.Remaining-0.5, 1) / s.Reset.Seconds() // Remaining is rounded down
	}
}

// measure learns the rate from exact totals, taking requests that left well apart to be counted in that order.
func (f *Forecast) measure(s *sighting) {
	from, margin := &f.drip.from, f.margin()
	grown := max(s.low, f.sent.sentBy(s.Left.Add(-margin))+s.Weight+s.Remaining) - from.edge
	f.measureRise(grown, s.Left.Sub(from.at))
	long := grown >= rateSpan*s.Weight+rateTime*f.drip.measured
	if long {
		f.drip.spans++
	}
	if long || grown < 0 {
		*from = point{s.Left, f.sent.mostSentBy(s.Left.Add(margin)) + s.Remaining}
	}
}

// measureRise notes that so much came back in the given time. A drip that
// would fill the quota thrice within its longest reset is a lump.
func (f *Forecast) measureRise(grown float64, took time.Duration) {
	d := &f.drip
	rounding := max(1, f.price.cushion(grown, f.size)) // tokens are often given in thousands
	rate := (grown - rounding) / (took.Abs() + f.margin()).Seconds()
	d.measured, d.brought = max(d.measured, rate), max(d.brought, min(rate*f.longest.Seconds(), grown))
	if d.measured*(f.longest-shortPeriod).Seconds() > 3*f.size {
		f.see(surged)
	}
}
