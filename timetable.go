package pacer

import (
	"math"
	"time"
)

// A timetable tells how soon each of a line of requests can leave, at best.
// A forecast errs on the late side, to avoid a refusal. This errs on the early
// side, for a request that would miss its deadline even so is turned away.
type timetable struct {
	ledger   *ledger
	own      *limits
	now      instant
	requests float64 // booked so far
	quotas   []booking
}

// A booking is what the requests in a timetable take from one quota, at least.
type booking struct {
	*account
	supply supply
	booked float64
}

// timetable returns an empty one for requests that need the same quotas as p.
func (l *ledger) timetable(p *path, own *limits, now instant) *timetable {
	t := &timetable{ledger: l, own: own, now: now}
	if r := l.Routes.nearest(p); r != nil {
		for _, k := range r.Links {
			a := l.account(k.Bucket)
			if s, ok := a.supply(); ok && !a.mayScout(r, p) && own.believes(a.History.last(), now) {
				t.quotas = append(t.quotas, booking{account: a, supply: s})
			}
		}
	}
	return t
}

func (t *timetable) soonest(d *demand) instant {
	at := max(t.now, t.ledger.Pace.soonest(t.requests))
	if own := t.own; own.count > 0 {
		at = max(at, t.ledger.History.frees(t.ledger.Count+t.requests+1, float64(own.count), own.period, t.now))
	}
	for i := range t.quotas {
		q := &t.quotas[i]
		at = max(at, q.supply(q.booked+q.leastCost(d)))
	}
	return at
}

func (t *timetable) book(d *demand) {
	t.requests++
	for i := range t.quotas {
		t.quotas[i].booked += t.quotas[i].leastCost(d)
	}
}

// leastCost takes an estimate to be up to twice the truth, and strangers to be about to go.
func (b *localBucket) leastCost(d *demand) float64 {
	weight := d.weight(b.Quota, 0)
	if b.Price.Estimated {
		return b.cost(weight) / 2
	}
	return min(weight, b.Size)
}

// A supply returns the earliest that so much more cost can have left.
type supply func(cost float64) instant

// dripHeadroom is the most by which a drip that has been measured is taken to be faster.
const dripHeadroom = 1.1

// supply reports false while too little is known of how the quota comes back.
func (b *localBucket) supply() (supply, bool) {
	r := &b.Refill
	understood := r.Trust > 0 || r.Drip.On && r.Drip.Recedes
	if b.Quota.Unit == unitConcurrent || b.ignored() || b.inFlight() > 0 && !understood {
		return nil, false
	}
	// What is in flight may turn out to be free, and Remaining is rounded down.
	credit := b.Edge - b.Answered
	drips := func(rate float64) supply {
		return func(cost float64) instant {
			return r.Latest.Left.Add(seconds((cost - max(credit, r.Latest.Edge-b.Answered) - 1) / rate))
		}
	}
	if r.Drip.On && r.Trust >= rateSpan*b.cost(1) && r.Drip.rate() > 0 && !b.Price.inexact() {
		return drips(dripHeadroom * r.Drip.rate()), true
	}
	period := b.shortestPeriod()
	if period <= 0 {
		return nil, false
	}
	fastest := drips(max(b.Size/period.Seconds(), dripHeadroom*r.Drip.rate()))
	if r.Drip.On {
		return fastest, true
	}

	first, _ := b.pastTheEdge(b.Edge+1, 0, 1, true)
	first = min(first, r.Latest.Earliest)
	mayDrip := r.Drip.Stalls < maxStalls && !r.Drip.Lumpy
	slides := r.Trust > 0 && r.Period.Length > 0 && r.Period.OpenedAt == 0 && !b.Price.inexact() // it is never found full
	return func(cost float64) instant {
		if cost <= credit {
			return 0
		}
		at := first.Add(scale(period, math.Ceil((cost-credit)/b.Size)-1))
		if slides {
			at = max(at, b.History.frees(b.Answered+cost, b.Size, period, r.Latest.Left))
		}
		if mayDrip {
			at = min(at, fastest(cost))
		}
		return at
	}, true
}

// shortestPeriod returns the least time in which all of the quota can come
// back, or 0 or less if rounding leaves nothing of it.
func (b *localBucket) shortestPeriod() time.Duration {
	r := &b.Refill
	switch {
	case !r.Drip.On && r.Trust > 0 && r.Period.Length > 0:
		return r.Period.Length - min(r.Period.Length/4, time.Second)
	case b.Quota.Window > 0:
		return min(b.Quota.Window, longestSpan) - time.Second
	}
	return r.Longest - 2*time.Second
}
