package queue

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A Gate is what calls of type C wait for. It knows the limits, and nothing of
// order or deadlines. Its methods must not use the [Queue].
type Gate[C any] interface {
	// Lane returns a number that is equal for calls that need the same quotas.
	Lane(C) uint64

	// Layout changes whenever a call may have come to belong in another lane.
	Layout() int

	// Try takes a call out of the queue's hands and reports true, or returns what holds it up.
	Try(C, Turn) (Hold, bool)

	// Timetable returns an empty timetable for the lane of a call.
	Timetable(C, clock.Instant) Timetable[C]
}

// A Timetable tells how soon each of a line of calls can leave. It may err on
// the early side only, for a call is turned away on its word.
type Timetable[C any] interface {
	// Soonest returns the earliest that a call can leave after all that are booked.
	Soonest(C) clock.Instant

	// Book counts a call among those ahead of the next.
	Book(C)
}

// A Turn is one call's chance to leave.
type Turn struct {
	Now     clock.Instant
	Place   Place  // by priority and arrival, so that it compares with those of other queues
	Ahead   []Hold // of the calls in other lanes whose turn came first, or of the first few if there are many
	Lost    int    // calls that were too late, or hung up, since one last left
	Starved bool   // calls have been lost, one after another, for a while
	Waited  bool
	Backlog bool // others wait behind it
	Hurried bool // it cannot wait for the sake of learning
}

// A Hold is why a call may not leave yet.
type Hold struct {
	Until clock.Instant // or Never, if only other calls can end it
	Kind  Kind

	// The queue only passes these on.
	Cause string
	Quota int
}

// A Kind tells what a hold's end depends on.
type Kind uint8

// The kinds of [Hold].
const (
	Open    Kind = iota // an answer may end it sooner, and so may hurry
	Firm                // nothing can end it sooner
	Contact             // it lasts until the server's first answer, which a call can do without
	Slot                // it lasts until a call ends, in this queue or another
)

// Remaining returns how long h has yet to last, or 0 if only other calls can end it.
func (h Hold) Remaining(now clock.Instant) time.Duration {
	if h.Until == clock.Never {
		return 0
	}
	return max(h.Until.Sub(now), 0)
}

// A Decision is how a call's wait has ended.
type Decision[C any] struct {
	Call    C
	Verdict Verdict
	Hold    Hold // the last on its lane. For a call that is too late, Until counts those ahead, and is Never unless it is sure.
}

// A Verdict is why a call has left the queue.
type Verdict uint8

// The verdicts of a [Decision].
const (
	undecided  Verdict = iota
	Taken              // the gate has it
	CannotWait         // it would not wait at all, or not for so long
	TooLate            // its deadline would leave no time for the answer
	NoRoom             // it found the queue full
)
