package pacer

import "example.com/pacer/internal/queue"

// A waiter is a call as its scope sees it. From request until it is decided or
// withdrawn, the scope's lock guards it. Its times are on the local clock.
type waiter struct {
	demand
	queue.Waiter[*waiter]

	held hold // what held it when it was queued; the cause is updated when it is decided

	// In a fleet, a waiter that has left the queue is pending until the store
	// has accepted the decision, and its caller may withdraw meanwhile.
	pending, withdrawn bool

	decided chan struct{} // closed when the fields below are final
	verdict error         // nil if it was charged
	ticket  ticket
	left    instant // when it was let go
}

// noteHold records what holds w, if its first dispatch has left it in the queue.
func (w *waiter) noteHold() {
	if w.Queued() {
		w.MarkWaited()
		w.held = w.Hold()
	}
}
