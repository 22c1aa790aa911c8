package pacer

import (
	"math"
	"time"
)

// A drip is the rate at which credit comes back, if it does so gradually.
// What has been measured is never more than the truth. What the headers imply
// is known sooner, but rests on a guess at what their reset means.
type drip struct {
	On     bool
	Stalls int  // probes that found that nothing had dripped back
	Proven bool // credit has come as a drip forecast it
	Lumpy  bool // credit once came back faster than it could have dripped

	Measured float64 // credit per second
	Implied  float64
	Least    float64 // whatever a reset means, it returns something
	Brought  float64 // the most that was seen to return within a reset, in spite of strangers
	Misses   int     // how often Implied proved too high

	// Either of these shows that Implied is no mere guess.
	Recedes bool // the reset moves away as credit is spent
	Stated  bool // the server states a window
}

const (
	// dripCaution keeps a forecast behind the truth. A bucket keeps what that
	// leaves, and the next answer reveals it.
	dripCaution = 0.9

	// missFactor is what each miss leaves of a rate. maxMisses leave nothing.
	missFactor = 0.8
	maxMisses  = 200

	// rateSpan is how much growth, in requests, makes a good measure of a rate.
	rateSpan = 32

	// plenty is more than a reset that means the next token can be seen to bring.
	plenty = 4
)

// rate returns the likeliest credit per second, or 0 if there is no drip.
func (d *drip) rate() float64 {
	switch {
	case !d.On:
		return 0
	case d.Misses == 0:
		return max(d.Measured, d.Least, d.Implied)
	}
	return max(d.Measured, d.Least, d.Implied*math.Pow(missFactor, float64(d.Misses)))
}

// sureRate is rate without the guess.
func (d *drip) sureRate() float64 {
	if d.Recedes || d.Stated {
		return d.rate()
	}
	return d.Measured
}

// imply takes the rate that the headers suggest: a stated limit over its
// window, or else that of a bucket that is full again at its reset. A sliding
// counter's reset overstates that, and its longest reset does not.
func (d *drip) imply(s *sighting, longest time.Duration) {
	if longest == 0 {
		return
	}
	d.Least, d.Implied = max(d.Brought, 1)/longest.Seconds(), s.size/longest.Seconds()
	if d.Stated = s.window > 0 && s.limit > 0; d.Stated {
		d.Implied = s.limit / s.window.Seconds()
	} else if s.reset > 0 {
		d.Implied = min(d.Implied, (s.size-s.remaining)/s.reset.Seconds())
	}
}

// measure learns from the edge's growth since an anchor, and reports whether
// that was enough for a good measure. If it has dripped all that time, the
// growth also bounds the rate from above.
func (d *drip) measure(s *sighting, from anchor, grown float64, took time.Duration, throughout bool) bool {
	if grown > 0 {
		d.Measured = max(d.Measured, (grown-1)/took.Seconds()) // Remaining is rounded down
	}
	if throughout && !d.Recedes && !d.Stated && !s.inexact && s.left > from.Back && s.high > from.High && s.remaining < s.size/2 {
		if fastest := (s.high + 1 - from.Low) / s.left.Sub(from.Back).Seconds(); fastest < d.Implied/2 {
			d.Misses = maxMisses
		}
	}
	return grown >= rateSpan*s.cost && took > time.Second
}

// tooFast reports whether a drip at the measured rate would fill the quota well
// within its longest reset. A sliding counter's can be two fills long.
func (d *drip) tooFast(size float64, longest time.Duration) bool {
	return d.Measured*(longest-2*time.Second).Seconds() > 3*size
}

// noteRise learns from a rise in Remaining since an earlier answer. Whatever
// strangers took meanwhile, at least that much came back.
func (d *drip) noteRise(s *sighting, before latestAnswer, longest time.Duration) {
	if rise := s.remaining - before.Remaining; rise > 1 && before.Back != 0 && s.left >= before.Back {
		d.Brought = max(d.Brought, (rise-1)*min(float64(longest)/float64(s.back.Sub(before.Left)), 1))
	}
}

// bringsLittle reports whether a reset so far away may be only when the next token arrives.
func (d *drip) bringsLittle(reset time.Duration) bool {
	if d.Stated {
		return (reset-time.Second).Seconds()*d.Implied <= 1
	}
	return d.Brought < plenty
}

// belied reports whether a refusal asks for a far longer wait than any drip would need.
func (d *drip) belied(s *sighting) bool {
	rate := d.Least
	if d.Stated {
		rate = d.Implied
	}
	return d.On && s.retryAt != 0 && (s.retryAt.Sub(s.back)-time.Second).Seconds()*rate > 3*s.weight
}

// refused handles the refusal of a request that went on the drip's forecast.
func (d *drip) refused(s *sighting, trusted bool) {
	switch {
	case s.strangers:
		d.Misses = min(d.Misses+3, maxMisses)
	case !trusted && !d.Recedes && !d.Stated:
		d.Misses = maxMisses // the reset is when the next token arrives
	}
}

func (d *drip) slow() {
	d.Measured *= missFactor
	d.Misses = min(d.Misses+1, maxMisses)
}

func (d *drip) stall() { d.On, d.Stalls, d.Measured = false, d.Stalls+1, 0 }
