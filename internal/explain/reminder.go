package explain

import (
	"sync"
	"time"
)

// The first reminder comes soon, for whoever watches a job begin. Then they
// thin out, so that an hour's wait takes under twenty.
const (
	firstGap   = time.Second
	secondGap  = 10 * time.Second
	longestGap = 5 * time.Minute
)

// A Reminder calls a function now and then while anybody waits. Only the time
// in which somebody does counts, so many short waits add up and a few do not.
// No timer runs while nobody waits. It is safe for concurrent use, and a nil one does nothing.
type Reminder struct {
	remind func()

	mu      sync.Mutex
	waiters int
	timer   *time.Timer
	since   time.Time     // when the timer was last started or stopped
	gap     time.Duration // that is now running
	left    time.Duration // of it, as of since
}

// NewReminder returns one that calls remind on a goroutine of its own.
func NewReminder(remind func()) *Reminder { return &Reminder{remind: remind} }

// Begin notes that a wait has begun. It must be followed by End.
func (r *Reminder) Begin() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters++; r.waiters > 1 {
		return
	}
	if time.Since(r.since) > longestGap { // this is another backlog
		r.gap, r.left = firstGap, firstGap
	}
	r.startLocked()
}

// End notes that a wait is over.
func (r *Reminder) End() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters--; r.waiters == 0 {
		r.timer.Stop()
		r.left, r.since = r.left-time.Since(r.since), time.Now()
	}
}

func (r *Reminder) startLocked() {
	r.since, r.timer = time.Now(), time.AfterFunc(r.left, func() {
		if r.due() {
			r.remind()
		}
	})
}

// due starts the next gap, unless the timer that fired had been overtaken.
func (r *Reminder) due() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters == 0 || time.Since(r.since) < r.left {
		return false
	}
	r.timer.Stop()
	r.gap = min(max(2*r.gap, secondGap), longestGap)
	r.left = r.gap
	r.startLocked()
	return true
}
