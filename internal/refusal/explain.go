package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
)

// endSpell closes the spell and the run before it, now that opener has been admitted.
func (q *inquiry) endSpell(opener sending) {
	s, futile := q.spell, q.endsFutileSpell(opener)
	q.spell, s.closed, s.hope = spell{}, min(s.closed, opener.left), min(s.hope, opener.left)
	if s.broken || futile || !s.blocks && !s.long() {
		return // it says nothing of a limit
	}
	after := q.sent - opener.place + 1
	if q.run.stutters(&s, after, &q.past) {
		q.run.resume(&q.past)
		q.past = q.older
	}
	q.run.end(&s, after, &q.past, q.log)
	if s.long() || 2*s.heralds >= q.run.count {
		q.noise.pardon(s.heralds)
	}
	if q.run.ordinal == 0 {
		q.burst, q.firstSpell = float64(q.run.count), s.closed.Sub(s.first.left)
	}
	if w, ok := q.limit.(reviser); !ok || !w.revise(&s, opener, &q.run) {
		q.explain(&s, opener.left)
	}
	if s.blocks {
		q.decided = opener.left
	}
	q.older, q.past, q.run = q.past, q.run, run{ordinal: q.run.ordinal + 1, from: opener.left, closed: s.closed, count: after}
}

// explain sets the simplest limit that accounts for a spell, and the run that it ended.
func (q *inquiry) explain(s *spell, opened clock.Instant) {
	if _, capped := q.limit.(*concurrency); capped && s.blocks {
		q.ruledOut.concurrency = true
	}
	passed := q.passed
	q.passed = nil
	switch {
	case passed != nil && passed.resume(&q.run, opened):
		q.limit, q.proof = passed, enoughProof
	case q.fitsConcurrency(s):
		q.limit = newConcurrency(s.fewest, opened)
	case q.fitsWindow(s):
		q.limit, q.proof = newWindow(min(q.run.count, q.past.count), &q.run, s, &q.log, q.since, opened), enoughProof
	case !s.blocks && q.limit == nil && s.opens != 0: // those who have waited do not all leave at once
		q.limit = newRamp(0, s, opened)
	case !s.blocks:
	case q.fitsSecond(s):
		q.limit, q.proof, q.ruledOut.second = newSecond(min(q.run.lastSecond, q.past.lastSecond), &q.log, opened), enoughProof, true
	case q.run.lumps > 0 && !q.run.penalty:
		q.explainLong(s, opened)
	case q.measured():
		q.cut(s, opened)
	default: // it begins a measurement
		q.limit, q.since, q.run.ordinal = newRamp(0, s, opened), s.first.left, 0
	}
}

// fitsConcurrency reports whether two spells in a row came with about as many in flight.
// An even pace keeps a steady number in flight too, so this is tried only once, and early.
func (q *inquiry) fitsConcurrency(s *spell) bool {
	least, most := min(s.fewest, q.past.fewest), max(s.fewest, q.past.fewest)
	steady := 4*least >= 3*most || most-least == 1
	noChance := least > 1 || least == 1 && s.last.left.Sub(s.first.left) >= firstProbe
	briefWait := s.wait <= 2*time.Second
	return s.blocks && !q.proven() && !q.ruledOut.concurrency && briefWait && steady && noChance
}

// fitsWindow reports whether as many got through as the time before, and then none for a while.
func (q *inquiry) fitsWindow(s *spell) bool {
	r := &q.run
	return r.lumps > 0 && r.count <= min(maxLog, int(1.1*q.burst)+1) && (r.matches >= 2 || r.matches == 1 && s.blocks && r.count >= leastWindow)
}

// fitsSecond reports whether two spells in a row came after about as many in one second.
// Such a window could be paced as a rate, but where each spell states a wait, the tests of that would cost too much.
func (q *inquiry) fitsSecond(s *spell) bool {
	least, most := min(q.run.lastSecond, q.past.lastSecond), max(q.run.lastSecond, q.past.lastSecond)
	return !q.ruledOut.second && s.wait == time.Second && !s.long() && least >= leastSecond && most <= least+least/2 && float64(least) <= 1.1*q.burst
}

// measured reports whether the run began with a spell of the same limit, so that its rate is the server's.
func (q *inquiry) measured() bool {
	_, trying := q.limit.(*trial)
	return q.run.ordinal > 0 && !trying && (q.limit != nil || q.run.took <= 5*time.Second)
}

// explainLong is explain for a long spell after an unequal run: an outage, or a window that strangers or costs blur.
func (q *inquiry) explainLong(s *spell, opened clock.Instant) {
	paced, _ := q.limit.(*rate)
	q.run.early = paced != nil && !paced.beyond(s.first.left)
	early := q.surelyEarly(s)
	switch {
	case early && q.proven() || paced != nil && s.overloaded && !q.past.overloaded: // an outage, which says nothing of the limit
		paced.since = paced.since.Add(opened.Sub(s.first.left))
		if q.run = q.past; q.past.overloaded == s.overloaded { // unless it happens too often
			q.proof--
		}
	case early || q.ruledOut.longRate && 4*q.run.lasted > opened.Sub(s.first.left) || paced == nil && q.run.lumps <= 2:
		q.limit, q.ruledOut.longRate = newRamp(q.run.expectedNext(s), s, opened), q.ruledOut.longRate || early
	default:
		q.cut(s, opened)
	}
}

// surelyEarly reports whether s came below the measured rate, and not by bad luck.
func (q *inquiry) surelyEarly(s *spell) bool {
	return q.run.early && (s.overloaded || q.past.early || q.proven())
}

// cut sets the pace to what got through.
func (q *inquiry) cut(s *spell, now clock.Instant) {
	paced, _ := q.limit.(*rate)
	perSecond, size := q.measure(s, paced)
	perSecond = max(perSecond, 1/max(now.Sub(q.born), time.Second).Seconds()) // a run may be empty
	age := max(now.Sub(q.since), clock.Seconds(trustedWindows*size/perSecond))
	if paced != nil && q.proof > 1 { // one run may be unlucky
		perSecond = max(perSecond, paced.base/deepestCut)
	}
	if paced != nil && paced.confirmedBy(perSecond) { // so the next test can wait
		age = max(age, min(3*age, time.Minute))
	}
	next := newRate(perSecond, age, now.Sub(s.first.left), s.took, now)
	if paced != nil {
		next.lessons = paced.lessons
	}
	q.limit = next
	q.proof++
}
