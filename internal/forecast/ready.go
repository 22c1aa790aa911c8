package forecast

import (
	"cmp"
	"time"

	"example.com/pacer/internal/clock"
)

// A Claim is what a waiting request asks of a quota, and how the quota's credit stands.
type Claim struct {
	Weight  float64
	Least   float64 // the cost that the caller stated, or 0: a price may only raise it
	Blocked float64 // how much of the quota is not for spending
	Line    Line

	Patience   time.Duration // how long an unanswered probe holds back the next
	MaxScatter time.Duration // how long a probe may be put off for the sake of strangers

	Sent, InFlight, Edge float64
}

// A Line is what waits behind a request.
type Line uint8

const (
	Alone   Line = iota
	Backlog      // more requests are waiting
	Hurried      // whatever does, it cannot wait for the sake of learning
)

// A Charge is the record of one request, to be settled by its answer.
type Charge struct {
	Weight   float64
	Padding  float64 // the part of the weight that is only for a stated cost
	Sent     float64 // the total, with this request
	Answered float64 // the total, when it left
	Basis    Basis
}

// A Basis is the ground on which a request left.
type Basis uint8

const (
	OnCredit  Basis = iota
	Uncharged       // it was not known to use this quota
	AsProbe         // on a forecast, or to test one
	Early           // before its time, to find out whether this quota applies to it at all
)

// A need is where the edge must be for a request to leave, and for it to leave a spare behind.
type need struct{ weight, edge, withSpare float64 }

func (f *Forecast) need(c *Claim) need {
	price := f.Price()
	weight, full := max(c.Weight, c.Least/price), c.Sent+f.size/price/f.price.caution()
	edge := min(c.Sent+weight+(c.Blocked+f.price.cushion(weight*price, f.size))/price, full)
	return need{weight, edge, min(edge+f.spare(weight), full)}
}

// Ready returns the earliest that a request may leave as things stand, and whether
// that is firm: no answer now awaited could bring it forward.
func (f *Forecast) Ready(c *Claim, now instant) (at instant, firm bool) {
	n := f.need(c)
	switch turn := f.turn(c); {
	case turn > now:
		return turn, false
	case n.withSpare <= c.Edge, n.edge <= c.Edge && !f.busy(c):
		return now, true
	case n.edge <= c.Edge:
		return f.spareAt(n), false
	}
	// One probe goes at a time, but for what the forecast has earned.
	at = max(f.probeFor(n.withSpare), min(f.probeAt.Add(c.Patience), f.onTrust(n, c.Edge)))
	return at.Add(f.scatter(c)), c.InFlight == 0
}

// Send records a request that leaves now.
func (f *Forecast) Send(c *Claim, now instant) Charge {
	n := f.need(c)
	basis := OnCredit
	if n.withSpare > c.Edge && now >= f.spareAt(n) {
		basis, f.probeAt = AsProbe, now
	} else if n.edge > c.Edge {
		basis = Early
	}
	f.sent.record(now, n.weight)
	return Charge{n.weight, n.weight - c.Weight, c.Sent + n.weight, c.Sent - c.InFlight, basis}
}

// Adopt records a request whose answer has shown that it uses this quota.
func (f *Forecast) Adopt(weight float64, left instant) Charge {
	f.sent.record(left, weight)
	return Charge{Weight: weight, Padding: weight, Sent: f.sent.total(), Basis: Uncharged}
}

// busy reports whether there is work enough for a spare to be worth a wait.
func (f *Forecast) busy(c *Claim) bool {
	return c.Line != Hurried && (c.Line == Backlog || c.InFlight > 0 || f.trust > 0)
}

// spare returns how much credit to hold back. While something is still to be
// learned, the last credit waits, and makes a probe that cannot be refused.
func (f *Forecast) spare(weight float64) float64 {
	if (f.shape == untested || f.shape == drips && f.trust == 0 && f.price.costs == Exact || f.onTrial() && !f.period.worthARefusal()) && f.room() >= 2*weight {
		return weight
	}
	return 0
}

// spareAt returns when to spend the spare: when it can best show whether credit has come back.
func (f *Forecast) spareAt(n need) instant {
	at := f.spentAt(n.withSpare).Add(f.period.trial() + f.margin())
	if f.shape == untested && f.longest > 0 {
		twoDrops := max(clock.Scale(f.longest, min(2*n.weight/f.room(), 0.5)), 2*jitter)
		at = f.sent.last().Add(twoDrops)
		at = min(at, max(f.reset.earliest.Add(-2*f.margin()), f.latest.Left.Add(2*jitter))) // a reset would waste it
	}
	return min(at, f.probeFor(n.withSpare))
}

// probeFor returns when one request may go to see whether the edge has reached need.
func (f *Forecast) probeFor(need float64) instant {
	at := f.reaches(need)
	switch {
	case f.told():
		return f.latest.RetryAt
	case f.reset.latest == 0, f.trust > 0 && f.sent.total() > f.latest.proven: // probes in flight may take what the reset brings
		return at
	case f.period.failedAt > f.openedAt && !f.dripping(), f.spurned >= maxSpurned:
		at = never
	case f.countsDown():
		at = max(at, f.reset.earliest.Add(f.margin()))
	}
	return min(at, f.reset.latest.Add(f.slack()))
}

// countsDown reports whether the quota is empty, with a reset that is not just its period
// stated again. No lump comes before that, though the period may say so.
func (f *Forecast) countsDown() bool {
	s := &f.latest
	return !f.dripping() && s.Remaining < 1 && s.Reset+s.Rounding < f.period.length-jitter
}

// told reports whether a refusal has said when to come back, and nothing has left since. No guess outranks that.
func (f *Forecast) told() bool { return f.latest.RetryAt > f.sent.last() }

// onTrust returns when a request may go while a probe is out.
func (f *Forecast) onTrust(n need, edge float64) instant {
	if n.edge-edge > f.trust || f.onTrial() && f.period.worthARefusal() {
		return never
	}
	return f.reaches(n.withSpare)
}

// reaches returns when the edge should reach need, by the drip or the period.
func (f *Forecast) reaches(need float64) instant {
	if f.dripping() {
		return min(f.dripsTo(need), f.sent.last().Add(f.horizon()))
	}
	length := f.period.length
	if (f.most < 2 || f.period.worthARefusal()) && f.trust > 1 { // with nothing to spare, a trial risks a refusal
		length = f.period.trial()
	}
	margin := max(f.margin(), min(length/100, time.Second)) // generous, where that costs little
	return f.spentAt(need).Add(length + margin + f.slack())
}

// horizon bounds a guess. A price and a rate can both be far off, and only another answer can correct them.
func (f *Forecast) horizon() time.Duration { return max(f.longest+time.Second, 5*time.Minute) }

const (
	// firstDrop is how many drops of a sliding counter are sure to hold one request.
	firstDrop = 1.1

	// The slack is at most a part of the reset, and a drop of a sliding counter of 10 a minute.
	slackPart = 0.08
	maxSlack  = 6600 * time.Millisecond
)

// slack is added to a reset that may be a sliding counter's, which then only begins to drip.
func (f *Forecast) slack() time.Duration {
	if f.shape == drips {
		return clock.Scale(f.period.length, firstDrop/f.size)
	}
	if f.shape > still {
		return 0
	}
	// The first reset seen may be the tail of a longer window, most often of a minute.
	window := cmp.Or(f.latest.Window, max(f.longest, min(3*f.longest, time.Minute)))
	return min(clock.Scale(window, firstDrop/f.size), clock.Scale(f.longest, slackPart), maxSlack)
}
