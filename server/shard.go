package server

import (
	"math"
	"sync"
	"time"
)

const second = int64(time.Second / time.Microsecond)

// A shard is one lock's part of a MemoryStore. Apart from lock, its methods need
// mu held.
type shard struct {
	mu     sync.Mutex
	latest int64 // the latest time that any holder of mu has read
	table

	store *MemoryStore
	// evictions is how many newcomers may yet evict a counter, before the shard
	// looks again for ones that have expired.
	evictions int
	_         [56]byte // fills two cache lines
}

// lock takes mu and returns the time to decide at. The clock is read outside
// the lock, so now may be just before what the last holder saw.
func (s *shard) lock(now int64) int64 {
	s.mu.Lock()
	s.latest = max(s.latest, now)
	return s.latest
}

// take decides on a single charge, and pays it if it is admitted.
func (s *shard) take(id counterID, q *quota, cost, now int64, v *Verdict) {
	c := s.find(id)
	if next := s.decide(c, id, q, cost, now, v); v.Outcome == Admitted && cost > 0 {
		if c == nil || c.hasExtra || q.algorithm == SlidingLog { // pay, without its calls for the usual case
			c = s.prepare(c, id, q, cost, now, next, v)
		}
		c.set(q, next, now, v)
	}
}

// decide answers a cost against c, which is what find returned, without paying.
func (s *shard) decide(c *counter, id counterID, q *quota, cost, now int64, v *Verdict) state {
	var a account
	s.read(c, &a)
	next := q.step(&a, cost, now, v)
	switch {
	case c == nil && cost > 0 && v.Outcome == Admitted:
		if wait := s.waitForRoom(id, now); wait > 0 {
			*v = Verdict{Outcome: Refused, Reset: duration(wait), RetryAfter: duration(wait)}
		}
	case c != nil && v.Outcome == Refused:
		c.protect(now + v.RetryAfter.Microseconds())
		c.full = now + v.Reset.Microseconds() // later than it was, if the limit was lowered
	}
	return next
}

// pay records a cost that decide admitted.
func (s *shard) pay(c *counter, id counterID, q *quota, cost, now int64, next state, v *Verdict) {
	if cost > 0 {
		s.prepare(c, id, q, cost, now, next, v).set(q, next, now, v)
	}
}

// prepare does those parts of a payment that most do not need: it adds the counter
// if that is new, and keeps its log and debt.
func (s *shard) prepare(c *counter, id counterID, q *quota, cost, now int64, next state, v *Verdict) *counter {
	if c == nil {
		c = s.admit(id, now, now+v.Reset.Microseconds())
	}
	if c.hasExtra || q.algorithm == SlidingLog {
		var a account
		s.read(c, &a)
		q.pay(&a, next, cost, now)
		s.setExtra(c, a.extra)
	}
	return c
}

// adjust changes a counter after the fact, and describes it. It reports false if
// the counter is new and there is no room for it.
func (s *shard) adjust(id counterID, q *quota, how Adjustment, cost, now int64, v *Verdict) bool {
	var a account
	c := s.find(id)
	s.read(c, &a)
	q.adjust(&a, how, cost, now)
	q.step(&a, 0, now, v)
	full := now + v.Reset.Microseconds()
	switch {
	case c != nil:
		s.store.sweeper.sweepBy(full, now)
	case v.Reset == 0:
		return true
	case s.waitForRoom(id, now) > 0:
		return false
	default:
		c = s.admit(id, now, full)
	}

	c.set(q, a.state, now, v)
	c.refused = 0
	s.setExtra(c, a.extra)
	var next Verdict
	if q.step(&a, 1, now, &next); next.Outcome == Refused {
		c.protect(now + next.RetryAfter.Microseconds())
	}
	return true
}

// waitForRoom tells how long it is until a new counter can come in without
// evicting a protected one. It may move counters.
func (s *shard) waitForRoom(id counterID, now int64) int64 {
	if s.hasRoom(now) {
		return 0
	}
	wait := int64(math.MaxInt64)
	for _, c := range s.neighbours(id) {
		if wait = min(wait, c.protectedUntil()-now); wait <= 0 {
			break
		}
	}
	return wait
}

// admit adds a counter whose credit will all be back at full.
func (s *shard) admit(id counterID, now, full int64) *counter {
	if s.hasRoom(now) {
		s.store.held.Add(1)
	} else {
		s.remove(s.leastNeeded(id, now))
		s.evictions--
	}
	s.store.sweeper.sweepBy(full, now)
	return s.insert(id)
}

// hasRoom makes room for a counter, if that takes no eviction.
func (s *shard) hasRoom(now int64) bool {
	if s.crowded() && s.evictions == 0 {
		s.sweep(now)
	}
	return !s.crowded()
}

// sweep drops the counters that have expired, and fits the table to the rest. It
// returns when the next one expires.
func (s *shard) sweep(now int64) (next int64) {
	before, bound := s.size, &s.store.bound
	next = s.removeExpired(now)
	s.store.held.Add(int64(s.size - before))
	s.fit(bound.places)

	s.evictions = 0
	if s.size > bound.perShard {
		s.evictions = bound.spare
		s.store.passed.Store(true)
	}
	return next
}

// leastNeeded picks the place of a neighbour that has expired, or else of the
// unprotected one with the most credit.
func (s *shard) leastNeeded(id counterID, now int64) (place int) {
	most := math.MinInt
	for i, c := range s.neighbours(id) {
		credit := int(c.credit)
		switch {
		case c.full <= now:
			return i
		case c.protectedUntil() > now:
			credit = -1
		}
		if credit > most {
			place, most = i, credit
		}
	}
	return place
}

// set stores a state, and what its verdict says of when it may be forgotten.
func (c *counter) set(q *quota, s state, now int64, v *Verdict) {
	c.state, c.full, c.credit = s, now+v.Reset.Microseconds(), q.share(v.Remaining)
}

// protect keeps a counter from eviction while it is being refused.
func (c *counter) protect(until int64) {
	c.refused = max(c.refused, uint32(min(until/second+1, math.MaxUint32)))
}

func (c *counter) protectedUntil() int64 {
	if c.id&globalID != 0 {
		return c.full
	}
	return min(c.full, int64(c.refused)*second)
}
