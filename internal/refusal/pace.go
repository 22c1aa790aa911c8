package refusal

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A pace learns a rate from refusals alone, for a server that publishes no
// quota or whose quotas do not explain its refusals.
//
// Refusals come in episodes. At the end of one, a bucket is empty or a window
// has just opened, so what was admitted between two ends is the server's rate,
// whichever it is. The pace is cut to just below that, once per episode, and
// grows back as requests are admitted: slowly at first, then without bound.
// One episode alone measures nothing, for it may have been an outage.
//
// A slow pace costs a batch job some time, but a service its calls. So while
// calls are lost in the queue, it keeps closer to the limit and is tested sooner.
type pace struct {
	Gap      time.Duration // between requests just after the last cut; 0 runs free
	Horizon  float64       // admissions after which the pace has doubled
	Expected float64       // admissions after which a window may end again, or 0
	LastSent clock.Instant

	Cuts  int
	CutAt clock.Instant

	// The run since the last episode's end, and the runs before it. Those
	// count for half, so that one short run cannot mislead.
	From         clock.Instant
	Admitted     float64
	Idle         time.Duration // with nothing to send
	PastAdmitted float64
	PastTook     time.Duration

	Episode  episode
	WasLong  bool // the last episode was long enough for an outage or a window
	Windowed bool // two in a row were
	Says4xx  bool // the limit refuses with a 4xx, so a long spell of 5xx is an outage

	Lost float64 // calls that have run out of time in the queue since the last cut

	Noise noise
}

// An episode lasts from a refusal until a later request is admitted.
type episode struct {
	First, Last clock.Instant // when its first and last refusals left, or zeros
	Interval    time.Duration // between requests when it began
	Pause       time.Duration // the longest that a refusal asked for
	Refusals    float64
	Overloaded  bool // the last was a 5xx
}

const (
	// After a first episode, speed returns in a little over a second.
	rampGap     = 200 * time.Millisecond
	rampHorizon = 4

	// steadyHorizon meets the limit about once in a hundred requests.
	steadyHorizon = 200

	// episodeSpacing keeps episodes to about a tenth of the time.
	episodeSpacing = 25

	// A cut is to this part of the rate that was admitted, or of that which was refused.
	admittedCaution = 0.92
	refusedCaution  = 0.85

	// After so long at full speed, an episode has nothing to do with the last.
	quotaMemory  = 5 * time.Minute
	outageMemory = time.Minute

	// The longest gap between probes. The end of an outage must be noticed
	// within seconds; a 429 says that it is none.
	maxOutageGap = 4 * time.Second
	maxQuotaGap  = time.Minute
)

// While calls are being lost, these apply.
const (
	// maxLosingGap is the longest that a probe is put off on a guess.
	maxLosingGap = 4 * time.Second

	// The pace doubles within losingHorizon, and grows for so many lost calls as
	// for one admission. A pace that is far too slow has few admissions to grow by.
	losingHorizon      = 2 * time.Minute
	lossesPerAdmission = 4

	// These stand for refusedCaution and episodeSpacing: a smaller cut, held for longer.
	losingCaution = 0.92
	losingSpacing = 100
)

func (p *pace) inEpisode() bool { return p.Episode.First != 0 }

// running reports whether refusals have set a pace, or are about to.
func (p *pace) running() bool { return p.Gap != 0 || p.inEpisode() }

// interval returns the gap between requests outside an episode.
func (p *pace) interval() time.Duration {
	if p.Gap == 0 {
		return 0
	}
	growth := p.growth()
	if p.Expected > 0 { // meet the next refusal with one request in flight, not all
		growth = min(growth, math.Abs(p.Admitted-p.Expected)/p.Horizon)
	}
	return time.Duration(float64(p.Gap) / (1 + growth*growth))
}

// growth is 0 just after a cut, and 1 when the pace has doubled.
func (p *pace) growth() float64 {
	growth := max(p.Admitted, p.Lost/lossesPerAdmission) / p.Horizon
	if p.Lost > 0 {
		growth = max(growth, float64(p.LastSent.Sub(p.CutAt))/float64(losingHorizon))
	}
	return growth
}

// readyAt returns when the next request may leave. In an episode, the gap doubles.
func (p *pace) readyAt(losing bool) clock.Instant {
	if !p.inEpisode() {
		return p.LastSent.Add(p.interval())
	}
	least, longest := p.Gap, maxQuotaGap
	if p.Cuts < 2 {
		least = 2 * rampGap
	}
	if p.Episode.Overloaded && !p.WasLong && !p.Windowed {
		longest = maxOutageGap
	}
	if losing {
		longest = min(longest, maxLosingGap)
	}
	return p.LastSent.Add(max(clock.Scale(least, 1.25), min(p.Episode.Last.Sub(p.Episode.First), longest)))
}

// soonest returns the earliest that a request can leave after so many others,
// if none is refused and the pace grows. A pace is a guess, so it allows for twice as fast a one.
func (p *pace) soonest(ahead float64) clock.Instant {
	if p.Gap == 0 || p.inEpisode() {
		return 0
	}
	gaps := p.Horizon * (math.Atan(p.growth()+ahead/p.Horizon) - math.Atan(p.growth()))
	return p.LastSent.Add(clock.Scale(p.Gap, gaps/2))
}

func (p *pace) sent(now clock.Instant, waited bool) {
	if !waited && !p.inEpisode() && p.Cuts > 0 {
		p.Idle += max(now.Sub(p.LastSent)-max(p.Gap, time.Second), 0)
	}
	p.LastSent = now
}

// lose notes calls that ran out of time in the queue.
func (p *pace) lose(calls int) {
	if p.running() {
		p.Lost += float64(calls)
	}
}

// refused notes the refusal of a request that left at the given time, and
// whether it had credit in a published quota.
func (p *pace) refused(left clock.Instant, pause time.Duration, overloaded, hadCredit bool) {
	if left < p.CutAt {
		return // it belongs to the episode that was already cut for
	}
	if outgrown := !p.inEpisode() && (p.Cuts == 0 || p.Admitted > 3*p.Horizon); outgrown {
		if p.Noise.excuses(left, overloaded || hadCredit) {
			return
		}
		if calm := left.Sub(p.CutAt); calm > quotaMemory || overloaded && calm > outageMemory {
			p.forget()
		}
	}
	e := &p.Episode
	if !p.inEpisode() {
		e.First, e.Interval = left, p.interval()
	}
	e.Last, e.Pause, e.Overloaded = max(e.Last, left), max(e.Pause, pause), overloaded
	e.Refusals++
}

// admitted notes an admission. One that left after every refusal ends an episode.
func (p *pace) admitted(left, now clock.Instant) {
	p.Noise.admitted()
	if p.inEpisode() && left > p.Episode.Last {
		p.cut(left, now)
	}
	if left >= p.From { // a late answer belongs to the run before
		p.Admitted++
	}
}

// cut sets a new pace, now that a request that left at the given time has ended an episode.
func (p *pace) cut(left, now clock.Instant) {
	e, before := p.Episode, p.Gap
	length := left.Sub(e.First)
	long, end := length > max(2*time.Second, 10*p.Gap), e.Last
	if long {
		end = e.Last.Add(left.Sub(e.Last) / 2) // when the window opened, near enough
	}
	admitted, took := p.Admitted+p.PastAdmitted/2, end.Sub(p.From)-p.Idle+p.PastTook/2
	measured := gapOf(clock.Scale(took, 1/max(admitted, 1)), admittedCaution)

	caution, spacing := refusedCaution, float64(episodeSpacing)
	if p.Lost > 0 {
		caution, spacing = losingCaution, losingSpacing
	}
	outage := long && e.Overloaded && p.Says4xx && p.Cuts > 1
	p.Expected, p.Lost, p.Says4xx = 0, 0, p.Says4xx || !e.Overloaded
	switch {
	case outage: // it says nothing of the limit
		p.CutAt, p.Episode = now, episode{}
		p.From, p.Admitted, p.Idle = left, 0, 0
		return
	case p.Cuts == 0 || p.Cuts == 1 && long && !p.WasLong:
		p.Gap, p.Horizon, p.Cuts, admitted, took = rampGap, rampHorizon, 0, 0, 0
		if long && !e.Overloaded {
			p.Expected = p.Admitted
		}
	case long && !p.WasLong: // an outage, or a window overshot: the old pace stands
		admitted, took = p.PastAdmitted, p.PastTook
	case long:
		p.Gap, p.Horizon, p.Windowed = measured, max(1.5*p.Admitted, p.Horizon), true
	case p.Cuts == 1:
		p.Gap, p.Horizon = measured, max(4*rampHorizon, p.Admitted)
	default:
		// A small bucket overflows while the pace grows, so what was admitted
		// understates its rate. The pace that it refused is then the better guide,
		// unless it refused most.
		if e.Interval > p.Gap/5 && p.Admitted >= e.Refusals {
			measured = min(measured, gapOf(e.Interval, caution))
		}
		p.Gap = min(measured, 2*p.Gap)
	}

	if p.Cuts > 1 && (!long || p.Horizon < steadyHorizon) {
		// The more an episode costs, the longer before the next.
		steady := max(steadyHorizon, spacing*max(length, e.Pause).Seconds()/p.Gap.Seconds())
		p.Horizon = max(min(3*p.Horizon, steady), p.Horizon)
	}
	if p.Cuts > 1 && !long && p.Noise.futile(float64(p.Gap)/float64(before), p.Admitted, e.Refusals) {
		p.forget()
		return
	}
	p.Cuts, p.CutAt, p.WasLong, p.Episode = p.Cuts+1, now, long, episode{}
	p.From, p.Admitted, p.Idle, p.PastAdmitted, p.PastTook = end, 0, 0, admitted, took
}

// gapOf returns the gap that sends at a part of the rate of interval.
func gapOf(interval time.Duration, part float64) time.Duration {
	return max(clock.Scale(interval, 1/part), time.Microsecond)
}

// forget runs free again.
func (p *pace) forget() { *p = pace{LastSent: p.LastSent, CutAt: p.CutAt, Noise: p.Noise} }
