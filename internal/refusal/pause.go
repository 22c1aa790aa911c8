package refusal

import (
	"cmp"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A pause holds a group back for as long as a refusal asked. The refused
// request always waits that long. The others do until one of them is admitted.
type pause struct {
	group    request.Group
	refused  request.Group // the sort of the latest request that was refused
	after    clock.Instant // an admission of a request that left later ends it
	until    clock.Instant
	set      clock.Instant // or last tested
	tested   bool
	refusals int
}

// pauses are those of one scope.
type pauses struct {
	list []pause

	// personal says that others have been admitted during a stated wait, so that the next may not be about them either.
	personal bool
	doubted  bool

	lookout lookout
}

// A lookout is one request that goes ahead after a stated wait, while there is
// nothing in flight to show whether the wait is about other requests too.
type lookout struct {
	needed clock.Instant // until then
	left   clock.Instant
}

const (
	// maxPauses bounds the memory. A request whose pause is dropped still makes its own wait.
	maxPauses = 32

	// lookoutTime is how long a lookout that is not refused holds up the rest.
	lookoutTime = 250 * time.Millisecond
)

func (ps *pauses) check(r *Request, recent census, now clock.Instant) (h Hold) {
	for i := range ps.list {
		p := &ps.list[i]
		switch {
		case !p.group.Holds(r.Group) || now.Sub(p.set) >= r.Belief:
		case p.tested:
			h.extend(Hold{Pause, p.until, now >= p.set.Add(lookoutTime)})
		case ps.personal || p.spares(r.Group, recent):
		case recent.healthy(r.Group) && p.refusals == 1: // one refusal may be chance, and a call that cannot wait finds out
			h.extend(Hold{Pause, r.guessOrFail(p.until), false})
		default:
			h.extend(Hold{Pause, p.until, true})
		}
	}
	if l := ps.lookout; l.left != 0 && now < l.needed {
		h.extend(Hold{Pause, r.guess(l.left.Add(lookoutTime)), false})
	}
	return h
}

// guessOrFail is guess, for a wait that only a call which would otherwise fail may cut short.
func (r *Request) guessOrFail(until clock.Instant) clock.Instant {
	if r.Hurried || r.Lost > 0 {
		return 0
	}
	return until
}

// spares reports whether g may test the pause, as its sort has been healthy and is not the one that was refused.
func (p *pause) spares(g request.Group, recent census) bool {
	return !p.refused.Holds(g) && recent.healthy(g)
}

func (ps *pauses) lane(g request.Group, recent census) (lane uint64) {
	for i := range ps.list {
		if p := &ps.list[i]; p.group.Holds(g) {
			if lane ^= 1 << i; !p.tested && p.spares(g, recent) {
				lane ^= 0x5bd1e995 // any pattern that the bits are unlikely to make
			}
		}
	}
	return lane
}

func (ps *pauses) sent(g request.Group, now clock.Instant) {
	for i := range ps.list {
		if p := &ps.list[i]; p.group.Holds(g) {
			p.set, p.tested = now, true
		}
	}
	if ps.lookout.left == 0 {
		ps.lookout.left = now
	}
}

// add pauses g for t's refusal.
func (ps *pauses) add(g request.Group, t *Ticket, a *Answer, nothingInFlight bool) {
	p := pause{group: g, refused: sortOf(t.group), after: overtakenBy(t.left, a.Back), until: a.Pause, set: a.Back, refusals: 1}
	ps.list = slices.DeleteFunc(ps.list, func(old pause) bool {
		if !old.group.Holds(t.group) && !g.Holds(old.group) {
			return false
		}
		if old.tested && t.left >= old.set && old.group.Holds(t.group) { // the test has failed, and its word is newer
			ps.personal, p.tested = false, true
			p.group = p.group.Join(old.group)
			p.refusals += old.refusals
			return true
		}
		if old.group == g {
			p.until, p.after, p.tested = max(p.until, old.until), max(p.after, old.after), old.tested
			p.refusals += old.refusals
		}
		return old.group == g || g.Holds(old.group) && old.until <= p.until
	})
	p.tested = p.tested || a.Global
	ps.push(p)
	if ps.lookout = (lookout{}); nothingInFlight && !ps.personal {
		ps.lookout.needed = a.Pause
	}
}

func (ps *pauses) push(p pause) {
	if len(ps.list) == maxPauses {
		least := slices.MinFunc(ps.list, func(x, y pause) int {
			return cmp.Or(cmp.Compare(traits(y.group), traits(x.group)), cmp.Compare(x.until, y.until))
		})
		ps.list = slices.DeleteFunc(ps.list, func(old pause) bool { return old == least })
	}
	ps.list = append(ps.list, p)
}

// adopt reports whether r has made a pause longer.
func (ps *pauses) adopt(r Ruling, now clock.Instant) bool {
	if slices.ContainsFunc(ps.list, func(p pause) bool { return p.group.Holds(r.Group) && p.until >= r.Until }) {
		return false
	}
	ps.list = slices.DeleteFunc(ps.list, func(p pause) bool { return p.group == r.Group })
	ps.push(pause{group: r.Group, after: now, until: r.Until, set: now.Add(-lookoutTime), tested: true, refusals: r.Refusals})
	return true
}

// admitted ends the pauses that t has shown to be needless, and reports whether there were any.
func (ps *pauses) admitted(t *Ticket, now clock.Instant) bool {
	ps.lookout = lookout{}
	return ps.remove(func(p pause) bool {
		needless := p.group.Holds(t.group) && t.left > p.after
		ps.personal = ps.personal || needless && now < p.until
		return needless
	})
}

func (ps *pauses) expire(now clock.Instant) bool {
	return ps.remove(func(p pause) bool { return p.until <= now })
}

func (ps *pauses) remove(ended func(pause) bool) bool {
	n := len(ps.list)
	ps.list = slices.DeleteFunc(ps.list, ended)
	return len(ps.list) < n
}

// overtaking is the most by which a request is taken to be overtaken on its way.
const overtaking = 40 * time.Millisecond

// overtakenBy returns the latest that a request can have left which the server saw before this one.
func overtakenBy(left, back clock.Instant) clock.Instant {
	return left.Add(min(back.Sub(left), overtaking))
}

// lift ends the pauses within g, and reports whether there were any.
func (ps *pauses) lift(g request.Group) bool {
	return ps.remove(func(p pause) bool { return g.Holds(p.group) })
}

// doubt has the next pause tested, once, if its length is always the same. It may be no more than a figure of speech.
func (ps *pauses) doubt(formulaic bool) {
	if formulaic && !ps.doubted {
		ps.personal, ps.doubted = true, true
	}
}
