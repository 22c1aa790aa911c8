package pacer

import (
	"time"

	"example.com/pacer/internal/queue"
)

// advance lets through every waiter that can leave.
func (s *scope) advance() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advanceLocked()
}

func (s *scope) advanceLocked() {
	if s.queue.Len() > 0 && s.sharedLocked() {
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
	for _, d := range s.queue.Dispatch(now) {
		w := d.Call
		w.held.Cause = d.Hold.Cause
		if d.Verdict != queue.Taken {
			w.verdict = turnedAway(d.Verdict, d.Hold, now)
		}
		decided = append(decided, w)
	}
	if !s.queue.Awaits(queue.Slot) {
		s.t.slots.withdraw(s)
	}
	return decided
}

// releaseLocked wakes the decided, and sets the timer for the rest.
func (s *scope) releaseLocked(decided []*waiter, now instant) {
	for _, w := range decided {
		s.t.queued.Add(-1)
		w.pending = false
		switch {
		case w.verdict != nil:
		case w.withdrawn:
			s.refundLocked(w)
		case s.queue.Overdue(&w.Waiter, now): // a fleet's store was slow
			s.refundLocked(w)
			w.verdict = turnedAway(queue.TooLate, hold{Cause: w.held.Cause}, now)
		default:
			w.left = now
		}
		close(w.decided) // from here on, w may belong to another call
	}

	next := s.queue.DueAt(now)
	if s.member != nil {
		next = min(next, s.member.pollAtLocked(now))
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
