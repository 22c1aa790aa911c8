package refusal

import (
	"slices"

	"example.com/pacer/internal/clock"
)

// A sendLog holds when the latest requests left that were not refused, oldest first.
type sendLog []clock.Instant

// maxLog bounds a log, at 128 KiB. A larger window is paced as a rate.
const maxLog = 8192

// add notes a request. The log keeps at least the latest keep, and some more for those that will be taken back.
func (l *sendLog) add(left clock.Instant, keep int) {
	if keep = min(keep, maxLog) + 64; len(*l) >= 2*keep {
		*l = slices.Delete(*l, 0, len(*l)-keep)
	}
	*l = append(*l, left)
}

// takeBack removes a request that was refused.
func (l *sendLog) takeBack(left clock.Instant) {
	if i, found := slices.BinarySearch(*l, left); found {
		*l = slices.Delete(*l, i, i+1)
	}
}

// ago returns when the nth latest request left, or 0 if there were fewer.
func (l sendLog) ago(n int) clock.Instant {
	if n < 1 || n > len(l) {
		return 0
	}
	return l[len(l)-n]
}

// before is ago, among the requests that left before t.
func (l sendLog) before(t clock.Instant, n int) clock.Instant {
	i, _ := slices.BinarySearch(l, t)
	return l[:i].ago(n)
}

// sustained returns the highest rate at which requests got through from some time
// on until end, not counting the burst that the server may have had in hand.
func (l sendLog) sustained(from, end clock.Instant, burst float64) (perSecond float64) {
	first, _ := slices.BinarySearch(l, from)
	last, _ := slices.BinarySearch(l, end)
	for i := first; i < last; i++ {
		perSecond = max(perSecond, (float64(last-i)-burst)/end.Sub(l[i]).Seconds())
	}
	return perSecond
}

func (l sendLog) between(from, to clock.Instant) int {
	first, _ := slices.BinarySearch(l, from)
	last, _ := slices.BinarySearch(l, to)
	return last - first
}
