package queue

import (
	"time"

	"example.com/pacer/internal/clock"
)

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
