package fleet

import (
	"math"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/tally"
)

// A spell is a time for which a replica cannot use the store. Its own counters then see to the
// published quotas. Of a stated limit it takes a share, which every replica works out alike:
// with 100 a minute, 4 replicas, and 60 spent in the last minute, each may send 10.
type spell struct {
	since    clock.Instant // or 0, if there is none
	replicas int
	rank     int       // among them
	before   tally.Log // what the fleet may have spent before the spell
	sent     tally.Log // by this replica since
}

func (s *spell) alone() bool { return s.since != 0 }

// Alone reports whether the member goes without the store.
func (m *Member) Alone() bool { return m.spell.alone() }

// Replicas returns how many replicas are known to share the scope.
func (m *Member) Replicas() int { return 1 + m.view.others(m.id, 0) }

// Leave ends any exchange, and begins a spell without the store. A member that has never
// read its record takes the fleet to have so many replicas. The next write ends the spell.
func (m *Member) Leave(replicas int, now clock.Instant) {
	m.retract()
	m.forgetWants()
	m.losses = 0
	if m.spell.alone() {
		return
	}
	m.layout++
	s, c := &m.spell, &m.view.Stated
	*s = spell{since: now, replicas: m.Replicas(), before: slices.Clone(c.Spent)}
	for _, p := range m.view.Replicas {
		if p.ID < m.id {
			s.rank++
		}
	}
	if m.readAt == 0 {
		s.replicas, s.rank = max(replicas, 1), max(replicas, 1)-1
	}

	end := now.Add(freshFor + m.rtt) // by when all will have noticed
	for _, l := range c.Leases {
		if p := m.view.replica(l.Replica); p != nil && p.ID != m.id {
			s.before.Spend(l.Amount, min(p.Until, end))
		}
	}
	s.before.Add(m.purse(statedKey).unsent.spent...)
	if s.replicas > 1 {
		s.before.Spend(m.unseen(end), end)
	}
}

// unseen returns how much of the stated limit other replicas are taken to have leased since the view was
// read. Nobody can tell, so it is half of what was free, and more the busier the view shows them.
func (m *Member) unseen(end clock.Instant) float64 {
	c := &m.view.Stated
	free := c.Size - m.spell.before.After(end.Add(-c.span()))
	busy := 4*c.leased() + c.Spent.After(0)
	return max(math.Floor(min(free, free/2+busy)), 0)
}

// checkAlone is Check during a spell. What the view shows to be paused or dry still is.
func (m *Member) checkAlone(r *Request, now clock.Instant) (h Hold) {
	claims, _, _ := m.claims(make([]claim, 0, 4), r)
	for _, k := range claims {
		h.extend(Hold{Until: min(k.counter.PausedUntil, m.pauseEnds(k.purse, k.counter, now)), Kind: queue.Firm, Paused: true})
		if c := k.counter; k.purse.latest(c) == &c.Reading && c.weigh(c.Reading.Remaining) < k.weight {
			h.extend(Hold{Until: m.opensAt(k.purse, c, k.weight, now), Kind: queue.Firm})
		}
	}
	if limit := m.limits.Stated; limit.Count > 0 {
		share := Hold{Until: m.spell.readyAt(limit, now.Add(m.clock.skew), now), Kind: queue.Firm}
		if m.spell.replicas > 1 {
			share.Kind = queue.Open // the store may be back sooner
		}
		if m.writing != nil { // what leaves now would be in neither its share nor a lease
			share.Until, share.Kind, share.Unasked = max(share.Until, now.Add(contactStep)), queue.Open, true
		}
		h.extend(share)
	}
	return h
}

// readyAt returns when the replica's share has room for a request.
func (s *spell) readyAt(limit tally.Limit, fleetNow, now clock.Instant) clock.Instant {
	span, count := limit.Span(), float64(limit.Count)
	if limit.Count < s.replicas {
		return s.turnAt(limit, fleetNow, now)
	}
	// Credit is dealt round the replicas, so the nth request of this one needs so much to be free.
	own := s.sent.After(now.Add(-span))
	needs := own*float64(s.replicas) + float64(s.rank) + 1
	at := s.before.FallsTo(count-needs, span)
	if own > 0 {
		at = min(at, s.sent.FallsTo(own-1, span))
	}
	return at
}

// turnAt is readyAt for a limit that is too small to divide. Replicas take turns at it by the fleet's clock.
func (s *spell) turnAt(limit tally.Limit, fleetNow, now clock.Instant) clock.Instant {
	turn := limit.Span() / 8 // how long a turn stays open
	gap := (limit.Span() + turn) / time.Duration(limit.Count)
	cycle := clock.Scale(gap, float64(s.replicas))
	from := max(now, s.before.FallsTo(0, limit.Span()), s.sent.Last().Add(turn+1))
	if late := (from.Sub(now) + fleetNow.Sub(0) - time.Duration(s.rank)*gap) % cycle; late > turn {
		return from.Add(cycle - late)
	}
	return from
}

// presume keeps the shares of the replicas that have not written since the spell began. Each
// may have spent its share, and that counts as spent unless it comes back in time to say otherwise.
func (s *spell) presume(r *record, m *Member, now clock.Instant) {
	c := &r.Stated
	if !s.alone() || c.Size == 0 || r.others(m.id, s.since.Add(freshFor)) > 0 {
		return // if another has written, it has seen to this, or the store was never down for it
	}
	until := now.Add(leaseGrace + m.round(now))
	share := math.Ceil(c.creditBy(until) / float64(len(r.Replicas)))
	for i := range r.Replicas {
		if p := &r.Replicas[i]; p.ID != m.id && share > 0 {
			if p.Until != 0 {
				c.writeOff(p.ID, min(p.Until, s.since.Add(freshFor)))
			}
			c.Leases = slices.Insert(c.Leases, 0, lease{p.ID, share, true})
			p.Until = until
		}
	}
}
