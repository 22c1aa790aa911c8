package pacer

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A timetable tells how soon each of a line of requests can leave, at best.
// A forecast errs on the late side, to avoid a refusal. This errs on the early
// side, for a request that would miss its deadline even so is turned away.
type timetable struct {
	now    instant
	quotas []booking
}

// A booking is what the requests in a timetable take from one quota, at least.
type booking struct {
	*account
	booked float64
}

// timetable returns an empty one for requests that need the same quotas as d.
func (l *ledger) timetable(d *demand, own *limits, now instant) *timetable {
	t := &timetable{now: now}
	for _, a := range l.spentBy(d) {
		if a.understood() && own.believes(a.lastSent(), now) {
			t.quotas = append(t.quotas, booking{account: a})
		}
	}
	return t
}

func (t *timetable) soonest(d *demand) instant {
	at := t.now
	for i := range t.quotas {
		q := &t.quotas[i]
		at = max(at, q.soonest(q.booked+q.leastCost(d)))
	}
	return at
}

func (t *timetable) book(d *demand) {
	for i := range t.quotas {
		t.quotas[i].booked += t.quotas[i].leastCost(d)
	}
}

// leastCost takes an estimate to be up to twice the truth. It leaves nothing for strangers, who may go.
func (b *localBucket) leastCost(d *demand) float64 {
	switch weight := d.weight(b.Quota, 0); {
	case d.cost.MayBeFree:
		return 0
	case b.Price.Estimated:
		return b.cost(weight) / 2
	default:
		return min(weight, b.Size)
	}
}

// understood reports whether enough is known of how the quota comes back that
// no answer in flight is likely to overturn it.
func (b *localBucket) understood() bool {
	if b.Quota.Unit == unitConcurrent || b.ignored() {
		return false
	}
	r := &b.Refill
	return b.inFlight() == 0 || r.Trust > 0 || r.Drip.On && r.Drip.Recedes
}

// dripHeadroom is the most by which a drip that has been measured is taken to be faster.
const dripHeadroom = 1.1

// soonest returns the earliest that so much more cost can have left, or 0 if there is no telling.
func (b *localBucket) soonest(cost float64) instant {
	r, period := &b.Refill, b.shortestPeriod()
	need := b.Answered + cost // what is in flight may turn out to be free
	rate := dripHeadroom * r.Drip.rate()
	switch measured := rate > 0 && r.Trust >= rateSpan && !b.Price.inexact(); {
	case need <= b.Edge:
		return 0
	case measured:
		return b.soonestByDrip(need, rate)
	case period <= 0:
		return 0
	}
	byDrip := b.soonestByDrip(need, max(rate, b.Size/period.Seconds()))
	switch {
	case r.Drip.On:
		return byDrip
	case r.Drip.Lumpy || r.Drip.Stalls >= maxStalls:
		return b.soonestByWindow(need, period)
	}
	return min(byDrip, b.soonestByWindow(need, period))
}

func (b *localBucket) soonestByDrip(need, rate float64) instant {
	latest := &b.Refill.Latest
	edge := max(b.Edge, latest.Edge) + 1 // Remaining is rounded down
	return latest.Left.Add(clock.Seconds((need - edge) / rate))
}

// soonestByWindow takes all of the quota to come back with the first of it, and again each period.
func (b *localBucket) soonestByWindow(need float64, period time.Duration) instant {
	r := &b.Refill
	first, _ := b.pastTheEdge(b.Edge+1, 0, true)
	at := min(first, r.Latest.Earliest).Add(clock.Scale(period, math.Ceil((need-b.Edge)/b.Size)-1))

	// A log is never found full again: each spend comes back by itself.
	if isLog := r.Trust > 0 && r.Period.Length > 0 && r.Period.OpenedAt == 0; isLog && !b.Price.inexact() {
		return max(at, b.History.frees(need, b.Size, period, r.Latest.Left))
	}
	return at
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
