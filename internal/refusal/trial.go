package refusal

import "example.com/pacer/internal/clock"

// A trial tells noise from a limit that is passed by a little. It sends a few
// requests well below the rate that was admitted. A limit lets them all through.
type trial struct {
	share     float64 // that was refused before
	perSecond float64 // that was admitted
	before    limit   // what rules if the refusals are noise, or nil

	sent, refused int // refusals in a row count once, for they may be the end of a window
	lastPlace     int // refused
	halved        bool
	began, last   clock.Instant
}

const (
	trialPace = 0.7

	// A trial lasts until noise would have refused so many, within these bounds.
	trialRefusals               = 5
	shortestTrial, longestTrial = 16, 100
)

func (t *trial) readyAt(int) clock.Instant {
	return t.last.Add(clock.Seconds(1 / (trialPace * t.perSecond)))
}

func (t *trial) send(now clock.Instant) { t.sent, t.last = t.sent+1, now }

// foundNoise notes a refusal, and reports whether slowing down has made no difference.
// Refusals right at the start may mean that the rate was put too high, so it is halved once.
func (t *trial) foundNoise(r refusal) bool {
	if t.refused == 0 || r.place != t.lastPlace+1 {
		t.refused++
	}
	if t.lastPlace = r.place; t.refused == 2 && t.sent < shortestTrial/2 && !t.halved {
		t.perSecond, t.halved, t.sent, t.refused = t.perSecond/2, true, 0, 0
	}
	return t.refused >= 2
}

// foundLimit reports whether enough have got through. One refusal makes that half as many again.
func (t *trial) foundLimit() bool {
	return float64(t.sent) >= min(max(trialRefusals/t.share, shortestTrial), longestTrial)*(1+float64(t.refused)/2)
}

func (t *trial) faded(now clock.Instant) bool {
	return now.Sub(t.last) > memory+clock.Seconds(2/t.perSecond)
}

func (t *trial) soonest(float64, clock.Instant) clock.Instant { return 0 }
func (t *trial) ruling(clock.Instant) Ruling                  { return Ruling{Kind: Outage} }
func (t *trial) expects(refusal) expectation                  { return unexpected }
