package forecast

import (
	"math"
	"slices"
	"sort"
	"time"

	"example.com/pacer/internal/clock"
)

// A history remembers when weight was sent. It merges neighbours to stay
// small, which blurs its answers but never makes them wrong.
type history struct{ marks []mark }

// A mark says that between from and at, the running total rose to sent.
type mark struct {
	from, at instant
	sent     float64
}

const (
	// markGrain is finer than the jitter of any real network.
	markGrain = instant(10 * time.Millisecond)

	// maxMarks dates a spend to within a few percent of a busy window.
	maxMarks = 128
)

// record notes weight that left at the given time, which may be in the past.
func (h *history) record(at instant, weight float64) {
	if len(h.marks) == maxMarks {
		h.thin()
	}
	i := h.after(at)
	if before := h.before(i); before.at/markGrain == at/markGrain {
		i--
		h.marks[i].at = at
	} else if i == len(h.marks) || at < h.marks[i].from {
		h.marks = slices.Insert(h.marks, i, mark{at, at, before.sent})
	}
	for ; i < len(h.marks); i++ {
		h.marks[i].sent += weight
	}
}

// thin merges away a quarter of the marks, where they lie closest for
// their age: the recent past stays sharp, and so do the edges of bursts.
func (h *history) thin() {
	newest := h.last()
	for tolerance := 1.0 / 256; len(h.marks) > maxMarks*3/4; tolerance *= 2 {
		kept := h.marks[:1]
		for _, m := range h.marks[1:] {
			last := &kept[len(kept)-1]
			if float64(m.at-last.from) <= tolerance*float64(newest-last.from) {
				last.at, last.sent = m.at, m.sent
			} else {
				kept = append(kept, m)
			}
		}
		h.marks = kept
	}
}

// after returns the index of the first mark that ends after t.
func (h *history) after(t instant) int {
	return sort.Search(len(h.marks), func(i int) bool { return h.marks[i].at > t })
}

// before returns the mark before index i, or zeros.
func (h *history) before(i int) mark {
	if i == 0 {
		return mark{}
	}
	return h.marks[i-1]
}

// sentBy returns the least that had left by t.
func (h *history) sentBy(t instant) float64 { return h.before(h.after(t)).sent }

// mostSentBy returns the most that can have left by t.
func (h *history) mostSentBy(t instant) float64 {
	i := h.after(t)
	if i < len(h.marks) && h.marks[i].from <= t {
		i++
	}
	return h.before(i).sent
}

// reaching returns the mark in which the total reached sent, or else the last.
func (h *history) reaching(sent float64) mark {
	i := sort.Search(len(h.marks), func(i int) bool { return h.marks[i].sent >= sent })
	return h.before(min(i+1, len(h.marks)))
}

// last returns when weight was last sent.
func (h *history) last() instant { return h.before(len(h.marks)).at }

func (h *history) total() float64 { return h.before(len(h.marks)).sent }

// frees returns the earliest that the total can reach sent, if no more than size
// may leave in any period, and the rest leaves from now on.
func (h *history) frees(sent, size float64, period time.Duration, now instant) instant {
	// It waits for the one that left size before it, which may itself have yet to leave.
	periods := math.Ceil((sent - h.total()) / size)
	from := now.Add(-period)
	if earlier := sent - periods*size; earlier > 0 {
		from = max(from, h.reaching(earlier).from)
	}
	return from.Add(clock.Scale(period, periods))
}
