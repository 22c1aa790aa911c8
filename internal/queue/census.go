package queue

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"
)

// A Census is what waits in one lane.
type Census[C any] struct {
	Hold    Hold
	Samples []Sample[C] // at least one
}

// Len returns about how many wait, and exactly if no priority was left out.
func (c Census[C]) Len() (n int) {
	for _, s := range c.Samples {
		n += s.Stands
	}
	return n
}

// A Sample is a waiter that stands for so many like it.
type Sample[C any] struct {
	Call   C
	Stands int
}

// exactSamples of a lane each stand for themselves, and the rest ever more
// sparsely for others. So a lane of a million takes some 2,500.
const exactSamples = 256

// Census describes each lane.
func (q *Queue[C]) Census() []Census[C] { return q.census(math.MinInt) }

// CensusAhead describes those who would go before a new call of the given priority.
func (q *Queue[C]) CensusAhead(priority int) []Census[C] {
	if q.order.newestFirst && priority < math.MaxInt {
		priority++
	}
	return q.census(priority)
}

func (q *Queue[C]) census(leastPriority int) (all []Census[C]) {
	for _, l := range slices.SortedFunc(maps.Values(q.lanes.byKey), func(a, b *lane[C]) int { return cmp.Compare(a.key, b.key) }) {
		var samples []Sample[C]
		for i, line := 0, l.byTurn.spots; i < len(line); { // a heap has its highest priorities near its start
			stands := min(1+i/exactSamples, len(line)-i)
			if w := line[i].holder; w.Priority >= leastPriority {
				samples = append(samples, Sample[C]{w.Call, stands})
			}
			i += stands
		}
		if samples != nil {
			all = append(all, Census[C]{l.hold, samples})
		}
	}
	return all
}

// Latency returns how long answers have been taking, or 0 if there has been none.
func (q *Queue[C]) Latency() time.Duration { return q.latencies.all.mean }
