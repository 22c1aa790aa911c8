package pacer

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A claim is what a waiting request asks of one quota.
type claim struct {
	weight  float64 // its cost before the price is applied
	least   float64 // the cost that the caller stated, or 0: a price may only raise it
	blocked float64 // credit that is not for spending: the reserve, and requests not yet charged
	backlog bool    // more requests are waiting
	hurried bool    // it cannot wait for the sake of learning
	losing  bool    // calls are running out of time while it waits
}

const (
	// probePatience is how long an unanswered probe, which may be a long
	// poll, holds back the next.
	probePatience = 5 * time.Second

	// losingProbePatience is that while calls are being lost, when a slow answer would cost more of them.
	losingProbePatience = 250 * time.Millisecond

	// maxLosingGap is the longest that a probe is put off on a guess while calls are being lost.
	maxLosingGap = 4 * time.Second

	// staleCredit is how long credit in a quota that strangers share is believed.
	staleCredit = 10 * time.Second

	// minHorizon bounds a guess where the longest reset may be only one token's time.
	minHorizon = 5 * time.Minute
)

// need returns what c costs, where the edge must be for it to leave, and how
// much more is wanted to keep a probe in hand.
func (b *localBucket) need(c claim) (cost, edge, spare float64) {
	cost = max(b.cost(c.weight), c.least)
	credit := min(cost+c.blocked+b.Price.doubt(cost, b.Size), b.Size)
	return cost, b.Sent + credit, min(b.Refill.spare(cost), b.Size-credit)
}

// readyAt returns the earliest time at which c may be sent, as things stand,
// and whether that is firm: no answer now awaited could bring it forward.
func (b *localBucket) readyAt(c claim, now instant) (at instant, firm bool) {
	if b.PausedUntil > now {
		return b.PausedUntil, true
	}
	if b.Quota.Unit == unitConcurrent { // each answer returns its request's credit
		if b.inFlight() >= b.Size {
			return never, false
		}
		return now, true
	}

	if b.ignored() {
		return now, true
	}

	// Strangers spend old credit too, so after a lull one request goes ahead.
	if last := b.History.last(); b.Price.Strangers && b.inFlight() > 0 && last.Sub(b.Refill.Latest.Back) > staleCredit && now < last.Add(probePatience) {
		return last.Add(probePatience), false
	}

	if turn := b.fairTurn(c); turn > now && !c.hurried {
		return turn, false
	}

	cost, need, spare := b.need(c)
	if need <= b.Edge {
		// Under a backlog the last credit is held back for a moment. It makes
		// a probe that cannot be refused, and shows whether the edge has moved.
		backlog := c.backlog || b.Pressed || b.inFlight() > 0
		if need+spare <= b.Edge || !backlog || c.hurried {
			return now, true
		}
		return min(b.bounded(b.Refill.ripensAt(need+spare, cost, b.Size, b.History)), b.Refill.spoilsAt(b.Size)), false
	}

	at, firm = b.pastTheEdge(need, spare, c.losing)
	if b.Price.Strangers {
		scatter := b.Refill.spread(cost)
		if c.losing {
			scatter = min(scatter, maxLosingGap)
		}
		at = at.Add(clock.Scale(scatter, b.Jitter))
	}
	return at, firm
}

// fairTurn spaces out requests to a bucket that strangers share, the more so
// the emptier it is. A price alone would keep each to the share that it happens
// to have. All see the same level, so this brings them to the same rate.
func (b *localBucket) fairTurn(c claim) instant {
	d := &b.Refill.Drip
	if !b.Price.Strangers || !d.On || !d.Recedes {
		return 0
	}
	level := max(b.Refill.Latest.Remaining, b.cost(c.weight))
	contested := min(b.cost(c.weight)/c.weight-1, 1) * b.Size / 2 // little of it, if strangers take little
	if c.weight == 0 || level >= contested {
		return 0
	}
	gap := clock.Seconds(c.weight / d.rate() * contested / level * (0.5 + b.Jitter) / 2)
	return b.bounded(b.History.last().Add(gap))
}

// bounded limits a forecast that rests on a price. A price and a rate can both
// be far off, and only another answer can correct them.
func (b *localBucket) bounded(at instant) instant {
	if !b.Price.inexact() || at == never {
		return at
	}
	return min(at, b.History.last().Add(max(clock.Scale(b.Refill.Longest, 1.01)+time.Second, minHorizon)))
}

// pastTheEdge is readyAt for a request whose credit is not proven.
func (b *localBucket) pastTheEdge(need, spare float64, losing bool) (at instant, firm bool) {
	r := &b.Refill
	at, sure := r.forecast(need, spare, b.Size, &b.Price, b.History)
	at = b.bounded(at)

	// The reset serves where there is no forecast, and bounds one. A short
	// reset at a shared drip bounds nothing: it may bring one token for all.
	reset := r.resets(b.Size)
	oneForAll := b.Price.Strangers && r.Drip.On && r.Drip.bringsLittle(r.Latest.Due.Sub(r.Latest.Back))
	if at == never || r.Latest.Due != 0 && !oneForAll {
		at = min(at, reset)
	}
	firm = (at <= reset || r.Latest.Due == 0) && b.inFlight() == 0

	if b.ProbeAt != 0 { // one probe at a time, but for what a forecast has earned
		patience := probePatience
		if losing {
			patience = losingProbePatience
		}
		at, firm = max(at, b.ProbeAt.Add(patience)), false
		if need-b.Edge <= r.Trust {
			at = min(at, sure)
		}
	}
	return at, firm
}
