// Package refusal explains the refusals that no published quota does, and
// holds back the requests that they concern.
//
// It is pure: the time is passed in, and its owner holds the lock.
package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A Book is what refusals have taught about one scope. The zero value holds nothing back.
type Book struct {
	PausedAt    clock.Instant // when the pause was set, or last tested
	PausedUntil clock.Instant
	Pace        pace
}

// A Request is one that is about to leave.
type Request struct {
	Group   request.Group // the narrowest that holds it
	Retry   bool
	Waited  bool
	Hurried bool          // it cannot wait for the sake of learning
	Lost    int           // calls that have run out of time in the queue since one last left
	Belief  time.Duration // a longer pause is tested this often
}

// A Ticket records how a request left.
type Ticket struct {
	left   clock.Instant
	daring bool // it left to test a pause too long to believe
}

// A Verdict is how the server took a request.
type Verdict uint8

// The verdicts.
const (
	Unknown    Verdict = iota // no answer, or one that says nothing of a limit
	Admitted                  // it was let through
	Refused                   // for its rate, as by a 429
	Overloaded                // for the server's load, as by a 503
)

// An Answer is how a request ended.
type Answer struct {
	Back      clock.Instant
	Verdict   Verdict
	Wait      time.Duration // that a refusal stated, or 0
	Pause     clock.Instant // when that wait ends, with its jitter, or 0
	HadCredit bool          // a published quota said that it would be admitted
}

// A Kind is what holds requests back.
type Kind string

// The kinds.
const (
	Pause       Kind = "pause"       // a refusal said how long to wait
	Outage      Kind = "outage"      // all is refused for now, so one request at a time finds out when that ends
	Concurrency Kind = "concurrency" // at most Count may be in flight
	Window      Kind = "window"      // at most Count may leave in any Period
	Rate        Kind = "rate"        // requests leave evenly, Count in each Period
)

// A Hold is why a request may not leave yet.
type Hold struct {
	Kind  Kind
	Until clock.Instant // or Never, if only an answer can end it
	Firm  bool          // no answer can end it sooner
}

// A Ruling is one thing that holds a group back, in plain facts.
type Ruling struct {
	Group    request.Group
	Kind     Kind
	Until    clock.Instant // of a pause
	Count    int
	Period   time.Duration
	Refusals int // that it was learned from
}

// Check returns what holds r up longest. It may leave if that ends by now.
func (b *Book) Check(r *Request, now clock.Instant) Hold {
	h := Hold{Rate, b.Pace.readyAt(r.Lost > 0), !b.Pace.inEpisode()}
	if now.Sub(b.PausedAt) < r.Belief && b.PausedUntil >= h.Until {
		h = Hold{Pause, b.PausedUntil, true}
	}
	return h
}

// Send notes that r leaves.
func (b *Book) Send(r *Request, now clock.Instant) Ticket {
	t := Ticket{left: now, daring: b.PausedUntil > now}
	if t.daring {
		b.PausedAt = now
	}
	b.Pace.sent(now, r.Waited || r.Retry)
	b.Pace.lose(r.Lost)
	return t
}

// Settle learns from the end of a request. Every ticket must be settled once.
func (b *Book) Settle(t Ticket, a Answer) {
	switch a.Verdict {
	case Admitted:
		b.Pace.admitted(t.left, a.Back)
		if t.daring {
			b.PausedUntil = 0
		}
	case Refused, Overloaded:
		if a.Pause > b.PausedUntil || t.daring {
			b.PausedAt, b.PausedUntil = a.Back, a.Pause
		}
		b.Pace.refused(t.left, min(a.Wait, maxQuotaGap), a.Verdict == Overloaded, a.HadCredit)
	}
}

// Lane returns a number that is equal for groups that are held back alike.
func (b *Book) Lane(request.Group) uint64 { return 0 }

// Layout changes whenever a group may have come to have another lane.
func (b *Book) Layout() int { return 0 }

// Soonest returns the earliest that a request of g can leave after so many others, at best.
func (b *Book) Soonest(_ request.Group, ahead float64, _ clock.Instant) clock.Instant {
	return b.Pace.soonest(ahead)
}

// Rulings returns all that holds requests back now.
func (b *Book) Rulings(now clock.Instant) (rulings []Ruling) {
	if b.PausedUntil > now {
		rulings = append(rulings, Ruling{Kind: Pause, Until: b.PausedUntil, Refusals: 1})
	}
	if gap := b.Pace.interval(); gap > 0 {
		rulings = append(rulings, Ruling{Kind: Rate, Count: 1, Period: gap, Refusals: b.Pace.Cuts})
	}
	return rulings
}

// Adopt starts from a ruling that was made elsewhere, by another replica or before the scope was
// forgotten. A pause always holds. A limit is taken only for a group that has none, and then fades as any does.
func (b *Book) Adopt(r Ruling, now clock.Instant) {
	switch {
	case r.Kind == Pause && r.Until > b.PausedUntil:
		b.PausedAt, b.PausedUntil = now, r.Until
	case (r.Kind == Rate || r.Kind == Window) && r.Count > 0 && !b.Pace.running():
		b.Pace = pace{Gap: r.Period / time.Duration(r.Count), Horizon: steadyHorizon, Cuts: 2, CutAt: now, From: now}
	}
}
