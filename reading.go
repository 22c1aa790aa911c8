package pacer

import (
	"time"

	"example.com/pacer/internal/dialect"
)

// Units that are not priced like requests.
const (
	unitRequests   = "requests"
	unitTokens     = "tokens"
	unitBytes      = "content-bytes"
	unitConcurrent = "concurrent-requests"
)

// A reading is what one answer says of one quota, put on our clock.
type reading struct {
	left, back instant // when the request left, and when its answer came
	limit      float64 // or Unknown
	remaining  float64
	window     time.Duration
	reset      time.Duration // or Unknown
	absolute   bool          // the reset was a point in time

	earliest, due instant // bounds on the reset, or zeros

	refused bool
	culprit bool    // this quota is why it was refused
	retryAt instant // when a refusal says to come back, or 0
	pause   instant // that, with jitter

	luck float64 // drawn from [0, 1)
}

func newReading(q dialect.Quota, left, back instant) reading {
	r := reading{
		left: left, back: back,
		limit: float64(max(q.Limit, Unknown)), remaining: float64(q.Remaining),
		window: max(min(q.Window, longestSpan), 0), reset: max(min(q.Reset, longestSpan), Unknown),
		absolute: !q.ResetAt.IsZero(),
	}
	r.earliest, r.due = r.resetBetween()
	return r
}

// size returns the least that the quota holds when it is full.
func (r reading) size(weight float64) float64 {
	if r.limit == Unknown {
		return max(r.remaining+weight, 1)
	}
	return max(r.limit, r.remaining, 1)
}

// resetBetween returns the earliest and the latest that the reset can be, or
// zeros. Servers round a wait up to whole seconds. They round a point in time
// either way, and the Date that it is measured from down.
func (r reading) resetBetween() (earliest, latest instant) {
	switch {
	case r.reset == Unknown:
		return 0, 0
	case r.absolute:
		return r.left.Add(r.reset - 2*time.Second), r.back.Add(r.reset + time.Second)
	case r.reset == 0:
		return r.left, r.back.Add(time.Second)
	case r.reset%time.Second == 0:
		return r.left.Add(r.reset - time.Second), r.back.Add(r.reset)
	}
	return r.left.Add(r.reset), r.back.Add(r.reset)
}

// recedesFrom reports whether the reset has moved away from an earlier one that had yet to come.
func (r reading) recedesFrom(earliest, due instant) bool {
	return r.back < earliest && earliest <= due && due < r.earliest
}

// A sighting is a reading joined with the bucket's own totals.
type sighting struct {
	reading
	charge
	size      float64
	low, high float64 // bounds on the true edge when the request was counted
	proven    float64 // the bucket's edge, with this answer
	gained    float64 // how far this answer raised it
	inexact   bool    // the totals are sums of estimates
	strangers bool
}

// opened reports whether the request found the quota full.
func (s *sighting) opened() bool {
	used := s.weight
	if s.inexact {
		used = min(2*s.cost, s.size/4)
	}
	return !s.refused && s.remaining+used >= s.size
}

func (s *sighting) anchor() anchor {
	return anchor{s.left, s.back, s.remaining, min(s.proven, s.high), s.high, s.earliest, s.due}
}
