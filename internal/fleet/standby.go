package fleet

import (
	"math"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// A standby is what a replica may spend of a stated limit if it loses the store. It cannot tell
// whether the others have lost it too, so those that have not must leave that unspent.
//
// A busy replica says by when it will write again. Until then the others leave it only a stake, which
// shrinks as credit does. If it has not written by then, they leave it a whole share.
type standby struct {
	Since clock.Instant // when it first wrote
	Due   clock.Instant // by when it will write again, or 0 if it is idle
	Stake float64       // in any period
	Among int           // the replicas that it knew of
}

const (
	// A replica is busy until so long after its last request.
	busyFor = 1500 * time.Millisecond

	// idlePart of the limit is the most that idle replicas have as stakes, together.
	idlePart = 1.0 / 32

	// A busy replica that falls silent has most often ended, so its share is kept only for
	// keptPeriods, within these bounds. All such shares together are at most half of the limit.
	keptPeriods  = 3
	shortestKept = 30 * time.Second
	longestKept  = 5 * time.Minute
)

// keptUntil returns when the others stop leaving anything for a replica.
func (p *replica) keptUntil(period time.Duration) clock.Instant {
	if p.Due == 0 {
		return p.Seen.Add(rosterTerm)
	}
	return p.Due.Add(max(keptPeriods*min(period, longestKept/keptPeriods), shortestKept))
}

// keep sets how much of a record's stated limit this replica leaves to the others.
func (m *Member) keep(r *record, now clock.Instant) {
	if !m.Strict() {
		return
	}
	eldest := m.began
	for _, p := range r.Replicas {
		if p.Due > now {
			eldest = min(eldest, p.Since)
		}
	}
	c := &r.Stated
	var stakes, shares float64
	for _, p := range r.Replicas {
		switch {
		case p.ID == m.id || now >= p.keptUntil(c.Period):
		case p.Due == 0 || now < p.Due:
			stakes += p.Stake
		case p.Seen > eldest.Add(m.rtt): // or else all that are at work came after it, as far as clocks tell, as after a restart
			shares += math.Ceil(divisible(c.Size) / float64(max(p.Among, 1)))
		}
	}
	if now < m.mendedBy {
		stakes += c.Size - divisible(c.Size)
	}
	c.kept = min(stakes+min(shares, math.Floor(c.Size/2)), c.Size-1)
}

// standBy renews this replica's standby in a draft, after its leases.
func (m *Member) standBy(r *record, term time.Duration, now clock.Instant) {
	self, c, p := r.replica(m.id), &r.Stated, m.purse(statedKey)
	n := float64(len(r.Replicas))
	self.standby = standby{Since: self.Since, Among: len(r.Replicas)}
	stake := (c.creditBy(now) - c.leased()) / (2 * n)
	switch waits := p.wanted && stake <= 0; {
	case waits: // it will write before any credit returns
		opens := m.opensAt(p, c, 1, now).Add(-shortLinger - m.rtt)
		self.Due = max(now.Add(term), min(opens, now.Add(heartbeat)))
	case (p.wanted || now < p.sent.Last().Add(busyFor)) && (c.petty() == 0 || c.held(m.id) > c.petty()):
		self.Due = now.Add(term)
	default:
		stake = min(stake, c.Size*idlePart/n, c.Size*idlePart-r.idleStakes(m.id))
	}
	if self.Stake = max(math.Floor(stake), 0); m.young(now) { // a program that has just begun may be about to end
		self.Stake = 0
	}
}

func (r *record) idleStakes(id uint32) (amount float64) {
	for _, p := range r.Replicas {
		if p.ID != id && p.Due == 0 {
			amount += p.Stake
		}
	}
	return amount
}

// standbyAt returns when the standby needs a write, to renew it or to say that the replica is idle, or Never.
func (m *Member) standbyAt(now clock.Instant) clock.Instant {
	self, p := m.view.replica(m.id), m.purses[statedKey]
	if p == nil {
		return clock.Never
	}
	if self != nil && len(self.Charged) > 0 {
		return now
	}
	if self == nil || self.Due == 0 {
		return timeIf(p.wanted && m.view.Stated.creditBy(now) <= m.view.Stated.leased(), now)
	}
	if p.wanted || m.waiting > 0 {
		return m.renewAt(self.Due, now)
	}
	return min(m.renewAt(self.Due, now), p.sent.Last().Add(busyFor))
}

// counted reports whether the replica is busy, and every other that is has surely read that it is there.
func (m *Member) counted() bool {
	self := m.view.replica(m.id)
	return self != nil && self.Due != 0 && !slices.ContainsFunc(m.view.Replicas, func(p replica) bool {
		return p.Due > m.readAt && p.Seen < self.Since && m.readAt < self.Since.Add(rosterPoll(self.Since.Sub(p.Since)))
	})
}

// rosterPoll is the longest that a waiting replica of some age goes without reading who else there is.
func rosterPoll(age time.Duration) time.Duration { return max(min(age/2, longestPoll), refreshAfter) }
