package pacer

import (
	"slices"
	"time"
)

// advance lets through every waiter that can leave.
func (s *scope) advance() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advanceLocked()
}

func (s *scope) advanceLocked() {
	if s.queue.len > 0 && s.sharedLocked() {
		s.member.wakeLocked()
	} else {
		s.serveLocked()
	}
}

// serveLocked advances a scope that need not ask a fleet.
func (s *scope) serveLocked() {
	now := localNow()
	s.releaseLocked(s.dispatchLocked(now), now)
}

// dispatchLocked takes out of the queue, in order, the waiters that can leave
// and those that cannot wait. It wakes nobody, so a fleet can still undo it.
func (s *scope) dispatchLocked(now instant) (decided []*waiter) {
	remove := func(w *waiter) {
		w.held.cause = w.lane.hold.cause
		s.queue.remove(w)
		decided = append(decided, w)
	}
	objects := func(w *waiter, h hold) bool {
		w.verdict = w.objection(h, now, s.t.maxWait)
		return w.verdict != nil
	}

	var ahead []hold
	s.queue.open(&s.ledger, now)
	for w := s.queue.next(); w != nil; w = s.queue.next() {
		l := w.lane
		w.backlog = len(l.byTurn) > 1
		h, done := s.decideLocked(w, ahead, now)
		if !done {
			h = l.harden(h, now, s.t.maxWait)
		} else if w.verdict == nil {
			l.stallsAt = 0
		}
		if done || objects(w, h) {
			remove(w)
			continue
		}
		l.held, l.hold, ahead = true, h, append(ahead, h)
		// Those behind w will wait at least as long.
		for len(l.byUrgency) > 0 && objects(l.byUrgency.first(), h) {
			remove(l.byUrgency.first())
		}
	}
	if !slices.ContainsFunc(ahead, hold.forSlot) {
		s.t.slots.withdraw(s)
	}
	return decided
}

// decideLocked charges w if it can leave now, and fails it if it never can.
// Otherwise it returns what holds it up.
func (s *scope) decideLocked(w *waiter, ahead []hold, now instant) (h hold, decided bool) {
	if len(w.costs) > 0 {
		if quota, cost, found := s.ledger.tooLarge(&w.demand); found {
			w.verdict = tooLargeError(quota, cost)
			return hold{}, true
		}
	}

	w.hurried = w.noWait
	h = s.checkLocked(&w.demand, ahead, now)
	if h.until > now && h.cause == CauseQuota && !w.canWaitUntil(h.until, now, s.t.maxWait) {
		w.hurried = true // credit that is held back for a probe is better spent than missed
		h = s.checkLocked(&w.demand, ahead, now)
	}
	if h.until > now {
		return h, false
	}
	if slices.ContainsFunc(ahead, hold.forSlot) || !s.t.slots.take(s, w.place) {
		return hold{until: never, cause: CauseInFlight}, false
	}
	s.ledger.take(&w.demand, &w.ticket, &s.t.limits, now.Add(s.skew))
	w.left = now
	return hold{}, true
}

func (h hold) forSlot() bool { return h.cause == CauseInFlight }

// releaseLocked wakes the decided, and sets the timer for the rest.
func (s *scope) releaseLocked(decided []*waiter, now instant) {
	for _, w := range decided {
		s.t.queued.Add(-1)
		w.pending = false
		if w.withdrawn && w.verdict == nil {
			s.refundLocked(w)
		}
		close(w.decided) // from here on, w may belong to another call
	}

	next := never
	for _, l := range s.queue.lanes {
		if l.held {
			next = min(next, l.dueAt(), s.member.pollAt(l.hold, now), s.queue.nextSort(&s.ledger))
		}
	}
	s.setTimerLocked(next, now)
}

func (s *scope) setTimerLocked(at, now instant) {
	switch {
	case at == never:
		if s.timer != nil {
			s.timer.Stop()
			s.timer = nil
		}
	case s.timer == nil:
		s.timer = time.AfterFunc(at.Sub(now), s.advance)
	case at != s.timerAt || at <= now:
		s.timer.Reset(at.Sub(now))
	}
	s.timerAt = at
}
