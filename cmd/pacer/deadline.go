package main

import (
	"sync"
	"time"
)

// deadlineCheck is how often a connection looks at its deadlines. It is below
// all our timeouts, so that each is seen before it is due.
const deadlineCheck = headerTimeout / 2

// A lazyDeadline reaches its connection only when it is near. A request sets
// several that nearly never pass, and their timers took a twentieth of its time.
type lazyDeadline struct {
	apply func(time.Time) error

	mu      sync.Mutex
	at      time.Time // zero if there is none
	applied bool
}

func (d *lazyDeadline) set(at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.at = at
	return d.syncLocked()
}

// check must be called every deadlineCheck.
func (d *lazyDeadline) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	_ = d.syncLocked() // on a closed connection, reads and writes fail too
}

func (d *lazyDeadline) syncLocked() error {
	switch near := !d.at.IsZero() && time.Until(d.at) <= deadlineCheck; {
	case near:
		d.applied = true
		return d.apply(d.at)
	case d.applied:
		d.applied = false
		return d.apply(time.Time{})
	}
	return nil
}
