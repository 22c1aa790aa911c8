package fleet

import (
	"math"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/tally"
)

// A purse is a replica's own business with one counter.
type purse struct {
	key Key
	id  int // names it in a hold

	unsent, sending report  // the second is on its way to the store
	kept            float64 // while it is, the most that may be spent of the old leases

	heard    reading // the latest of its own
	repeats  int     // answers in a row that left the same credit
	unheard  int     // answers in a row that did not mention the quota
	inFlight float64
	sent     tally.Log // lately
	usedAt   clock.Instant

	weight  float64 // of the latest request
	wanted  bool    // a request waits for it
	asking  bool    // the write under way asks for more
	askedAt clock.Instant
	asked   float64 // the slice that the latest write asked for
}

// A report is what a replica has to tell of a counter.
type report struct {
	leased      float64   // weight that has left, and comes off its leases
	spent       tally.Log // what the server has counted
	lost        float64   // what it may have counted, and did not answer
	reading     reading
	zeros       int // admitted answers that said that nothing remains
	pausedUntil clock.Instant
	wide        bool
}

func (r *report) empty() bool {
	return r.leased == 0 && r.lost == 0 && len(r.spent) == 0 && r.reading.Back == 0
}

// add takes in a later report.
func (r *report) add(later *report) {
	r.leased, r.lost, r.zeros = r.leased+later.leased, r.lost+later.lost, r.zeros+later.zeros
	r.spent.Add(later.spent...)
	r.reading.merge(later.reading)
	r.pausedUntil, r.wide = max(r.pausedUntil, later.pausedUntil), r.wide || later.wide
}

// tell writes the report into a counter.
func (r *report) tell(c *counter, id uint32, now clock.Instant) {
	c.shorten(id, r.leased, true)
	c.Spent.Add(r.spent...)
	if r.lost > 0 {
		c.lose(r.lost, now)
	}
	if r.reading.Back == 0 {
		return
	}
	if r.reading.Remaining > 0 || r.reading.Refused && c.Refill == ignored {
		c.Zeros = -1
	} else if c.Zeros >= 0 {
		c.Zeros = min(c.Zeros+r.zeros, maxZeros)
	}
	if r.reading.Left >= c.Reading.Back { // any pause has ended, or been tested
		c.PausedUntil = 0
	}
	c.PausedUntil, c.Wide = max(c.PausedUntil, r.pausedUntil), c.Wide || r.wide
	c.read(r.reading)
}

const (
	// A quota has plenty while a quarter of it would be left if so many replicas each
	// spent what this one has in flight. The quarter lasts until they have all heard otherwise.
	plentyReplicas = 128

	// An idle replica gives its lease back after linger, or after shortLinger if others may wait for it.
	linger      = time.Second
	shortLinger = 100 * time.Millisecond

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

// doubts reports whether the quota has stood still for a few answers, with credit left. After many, that has been looked into.
func (p *purse) doubts() bool { return 2 <= p.repeats && p.repeats < 12 }

// unreported returns the weight that has left and is still in the replica's leases.
func (p *purse) unreported() float64 { return p.unsent.leased + p.sending.leased }

// latest returns the newer of the counter's reading and the replica's own.
func (p *purse) latest(c *counter) *reading {
	if p.heard.Left >= c.Reading.Back || p.heard.Back > c.Reading.Left && p.heard.Remaining < c.Reading.Remaining {
		return &p.heard
	}
	return &c.Reading
}

// free reports whether a request may leave with no lease.
func (p *purse) free(c *counter, weight float64) bool {
	if c.stated() {
		return false
	}
	r := p.latest(c)
	credit := c.weigh(r.Remaining-c.Size/4) - c.leased() - c.flying(0)
	return c.Refill == ignored || !r.Refused && credit >= plentyReplicas*(p.inFlight+weight)
}

// petty returns the lease that nobody misses, or 0.
func (c *counter) petty() float64 {
	if amount := math.Floor(min(c.Size*pettyPart, maxPetty)); c.stated() && amount > 1 {
		return amount
	}
	return 0
}

// idleAt returns when the replica is to give back a lease that no request waits for.
func (p *purse) idleAt(c *counter, now clock.Instant) clock.Instant {
	switch {
	case p.wanted:
		return clock.Never
	case p.inFlight <= crumb && 4*c.leased() > c.creditBy(now): // the line has grown since it was read
		return p.usedAt.Add(shortLinger)
	}
	return p.usedAt.Add(linger)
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
	requests := min(math.Floor(appetite/p.weight+crumb), max(math.Ceil(part/p.weight-crumb), 1))
	return max(requests*p.weight, min(c.petty(), math.Floor(free)))
}

// appetite returns how much the replica could use.
func (m *Member) appetite(p *purse, c *counter, dry bool, now clock.Instant) float64 {
	// What a program leaves of a stated limit when it ends is lost. So one that
	// has only just begun, and has the store to itself, takes little in advance.
	boldness := min(0.5+now.Sub(m.began).Seconds()+float64(m.losses), maxBoldness)
	// The last of any credit is left idle for seconds by a program that ends with
	// it. Where the store is near, it is cheaper to ask for it request by request.
	near := clock.Scale(m.rtt, tripsPerWrite*float64(m.active(now))) < shortestRound/20
	if near && c.creditBy(now) < plentyReplicas*p.weight {
		boldness = 0
	}
	span := appetiteSpan
	if dry { // it has had to wait, so the last moments say little
		span = max(span, c.Period)
	}
	appetite := boldness * p.sent.After(now.Add(-span))
	if p.wanted {
		appetite = max(appetite, float64(max(m.waiting, 1))*p.weight)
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
	case free < p.weight: // a burst is spent sooner in small slices, if the store keeps up
		part *= min(max(m.sharesOwed(p, c, soon), leastPart), 2) * min(max(2*tripsPerWrite*n*m.rtt.Seconds(), 0.2), 1)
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
// write first, or its fresh copy of the record would win every race.
func (m *Member) asksAt(p *purse, c *counter, now clock.Instant) clock.Instant {
	busy := m.view.others(m.id, now.Add(-m.round(now)))
	had := m.sharesOwed(p, c, now) <= 0 || m.young(now) && p.sent.After(0) > c.capacity()/32
	if c.creditBy(now) <= c.leased() {
		had = m.sharesOwed(p, c, now.Add(m.round(now)+refreshAfter)) <= 0
	}
	if !had || busy == 0 || c.Refill == drips || c.concurrent() {
		return 0
	}
	return p.askedAt.Add(min(clock.Scale(m.rtt, 2*tripsPerWrite*float64(busy)), c.Period/2))
}

// renew tells a counter what the purse has to report, and brings the replica's leases to a slice.
func (m *Member) renew(p *purse, c *counter, now clock.Instant) {
	c.prove()
	p.sending.tell(c, m.id, now)
	if !c.stated() {
		f := flight{m.id, p.inFlight, p.sent.Last()}
		if m.blind > 0 && p.sending.reading.Back != 0 { // those are likely to be like the one that was answered
			f.Amount, f.At = f.Amount+float64(m.blind)*p.heard.Weight, max(f.At, p.heard.Back)
		}
		c.fly(f)
	}
	c.confirmPeriod()

	c.Leases = slices.DeleteFunc(c.Leases, func(l lease) bool {
		return l.Replica == m.id && (l.Amount < p.weight-crumb || m.spell.alone())
	})
	held := c.held(m.id)
	p.asked = m.slice(p, c, now)
	if p.asked == 0 && held <= c.petty() {
		p.asked = held
	}
	if held > 2*p.asked {
		c.shorten(m.id, held-min(held, p.asked), false)
		held = c.held(m.id)
	}
	p.kept = p.sending.leased + held
	if p.asking = (held <= p.asked/2 || held < min(p.weight, p.asked)) && m.asksAt(p, c, now) <= now; p.asking {
		c.Leases = append(c.Leases, lease{Replica: m.id, Amount: p.asked - held})
		c.shorten(m.id, 0, false) // which drops an empty one
	}
	c.prove()
}

// reportAt returns when the purse needs a write, or Never.
func (m *Member) reportAt(p *purse, c *counter, now clock.Instant) clock.Instant {
	if c == nil {
		return timeIf(p.unsent.reading.Back != 0 && p.heard.scarce(p.key.Limit), now)
	}
	held := c.held(m.id)
	left := held - p.unreported()
	switch {
	case p.free(c, p.weight):
		return p.freeReportAt(c, m.id, now)
	case p.urgent(c) || p.countedTwice(c, left) && !m.mayReportLate(p, c, now):
		return now
	case m.misfits(p, c, left, now):
		return m.asksAt(p, c, now)
	case held <= c.petty() && held > 0 && left >= 0:
		return clock.Never
	case left < p.weight && !p.unsent.empty():
		return m.spentReportAt(p, c, now)
	}
	return timeIf(left > 0 || !p.unsent.empty(), p.idleAt(c, now))
}

// spentReportAt returns when to report a lease that is used up. Until then, those behind count it twice.
func (m *Member) spentReportAt(p *purse, c *counter, now clock.Instant) clock.Instant {
	switch {
	case m.mayReportLate(p, c, now):
		return p.usedAt.Add(linger)
	case p.inFlight > crumb: // its answers may come in time for the same write
		return p.usedAt.Add(2 * shortLinger)
	}
	return now
}

// mayReportLate reports whether a write is better saved. A log counts a lease alike, reported or not, so
// a report matters only while a reading shows more credit, and then only if the store has time for it.
func (m *Member) mayReportLate(p *purse, c *counter, now clock.Instant) bool {
	return c.Refill == byPeriod && (p.latest(c).Remaining < p.weight*c.Price || m.round(now) > shortestRound)
}

// freeReportAt is reportAt for a replica that needs no lease. Those that still wait must hear that there is plenty.
func (p *purse) freeReportAt(c *counter, id uint32, now clock.Instant) clock.Instant {
	if c.Refill != ignored && p.unsent.reading.Left >= c.Reading.Back && c.Reading.scarce(int64(c.Size)) {
		return now
	}
	return timeIf(c.held(id) > 0 || c.flies(id) && p.inFlight <= crumb, p.usedAt.Add(shortLinger))
}

// countedTwice reports whether the line is held up by requests of this replica
// that have all been answered, and that the counter still has in a lease or in flight.
func (p *purse) countedTwice(c *counter, left float64) bool {
	if p.inFlight > crumb || p.unsent.reading.Back == 0 || !p.wanted && left >= p.weight {
		return false
	}
	return c.Refill != drips && c.leased() > c.proven()
}

// misfits reports whether a request waits for a lease, or soon will although there is credit for one,
// or whether the replica waits with a lease that is far too large for the little credit that is left.
func (m *Member) misfits(p *purse, c *counter, left float64, now clock.Instant) bool {
	if p.wanted && left > 4*p.weight && c.proven() >= p.weight && c.Refill != drips {
		return left > 4*m.slice(p, c, now)
	}
	waits := p.wanted && left < p.weight-crumb
	runsLow := p.asked >= 4*p.weight && left < p.asked/2 && c.creditBy(now) > c.leased()+p.asked
	return (waits || runsLow) && m.slice(p, c, now) > left
}

// urgent reports whether the purse has news that others are waiting for, or would be refused without.
func (p *purse) urgent(c *counter) bool {
	r, known := &p.unsent.reading, &c.Reading
	if r.Back == 0 || r.Back <= known.Left {
		return false
	}
	if r.Refused {
		return !known.Refused || r.Left >= known.Back
	}
	if p.doubts() && p.inFlight <= crumb && c.Misses == 0 {
		return true // the headers may be false, which only a quick succession of readings can show
	}
	// Only a reading moves a line that has no forecast.
	waits := c.leased() > c.proven() && !c.forecasts()
	return r.Left >= known.Back && (r.Left >= known.Due && known.Due != 0 && r.Remaining > known.Remaining ||
		waits && (r.Remaining > known.Remaining || c.proven() < 2*r.Weight))
}

// scarce reports whether a reading is too low for any replica to go without a lease.
func (r *reading) scarce(limit int64) bool {
	return r.Remaining-float64(limit)/4 < plentyReplicas*r.Weight
}

func (c *counter) flies(id uint32) bool {
	for _, f := range c.Flights {
		if f.Replica == id {
			return true
		}
	}
	return false
}

// timeIf returns t if something is to be done, and else Never.
func timeIf(needed bool, t clock.Instant) clock.Instant {
	if needed {
		return t
	}
	return clock.Never
}
