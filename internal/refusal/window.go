package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A window lets so many through at once, and then none for a time. It is kept
// as a sliding log, which is safe for a fixed window too.
//
// A spell only bounds the period: probes are sparse, and a server may ban a
// caller for five minutes for passing the limit of one. So a scout tries a
// shorter period, until one is refused. Each time the window's age has doubled,
// a scout is sent that it has no room for. If that gets through, the window is gone.
type window struct {
	size   int
	period time.Duration
	log    *sendLog

	longest  time.Duration // a period that is known to be long enough
	tooShort time.Duration // the longest that has failed
	fallback time.Duration // the period before this one, which is being tried

	wait time.Duration // that the first spell stated

	state   windowState
	resumed bool          // the latest scout got through, and yet the window stands
	scout   clock.Instant // when the latest left, until the next request does
	untried int           // requests until a shorter period has worked

	since, tryAt, doubtAt clock.Instant
}

type windowState uint8

const (
	settled    windowState = iota
	shortening             // a shorter period is being tried
	doubting               // a scout tests the window itself
	gone
)

// scoutTime is how long a scout that is not refused holds up the rest.
const scoutTime = 500 * time.Millisecond

// newWindow returns the window that held r, and was spent during s.
func newWindow(size int, r *run, s *spell, log *sendLog, since, opened clock.Instant) *window {
	opened = s.opened(opened)
	least, longest := s.closed.Sub(r.from), opened.Sub(r.closed)+overtaking
	period := roundest(max(least, clock.Scale(opened.Sub(r.from), 0.9)), longest)
	w := &window{size: size, period: period, longest: longest, wait: s.wait, log: log, since: since}
	if s.opens == 0 { // a stated wait may be a ban's, and bounds nothing
		w.tooShort = least
	}
	w.putOffDoubt(0, opened)
	return w
}

// frees returns when there is room for another request, if the period is as given.
func (w *window) frees(period time.Duration) clock.Instant {
	margin := overtaking + min(period/200, time.Second) // requests take unequal times to arrive
	return w.log.ago(w.size).Add(period + margin)
}

// shorter returns the period to try next, or 0.
func (w *window) shorter() time.Duration {
	round, doubt := roundBelow(w.period), w.period-w.tooShort
	switch {
	case w.state != settled || w.log.ago(1) < w.tryAt:
		return 0
	case round > w.tooShort+2*overtaking && round > time.Second:
		return round
	case doubt < max(w.period/8, time.Second+overtaking):
		return 0
	}
	return roundest(w.tooShort+doubt/3, w.period-doubt/4)
}

func (w *window) readyAt(int) clock.Instant {
	if w.state == gone {
		return 0
	}
	if w.state == doubting {
		return w.scout.Add(scoutTime)
	}
	if w.scout != 0 {
		return max(w.scout.Add(scoutTime), w.frees(w.period))
	}
	if period := w.shorter(); period != 0 && w.log.ago(1) < w.frees(period) {
		return w.frees(period)
	}
	// The scout goes right behind a burst, lest the next window admit it. A steady flow has none.
	at, last := w.frees(w.period), w.log.ago(1)
	if w.state == settled && last >= w.doubtAt && (at.Sub(last) > w.period/2 || last.Sub(w.doubtAt) > w.doubtAt.Sub(w.since)) {
		return min(at, last.Add(firstProbe))
	}
	return at
}

func (w *window) send(now clock.Instant) {
	w.scout, w.untried = 0, w.untried-1
	switch period := w.shorter(); {
	case w.state == doubting:
		w.state = gone
	case w.state == shortening && w.untried <= 0:
		w.state, w.doubtAt = settled, max(w.doubtAt, now.Add(spellSpacing*(w.longest-2*w.period)))
	case w.state != settled || now >= w.frees(w.period):
	case period != 0 && now >= w.frees(period) && w.log.ago(1) < w.frees(period):
		w.state, w.scout, w.untried = shortening, now, w.size-1
		w.fallback, w.period = w.period, period
	case now >= w.doubtAt:
		w.state, w.scout = doubting, now
	}
}

func (w *window) expects(refusal) expectation {
	if w.state == settled {
		return possible
	}
	return awaited
}

// hope returns when a spell that a scout has met should end, or 0.
func (w *window) hope() clock.Instant {
	switch w.state {
	case shortening:
		return w.frees(w.fallback)
	case doubting:
		return w.frees(w.period)
	}
	return 0
}

func (w *window) revise(s *spell, opener sending, ended *run) bool {
	length := opener.left.Sub(s.first.left)
	began := w.log.before(s.first.left, w.size)
	atOnce := s.first.left.Sub(began) < w.period+w.period/10
	switch {
	case s.blocks && ended.count < w.size-w.size/10, w.state == shortening && w.untried < w.size-leastLump: // it had opened, but not whole
		return false
	case w.state == doubting:
		w.resumed = false
	case w.state == shortening:
		w.tryAt = opener.left.Add(spellSpacing * (length - (w.fallback - w.period) - time.Second))
		w.tooShort, w.period = w.period, w.fallback
		if shut := s.closed.Sub(began); shut < w.period && (s.wait == 0 || s.wait != w.wait) { // or else it is a ban
			w.tooShort = max(w.tooShort, shut)
		}
	case atOnce && w.period < w.fallback: // an aligned window lets too short a period pass for a while
		w.tooShort, w.period = w.period, w.fallback
	case atOnce && w.period < w.longest:
		w.tooShort, w.period = w.period, w.longest
	case s.blocks || length > w.period/2:
		return false
	}
	w.state, w.scout = settled, 0
	w.putOffDoubt(length, opener.left)
	return true
}

// resume reports whether the window stands although a scout got through, given the run that followed. One that
// is aligned to the clock admits a scout when a burst falls across its end. Twice in a row, it has grown.
func (w *window) resume(ended *run, opened clock.Instant) bool {
	if w.resumed || ended.count > 2*w.size+3 {
		return false
	}
	w.state, w.scout, w.resumed = settled, 0, true
	w.putOffDoubt(0, opened)
	return true
}

// putOffDoubt sets the next test of the window. The longer a ban has cost, the later it is.
func (w *window) putOffDoubt(spell time.Duration, now clock.Instant) {
	w.doubtAt = now.Add(max(now.Sub(w.since), 2*w.period, spellSpacing*(spell-w.period)))
}

func (w *window) faded(now clock.Instant) bool {
	return w.state == gone || now > w.doubtAt && now.Sub(w.log.ago(1)) > max(2*w.period, memory)
}

func (w *window) soonest(ahead float64, now clock.Instant) clock.Instant {
	if w.state != settled || w.shorter() != 0 && w.log.ago(1) < w.frees(w.shorter()) {
		return 0
	}
	periods, rest := int(ahead)/w.size, int(ahead)%w.size
	at := max(w.log.ago(w.size-rest).Add(w.period), now).Add(clock.Scale(w.period, float64(periods)))
	return min(at, w.doubtAt)
}

func (w *window) ruling(clock.Instant) Ruling {
	return Ruling{Kind: Window, Count: w.size, Period: w.period}
}
