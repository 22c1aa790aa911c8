package pacer

import (
	"net/http"
	"slices"
	"time"

	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/refusal"
	"example.com/pacer/internal/request"
)

// A ledger is all that is known of one scope's limits. A request needs the
// leave of each of its parts: the published quotas, what refusals have taught,
// and the limit that the user stated. It is pure: the time is passed in, and
// the scope around it does the locking.
type ledger struct {
	counters
	refusal.Book

	// Lineage changes when a fleet loses track of what is in flight. Tickets
	// from another lineage do not fit these totals.
	Lineage uint64

	// Clock is the time of the latest event. See tick.
	Clock instant

	// For a limit that the user stated.
	Count   float64
	History history
}

// A demand is what a request asks of its scope.
type demand struct {
	target  request.Target
	group   request.Group // the narrowest that holds it
	cost    request.Cost
	retry   bool
	waited  bool
	backlog bool // others wait behind it
	hurried bool
	lost    int // calls that have run out of time in the queue since one last left
}

// A ticket records what a request was charged when it left.
type ticket struct {
	left    instant
	charges []charge
	blind   bool   // nothing was known of the server
	scout   bool   // it left although a quota that it may not use was dry
	daring  bool   // it left to test a quota's pause that is too long to believe
	lineage uint64 // of the ledger that charged it
	booked  refusal.Ticket
}

// An outcome is how an attempt ended, as far as a ledger cares.
type outcome struct {
	back   instant
	status int // or 0 if there was no answer
	report dialect.Report
	cached bool
	unsent bool    // it never reached the server
	pause  instant // until when a refusal holds others back, or 0
	luck   float64 // drawn from [0, 1)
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

// belief is how long a wait that the server set stands untested, so that no answer blocks a scope for good.
func (own *limits) belief() time.Duration { return max(own.maxWait, defaultMaxWait) }

// believes reports whether a wait that the server set at since still stands.
func (own *limits) believes(since, now instant) bool { return now.Sub(since) < own.belief() }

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

// check returns what holds d up longest. It may leave if that ends by now.
func (l *ledger) check(d *demand, own *limits, ahead []hold, now instant) hold {
	present := l.present(now)
	longest := hold{Until: now}
	for _, h := range [...]hold{l.checkRefusals(d, own, present), l.checkStated(own), l.counters.check(d, own, ahead, present)} {
		if h.Until > max(longest.Until, present) {
			longest = h
		}
	}
	return longest
}

func (l *ledger) checkRefusals(d *demand, own *limits, now instant) hold {
	h, cause := l.Check(new(d.forBook(own)), now), CausePace
	if h.Kind == refusal.Pause {
		cause = CausePause
	}
	return hold{Until: h.Until, Kind: firmIf(h.Firm), Cause: string(cause)}
}

func (l *ledger) checkStated(own *limits) hold {
	spent := l.Count + 1 - float64(own.count)
	if own.count == 0 || spent <= 0 {
		return hold{}
	}
	return hold{Until: l.History.reached(spent).Add(own.period + min(jitter, own.period/20)), Kind: queue.Firm, Cause: string(CauseQuota)}
}

func (d *demand) forBook(own *limits) refusal.Request {
	return refusal.Request{Group: d.group, Retry: d.retry, Waited: d.waited, Hurried: d.hurried, Lost: d.lost, Belief: own.belief()}
}

// take charges d, which check has let go, and fills in its ticket.
func (l *ledger) take(d *demand, t *ticket, own *limits, now instant) {
	now = l.tick(now)
	*t = ticket{left: now, charges: t.charges[:0], lineage: l.Lineage, booked: l.Send(new(d.forBook(own)), now)}
	if own.count > 0 {
		l.Count++
		l.History.record(now, l.Count)
	}
	l.counters.take(d, t, own, now)
}

// settle learns from the outcome of a request that left with ticket t.
func (l *ledger) settle(d *demand, t *ticket, o *outcome) {
	back := l.tick(o.back)
	if t.lineage != l.Lineage {
		t = &ticket{left: t.left, booked: t.booked}
	}
	heard := l.counters.settle(d, t, o, back, make([]hearing, 0, 4))
	explained := slices.ContainsFunc(heard, func(h hearing) bool { return h.culprit })
	l.Settle(t.booked, refusal.Answer{
		Back: back, Verdict: o.verdict(explained),
		Wait: o.report.RetryAfter, Pause: o.pause, HadCredit: len(t.charges) > 0,
	})
}

// verdict tells how the server took the attempt. A refusal that a quota has explained teaches nothing more.
func (o *outcome) verdict(explained bool) refusal.Verdict {
	switch failed := o.status >= http.StatusInternalServerError; {
	case o.status == 0, o.report.Final, explained, failed && !o.report.Refused:
		return refusal.Unknown
	case !o.report.Refused:
		return refusal.Admitted
	case failed:
		return refusal.Overloaded
	}
	return refusal.Refused
}

// lanePrime mixes the numbers that make a lane's.
const lanePrime = 1099511628211

// lane returns a number that is equal for requests that are held back alike.
func (l *ledger) lane(d *demand) uint64 {
	return l.counters.lane(&d.target.Route)*lanePrime + l.Lane(d.group)
}

// layout changes whenever a request may have come to belong in another lane.
func (l *ledger) layout() int { return l.counters.Layout + l.Book.Layout() }

// paused reports whether a refusal's stated wait still holds some requests back.
func (l *ledger) paused(own *limits, now instant) bool {
	isPause := func(r refusal.Ruling) bool { return r.Kind == refusal.Pause }
	return l.counters.paused(own, now) || slices.ContainsFunc(l.Rulings(now), isPause)
}
