package pacer

import "time"

// A waiter is a call as its scope sees it. From request until it is decided or
// withdrawn, the scope's lock guards it. Its times are on the local clock.
type waiter struct {
	demand
	place    place   // numbered by the arrival of the call, so that a retry keeps it
	deadline instant // or never
	noWait   bool
	overflow bool // it found the queue full

	lane          *lane // nil unless it is queued
	turn, urgency spot[*waiter]
	held          hold // what held it when it was queued; the cause is updated when it is decided

	// In a fleet, a waiter that has left its lane is pending until the store
	// has accepted the decision, and its caller may withdraw meanwhile.
	pending, withdrawn bool

	decided chan struct{} // closed when the fields below are final
	verdict error         // nil if it was charged
	ticket  ticket
	left    instant
}

// canWaitUntil reports whether a wait from now until then may be begun.
func (w *waiter) canWaitUntil(then, now instant, maxWait time.Duration) bool {
	return !w.noWait && then < w.deadline && then.Sub(now) <= maxWait
}

// objection returns why w cannot wait for h, or nil if it can. A hold that is
// not firm may end in time, however long it looks.
func (w *waiter) objection(h hold, now instant, maxWait time.Duration) error {
	switch {
	case w.noWait || h.firm && !w.canWaitUntil(h.until, now, maxWait):
		return &WaitError{Cause: h.cause, RetryAfter: h.remaining(now)}
	case w.overflow:
		return &WaitError{Cause: CauseQueueFull, RetryAfter: h.remaining(now)}
	}
	return nil
}

// patience returns the time by which w must leave: 0 if it cannot wait at all.
func (w *waiter) patience() instant {
	if w.noWait || w.overflow {
		return 0
	}
	return w.deadline
}

// noteHold records what holds w, if its first dispatch has left it in the queue.
func (w *waiter) noteHold() {
	if w.lane != nil {
		w.waited, w.held = true, w.lane.hold
	}
}

// remaining returns how long h has yet to last, or 0 if only other requests can end it.
func (h hold) remaining(now instant) time.Duration {
	if h.until == never {
		return 0
	}
	return max(h.until.Sub(now), 0)
}
