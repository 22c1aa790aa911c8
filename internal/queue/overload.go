package queue

import (
	"time"

	"example.com/pacer/internal/clock"
)

// overloadMemory is how long lost calls are taken as a sign of more demand than
// quota. It spans the usual window.
const overloadMemory = time.Minute

// An overload remembers that calls have been too late.
type overload struct {
	until     clock.Instant
	allowed   time.Duration // about the longest time that they had
	late      int
	arrivedAt clock.Instant // of the latest call
}

// steadyLate late calls, with more arriving, are no single burst. By then a [loop] is known too.
const steadyLate = 2 * loopRun

// note remembers a call that was too late, although it had so much time.
func (o *overload) note(allowed time.Duration, now clock.Instant) {
	if o.threatens(2*allowed, now) { // a far hastier call says nothing about the others
		return
	}
	if !o.threatens(allowed, now) {
		o.late = 0
	}
	o.until, o.allowed, o.late = now.Add(overloadMemory), allowed, o.late+1
}

// overtook reports whether an overload has set in since a call began.
func (o *overload) overtook(began clock.Instant, allowed time.Duration, now clock.Instant) bool {
	return o.late >= steadyLate && o.threatens(allowed, now) && o.arrivedAt.Sub(began) > allowed/4
}

// threatens reports whether calls with about so much time are being lost.
func (o *overload) threatens(allowed time.Duration, now clock.Instant) bool {
	return now < o.until && allowed < o.allowed+o.allowed/2
}

// A loop tells a pool of workers from a service. A worker makes its next call
// as soon as one ends. If all that are bound to be late were turned away at
// once, one worker too many would run through the whole job, failing it.
type loop struct {
	endedAt clock.Instant
	ended   int // calls that have just ended, and that no new one has followed yet
	run     int // late calls in a row that came on the heels of another's end
}

const (
	// A call is on the heels of another if it comes within longestHeel, and
	// within a heelPart of the time between two turns. Few of a service's do.
	longestHeel = 100 * time.Millisecond
	heelPart    = 10

	// loopRun such calls in a row are no chance.
	loopRun = 10
)

func (l *loop) callEnded(now clock.Instant) {
	if now.Sub(l.endedAt) > longestHeel {
		l.ended = 0
	}
	l.endedAt = now
	l.ended++
}

// callBegan returns how soon it follows the end of another.
func (l *loop) callBegan(now clock.Instant) (heel time.Duration) {
	if l.ended == 0 {
		return clock.Never.Sub(0)
	}
	l.ended--
	return now.Sub(l.endedAt)
}

// spares reports whether a call that is bound to be late should wait all the same.
func (l *loop) spares(heel, betweenTurns time.Duration) bool {
	if heel > min(longestHeel, betweenTurns/heelPart) {
		l.run = 0
		return false
	}
	l.run = min(l.run+1, loopRun)
	return l.running()
}

func (l *loop) running() bool { return l.run == loopRun }
