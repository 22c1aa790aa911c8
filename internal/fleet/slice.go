package fleet

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

const (
	// appetiteSpan is the recent past from which a replica judges what it will need.
	appetiteSpan = 2 * time.Second

	// maxBoldness is the most that it asks for, in times what it has spent in that span.
	maxBoldness = 4

	// Shares are evened out over fairPeriods. A replica that has had its own still lines up for leastPart of a slice.
	fairPeriods = 3
	leastPart   = 0.125

	// A lease of so small a part of a stated limit is missed by nobody. It lasts a
	// whole period, so that a scope that is seldom used needs no round trip.
	pettyPart = 1.0 / 4096
	maxPetty  = 16
)

// petty returns the lease that nobody misses, or 0.
func (c *counter) petty() float64 {
	if amount := math.Floor(min(c.Size*pettyPart, maxPetty)); c.stated() && amount > 1 {
		return amount
	}
	return 0
}

// slice returns how much the replica is to hold of a counter: what it can use in a
// round, and at most its part of the credit that there will be by then.
func (m *Member) slice(p *purse, c *counter, now clock.Instant) float64 {
	soon := now.Add(m.round(now) + refreshAfter)
	if now >= p.idleAt(c, now) || p.free(c, p.weight) || m.opensAt(p, c, p.weight, now) > soon {
		return 0
	}
	free := c.creditBy(now) - c.leased()
	appetite, part := m.appetite(p, c, free < p.weight, now), m.part(p, c, free, now, soon)
	if m.getsBy(p, c, now) {
		part = min(part, m.modestPart(p, c, now))
	}
	if p.wanted && c.Refill != drips { // a write for each request would take longer than fairness is worth
		part = max(part, min(float64(m.waiting)*p.weight, m.leastSlice(c, now)))
	}
	requests := min(math.Floor(appetite/p.weight+crumb), max(math.Ceil(part/p.weight-crumb), 1))
	return max(requests*p.weight, min(c.petty(), math.Floor(free)))
}

// getsBy reports whether the counter has lately had credit for every call, so that there is nothing to compete for.
func (m *Member) getsBy(p *purse, c *counter, now clock.Instant) bool {
	return !m.young(now) && now.Sub(p.dryAt) > c.span()+m.round(now)
}

// modestPart returns the most to lease of a counter that has enough for all. A lease holds up those behind
// it however slowly it is spent, so all together must fit in the credit, as far as the store can keep up.
func (m *Member) modestPart(p *purse, c *counter, now clock.Instant) float64 {
	const recent = 500 * time.Millisecond
	rate := p.sent.After(now.Add(-recent)) / recent.Seconds()
	round := m.quickestRound(now).Seconds()
	return max(c.creditBy(now)/float64(m.active(now))*max(round*round, 0.25), 2*rate*round)
}

// leastSlice returns how much a replica whose requests wait may always ask for: half a share, and
// enough for a period's credit to be leased in half of the writes that the record can take.
func (m *Member) leastSlice(c *counter, now clock.Instant) float64 {
	writes := max(c.Period, shortestRound).Seconds() / (tripsPerWrite * m.rtt.Seconds())
	return c.capacity() / min(2*float64(m.active(now)), writes/2)
}

// appetite returns how much the replica could use.
func (m *Member) appetite(p *purse, c *counter, dry bool, now clock.Instant) float64 {
	// What a program leaves of a stated limit when it ends is lost. So one that
	// has only just begun, and has the store to itself, takes little in advance.
	boldness := min(0.5+now.Sub(m.began).Seconds()+float64(m.losses), maxBoldness)
	// The last of any credit is left idle for seconds by a program that ends with
	// it. Where the store is near, it is cheaper to ask for it request by request.
	near := m.quickestRound(now) < shortestRound/20
	if near && c.creditBy(now) < plentyReplicas*p.weight {
		boldness = 0
	}
	span := appetiteSpan
	if dry { // it has had to wait, so the last moments say little
		span = max(span, 2*c.Period)
	}
	appetite := boldness * p.sent.After(now.Add(-span))
	if p.wanted {
		appetite = max(appetite, float64(max(m.waiting, 1))*p.weight)
		if starved := dry && m.waiting > 1 && p.sent.After(now.Add(-span)) <= float64(m.waiting)*p.weight; starved && !m.young(now) {
			return c.capacity() // what it has sent says nothing of what it would
		}
	}
	return appetite
}

// part returns the most that the replica may lease. Where credit comes evenly, equal
// slices in a line are fair. Where it comes in bursts, those that had less get more.
func (m *Member) part(p *purse, c *counter, free float64, now, soon clock.Instant) float64 {
	n := float64(m.active(now))
	part := c.creditBy(soon) / n
	if c.Refill == drips || c.concurrent() || c.Period == 0 {
		return part
	}
	owed := min(c.creditBy(now), min(m.sharesOwed(p, c, now), 2)*c.capacity()/n)
	switch {
	case free < p.weight:
		// A burst is spent sooner in small slices. But a store that cannot keep up with
		// those is better asked once, for all that the burst will bring.
		strain := min(max(2*tripsPerWrite*n*m.rtt.Seconds(), 0.2), 1)
		part = c.creditBy(soon.Add(clock.Scale(m.round(now), 2*strain))) / n
		part *= min(max(m.sharesOwed(p, c, soon), leastPart), 2) * strain
		part = max(part, owed)
	case owed > 0:
		part = owed
	default:
		part = min(part, free/n)
	}
	if m.young(now) { // the races that it loses show how many there are
		part = min(part, c.capacity()/(16+8*float64(m.crowding)))
	}
	return part
}

// young reports whether replicas that started with this one may have yet to be counted.
func (m *Member) young(now clock.Instant) bool { return now.Sub(m.began) < 2*shortestRound }

// sharesOwed returns how many shares of a counter the replica has yet to have, of the last few periods up to a time.
func (m *Member) sharesOwed(p *purse, c *counter, end clock.Instant) float64 {
	periods := min(math.Ceil(float64(end.Sub(m.began)+1)/float64(max(c.Period, 1))), fairPeriods)
	return periods - p.sent.After(end.Add(-clock.Scale(c.Period, fairPeriods-0.5)))*float64(m.active(end))/c.capacity()
}

// asksAt returns when the replica may ask for more. One that has had its share lets every other
// write first, or its fresh copy of the record would win every race. A lull shows that they have.
func (m *Member) asksAt(p *purse, c *counter, now clock.Instant) clock.Instant {
	busy := m.view.others(m.id, now.Add(-m.round(now)))
	had := m.sharesOwed(p, c, now) <= 0 || m.young(now) && p.sent.After(0) > c.capacity()/32
	free := c.creditBy(now) > c.leased()
	if !free {
		had = m.sharesOwed(p, c, now.Add(m.round(now)+refreshAfter)) <= 0
	}
	if !had || busy == 0 || p.lull && free || c.Refill == drips || c.concurrent() {
		return 0
	}
	return max(p.askedAt, p.sent.Last()).Add(min(clock.Scale(m.rtt, 2*tripsPerWrite*float64(busy)), c.Period/2))
}
