package pacer

import (
	"cmp"
	"time"

	"example.com/pacer/internal/clock"
)

// learn weighs a refill's accounts against one answer.
func (r *refill) learn(s *sighting, h history) {
	r.noteSize(s)
	if s.strangers {
		r.Drip.noteRise(s, r.Latest, r.Longest)
	}
	switch {
	case s.refused:
		r.uncounted(s.cost, s.left)
	case s.strangers && s.waited && s.gained > 0 && s.remaining < s.weight && !r.Drip.On:
		r.contested(s) // or whoever comes first would take all that ever returns
	default:
		r.Crowding.admitted(s.remaining / s.size)
	}
	// Requests that left well apart were very likely counted in that order.
	likely := max(s.low, h.sentBy(s.left.Add(-r.margin()/2))+s.cost+s.remaining)
	if s.waited && !s.refused && s.gained > 0 {
		r.cameBack(s, likely, h)
	}
	if r.Period.reopens(s) && !r.Drip.On && !r.Drip.Lumpy {
		r.Drip.On, r.Trust = true, 0
	}
	if s.left < r.Latest.Back { // there is no telling which was counted last
		s.due = max(s.due, r.Latest.Due)
		if !s.inexact && !s.refused && !r.Latest.Refused {
			// Of a burst, the one that was counted first shows the edge.
			likely = max(likely, r.Latest.Edge)
			r.Latest.Edge = likely
		}
	}
	if s.left < r.Latest.Left && !s.culprit {
		r.Latest.Due = s.due
		r.overhear(s)
		return
	}

	switch {
	case s.culprit:
		if s.strangers && r.Drip.belied(s) {
			r.ruleOutDrip()
		}
		r.refused(s)
		if likely = s.high; s.retryAt != 0 {
			s.due = s.retryAt // it outranks the reset
			r.Drip.On = r.Drip.On || !r.Drip.Lumpy && s.retryAt.Sub(s.back) < s.earliest.Sub(s.back)/2
		}
		r.Anchor = s.anchor()
	case s.refused:
	case s.waited && s.gained == 0 && s.remaining < s.weight && r.spare(s.cost) > 0 && s.left >= r.RefusedAt:
		r.fellShort()
		r.Anchor = s.anchor()
	default:
		r.weighGrowth(s, likely, h)
	}

	if r.periodOverstates(s, h) {
		if r.Period.contradict(); !r.Drip.On {
			r.Trust = 0
		}
	}
	shortened := r.Period.Shortened
	if r.Period.learn(s, r.Latest, r.Longest); r.Period.Shortened && !shortened && !r.Drip.On {
		r.Trust = 0
	}
	r.noteLatest(s, likely)
}

// cameBack handles a request that waited for credit, and found some.
func (r *refill) cameBack(s *sighting, likely float64, h history) {
	if r.Returns = true; s.opened() && r.Longest == 0 {
		r.Haste = min(r.Haste+1, 4)
	}
	r.Period.returned(s.left)
	switch {
	case r.Drip.On || r.periodConfirmed(s, likely, h):
		r.Trust += s.gained
		r.Drip.Proven = r.Drip.Proven || r.Drip.On && !s.inexact && s.gained < s.size/2
	case s.remaining >= s.size/2 && s.reset != Unknown: // the forecast errs on the safe side
		r.Trust += s.cost
	}
}

// overhear learns what any answer shows, wherever it falls among the others.
func (r *refill) overhear(s *sighting) {
	if r.noteSize(s); s.opened() && r.Period.OpenedAt == 0 {
		r.Period.learn(s, r.Latest, r.Longest)
	}
	if s.recedesFrom(r.Latest.Earliest, r.Latest.Due) {
		r.Drip.Recedes, r.Drip.On = true, r.Drip.On || r.Drip.Stalls == 0
	}
	if s.left > r.Latest.Left {
		r.noteLatest(s, s.low)
	}
}

func (r *refill) noteLatest(s *sighting, edge float64) {
	r.Drip.imply(s, r.Longest)
	r.Latest = latestAnswer{
		Left: max(s.left, r.Latest.Left), Back: s.back,
		Remaining: s.remaining, Edge: edge,
		Earliest: s.earliest, Due: cmp.Or(s.retryAt, s.due),
		Refused: s.culprit, Told: s.retryAt != 0 && s.retryAt < s.earliest,
	}
}

func (r *refill) noteSize(s *sighting) {
	r.Longest = max(r.Longest, s.window, s.reset)
	if s.reset == 0 {
		r.Longest = max(r.Longest, time.Second) // it was rounded down
	}
	r.Most = max(r.Most, min(s.remaining+s.weight, s.size))
}

// weighGrowth looks for signs of a drip since the anchor, or measures the drip.
func (r *refill) weighGrowth(s *sighting, likely float64, h history) {
	here, from := s.anchor(), r.Anchor
	if from.Left == 0 {
		r.Anchor = here
		return
	}
	grown := s.low - from.High
	switch {
	case s.inexact && s.left < from.Back:
		grown = 0
	case s.inexact: // only a rise in Remaining itself is sure to be growth
		grown = s.remaining - from.Remaining
	case r.Drip.On:
		grown = likely - from.High
		here.High = min(here.High, h.mostSentBy(s.left.Add(r.margin()))+s.remaining)
	}

	// A reset that recedes as we spend is when a bucket is full again, or
	// when a log's newest entry expires. A stall tells them apart.
	receded := s.recedesFrom(from.Earliest, from.Due)
	r.Drip.Recedes = r.Drip.Recedes || receded
	begins := !r.Drip.On && (receded && (r.Drip.Stalls == 0 || s.inexact && !r.Drip.Lumpy) || r.onlyDripExplains(s, grown, h))
	if begins {
		r.Drip.On, r.Trust = true, 0
	}
	measured := r.Drip.On && r.Drip.measure(s, from, grown, s.left.Sub(from.Left)+r.margin(), !begins)

	if r.Drip.tooFast(s.size, r.Longest) {
		r.ruleOutDrip()
	}

	lower := here.High <= from.High
	if s.inexact {
		lower = here.Remaining <= from.Remaining
	}
	switch {
	case begins, measured, r.Drip.On && lower, !r.Drip.On && (grown > 0 || from.Due != 0 && s.left >= from.Due):
		r.Anchor = here
	case lower: // its first reset stays, to see whether later ones recede
		here.Earliest, here.Due = from.Earliest, from.Due
		r.Anchor = here
	case !r.Drip.On && !s.inexact:
		r.Anchor.Low = min(s.proven, from.High)
	}
}

// onlyDripExplains reports whether the edge has grown as neither a reset nor a period would have it.
func (r *refill) onlyDripExplains(s *sighting, grown float64, h history) bool {
	from := r.Anchor
	beforeReset := s.back < from.Earliest
	if s.inexact {
		afterReset := s.waited && r.Latest.Due != 0 && s.left >= r.Latest.Due
		return grown > 0 && (beforeReset || from.Due == 0 && grown < s.size/2) || afterReset && s.remaining < s.size/4 && !r.Drip.Lumpy
	}
	if grown <= 0 {
		return false
	}
	// No window is shorter than a second, so three resets do not fit in one.
	if !beforeReset && s.high-from.Low >= s.size-from.Remaining && s.left.Sub(r.ResetsAt[0]) > time.Second {
		r.ResetsAt = [2]instant{r.ResetsAt[1], s.left}
		return false
	}
	return !r.periodExplains(s, h)
}

func (r *refill) periodExplains(s *sighting, h history) bool {
	soonest := r.Period.shortest(s) - r.margin()
	return r.Period.Length > 0 && !r.periodOverstates(s, h) && s.low <= r.Most+h.mostSentBy(s.back.Add(-soonest))+r.Uncounted
}

// periodOverstates reports whether less came back than had been spent a period ago.
func (r *refill) periodOverstates(s *sighting, h history) bool {
	returned := r.dueBack(s, h)
	return returned > 0 && !s.refused && !s.inexact && s.high < s.size+returned
}

// periodConfirmed reports whether all has come back that the period promised,
// and on time. A drip too brings the first of it on time, and all of it late.
func (r *refill) periodConfirmed(s *sighting, likely float64, h history) bool {
	returned := r.dueBack(s, h)
	overdue := h.sentBy(s.left.Add(-clock.Scale(r.Period.Length, 1.1) - 5*r.margin()))
	toldWhen := r.Latest.Back == r.RefusedAt // so the period did not time it
	return returned > overdue && !toldWhen && max(s.proven, likely) >= r.Most+max(returned, r.Most/2)
}

// dueBack returns what the period says had come back when s left.
func (r *refill) dueBack(s *sighting, h history) float64 {
	if r.Period.Length == 0 {
		return 0
	}
	return h.sentBy(s.left.Add(-r.Period.Length - r.margin()))
}
