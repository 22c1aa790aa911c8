package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// overtaking is the most by which a request is taken to be overtaken on its way.
const overtaking = 40 * time.Millisecond

// overtakenBy returns the latest that a request can have left which the server saw before this one.
func overtakenBy(left, back clock.Instant) clock.Instant {
	return left.Add(min(back.Sub(left), overtaking))
}

// A sending is a request's place among those of a blame, and when it left.
type sending struct {
	place int
	left  clock.Instant
}

// A refusal is one that has been charged to a blame.
type refusal struct {
	sending
	*Answer
	group    request.Group
	attempts int // before this one
	beside   int // requests that were in flight with it, and were not refused
}

// A spell lasts from a refusal until a later request is admitted. If there
// are too many refusals for noise, it blocks: one probe goes at a time, at
// growing intervals.
type spell struct {
	first, last sending
	core        request.Group // what they have in common
	refusals    int
	newcomers   int           // those of first attempts
	overloaded  bool          // the last was a 5xx
	fewest      int           // in flight beside a refusal
	wait        time.Duration // that the last one stated
	lapses      int           // stated waits that were followed by another refusal
	took        time.Duration // about the longest round trip of its latest refusals

	// The server was still refusing at closed, and said that it would not be at opens, or 0.
	closed, opens clock.Instant

	blocks  bool
	again   bool          // it is like the spell before
	heralds int           // the strays just before it blocked
	gap     time.Duration // the least between probes
	hope    clock.Instant // when it is expected to end, or 0
	probe   sending       // the first to leave since the last refusal came

	newcomer clock.Instant // when a first attempt last left

	witnesses int  // outsiders that were admitted meanwhile
	broken    bool // it is no limit's, so holding requests back would only keep their workers from other calls
}

const (
	firstProbe = 250 * time.Millisecond

	// longSpell is longer than any that a window of a second makes.
	longSpell = 1100 * time.Millisecond

	// The longest gaps between probes. The end of an outage must be noticed within
	// seconds, and sooner while it costs calls. A 429 says that it is no outage.
	losingGap = 2 * time.Second
	outageGap = 4 * time.Second
	quotaGap  = 10 * time.Second

	newcomerGap = 30 * time.Second
)

func (s *spell) begun() bool { return s.refusals > 0 }

func (s *spell) add(r refusal) {
	if scattered := !s.blocks && r.place-s.first.place > 2*s.refusals; scattered || !s.begun() {
		*s = spell{core: r.group, first: r.sending, last: r.sending, fewest: r.beside, witnesses: s.witnesses}
	}
	if r.left < s.first.left {
		s.first = r.sending
	}
	if r.left > s.last.left {
		s.last = r.sending
	}
	if s.probe.left <= r.left {
		s.probe = sending{}
	}
	s.refusals, s.core = s.refusals+1, s.core.Join(r.group)
	if r.attempts == 0 {
		s.newcomers++
	}
	s.overloaded, s.fewest, s.took = r.Verdict == Overloaded, min(s.fewest, r.beside), max(s.took-s.took/8, r.Back.Sub(r.left))
	s.closed = max(s.closed, r.left.Add(max(r.Wait-time.Second, 0))) // a stated wait is rounded up
	if s.opens != 0 && r.left >= s.opens {
		s.lapses++
	}
	if s.wait = r.Wait; r.Wait > 0 {
		s.opens = max(s.opens, r.Back.Add(r.Wait))
	}
}

// sent notes a request that leaves.
func (s *spell) sent(r sending, firstAttempt bool) {
	if firstAttempt {
		s.newcomer = r.left
	}
	if s.probe.left == 0 && s.endedBy(r) {
		s.probe = r
	}
}

// endedBy reports whether the admission of a request shows that the spell is over.
func (s *spell) endedBy(admitted sending) bool {
	return s.begun() && admitted.left > overtakenBy(s.last.left, s.last.left.Add(s.took))
}

// passesAt returns when the probe would have been refused, if at all. An admitted one may take far longer.
func (s *spell) passesAt() clock.Instant { return s.probe.left.Add(3*s.took + overtaking) }

func (s *spell) probePassed(now clock.Instant) bool { return s.probe.left != 0 && now >= s.passesAt() }

// opened returns the latest that the server can have opened again, if it admitted a request that left at the given time.
func (s *spell) opened(left clock.Instant) clock.Instant {
	if s.opens != 0 {
		return min(s.opens, left)
	}
	return left
}

// long reports whether the server is known, or expected, to have kept refusing.
func (s *spell) long() bool { return max(s.closed, s.hope).Sub(s.first.left) >= longSpell }

// nextProbe returns when to probe after a request that left at last. Windows have round
// lengths, so it prefers a round time after from, when the window may have begun.
func (s *spell) nextProbe(last, from clock.Instant, losing bool) clock.Instant {
	length := s.last.left.Sub(s.first.left)
	gap := min(length*3/5, max(quotaGap, length/4))
	switch {
	case s.probe.left != 0:
		return max(last.Add(s.gap), s.passesAt())
	case losing:
		return last.Add(max(min(length/8, losingGap), s.gap))
	case s.opens > s.last.left.Add(s.took): // the pause is the wait, unless that has failed: a server may count refusals too
		return last.Add(max(s.gap, min(gap, time.Duration(min(s.lapses, 4))*s.wait)))
	case s.hope > last:
		return s.hope
	case s.hope != 0:
		gap = min(gap, 2*last.Sub(s.hope))
	case s.again: // no outage, then, and the limit may count each probe
		gap = min(length, max(time.Minute, length/4))
	case s.overloaded:
		gap = min(gap, max(outageGap, length/8))
	}
	gap = max(gap, s.gap)
	if round := from.Add(roundAbove(last.Add(gap/3).Sub(from)) + 2*overtaking); round < last.Add(gap+gap/4) {
		return round
	}
	return last.Add(gap)
}

// nextNewcomer returns when a first attempt may probe, after a request that left at last. Those that were
// refused may be all that is wrong, so their retries must not take every probe, or put off the next.
func (s *spell) nextNewcomer(last clock.Instant) clock.Instant {
	since := max(s.newcomer, s.first.left)
	return max(since.Add(max(min(since.Sub(s.first.left), newcomerGap), time.Second, s.gap)), last.Add(firstProbe))
}
