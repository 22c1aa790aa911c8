package pacer

import (
	"math"
	"sort"
	"time"

	"example.com/pacer/internal/clock"
)

// A history remembers when cost was sent, oldest first. It merges neighbours
// to stay small, which blurs its answers but never makes them wrong.
type history []mark

// A mark says that from From to At, the running total rose to Sent.
type mark struct {
	From, At instant
	Sent     float64
}

const (
	// markGrain is finer than the jitter of any real network.
	markGrain = 10 * time.Millisecond

	// maxMarks dates a spend to within a few percent of a busy window.
	maxMarks = 128
)

// record notes that the running total reached sent at now.
func (h *history) record(now instant, sent float64) {
	n := len(*h)
	if n > 0 && now/instant(markGrain) <= (*h)[n-1].At/instant(markGrain) {
		last := &(*h)[n-1]
		last.At, last.Sent = max(now, last.At), sent
		return
	}
	if n == maxMarks {
		h.thin()
	}
	*h = append(*h, mark{now, now, sent})
}

// thin merges away a quarter of the marks, where they lie closest for
// their age: the recent past stays sharp, and so do the edges of bursts.
func (h *history) thin() {
	marks := *h
	newest := marks[len(marks)-1].At
	for tolerance := 1.0 / 256; len(marks) > maxMarks*3/4; tolerance *= 2 {
		kept := marks[:1]
		for _, m := range marks[1:] {
			last := &kept[len(kept)-1]
			if float64(m.At-last.From) <= tolerance*float64(newest-last.From) {
				last.At, last.Sent = m.At, m.Sent
			} else {
				kept = append(kept, m)
			}
		}
		marks = kept
	}
	*h = marks
}

// since returns the marks after t.
func (h history) since(t instant) history {
	if len(h) == 0 || h[len(h)-1].At <= t {
		return nil
	}
	return h[sort.Search(len(h), func(i int) bool { return h[i].At > t }):]
}

// sentBy returns the least that had left by t.
func (h history) sentBy(t instant) float64 {
	if i := len(h) - len(h.since(t)); i > 0 {
		return h[i-1].Sent
	}
	return 0
}

// mostSentBy returns the most that can have left by t.
func (h history) mostSentBy(t instant) float64 {
	if later := h.since(t); len(later) > 0 && later[0].From <= t {
		return later[0].Sent
	}
	return h.sentBy(t)
}

// reached returns by when the total reached sent, or never.
func (h history) reached(sent float64) instant {
	if i := sort.Search(len(h), func(i int) bool { return h[i].Sent >= sent }); i < len(h) {
		return h[i].At
	}
	return never
}

// last returns when cost was last sent.
func (h history) last() instant {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].At
}

// frees returns the earliest that the total can reach sent, if no more than size
// may leave in any period, and the rest leaves from now on.
func (h history) frees(sent, size float64, period time.Duration, now instant) instant {
	var total float64
	if len(h) > 0 {
		total = h[len(h)-1].Sent
	}
	// It waits for the one that left size before it, which may itself have yet to leave.
	periods := math.Ceil((sent - total) / size)
	earlier := sent - periods*size
	from := now.Add(-period)
	if i := sort.Search(len(h), func(i int) bool { return h[i].Sent >= earlier }); earlier > 0 && i < len(h) {
		from = max(from, h[i].From)
	}
	return from.Add(clock.Scale(period, periods))
}
