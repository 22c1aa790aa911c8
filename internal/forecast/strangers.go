package forecast

import (
	"time"

	"example.com/pacer/internal/clock"
)

// SuspectStrangers notes a sign that others spend the quota too.
func (f *Forecast) SuspectStrangers() {
	f.drip.hope = 1 // they will hide what drips back, so there is only the guess
	f.price.quiet = 0
	if f.price.costs == Exact {
		f.price.costs = Shared
		f.drip.measured, f.drip.brought = 0, 0 // the totals that they rest on were wrong
		f.see(crowded)
	}
}

// ShareWith starts from the knowledge that n programs spend the quota alike.
func (f *Forecast) ShareWith(n int) {
	p := &f.price
	p.weight = max(p.weight, 1)
	p.spent = f.Price() * float64(n) * p.weight
	f.SuspectStrangers()
}

// ForgetStrangers is for when what looked like strangers was another counter.
func (f *Forecast) ForgetStrangers() { f.price = price{costs: f.alone} }

// A crowding is the time over which probes scatter, when strangers keep taking
// what they came for. It grows fast, so that no request uses up its attempts,
// and settles where about one probe in fifty is refused.
type crowding time.Duration

const (
	maxCrowding    = 16 // times the wait for one token
	crowdingGrowth = 3
	crowdingDecay  = 0.99

	// plenty is more than a reset that means the next token can be seen to bring.
	plenty = 4

	// After maxSpurned refusals in a row, more of the same would use up a call's attempts. So a probe waits
	// for the reset. If they came at stated times, a crowd is being told of the same token, and it scatters.
	maxSpurned = 4

	// staleCredit is how long credit in a quota that strangers share is believed.
	staleCredit = 10 * time.Second
)

// admitted wears a little off, or much if the quota was found more than half full.
func (c *crowding) admitted(full float64) {
	*c = crowding(float64(*c) * min(crowdingDecay, 1.5-full))
}

// robbed handles a probe that found the quota empty.
func (c *crowding) robbed(longestReset time.Duration) {
	token := crowding(min(max(longestReset, time.Second), slowestToken))
	*c = min(max(crowdingGrowth**c, token/2), maxCrowding*token)
}

// outnumbered reports whether strangers keep getting there first, however widely the probes scatter.
func (f *Forecast) outnumbered() bool {
	return f.price.costs == Shared && time.Duration(f.crowding) >= maxCrowding/2*max(f.longest, time.Second)
}

// plentiful reports whether a reset has been seen to bring more than a token or so.
func (f *Forecast) plentiful() bool { return f.drip.brought >= plenty }

// scatter returns how long to put off a probe, so that it does not meet the strangers'.
func (f *Forecast) scatter(c *Claim) time.Duration {
	if f.price.costs != Shared || f.told() && f.spurned < maxSpurned {
		return 0
	}
	spread := max(min(f.longest/20, 5*jitter), time.Duration(f.crowding))
	if f.plentiful() { // coming late would cost more than meeting them
		spread = min(spread, f.longest/20)
	}
	return clock.Scale(min(spread, c.MaxScatter), f.latest.Luck)
}

// Unspaced returns until when strangers put off no request that has credit, as things stand: see turn.
func (f *Forecast) Unspaced() instant {
	switch {
	case f.price.costs != Shared:
		return never
	case f.shape == fills:
		return 0
	}
	return f.latest.Back.Add(staleCredit)
}

// turn returns the earliest that strangers allow for a request, whatever its credit.
func (f *Forecast) turn(c *Claim) instant {
	last := f.sent.last()
	switch {
	case f.price.costs != Shared || c.Line == Hurried:
		return 0
	case last.Sub(f.latest.Back) > staleCredit: // they spend old credit too, so after a lull one goes ahead
		return last.Add(c.Patience)
	case f.shape != fills:
		return 0
	}
	// A price alone would keep each to the share that it happens to have. All see
	// the same bucket, so spacing requests by how empty it is brings them to one rate.
	remaining := max(f.latest.Remaining, c.Weight*f.Price(), 1)
	contested := min(f.Price()-1, 1) * f.most / 2 // little of it, if strangers take little
	gap := clock.Seconds(c.Weight / f.dripRate() * contested / remaining * (0.5 + f.latest.Luck) / 2)
	return last.Add(min(gap, f.longest))
}
