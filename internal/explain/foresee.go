package explain

import (
	"math"
	"time"

	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/request"
)

// Never is the time that a limit gives if there is no telling.
const Never = time.Duration(math.MaxInt64)

// A Limit is something that lines of calls wait for.
type Limit struct {
	Source Source
	Group  request.Group
	Rate   float64 // in a second, or 0 if there is no telling

	// A published quota's owner knows these better.
	Count      int
	Period     time.Duration
	Concurrent bool          // Count may be in flight
	Lasts      time.Duration // what is left of a pause
	Refusals   int

	// Waiting and Empty are set by [Outlook.Foresee]: the calls that this limit holds
	// back longer than any other does, and when the last of them will have left.
	Waiting int
	Empty   time.Duration

	clears func(cost float64) time.Duration // until so much more cost has left, or Never
	loads  []load
	takes  time.Duration // for all of them
}

// A Line is calls that wait for the same limits.
type Line struct {
	Calls int
	Hold  queue.Hold // of the first

	// Empty is set by [Outlook.Foresee]: when the last will have left.
	Empty time.Duration

	blind   bool // what holds it has yet to be measured
	limits  []*Limit
	slowest *Limit
}

type load struct {
	line *Line
	cost float64
}

// Needs notes that the calls of l together take so much from a limit.
func (l *Line) Needs(limit *Limit, cost float64) {
	l.limits, limit.loads = append(l.limits, limit), append(limit.loads, load{l, cost})
}

// rounds bring a limit within a few percent of its time, unless the lines that
// trickle through it take most of its rate.
const rounds = 6

// foresee works out when each line will have left.
//
// A line goes at the pace of its slowest limit, and only trickles through its
// others. Say that 1,000 searches go at 1 a second, and share a limit of 10 a
// second with 90 reads. The reads then take 10 s, not 109.
func foresee(lines []*Line) {
	var limits []*Limit
	for _, line := range lines {
		for _, limit := range line.limits {
			if limit.loads[0].line == line {
				limit.takes, limits = limit.clears(limit.costBy(Never)), append(limits, limit)
			}
		}
	}
	for range rounds {
		for _, line := range lines {
			line.findSlowest()
		}
		for _, limit := range limits {
			limit.takes = limit.clears(limit.costBy(limit.takes))
		}
	}
	for _, line := range lines {
		if line.findSlowest(); line.slowest != nil {
			line.slowest.Waiting += line.Calls
			line.slowest.Empty = line.Empty
		}
	}
}

func (l *Line) findSlowest() {
	for _, limit := range l.limits {
		if l.slowest == nil || limit.takes > l.slowest.takes {
			l.slowest = limit
		}
		l.Empty = l.slowest.takes
	}
}

// costBy returns how much the lines will have asked of l by the given time.
func (l *Limit) costBy(t time.Duration) (cost float64) {
	for _, load := range l.loads {
		if load.line.Empty > t && load.line.slowest != l {
			load.cost *= float64(t) / float64(load.line.Empty)
		}
		cost += load.cost
	}
	return cost
}
