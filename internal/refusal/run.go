package refusal

import (
	"cmp"
	"time"

	"example.com/pacer/internal/clock"
)

// A run is what gets through between two spells.
type run struct {
	ordinal int           // 0 for one whose beginning is a guess, as no spell came just before it
	from    clock.Instant // when its first request left
	closed  clock.Instant // the last that the server was known to be refusing before that
	idle    time.Duration // with nothing to send
	count   int           // sent, and not refused

	// The rest is set when a spell ends it.
	lasted     time.Duration
	lastSecond int // of its count
	lumps      int // runs in a row, with this one, that were followed by a long spell
	matches    int // runs in a row before it that had much the same count

	overloaded bool          // it was of 5xx
	long       bool          // the spell
	early      bool          // it came below the measured rate
	fewest     int           // in flight beside its refusals
	wait       time.Duration // that they stated
	penalty    bool          // that is the same each time, so it is not when the limit has room again

	// These count the runs before for half, so that one short run cannot mislead.
	total float64
	took  time.Duration
}

const (
	// A run of leastLump is no drip of a bucket. One of leastWindow is unlikely to repeat by chance.
	leastLump   = 3
	leastWindow = 10
)

// end completes r, which s has ended. So many of its requests left after the spell.
func (r *run) end(s *spell, after int, past *run, log sendLog) {
	r.count, r.fewest = max(r.count-after, 0), s.fewest
	r.closed = cmp.Or(r.closed, r.from)
	r.lasted, r.long, r.overloaded = s.first.left.Sub(r.from), s.long(), s.overloaded
	r.lastSecond = log.between(s.first.left.Add(-time.Second), s.last.left)
	if r.ordinal == 0 && s.first.left.Sub(r.from) < time.Second { // the log began too late
		r.lastSecond = r.count
	}
	if s.long() && r.count >= leastLump {
		r.lumps = past.lumps + 1
	}
	if r.ordinal > 0 && alike(r.count, past.count) {
		r.matches = past.matches + 1
	}
	r.total, r.took = float64(r.count), s.closed.Sub(r.closed)-r.idle
	if r.wait, r.penalty = s.wait, s.wait == past.wait && s.wait > time.Second && s.first.left.Sub(r.from) > s.wait; r.penalty {
		r.took = s.first.left.Sub(r.from) - r.idle
	}
	if past.ordinal > 0 {
		r.total, r.took = r.total+past.total/2, r.took+past.took/2
	}
}

// stutters reports whether r is only the tail of the run before: near the end of a window, a few get through between refusals.
func (r *run) stutters(s *spell, after int, past *run) bool {
	return s.long() && !past.long && 4*(r.count-after) < past.count && 4*s.first.left.Sub(r.from) < past.lasted
}

// expectedNext returns how many should get through after the long spell s, or 0 for no end.
// A first spell of 5xx is most likely an outage, and after a long run a window would cost little more.
func (r *run) expectedNext(s *spell) int {
	if s.overloaded && r.lumps == 1 && r.count > 10*s.refusals {
		return 0
	}
	return r.count
}

// resume joins r to the run before.
func (r *run) resume(before *run) {
	r.ordinal, r.from, r.closed = before.ordinal, before.from, before.closed
	r.count, r.idle = r.count+before.count, r.idle+before.idle
}

func alike(a, b int) bool { return max(a-b, b-a) <= a/50 }

func (r *run) perSecond() float64 { return max(r.total, 1) / max(r.took, time.Millisecond).Seconds() }
