package queue

import (
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// leaveBy returns the latest that w may leave after a wait, or Never.
func (q *Queue[C]) leaveBy(w *Waiter[C]) clock.Instant { return min(q.inTimeUntil(w), w.waitEnds()) }

// inTimeUntil returns the latest that w can leave and be answered by its deadline, or Never.
//
// Under overload every call leaves at its last moment, so each answer that is
// slower than usual would be lost. A cautious call allows for the
// slowest, with up to half the time that it could have waited. That costs no
// quota, since another call is there to take its turn.
func (q *Queue[C]) inTimeUntil(w *Waiter[C]) clock.Instant {
	if w.Deadline == clock.Never {
		return clock.Never
	}
	l, own := q.latencies.of(w.class())
	margin := l.usual()
	switch {
	case l.doubted || !own && margin >= w.allowed(): // only sending it can tell
		margin = min(margin, w.allowed()/2)
	case w.cautious:
		margin = max(margin, min(l.slowest(), (margin+w.allowed())/2))
	}
	return w.Deadline.Add(-margin)
}

// missedTurn reports whether w may no longer leave. One that has not waited always may.
func (q *Queue[C]) missedTurn(w *Waiter[C], now clock.Instant) bool {
	return w.waited && now > q.leaveBy(w)
}

// LongestWait returns the longest wait that w may begin now, which is below 0 if it may begin none.
func (q *Queue[C]) LongestWait(w *Waiter[C], now clock.Instant) time.Duration {
	if w.NoWait {
		return -1
	}
	return min(q.leaveBy(w).Sub(now), q.maxWait)
}

// urgency returns the time by which w must be decided, or Never.
func (q *Queue[C]) urgency(w *Waiter[C]) clock.Instant {
	if w.NoWait || w.Overflow {
		return 0
	}
	return q.leaveBy(w)
}

// mustHurry reports whether w should do without what h would have it learn.
func (q *Queue[C]) mustHurry(w *Waiter[C], h Hold, now clock.Instant) bool {
	if h.Kind == Contact && w.contactEnds() <= now {
		return true
	}
	return (h.Kind == Contact || h.Kind == Open) && h.Until.Sub(now) > q.LongestWait(w, now)
}

// objection returns why w cannot wait for h, if it cannot. A hold that is not
// firm may end in time, however long it looks.
func (q *Queue[C]) objection(w *Waiter[C], h Hold, now clock.Instant) Verdict {
	switch by := q.leaveBy(w); {
	case w.NoWait || h.Kind == Firm && h.Until.Sub(now) > q.maxWait:
		return CannotWait
	case by <= now || h.Kind == Firm && by < h.Until:
		return TooLate
	case w.Overflow:
		return NoRoom
	}
	return undecided
}

// turnAway takes out of a held lane those who cannot wait for its hold, and
// now and then those who cannot wait for the calls ahead of them.
func (q *Queue[C]) turnAway(l *lane[C], now clock.Instant) {
	for l.byUrgency.Len() > 0 {
		w := l.byUrgency.First()
		if verdict := q.objection(w, l.hold, now); verdict != undecided {
			q.decide(w, verdict, l.hold, now)
		} else if by := q.urgency(w); by != w.urgency.time() { // answers have become quicker or slower
			l.byUrgency.Join(&w.urgency, w, at(by))
		} else {
			break
		}
	}

	// While callers hang up, there is no telling how many of those ahead will stay.
	l.review.owed = l.byUrgency.Len() > 0 && !q.order.newestFirst
	if l.review.begin(l.byTurn.Len(), now) {
		q.review(l, now)
	}
}

// review walks along a lane with its timetable.
func (q *Queue[C]) review(l *lane[C], now clock.Instant) {
	waiters := l.byTurn.appendHolders(make([]*Waiter[C], 0, l.byTurn.Len()))
	slices.SortFunc(waiters, func(a, b *Waiter[C]) int { return a.turn.place.compare(b.turn.place) })
	timetable, booked, looping := q.gate.Timetable(waiters[0].Call, now), 1, q.loop.running()
	timetable.Book(waiters[0].Call) // the hold itself is the best word on the first
	for _, w := range waiters[1:] {
		w.cautious = w.cautious || !looping && q.overload.overtook(w.Began, w.allowed(), now)
		by, soonest := q.leaveBy(w), now
		if by != clock.Never {
			soonest = max(timetable.Soonest(w.Call), now+1) // the lane is held
			if by != w.urgency.time() {
				l.byUrgency.Join(&w.urgency, w, at(by))
			}
		}
		switch {
		case soonest <= by:
			timetable.Book(w.Call)
			booked++
		case w.spared && q.loop.running(): // it stays, but takes no turn
		case !w.spared && q.loop.spares(w.heel, soonest.Sub(now)/time.Duration(booked)):
			w.spared, w.cautious = true, false
		default:
			q.decide(w, TooLate, Hold{Until: soonest, Kind: Firm, Cause: l.hold.Cause}, now)
		}
	}
	l.review.owed = looping && !q.loop.running() // for those that were spared
}
