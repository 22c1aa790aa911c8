package forecast

import (
	"cmp"
	"time"
)

// A period is how long spent credit takes to come back. It begins as the longest
// reset or window seen. Rounding can make that too long: an epoch that is rounded
// up adds a second, and "1" may mean a tenth. So shorter ones are put on trial.
type period struct {
	length   time.Duration
	least    time.Duration // that it may be
	passes   int           // of the trial under way
	failedAt instant       // when it last promised credit that did not come
}

const (
	// blindWait is the first period of a quota that gives no reset.
	blindWait = 2 * time.Second

	// minPeriod is as finely as a network can time requests.
	minPeriod = time.Second / 32

	// maxBlind keeps one absurd Retry-After from slowing all that follows.
	maxBlind = time.Hour

	// burstPart is the part of a period in which a crowd is taken to spend a quota.
	burstPart = 32

	// roundPeriod divides most windows, so 10 seconds are believed and 11 are not.
	roundPeriod = 5 * time.Second

	// trialPasses are needed, since one may be the tail of a window.
	trialPasses = 2

	// trialWorth is the least gain, as a part of the period, that is worth a trial.
	trialWorth = 32
)

// stretch notes an answer's reset or window, if it is the longest yet.
func (f *Forecast) stretch(s *sighting) {
	longest := max(s.wholeReset(), s.Window)
	if longest <= f.longest {
		return
	}
	// The time to the next token is short, and does not grow.
	if s.Window > f.longest || longest > cmp.Or(f.longest, slowestToken)+time.Second {
		f.drip.hope = 1
	}
	f.longest = longest
	p := &f.period
	p.length = cmp.Or(s.Window, longest)
	p.least, p.passes = p.length, 0
	if s.Date != 0 && longest%roundPeriod != 0 {
		p.least -= s.Rounding
	}
	if p.least == time.Second && s.Window == 0 {
		p.least = 0
	}
}

// stretchBlind learns the period of a quota that gives no reset from a refusal: the
// credit that it waits for was spent a period before. Strangers may have spent it just now.
func (f *Forecast) stretchBlind(s *sighting) {
	s.RetryAt = cmp.Or(s.RetryAt, s.Back.Add(min(time.Second<<min(f.misses, 6), time.Minute))) // it backs off, if it was not told
	wait := s.RetryAt.Sub(s.Back)
	age := s.Left.Sub(f.spentAt(s.Sent))
	if f.price.costs != Exact {
		age = min(age, wait/burstPart)
	}
	p := &f.period
	p.length = max(p.length, rounded(min(age+wait+jitter, maxBlind)))
	if f.outnumbered() && s.Basis == AsProbe && s.Left >= f.missedAt && wait < p.length/2+jitter {
		p.length = min(p.length*5/4, maxBlind) // a short wait tells nothing of the period, so only slowing down ends the race
	}
	f.longest = max(f.longest, p.length)
}

// rounded returns the likeliest length of a window that was measured from a little after it began, to a Retry-After.
func rounded(measured time.Duration) time.Duration {
	length := measured.Truncate(time.Second) // Retry-After is rounded up
	if round := (length + roundPeriod - 1).Truncate(roundPeriod); round-length <= round/25 {
		return round
	}
	return length
}

// trial returns the length to try next, which is the present one if none is worth trying.
func (p *period) trial() time.Duration {
	trial := max(p.least, p.length/2, minPeriod)
	if trial >= p.length-p.length/trialWorth {
		return p.length
	}
	return trial
}

// worthARefusal reports whether rounding up may have added a quarter or more to p. Its trial then
// holds no spare, which would go unspent in each window that passes, and push a job into one more.
func (p *period) worthARefusal() bool {
	return p.least > 0 && p.least == p.length-time.Second && p.length <= 4*time.Second
}

// onTrial reports whether a shorter period is to be tried.
func (f *Forecast) onTrial() bool { return f.period.trial() < f.period.length && !f.dripping() }

// judge reports whether a probe was a trial, and if so notes whether credit had come back.
func (f *Forecast) judge(s *sighting, back bool) bool {
	p, age := &f.period, s.Left.Sub(f.spentAt(s.before+s.Weight))
	if !f.onTrial() || age < p.trial() || age >= p.length {
		return false
	}
	if p.passes++; !back {
		p.least, p.passes = p.trial()*3/2, 0
	} else if p.passes == trialPasses {
		p.length, p.passes = p.trial(), 0
	}
	return true
}

// fail handles a period that promised credit which did not come, and reports
// whether a trial had shortened it. If not, only resets are believed until the quota is found full.
func (f *Forecast) fail(s *sighting) (shortened bool) {
	p := &f.period
	stated := cmp.Or(s.Window, f.longest)
	if p.length >= stated {
		p.failedAt = s.Back
		return false
	}
	p.length = min(p.length*5/4, stated)
	p.least, p.passes = p.length, 0
	return true
}

// promised returns how much had been spent a period before s left.
func (f *Forecast) promised(s *sighting) float64 {
	return f.sent.sentBy(s.Left.Add(-f.period.length - f.margin()))
}

// periodExplains reports whether the edge is where it would be if each spend came back a period later.
func (f *Forecast) periodExplains(s *sighting) bool {
	shortest := max(f.period.trial(), min(f.period.length, time.Second)) - f.margin()
	atMost := f.most + f.sent.mostSentBy(s.Back.Add(-shortest)) + f.uncounted
	return f.size+f.promised(s) <= s.high && s.low <= atMost
}
