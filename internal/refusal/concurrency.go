package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
)

// concurrency is a cap on the requests in flight. Now and then it tries a
// higher one, and while that is not refused it grows by doubling steps. At twice its first size it is gone.
type concurrency struct {
	first      int // the cap that it began with
	safe, step int // safe+step are allowed in flight
	sent, term int // since the last change, and until the next
	changed    clock.Instant
	misses     int // refusals in a row that no try of a higher cap has caused
}

const (
	// Tries come after firstTerm requests, then more rarely, to one in longestTerm or one in termTime.
	firstTerm   = 8
	longestTerm = 100
	termTime    = time.Minute

	maxMisses = 3
)

func newConcurrency(n int, now clock.Instant) *concurrency {
	return &concurrency{first: n, safe: n, term: firstTerm, changed: now}
}

func (c *concurrency) readyAt(inFlight int) clock.Instant {
	if inFlight < c.safe+c.step {
		return 0
	}
	return c.changed.Add(termTime)
}

func (c *concurrency) send(now clock.Instant) {
	if c.sent++; c.sent >= max(c.term, c.safe) || now.Sub(c.changed) >= termTime {
		c.safe, c.step = c.safe+c.step, max(2*c.step, 1)
		c.sent, c.term, c.changed = 0, firstTerm, now
	}
}

// explains reports whether r was refused for having too many beside it, and then lowers the cap.
func (c *concurrency) explains(r refusal) bool {
	if r.left < c.changed && c.step == 0 { // it left before the cap came down
		return true
	}
	lower := min(max(r.beside, c.first-1), c.safe+c.step-1)
	if c.misses++; c.step > 0 {
		c.misses = 0
	}
	if 4*min(r.beside, lower) < 3*c.first || c.misses > maxMisses {
		return false
	}
	c.safe, c.step = lower, 0
	c.sent, c.term, c.changed = 0, longestTerm, r.Back
	return true
}

func (c *concurrency) faded(now clock.Instant) bool {
	return c.safe > 2*c.first+1 || now.Sub(c.changed) > memory
}

func (c *concurrency) soonest(float64, clock.Instant) clock.Instant { return 0 }
func (c *concurrency) ruling(clock.Instant) Ruling                  { return Ruling{Kind: Concurrency, Count: c.safe} }
func (c *concurrency) expects(refusal) expectation                  { return possible }
