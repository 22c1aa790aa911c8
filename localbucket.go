package pacer

import "time"

// A localBucket is one quota's credit, fed by the server's answers.
//
// Copying Remaining into a bucket would be wrong, because answers arrive out
// of order and other requests are in flight. So it keeps what TCP keeps: the
// running totals Sent and Answered, and an Edge up to which the server is
// proven to admit. Credit is Edge less Sent, and is spent at once. Past the
// edge a request needs a forecast from Refill.
//
// It knows nothing of HTTP, locks or timers. Its fields, like those of all
// that a ledger holds, are exported so that a fleet can store them.
type localBucket struct {
	ID    bucketID
	Quota quotaKey

	Size                 float64 // the limit, or the most ever seen to remain
	Sent, Answered, Edge float64
	History              history

	// Sent as it stood when the edge last moved. An answer to a request that
	// left before then may be older news, and cannot move the edge back.
	RaisedAt, LoweredAt float64

	// UnsureUntil is Sent as it stood when the server last counted otherwise
	// than we did. Requests that left by then are no evidence of strangers.
	UnsureUntil float64

	// Lowest is the least that recent answers, in whatever order they were
	// counted, said remains. It sets the edge while costs are inexact.
	Lowest struct {
		Left, Back instant
		Remaining  float64
	}

	Refill refill
	Price  price

	PausedUntil instant
	ProbeAt     instant // when a probe last left, until it is answered
	Pressed     bool    // the last request had to wait for a forecast
	Jitter      float64 // in [0, 1), drawn at each answer: spreads strangers' probes

	Zeros int // admitted answers that said nothing remains, or -1 once one said otherwise
}

const (
	// maxZeros is how often a server may admit a request, while it has only
	// ever said that nothing remains, before its word is ignored.
	maxZeros = 3

	// overtaking is the most by which a request is taken to be overtaken on its way.
	overtaking = 250 * time.Millisecond
)

// A charge is a bucket's record of one request, to be settled by its answer.
type charge struct {
	bucket       bucketID
	weight, cost float64
	sent         float64 // Sent, with this request
	answered     float64 // Answered, when it left
	weighed      float64 // Price.Weighed, with this request
	waited       bool    // it went on a forecast, or to test one
}

func (b *localBucket) inFlight() float64 { return b.Sent - b.Answered }

// ignored reports whether admissions have shown the quota's headers to be false.
func (b *localBucket) ignored() bool { return b.Zeros >= maxZeros && b.Size > 1 && b.Quota.Window == 0 }

// cost returns what a request of the given weight is expected to take.
func (b *localBucket) cost(weight float64) float64 {
	return min(weight*b.Price.factor(b.Size, b.Refill.Drip.On), b.Size)
}

// spend charges a request that is about to leave.
func (b *localBucket) spend(c claim, now instant) charge {
	cost, need, spare := b.need(c)
	b.Pressed = need > b.Edge || need+spare > b.Edge && now >= b.Refill.ripensAt(need+spare, cost, b.Size, b.History)
	if b.Pressed {
		b.ProbeAt = now
	}
	if b.Edge-need > b.Size/2 && b.Refill.Drip.On {
		b.Refill.Trust = 0 // after a lull the rate must prove itself again
	}

	b.Sent += cost
	b.Price.Weighed += c.weight
	b.History.record(now, b.Sent)
	return charge{b.ID, c.weight, cost, b.Sent, b.Answered, b.Price.Weighed, b.Pressed}
}

// forget settles a request whose answer, if any, said nothing of this quota.
// If the server is known not to have counted it, its credit is returned.
func (b *localBucket) forget(c charge, left instant, uncounted bool) {
	b.answered(c, left)
	b.doubt()
	b.Refill.uncounted(c.cost, left)
	if uncounted {
		b.Edge += c.cost
	}
}

// adopt charges a request after the fact, when its answer names a quota that
// it was not known to use.
func (b *localBucket) adopt(weight float64, r reading) {
	first := b.Sent == 0
	c := b.spend(claim{weight: weight}, r.left)
	c.waited, b.Pressed, b.ProbeAt = false, false, 0
	if first {
		b.Edge = b.Sent + r.remaining
		b.settle(c, r)
		return
	}
	b.answered(c, r.left)
	b.doubt()
	b.Price.restart()
	b.noteRemaining(r)
	b.moveEdge(b.Answered + b.Lowest.Remaining)
	b.Refill.overhear(&sighting{reading: r, charge: c, size: b.Size, low: b.Edge, inexact: b.Price.inexact()})
	b.pause(r)
}

// settle learns from the answer to a request that was charged c.
func (b *localBucket) settle(c charge, r reading) {
	b.answered(c, r.left)
	b.Size = max(b.Size, r.size(c.weight))
	b.Jitter = r.luck

	// The server had counted this request and all that were answered before
	// it left. It had counted nothing that has not been sent.
	s := &sighting{reading: r, charge: c, size: b.Size, low: c.answered + c.cost + r.remaining, high: b.Sent + r.remaining}
	before := b.Edge
	b.noteRemaining(r)
	switch {
	case b.Price.inexact():
		// Totals of estimates drift, so an old proof is worth less than a new one.
		b.moveEdge(b.Answered + b.Lowest.Remaining)
	case s.high < b.Edge && c.sent > b.RaisedAt:
		if c.sent > b.UnsureUntil {
			b.Price.suspectStrangers()
		}
		b.Refill.Anchor = anchor{}
		b.moveEdge(b.Answered + b.Lowest.Remaining)
	case s.low > b.Edge && c.sent > b.LoweredAt:
		b.moveEdge(s.low)
	case b.inFlight() == 0 && r.remaining >= b.Lowest.Remaining:
		b.moveEdge(max(b.Edge, b.Answered+b.Lowest.Remaining))
	}

	if b.Refill.robbed(s) {
		b.Price.suspectStrangers()
	}
	b.Price.learn(s, &b.Refill)
	s.inexact, s.strangers = b.Price.inexact(), b.Price.Strangers
	s.proven, s.gained = b.Edge, max(b.Edge-before, 0)
	b.Refill.learn(s, b.History)
	if r.refused {
		b.UnsureUntil = b.Sent
		b.pause(r)
		if r.culprit {
			b.Price.refused(r.left, r.back)
		}
	}
}

func (b *localBucket) noteRemaining(r reading) {
	if r.remaining > 0 {
		b.Zeros = -1
	} else if b.Zeros >= 0 && !r.refused {
		b.Zeros++
	}
	if low := &b.Lowest; r.left >= low.Back || r.remaining < low.Remaining && r.left >= low.Left.Add(-overtaking) {
		low.Left, low.Back, low.Remaining = r.left, r.back, r.remaining
	}
}

func (b *localBucket) answered(c charge, left instant) {
	b.Answered += c.cost
	if b.inFlight() < 1e-6*c.cost { // fractions of a cost must not add up to a ghost
		b.Answered = b.Sent
	}
	if left >= b.ProbeAt {
		b.ProbeAt = 0
	}
}

func (b *localBucket) moveEdge(to float64) {
	if to > b.Edge {
		b.RaisedAt = b.Sent
	} else if to < b.Edge {
		b.LoweredAt = b.Sent
	}
	b.Edge = to
}

// doubt notes that our totals and the server's may have parted.
func (b *localBucket) doubt() {
	b.UnsureUntil = b.Sent
	b.Refill.Anchor = anchor{}
}

// pause acts on a refusal that this quota caused.
func (b *localBucket) pause(r reading) {
	if r.culprit {
		b.moveEdge(min(b.Edge, b.Sent))
		b.PausedUntil = max(b.PausedUntil, r.pause)
	}
}
