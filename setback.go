package pacer

// How a refill takes bad news: a refusal, or less credit than it forecast.

// refused handles a forecast that was wrong, or a quota that others emptied.
func (r *refill) refused(s *sighting) {
	if s.waited && !s.strangers && s.retryAt != 0 && !r.Latest.Refused {
		r.Dry = min(s.retryAt.Sub(r.Latest.Left), longestDry)
	}
	if s.strangers && s.waited {
		r.contested(s)
	}
	if !s.waited || s.left < r.RefusedAt || s.strangers && r.Drip.Recedes {
		r.Trust = 0
		return
	}
	r.RefusedAt, r.Returns = s.back, false
	if r.Drip.On {
		r.Drip.refused(s, r.Trust > 0)
	}
	if !s.inexact {
		r.Refusals++
	}
	r.Longest = max(r.Longest, r.Period.refused(s, !r.Drip.On && r.Latest.Earliest == 0))
	wasDripping := r.Drip.On
	r.fellShort()
	if !wasDripping && s.retryAt == 0 && r.Latest.Due != 0 && s.left >= r.Latest.Earliest && s.earliest > r.Latest.Due {
		r.Drip.On = !r.Drip.Lumpy // a new window that begins empty is a sliding counter's
	}
}

// contested handles a probe that found nothing to spare for strangers.
func (r *refill) contested(s *sighting) {
	window := !r.Drip.Recedes && !r.Drip.bringsLittle(s.reset) && s.reset > r.Longest/4
	r.Crowding.contested(window, r.Longest)
}

// robbed reports whether a probe that waited for the reset was refused, after
// so many others that no margin would explain it. In a quota that is always
// empty, that is the only sign of strangers.
func (r *refill) robbed(s *sighting) bool {
	return s.culprit && s.waited && r.Refusals >= maxWidenings && r.Latest.Due != 0 && s.left >= r.Latest.Due
}

// fellShort handles a probe that found less than was forecast. A drip that
// had proved itself has slowed. One that had not was never there.
func (r *refill) fellShort() {
	if r.Drip.On && r.Trust > 0 {
		r.Drip.slow()
	} else {
		r.Drip.stall()
	}
	r.Trust = 0
}

// ruleOutDrip handles a sign that credit comes back in lumps.
func (r *refill) ruleOutDrip() {
	r.Drip.stall()
	r.Drip.Lumpy, r.Trust = true, 0
}

// uncounted notes cost that was sent but may not have been taken. It shifts the
// edge as if credit had come back.
func (r *refill) uncounted(cost float64, left instant) {
	if left.Sub(r.UncountedAt) > 2*r.Longest {
		r.Uncounted = 0
	}
	r.Uncounted, r.UncountedAt, r.Anchor = r.Uncounted+cost, left, anchor{}
}
