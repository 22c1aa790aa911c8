package queue

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// Answered learns from a call that the server admitted, and that left at the given time.
func (q *Queue[C]) Answered(w *Waiter[C], left, now clock.Instant) {
	q.latencies.add(w.class(), now.Sub(left), now)
	q.stays.stayed(now.Sub(w.Began))
	q.overload.answered()
	q.loop.callEnded(now)
}

// CutOff learns from a call whose caller gave up while it was in flight. Its
// answer would have taken longer still. Without this, a server that has slowed
// would have every call cut off, and none would bring the news.
func (q *Queue[C]) CutOff(w *Waiter[C], left, now clock.Instant) {
	if l, own := q.latencies.of(w.class()); now.Sub(left) > l.mean || !own && l.mean >= w.allowed() {
		q.latencies.add(w.class(), now.Sub(left), now)
	}
}

// A class is the calls whose answers are timed together. One route may serve
// quick calls and slow ones, and then their timeouts tell them apart.
type class struct {
	route   uint64
	timeout int // grows by one as the time allowed grows fourfold
}

func (w *Waiter[C]) class() class {
	return class{w.Route, bits.Len64(uint64(max(min(w.allowed(), time.Hour).Milliseconds(), 0))) / 2}
}

// A latency is how long answers take. It keeps a mean and a spread as TCP does
// (RFC 6298), but only slow answers widen the spread, and the first brings none:
// too wide a one turns away calls that have time enough.
type latency struct {
	answers      int // up to memory
	mean, spread time.Duration
	longest      time.Duration // of late: it sinks towards the mean
	doubted      bool          // see [latencies.missed]
}

const (
	// Each is about how many answers are remembered.
	memory        = 8
	longestMemory = 512

	// leastSlack allows for a goroutine that is woken late.
	leastSlack = 10 * time.Millisecond
)

func (l *latency) add(took time.Duration) {
	if l.answers == 0 || l.doubted {
		*l = latency{mean: took, longest: l.longest}
	}
	l.answers = min(l.answers+1, memory)
	over := took - l.mean
	l.mean += over / time.Duration(l.answers)
	l.spread += (2*max(over, 0) - l.spread) / memory
	l.longest = max(l.longest-(l.longest-l.mean)/longestMemory, took)
}

// usual is the time in which most answers come. It is never much more than any has taken.
func (l latency) usual() time.Duration {
	slack := max(l.mean/10, leastSlack)
	return min(l.mean+max(2*l.spread, slack), l.longest+slack)
}

// slowest is the time in which nearly all do.
func (l latency) slowest() time.Duration { return l.mean + 2*(l.longest-l.mean) }

// latencies keeps slow calls from being judged by quick ones, and the reverse.
type latencies struct {
	all     latency
	classes []classLatency
}

type classLatency struct {
	latency
	class  class
	heard  clock.Instant
	misses int // calls that were too late since then
}

const (
	// maxClasses bounds the memory. The one that has been silent longest makes room.
	maxClasses = 32

	// So many misses, in so long a silence, put a latency in doubt.
	doubtMisses  = 8
	doubtSilence = time.Minute
)

func (ls *latencies) find(c class) *classLatency {
	for i := range ls.classes {
		if ls.classes[i].class == c {
			return &ls.classes[i]
		}
	}
	return nil
}

// of returns the latency of c. If it has none of its own, that of its route stands in, or else that of all.
func (ls *latencies) of(c class) (l latency, own bool) {
	if found := ls.find(c); found != nil {
		return found.latency, true
	}
	for i := range ls.classes {
		if ls.classes[i].class.route == c.route {
			return ls.classes[i].latency, false
		}
	}
	return ls.all, false
}

// missed notes a call that was turned away. Calls that were slow once could
// otherwise be shut out for good, with no answer to show that they are quick again.
func (ls *latencies) missed(c class, now clock.Instant) {
	if l := ls.find(c); l != nil {
		l.misses++
		l.doubted = l.misses >= doubtMisses && now.Sub(l.heard) >= doubtSilence
	}
}

func (ls *latencies) add(c class, took time.Duration, now clock.Instant) {
	ls.all.add(took)
	l := ls.find(c)
	if l == nil {
		if len(ls.classes) == maxClasses {
			oldest := slices.MinFunc(ls.classes, func(a, b classLatency) int { return cmp.Compare(a.heard, b.heard) })
			ls.classes = slices.DeleteFunc(ls.classes, func(l classLatency) bool { return l.class == oldest.class })
		}
		ls.classes = append(ls.classes, classLatency{class: c})
		l = &ls.classes[len(ls.classes)-1]
	}
	l.add(took)
	l.heard, l.misses = now, 0
}
