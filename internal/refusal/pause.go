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
	refused  request.Group // those who are sure to be refused, and so may not test it
	after    clock.Instant // the admission of a request that left later ends it
	until    clock.Instant
	refusals int

	began clock.Instant
	loose bool // it is a guess at an outage's end, or too few have been refused to show that all would be

	state pauseState
	set   clock.Instant // or when its latest test left
}

type pauseState uint8

const (
	untested  pauseState = iota // one request may test it, if there is a reason to
	underTest                   // that request is in flight
	confirmed
)

// pauses are those of one scope.
type pauses struct {
	list []pause

	// personal counts the stated waits during which others were admitted, less the tests that were refused.
	// While there are any, the next wait may not be about the others either.
	personal int
	doubted  bool // see doubt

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

	// headStart lets the refused request back into the queue before the others go.
	headStart = time.Millisecond

	// mostPersonal tests that are refused confirm any pause.
	mostPersonal = 3

	// firstRetest is the least time between tests of a pause that is costing calls.
	firstRetest = time.Second

	// lookoutTime is how long a lookout that is not refused holds up the rest.
	lookoutTime = 250 * time.Millisecond
)

func (ps *pauses) check(r *Request, recent census, now clock.Instant) (h Hold) {
	for i := range ps.list {
		if p := &ps.list[i]; p.group.Holds(r.Group) && now.Sub(p.set) < r.Belief {
			h.extend(p.check(r, ps.personal > 0, recent, now))
		}
	}
	if l := ps.lookout; l.left != 0 && now < l.needed {
		h.extend(Hold{Kind: Pause, Until: r.guess(l.left.Add(lookoutTime))})
	}
	return h
}

func (p *pause) check(r *Request, personal bool, recent census, now clock.Instant) Hold {
	if now >= p.until && r.Attempts == 0 {
		return Hold{Kind: Pause, Until: r.guess(p.until.Add(headStart))}
	}
	mayBeChance := p.state == untested && p.refusals == 1 && recent.healthy(r.Group)
	if p.state == untested && personal || p.spares(r.Group, recent) || mayBeChance && r.desperate() || r.Starved && p.dueForTest(now) {
		return Hold{}
	}
	return Hold{Kind: Pause, Until: p.until, Firm: p.state != underTest && !mayBeChance}
}

// dueForTest reports whether a pause that is costing calls should be tested again. Tests grow rarer, as probes do.
func (p *pause) dueForTest(now clock.Instant) bool {
	stood := p.set.Sub(p.began)
	return p.loose && p.state != underTest && now.Sub(p.set) >= max(min(stood, outageGap), stood/8, firstRetest)
}

// spares reports whether g may test the pause, as its sort has been healthy and it is not sure to be refused.
func (p *pause) spares(g request.Group, recent census) bool {
	return p.state == untested && !p.refused.Holds(g) && recent.healthy(g)
}

// lane has a bit for each pause that holds g. All are flipped if g may test one.
func (ps *pauses) lane(g request.Group, recent census) (lane uint32) {
	spared := false
	for i := range ps.list {
		if p := &ps.list[i]; p.group.Holds(g) {
			lane, spared = lane|1<<i, spared || p.spares(g, recent)
		}
	}
	if spared {
		return ^lane
	}
	return lane
}

// sent notes a request that leaves. It is a test of any pause that holds it.
func (ps *pauses) sent(g request.Group, now clock.Instant) {
	for i := range ps.list {
		if p := &ps.list[i]; p.group.Holds(g) {
			p.state, p.set = underTest, now
		}
	}
	if ps.lookout.left == 0 {
		ps.lookout.left = now
	}
}

func (p *pause) testedBy(t *Ticket) bool { return p.state == underTest && p.set == t.left }

// ended notes that t was not admitted. If it was a test and was not refused, it has shown nothing.
func (ps *pauses) ended(t *Ticket, v Verdict) {
	for i := range ps.list {
		if p := &ps.list[i]; p.testedBy(t) && v == Unknown {
			p.state = untested
		} else if p.testedBy(t) {
			p.state = ps.failedTest(p.loose)
		}
	}
	ps.lookout = lookout{}
}

// failedTest returns the state of a pause whose test was refused. That may have been for the request's own sake too.
func (ps *pauses) failedTest(loose bool) pauseState {
	if ps.personal--; ps.personal > 0 && loose {
		return untested
	}
	ps.personal = 0
	return confirmed
}

// add pauses g for t's refusal, in place of the pauses that this outdates.
func (ps *pauses) add(g, refused request.Group, loose bool, t *Ticket, a *Answer) {
	p := pause{group: g, refused: refused, after: overtakenBy(t.left, a.Back), until: a.Pause, began: a.Back, set: a.Back, refusals: 1, loose: loose}
	if a.Global {
		p.state = confirmed
	}
	ps.remove(func(old pause) bool {
		switch {
		case old.testedBy(t): // the new word is the better, even if its wait is shorter
			p.group, p.state = p.group.Join(old.group), ps.failedTest(loose)
		case old.group == g:
			p.until, p.after, p.state = max(p.until, old.until), max(p.after, old.after), max(p.state, old.state)
			if old.state == underTest {
				p.set = old.set
			}
		case !g.Holds(old.group) || old.until > p.until:
			return false
		}
		if p.refusals += old.refusals; old.until > a.Back {
			p.began = min(p.began, old.began)
		}
		return true
	})
	ps.push(p)
}

// push adds p. If there is no room, the narrowest pause that ends soonest makes some.
func (ps *pauses) push(p pause) {
	if len(ps.list) == maxPauses {
		least := slices.MinFunc(ps.list, func(x, y pause) int {
			return cmp.Or(cmp.Compare(traits(y.group), traits(x.group)), cmp.Compare(x.until, y.until))
		})
		ps.remove(func(old pause) bool { return old == least })
	}
	ps.list = append(ps.list, p)
}

// adopt reports whether r has made a pause longer.
func (ps *pauses) adopt(r Ruling, now clock.Instant) bool {
	if slices.ContainsFunc(ps.list, func(p pause) bool { return p.group.Holds(r.Group) && p.until >= r.Until }) {
		return false
	}
	ps.remove(func(p pause) bool { return p.group == r.Group })
	ps.push(pause{group: r.Group, after: now, until: r.Until, set: now, state: confirmed, refusals: r.Refusals})
	return true
}

// doubt has the next pause tested, once. A wait that is always the same may be no more than a figure of speech.
func (ps *pauses) doubt() {
	if !ps.doubted {
		ps.personal, ps.doubted = max(ps.personal, 1), true
	}
}

// admitted ends the pauses that t has shown to be needless, and reports whether there were any.
func (ps *pauses) admitted(t *Ticket, now clock.Instant) bool {
	ps.lookout = lookout{}
	return ps.remove(func(p pause) bool {
		needless := p.group.Holds(t.group) && (t.left > p.after || p.testedBy(t))
		if needless && now < p.until {
			ps.personal = min(ps.personal+1, mostPersonal)
		}
		return needless
	})
}

// remove reports whether any pause has ended.
func (ps *pauses) remove(ended func(pause) bool) bool {
	n := len(ps.list)
	ps.list = slices.DeleteFunc(ps.list, ended)
	return len(ps.list) < n
}
