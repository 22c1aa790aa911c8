package pacer

import (
	"math"
	"time"

	"example.com/pacer/internal/queue"
)

// A ledger is all that is known of one scope's limits. It decides when a
// request may leave (this file) and learns from its answer (settle.go).
// It is pure: the time is passed in, and the scope around it does the locking.
type ledger struct {
	Accounts []*account
	Routes   routes
	NextID   bucketID

	// Lineage changes when a fleet loses track of what is in flight. Tickets
	// from another lineage do not fit these totals.
	Lineage uint64

	// Layout changes whenever a path may have come to use other quotas.
	Layout int

	// Clock is the time of the latest event. See tick.
	Clock instant

	PausedAt    instant // when the pause was set, or last tested
	PausedUntil instant
	Contact     contact
	Pace        pace

	// For a limit that the user stated.
	Count   float64
	History history
}

// A bucketID names a bucket within its ledger.
type bucketID int

// An account is a bucket, and what the ledger knows about who uses it.
type account struct {
	localBucket
	HeardOn   path    // the path of the latest answer
	OpenedOn  path    // the path whose request last found the quota full
	OpenUntil instant // the earliest that it can be full again
	ScoutAt   instant // when a scout last left, until it is answered
	Wide      bool    // a scout was refused: new areas use this quota too
}

// A demand is what a request asks of its scope.
type demand struct {
	path    path
	bytes   int64        // in the body, or -1
	costs   []statedCost // by the caller
	retry   bool
	light   bool // some servers do not count its kind
	waited  bool
	backlog bool // others wait behind it
	hurried bool
	lost    int // calls that have run out of time in the queue since one last left
}

// A ticket records what a request was charged when it left.
type ticket struct {
	left        instant
	charges     []charge
	blind       bool   // nothing was known of the server
	scout       bool   // it left although a quota that it may not use was dry
	daring      bool   // it left to test a wait too long to believe
	predictable bool   // its answer may be skimmed
	lineage     uint64 // of the ledger that charged it
}

// A hold is why a request may not leave yet. For [CauseQuota], its Quota is a bucketID.
type hold = queue.Hold

// firmIf returns the kind of a hold that no answer can end sooner, if sure, and else that of one that may.
func firmIf(sure bool) queue.Kind {
	if sure {
		return queue.Firm
	}
	return queue.Open
}

// limits are the user's own, which apply to every scope.
type limits struct {
	count   int // per period, or 0
	period  time.Duration
	reserve float64 // part of each quota
	maxWait time.Duration
}

// believes reports whether a wait that the server set at since still stands.
// A longer one is tested now and then, so that no answer blocks a scope for good.
func (own *limits) believes(since, now instant) bool {
	return now.Sub(since) < max(own.maxWait, defaultMaxWait)
}

// tick returns the time of an event: now, or a nanosecond after the last one.
// Much is inferred from whether a request left before an answer came, and a
// coarse or a fake clock gives both the same time.
func (l *ledger) tick(now instant) instant {
	l.Clock = l.present(now) + 1
	return l.Clock
}

func (l *ledger) present(now instant) instant {
	if now < l.Clock && l.Clock.Sub(now) < time.Millisecond {
		return l.Clock
	}
	return now
}

func (l *ledger) account(id bucketID) *account {
	for _, a := range l.Accounts {
		if a.ID == id {
			return a
		}
	}
	return nil
}

// check returns what holds d up longest. It may leave if that ends by now.
// It may not take from a quota that a request ahead of it waits for, or small
// requests would starve a large one.
func (l *ledger) check(d *demand, own *limits, ahead []hold, now instant) hold {
	h := hold{Until: now}
	now = l.present(now)
	extend := func(until instant, kind queue.Kind, cause Cause, quota bucketID) {
		if until > max(h.Until, now) {
			h = hold{Until: until, Kind: kind, Cause: string(cause), Quota: int(quota)}
		}
	}
	if own.believes(l.PausedAt, now) {
		extend(l.PausedUntil, queue.Firm, CausePause, 0)
	}
	extend(l.Pace.readyAt(d.lost > 0), firmIf(!l.Pace.inEpisode()), CausePace, 0)
	if spent := l.Count + 1 - float64(own.count); own.count > 0 && spent > 0 {
		extend(l.History.reached(spent).Add(own.period+min(jitter, own.period/20)), queue.Firm, CauseQuota, 0)
	}

	r := l.Routes.nearest(&d.path)
	if r == nil {
		if !d.hurried {
			extend(l.Contact.readyAt(now), queue.Contact, CauseFirstContact, 0)
		}
		return h
	}
	for _, k := range r.Links {
		a := l.account(k.Bucket)
		at, firm := a.readyAt(l.claim(d, a, k, own, now), now)
		for _, earlier := range ahead {
			if earlier.Quota == int(a.ID) && earlier.Until > at {
				at, firm = earlier.Until, false
			}
		}
		switch {
		case at <= now || !own.believes(a.History.last(), now):
		case !a.mayScout(r, &d.path):
			cause := CauseQuota
			if a.PausedUntil > now {
				cause = CausePause
			}
			extend(at, firmIf(firm), cause, a.ID)
		case a.ScoutAt != 0:
			extend(min(at, a.ScoutAt.Add(probePatience)), queue.Open, CauseQuota, a.ID)
		}
	}
	return h
}

// mayScout reports whether a request to p may go although a is dry. A server
// that names its quotas has several, and p is in an area of the API that has
// never been seen to use this one.
func (a *account) mayScout(nearest *route, p *path) bool {
	return nearest.Path.Area != p.Area && !a.Wide && a.Quota.named()
}

// take charges d, which check has let go, and fills in its ticket.
func (l *ledger) take(d *demand, t *ticket, own *limits, now instant) {
	now = l.tick(now)
	*t = ticket{left: now, charges: t.charges[:0], lineage: l.Lineage}
	if l.PausedUntil > now {
		l.PausedAt, t.daring = now, true
	}
	l.Pace.sent(now, d.waited || d.retry)
	l.Pace.lose(d.lost)
	if own.count > 0 {
		l.Count++
		l.History.record(now, l.Count)
	}

	r := l.Routes.nearest(&d.path)
	if r == nil {
		t.blind = true
		l.Contact.sent(now)
		return
	}
	for _, k := range r.Links {
		a := l.account(k.Bucket)
		c := l.claim(d, a, k, own, now)
		if a.mayScout(r, &d.path) {
			if at, _ := a.readyAt(c, now); at > now {
				a.ScoutAt, t.scout = now, true
			}
		}
		t.daring = t.daring || a.PausedUntil > now && !t.scout
		t.charges = append(t.charges, a.spend(c, now))
		t.predictable = len(r.Links) == 1 && !t.daring && a.predictable(&d.path, now)
	}
}

func (l *ledger) claim(d *demand, a *account, k link, own *limits, now instant) claim {
	c := claim{weight: d.weight(a.Quota, k.Cost), backlog: d.backlog, hurried: d.hurried, losing: d.lost > 0}
	if c.weight > a.Size && !d.retry {
		c.weight = 1 // only the server can tell whether it fits, so ask at once
	}
	if _, stated := d.stated(a.Quota); stated {
		c.least = min(c.weight, a.Size)
	}
	c.blocked = math.Floor(own.reserve * a.Size)
	if n := l.Contact.uncharged(now); n > 0 {
		c.blocked += float64(n) * a.cost(c.weight)
	}
	return c
}

// tooLarge returns a quota that can never hold the cost that d's caller stated.
func (l *ledger) tooLarge(d *demand) (quota quotaKey, cost int64, found bool) {
	if len(d.costs) == 0 {
		return quotaKey{}, 0, false
	}
	if r := l.Routes.nearest(&d.path); r != nil {
		for _, k := range r.Links {
			a := l.account(k.Bucket)
			if cost, ok := d.stated(a.Quota); ok && a.Quota.Limit > 0 && float64(cost) > a.Size && k.Unheard == 0 && r.Path == d.path {
				return a.Quota, cost, true
			}
		}
	}
	return quotaKey{}, 0, false
}

// lane returns a number that is equal for requests that need the same quotas.
func (l *ledger) lane(p *path) uint64 {
	r := l.Routes.nearest(p)
	if r == nil {
		return 0
	}
	var lane uint64
	for _, k := range r.Links {
		id := 2 * uint64(k.Bucket)
		if l.account(k.Bucket).mayScout(r, p) {
			id++
		}
		lane = lane*fnvPrime + id
	}
	return lane
}

// paused reports whether the scope, or one of its quotas, is paused.
func (l *ledger) paused(own *limits, now instant) bool {
	for _, a := range l.Accounts {
		if a.PausedUntil > now && own.believes(a.History.last(), now) {
			return true
		}
	}
	return l.PausedUntil > now && own.believes(l.PausedAt, now)
}
