package pacer

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/request"
)

// counters are the quotas that a scope's server publishes, and which requests spend each.
type counters struct {
	Accounts []*account
	Routes   routes
	NextID   bucketID
	Contact  contact

	// Layout changes whenever a path may have come to use other quotas.
	Layout int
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

func (l *counters) account(id bucketID) *account {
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
func (l *counters) check(d *demand, own *limits, ahead []hold, now instant) hold {
	h := hold{Until: now}
	extend := func(until instant, kind queue.Kind, cause Cause, quota bucketID) {
		if until > h.Until {
			h = hold{Until: until, Kind: kind, Cause: string(cause), Quota: int(quota)}
		}
	}

	r := l.Routes.nearest(&d.target.Route)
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
		case !a.mayScout(r, &d.target.Route):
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
func (l *counters) take(d *demand, t *ticket, own *limits, now instant) {
	r := l.Routes.nearest(&d.target.Route)
	if r == nil {
		t.blind = true
		l.Contact.sent(now)
		return
	}
	for _, k := range r.Links {
		a := l.account(k.Bucket)
		c := l.claim(d, a, k, own, now)
		if a.mayScout(r, &d.target.Route) {
			if at, _ := a.readyAt(c, now); at > now {
				a.ScoutAt, t.scout = now, true
			}
		}
		t.daring = t.daring || a.PausedUntil > now && !t.scout
		t.charges = append(t.charges, a.spend(c, now))
	}
}

func (l *counters) claim(d *demand, a *account, k link, own *limits, now instant) claim {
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
func (l *counters) tooLarge(d *demand) (quota quotaKey, cost int64, found bool) {
	if len(d.cost.Stated) == 0 {
		return quotaKey{}, 0, false
	}
	if r := l.Routes.nearest(&d.target.Route); r != nil {
		for _, k := range r.Links {
			a := l.account(k.Bucket)
			if cost, ok := d.stated(a.Quota); ok && a.Quota.Limit > 0 && float64(cost) > a.Size && k.Unheard == 0 && r.Path == d.target.Route {
				return a.Quota, cost, true
			}
		}
	}
	return quotaKey{}, 0, false
}

// lane returns a number that is equal for requests that need the same quotas.
func (l *counters) lane(p *path) uint64 {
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
		lane = lane*lanePrime + id
	}
	return lane
}

// shareWith is for a fleet's store that has failed: so many replicas spend each quota alike, and its credit is stale.
func (l *counters) shareWith(replicas int, now instant) {
	for _, a := range l.Accounts {
		if replicas > 1 {
			a.shareWith(replicas)
			a.forgetCredit(now)
		}
	}
}

// paused reports whether one of the quotas is paused.
func (l *counters) paused(own *limits, now instant) bool {
	for _, a := range l.Accounts {
		if a.PausedUntil > now && own.believes(a.History.last(), now) {
			return true
		}
	}
	return false
}

// stated returns the cost that d's caller gave for q, if any.
func (d *demand) stated(q quotaKey) (cost int64, ok bool) {
	return d.cost.StatedFor(new(request.NewMeter(q.Name, q.Unit)))
}

// weight estimates what d takes from q, given what the server last said that its route costs, if anything.
func (d *demand) weight(q quotaKey, routeCost float64) float64 {
	return d.cost.Weight(new(request.NewMeter(q.Name, q.Unit)), routeCost)
}

// matches reports whether a stated cost applies to any quota that the server has published.
func (l *counters) matches(cost request.Stated) bool {
	return slices.ContainsFunc(l.Accounts, func(a *account) bool { return cost.Matches(new(request.NewMeter(a.Quota.Name, a.Quota.Unit))) })
}

// maxUnknownCosts bounds the names that are remembered, should a program make them up.
const maxUnknownCosts = 64

// unknownCosts are the names of stated costs that have been reported to match no quota.
type unknownCosts struct {
	mu    sync.Mutex
	names []string
}

// add reports whether name is new.
func (u *unknownCosts) add(name string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.names) == maxUnknownCosts || slices.Contains(u.names, name) {
		return false
	}
	u.names = append(u.names, name)
	return true
}

// reportUnknownCosts tells of each stated cost that a success has shown to match no quota.
func (c *call) reportUnknownCosts() {
	if len(c.t.observers) == 0 || !succeeded(&c.outcome) || c.outcome.cached {
		return
	}
	for _, cost := range c.waiter.cost.Stated {
		c.scope.mu.Lock()
		known := c.scope.ledger.matches(cost)
		c.scope.mu.Unlock()
		if !known && c.t.scopes.unknownCosts.add(cost.Name) {
			c.emit(Event{Kind: EventUnknownCost, Err: fmt.Errorf("pacer: Cost: the server has published no quota with the unit or name %q", cost.Name)})
		}
	}
}
