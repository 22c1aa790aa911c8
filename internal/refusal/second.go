package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A second is a window of one second. Its spells are too short to tell one run
// from the next, so its size is a count from any second, and may be a little
// too high. It shrinks at a spell. Each time its age has doubled, and it is full, it tries a
// larger size, and while that is not refused it grows by doubling steps.
type second struct {
	size, step int // size+step may leave in any second
	least      int // a smaller size would show that it is no window
	log        *sendLog

	since, growAt clock.Instant
}

const (
	// A count under leastSecond is too coarse a measure.
	leastSecond = 5

	firstTry = 10 * time.Second
	tryTime  = 3 * time.Second // for a size to prove itself
)

func newSecond(size int, log *sendLog, now clock.Instant) *second {
	return &second{size: size, least: size - size/4, log: log, since: now, growAt: now.Add(firstTry)}
}

func (w *second) readyAt(int) clock.Instant {
	return w.log.ago(w.size + w.step).Add(time.Second + overtaking)
}

func (w *second) send(now clock.Instant) {
	if full := now.Sub(w.log.ago(w.size+w.step)) < time.Second+2*overtaking; full && now >= w.growAt {
		w.size, w.step, w.growAt = w.size+w.step, max(2*w.step, 1), now.Add(tryTime)
	}
}

func (w *second) expects(refusal) expectation { return awaited }

func (w *second) revise(s *spell, opener sending, _ *run) bool {
	if s.long() { // an outage
		return true
	}
	if w.step == 0 {
		w.size -= max(s.refusals, w.size/12)
	}
	w.step, w.growAt = 0, opener.left.Add(min(max(opener.left.Sub(w.since), firstTry), memory))
	return w.size >= w.least
}

func (w *second) faded(now clock.Instant) bool {
	return w.size > 8*w.least || w.size+w.step > maxLog || now.Sub(max(w.growAt, w.log.ago(1))) > memory
}

func (w *second) soonest(ahead float64, now clock.Instant) clock.Instant {
	return min(now.Add(time.Duration(int(ahead)/(w.size+w.step))*time.Second), w.growAt.Add(tryTime))
}

func (w *second) ruling(clock.Instant) Ruling {
	return Ruling{Kind: Window, Count: w.size, Period: time.Second}
}
