package fleet

import (
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/refusal"
	"example.com/pacer/internal/request"
)

// An exchange is how a member stands with the store.
type exchange struct {
	data    []byte        // the view, as it is stored
	readAt  clock.Instant // when the view was last known to be current, or 0
	wroteAt clock.Instant
	rtt     time.Duration
	clock   fleetClock

	writing  *draft // on its way to the store
	losses   int    // races lost since a write last won
	crowding int    // the most that were lost in a row
	rewrite  bool   // the store has lost the record, or cannot date it

	owed      bool // an answer has brought news
	wantsView bool // a request needs it read again
	vouched   bool // the board says that the scope has no news
	leasing   bool // a published quota has needed a lease since the last exchange
	answered  bool // a request has ended
}

// A draft is a new version of the record.
type draft struct {
	record *record
	data   []byte
	owed   bool
}

const (
	// A request leaves only on a view that is this fresh, so that a pause reaches every replica
	// within a second. After refreshAfter it is read again in the background, so that none need wait.
	freshFor     = 750 * time.Millisecond
	refreshAfter = 450 * time.Millisecond

	// shortestPoll is how often a replica reads while any reading may end its wait. Far from its turn, it reads seldom.
	shortestPoll = 40 * time.Millisecond
	longestPoll  = 30 * time.Second

	// A round is the time in which each busy replica writes once. A record takes one write
	// for each round trip at best, and replicas that use more than a part of those mostly collide.
	shortestRound = time.Second
	longestRound  = 4 * time.Second
	tripsPerWrite = 2.5

	// heartbeat is how often a replica that only waits writes, to keep its share.
	heartbeat = rosterTerm / 2

	// leaseGrace is how long a lease outlasts the write that should have renewed it.
	leaseGrace = 2 * time.Second
)

func (m *Member) fresh(now clock.Instant) bool { return m.readAt != 0 && now.Sub(m.readAt) < freshFor }

// active counts this replica, and those that have written since even a waiting one must have.
func (m *Member) active(now clock.Instant) int {
	return 1 + m.view.others(m.id, now.Add(-heartbeat-longestRound))
}

func (m *Member) round(now clock.Instant) time.Duration {
	return min(max(clock.Scale(m.rtt, tripsPerWrite*float64(m.active(now))), shortestRound), longestRound)
}

// leasesEnd returns when this replica's leases end, or 0 if it holds nothing.
func (m *Member) leasesEnd() clock.Instant {
	if p := m.view.replica(m.id); p != nil {
		return p.Until
	}
	return 0
}

// leasesHold leaves time for the replicas' clocks to differ.
func (m *Member) leasesHold(now clock.Instant) bool { return now.Add(m.rtt) < m.leasesEnd() }

// Vouch tells the member whether the board shows that its scope has no news.
func (m *Member) Vouch(quiet bool) { m.vouched = quiet && m.readAt != 0 }

// Wait tells the member how many requests wait.
func (m *Member) Wait(requests int) {
	if m.waiting = requests; requests == 0 {
		m.forgetWants()
	}
}

func (m *Member) forgetWants() {
	m.scouts = m.scouts[:0]
	for _, p := range m.purses {
		p.wanted = false
	}
}

func (m *Member) wantScout(g request.Group) {
	if !slices.Contains(m.scouts, g) && len(m.scouts) < maxScouts {
		m.scouts = append(m.scouts, g)
	}
}

// Next returns when the next exchange is due, or Never.
func (m *Member) Next(now clock.Instant) clock.Instant {
	if m.wantsView || m.spell.alone() {
		return now
	}
	m.keep(m.view, now)
	return min(m.writeAt(now), m.pollAt(now))
}

// HasNews reports whether the store has yet to hear what a [Ticket] called news.
func (m *Member) HasNews() bool {
	owed := m.owed || m.writing != nil && m.writing.owed
	return !m.spell.alone() && (owed || len(m.routes) > 0 || m.owesPause())
}

func (m *Member) owesPause() bool {
	return slices.ContainsFunc(m.rulings, func(x ruling) bool { return x.Kind == refusal.Pause })
}

// Pressing reports whether the member has news that other replicas wait for, or would be refused without.
func (m *Member) Pressing() bool {
	for _, p := range m.purses {
		if c := m.view.counter(&p.key); c != nil && p.urgent(c) {
			return true
		}
	}
	return len(m.routes) > 0 || m.owesPause()
}

// Strict reports whether there is a stated limit, which a replica could not keep if it went on alone while others did not.
func (m *Member) Strict() bool { return m.limits.Stated.Count > 0 }

// writeAt returns when the record needs a write from this replica, or Never.
func (m *Member) writeAt(now clock.Instant) clock.Instant {
	unscouted := slices.ContainsFunc(m.scouts, func(g request.Group) bool { return m.view.scoutFor(g, now) == nil })
	if m.rewrite || m.owed || m.spell.alone() || unscouted || len(m.routes) > 0 || len(m.rulings) > 0 {
		return now
	}
	at, wanted := m.standbyAt(now), false
	for _, p := range m.purses {
		at, wanted = min(at, m.reportAt(p, m.view.counter(&p.key), now)), wanted || p.wanted
	}
	if wanted {
		// Whoever waits writes off the dead, each at a moment of its own, and keeps its share while it waits.
		at = min(at, m.wroteAt.Add(heartbeat))
		if expiry := m.view.nextExpiry(m.id); expiry != clock.Never {
			at = min(at, expiry.Add(m.scatter(shortLinger)))
		}
	}
	if end := m.leasesEnd(); end != 0 && (wanted || !m.holdsOnlyPetty(m.view)) {
		at = min(at, m.renewAt(end, now))
	}
	return at
}

// renewAt returns when to begin a write that must have won by a time.
func (m *Member) renewAt(end, now clock.Instant) clock.Instant {
	return end.Add(-(leaseGrace + m.round(now)) / 2)
}

// pollAt returns when a replica whose requests wait is to read the record again, or Never.
func (m *Member) pollAt(now clock.Instant) clock.Instant {
	interval := time.Duration(clock.Never)
	quick := max(shortestPoll, time.Duration(m.active(now))*time.Millisecond)
	if len(m.scouts) > 0 {
		interval = quick
	}
	for _, p := range m.purses {
		if c := m.view.counter(&p.key); p.wanted && c != nil {
			interval = min(interval, m.pollInterval(p, c, quick, now))
		}
	}
	if interval > longestPoll {
		return clock.Never
	}
	return m.readAt.Add(interval*3/4 + m.scatter(interval/4))
}

func (m *Member) pollInterval(p *purse, c *counter, quick time.Duration, now clock.Instant) time.Duration {
	opens := m.opensAt(p, c, p.weight, now).Sub(m.readAt)
	place, _ := c.place(m.id, p.unreported()+p.weight)
	turn := m.turnAt(claim{p, c, p.weight}, false, now)
	switch {
	case p.doubts():
		return quick
	case opens > refreshAfter && c.onlyKept(now):
		return refreshAfter
	case opens > refreshAfter && c.stated(): // others may still be joining, and shares rest on the roster
		return max(min(opens/2, rosterPoll(m.readAt.Sub(m.began))), refreshAfter)
	case opens > refreshAfter:
		return max(min(opens-m.round(now), longestPoll), refreshAfter)
	case place.need > c.capacity():
	case turn == clock.Never || c.Refill != drips && turn.Sub(now) > refreshAfter:
		return max(quick, opens) // a reading, or a lease that is given back, may let it go much sooner
	}
	return max(quick, min(refreshAfter, c.Period/8))
}

// scatter returns a part of d that differs between replicas.
func (m *Member) scatter(d time.Duration) time.Duration { return clock.Scale(d, float64(m.id)/(1<<32)) }

// holdsPublished reports whether the replica has a lease or a flight in any published counter of r.
func (m *Member) holdsPublished(r *record) bool {
	return slices.ContainsFunc(r.Counters, func(c *counter) bool { return c.held(m.id) > 0 || c.flies(m.id) })
}

func (m *Member) holdsOnlyPetty(r *record) bool {
	return r.Stated.held(m.id) <= r.Stated.petty() && !m.holdsPublished(r)
}

// Draft returns the record to store and how long to keep it, or nil if the exchange is only to read.
// Until it is told how the exchange went, the member spends only what both versions allow.
func (m *Member) Draft(now clock.Instant) (data []byte, ttl time.Duration) {
	if m.readAt == 0 || m.writeAt(now) > now {
		return nil, 0
	}
	r := m.view.clone()
	m.fitted(r)
	if r.Born == 0 {
		r.Born = uint64(m.id)<<32 | uint64(uint32(now))
	}
	self := r.enrol(m.id)
	self.Seen, self.Until = now, clock.Never
	if m.Strict() && self.Since == 0 {
		self.Since = now
	}
	m.spell.presume(r, m, now)
	r.tidy(now, m.limits.Belief)
	if m.spell.alone() {
		m.mendedBy = now.Add(leaseGrace)
	}
	m.keep(r, now)
	m.tellNews(r, now)
	for _, p := range m.purses {
		m.tellPurse(r, p, now)
	}

	self = r.replica(m.id)
	term := leaseGrace + m.round(now)*3/2
	if m.Strict() {
		m.standBy(r, term, now)
	}
	switch {
	case !m.holdsOnlyPetty(r):
		self.Until = now.Add(term)
	case r.Stated.held(m.id) > 0:
		self.Until = now.Add(max(term, r.Stated.Period))
	default:
		self.Until = 0
	}
	m.writing = &draft{r, r.encode(m.clock.header(now), m.clock.skew), m.owed}
	m.owed = false
	return m.writing.data, r.ttl(now)
}

func (m *Member) tellNews(r *record, now clock.Instant) {
	for _, news := range m.routes {
		r.learn(news)
	}
	for _, x := range m.rulings {
		r.Rulings = withRuling(r.Rulings, x)
	}
	for _, g := range m.scouts {
		if r.scoutFor(g, now) == nil && len(r.Scouts) < maxScouts {
			r.Scouts = append(r.Scouts, scout{g, m.id, now})
		}
	}
}

func (m *Member) tellPurse(r *record, p *purse, now clock.Instant) {
	p.sending, p.unsent, p.kept, p.asking = p.unsent, report{}, 0, false
	c := r.counter(&p.key)
	if c == nil {
		if read := &p.sending.reading; read.Back == 0 || p.key.Owner[request.ID] != 0 && !read.scarce(p.key.Limit) {
			return
		}
		c = r.open(p.key)
		c.reserved = m.limits.Reserve
	}
	m.renew(p, c, now)
}

// A Reply is what the store said in an exchange.
type Reply struct {
	Began, Back clock.Instant // the exchange, by the replica's clock
	StoreNow    clock.Instant // by the store's
	Outcome     Outcome
	Data        []byte // if it has Changed; empty if it is missing
}

// An Outcome is what has become of the record.
type Outcome uint8

// The outcomes.
const (
	Same    Outcome = iota // it is the one that the member has
	Changed                // somebody else has written it, or it is gone
	Stored                 // it is the member's draft
)

// Receive ends an exchange, and reports whether the store holds a record that can be read.
func (m *Member) Receive(reply Reply) (sound bool) {
	m.clock.observe(reply)
	m.rtt += (reply.Back.Sub(reply.Began) - m.rtt) / 4
	if m.readAt == 0 || reply.Back.Sub(reply.Began) < m.rtt {
		m.rtt = reply.Back.Sub(reply.Began)
	}
	wrote, old := m.writing != nil, m.view
	sound = true
	if reply.Outcome == Stored {
		m.commit(reply.Back)
	} else {
		m.retract()
		sound = m.load(reply)
	}
	if wrote && reply.Outcome != Stored {
		m.losses++
		m.crowding = max(m.crowding, m.losses-1)
	} else {
		m.Finish(reply.Back)
	}
	m.readAt, m.wantsView = reply.Back, false
	m.routes = slices.DeleteFunc(m.routes, func(n routeNews) bool { return m.view.knows(&n) })
	m.rulings = slices.DeleteFunc(m.rulings, func(x ruling) bool {
		return covered(m.view.Rulings, &x) || !x.stands(reply.Back, m.limits.Belief)
	})
	if !sameLayout(old, m.view) {
		m.layout++
	}
	return sound
}

func sameLayout(a, b *record) bool {
	return a == b || slices.EqualFunc(a.Counters, b.Counters, func(a, b *counter) bool { return a.Key == b.Key }) &&
		slices.EqualFunc(a.Routes, b.Routes, func(a, b route) bool { return a.Group == b.Group && slices.Equal(a.Links, b.Links) })
}

// commit takes up a draft that has been stored.
func (m *Member) commit(now clock.Instant) {
	m.view, m.data, m.writing = m.writing.record, m.writing.data, nil
	m.wroteAt, m.losses, m.rewrite, m.leasing, m.spell = now, 0, false, false, spell{}
	for key, p := range m.purses {
		if p.sending = (report{}); p.asking {
			p.askedAt = now
		}
		if key != statedKey && p.unsent.empty() && p.inFlight <= crumb && !p.wanted && now.Sub(p.usedAt) > rosterTerm {
			delete(m.purses, key)
		}
	}
}

// retract takes back the reports of a draft that was not stored.
func (m *Member) retract() {
	if m.writing == nil {
		return
	}
	m.owed, m.writing = m.owed || m.writing.owed, nil
	for _, p := range m.purses {
		p.sending.add(&p.unsent)
		p.unsent, p.sending = p.sending, report{}
	}
}

// load takes up the stored record. If that is lost or damaged, the member's own copy is the best that is left.
func (m *Member) load(reply Reply) (sound bool) {
	if reply.Outcome == Changed {
		m.data = reply.Data
	}
	head, ok := decodeHeader(m.data)
	if !ok {
		m.rewrite = m.view.Born != 0
		return false
	}
	moved, steppedBack := m.clock.follow(head, reply.Back)
	m.rewrite = steppedBack
	if reply.Outcome == Same && !moved {
		return true
	}
	r, ok := decode(m.data, m.clock.skew)
	if !ok {
		m.rewrite = m.view.Born != 0
		return false
	}
	if p := m.purses[statedKey]; p != nil && m.view.Born != 0 && r.Born != m.view.Born {
		p.unsent.spent = slices.Clone(p.sent) // it was begun afresh by a replica that knew nothing
	}
	m.view = m.fitted(r)
	return true
}

// Losses returns how many races the member has lost since it last won one.
func (m *Member) Losses() int { return m.losses }

// Finish ends an exchange that has nothing more to write. Requests that still wait are checked again, and say so.
func (m *Member) Finish(now clock.Instant) {
	m.losses = 0
	for _, p := range m.purses {
		if p.wanted {
			p.usedAt = now
		}
	}
	m.forgetWants()
}

// TightUntil returns how long the board should send replicas to the record, or 0. That is while the
// scope is paused, or a quota is low that some of them may still take to have plenty.
func (m *Member) TightUntil(now clock.Instant) (until clock.Instant) {
	if paused := m.view.pausedUntil(); paused > now {
		until = min(paused, now.Add(m.limits.Belief))
	}
	for _, c := range m.view.Counters {
		hadPlenty := c.weigh(c.Size*3/4) >= plentyReplicas
		if hadPlenty && c.Reading.scarce(int64(c.Size)) && c.mattersUntil() > now {
			until = max(until, min(max(c.Reading.Due, now.Add(time.Second)), now.Add(m.limits.Belief)))
		}
	}
	return until
}
