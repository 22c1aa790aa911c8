package refusal

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A rate sends evenly, just below what got through between two spells. At the
// end of a spell a bucket is empty, or a window has just opened, so that is the
// server's rate whichever it is.
//
// It fades with time: the pace is 1.04 times the base after half the horizon,
// twice at the horizon, and 33 times after one and a half.
type rate struct {
	base    float64 // requests a second
	since   clock.Instant
	horizon time.Duration
	next    clock.Instant
	latest  float64 // the pace of the latest request
	lessons
}

// lessons pass from one rate to the next.
type lessons struct {
	early  [2]sending // the latest refusals below the measured rate
	raised bool       // the measure was raised on a guess
	saves  bool       // such a guess was too high, so the server saves up what is not used
}

const (
	// caution is the part of the measured rate that is the base.
	caution = 0.95

	// The horizon is this part of the time for which the limit has been refusing,
	// so a limit that is lifted is outgrown in less time than it lasted.
	horizonPart = 0.45

	// It need not be longer than steadyRequests take, or spellSpacing times a spell.
	steadyRequests = 300
	spellSpacing   = 25

	// It is no shorter than a few requests, or the pace would pass the limit by far before a refusal came back.
	shortestHorizon = 4
	roundTrips      = 16

	// fastestGrowth is from one request to the next.
	fastestGrowth = 1.15

	// At outgrownPace times the base, the limit is gone.
	outgrownPace = 1000

	usualGrowth = 1.25

	// deepestCut is the most by which one spell divides a pace that others have borne out.
	deepestCut = 3

	// lateness is how much of a timer's lateness is made up for.
	lateness = 2 * time.Millisecond
)

// newRate returns the pace for a limit of the given age, after a spell and a refusal that took so long.
func newRate(perSecond float64, age, spell, roundTrip time.Duration, now clock.Instant) *rate {
	base := caution * perSecond
	steady := max(clock.Seconds(steadyRequests/base), spellSpacing*spell)
	horizon := max(min(clock.Scale(age, horizonPart), steady), clock.Seconds(shortestHorizon/base), min(clock.Seconds(4*shortestHorizon/base), 5*time.Second), roundTrips*roundTrip)
	return &rate{base: base, latest: base, since: now, horizon: horizon, next: now.Add(clock.Seconds(1 / base))}
}

// pace returns the requests a second that may leave at the given time.
func (r *rate) pace(at clock.Instant) float64 {
	x := min(max(float64(at.Sub(r.since))/float64(r.horizon), 0), 2)
	return min(r.base*math.Exp2(x*x*x*x), r.latest*fastestGrowth)
}

// beyond reports whether the pace had passed the measured rate at the given time.
func (r *rate) beyond(at clock.Instant) bool { return r.pace(at) > r.base/caution }

func (r *rate) readyAt(int) clock.Instant { return r.next }

func (r *rate) send(now clock.Instant) {
	r.latest = r.pace(now)
	r.next = max(min(r.next, now), now.Add(-lateness)).Add(clock.Seconds(1 / r.latest))
}

func (r *rate) expects(refused refusal) expectation {
	switch {
	case !r.beyond(refused.left):
		return possible
	case refused.Wait > time.Second || r.latest < 1: // a second refusal would take long to come
		return awaited
	}
	return likely
}

// doubt notes a refusal, if it counts, and returns a trial if it is the third of late below the measured rate.
func (r *rate) doubt(refused refusal, counts bool) *trial {
	if !counts || r.raised && !r.saves || r.beyond(refused.left) {
		return nil
	}
	first := r.early[0]
	r.early = [2]sending{r.early[1], refused.sending}
	sent := refused.place - first.place
	if first.left == 0 || sent > steadyRequests || sent < 6 { // more than a third is too high a pace
		return nil
	}
	return &trial{share: 2 / float64(sent), perSecond: min(r.base, float64(sent-2)/refused.left.Sub(first.left).Seconds())}
}

// excuse forgets the early refusals from a place on, since they began a spell.
func (r *rate) excuse(place int) {
	for r.early[1].left != 0 && r.early[1].place >= place {
		r.early = [2]sending{{}, r.early[0]}
	}
}

// bound corrects a measure by what became of this pace, which was refused after so many requests.
func (r *rate) bound(perSecond float64, refusedAt clock.Instant, passed int) float64 {
	pace := r.pace(refusedAt)
	if !r.beyond(refusedAt) {
		r.saves = r.saves || r.raised
		if passed < shortestHorizon { // far too high, and the runs before only blur that
			pace *= trialPace
		}
		return min(perSecond, pace)
	}
	if passed >= 2*shortestHorizon { // the base itself has held
		perSecond = max(perSecond, r.base/caution)
	}
	// Where the base was right, a bucket's savings run out at about usualGrowth times the base. A pace that
	// grew further shows a higher rate, unless the server saves up. To guess too high costs a refusal, and too low much time.
	higher := min(math.Sqrt(perSecond*pace), pace/3)
	if !r.saves {
		higher = max(higher, min(pace/usualGrowth, usualGrowth*perSecond))
	}
	r.raised = higher > perSecond
	return min(max(perSecond, higher), pace)
}

func (r *rate) faded(now clock.Instant) bool {
	return now.Sub(r.since) > 2*r.horizon && (r.latest > outgrownPace*r.base || now.Sub(r.next) > max(r.horizon, firstWave))
}

// soonest allows for twice the pace, and has no word once that grows quickly.
func (r *rate) soonest(ahead float64, now clock.Instant) clock.Instant {
	soon := r.horizon / 4
	if r.pace(now) > 1.5*r.base {
		return 0
	}
	return now.Add(min(clock.Seconds(ahead/(2*r.pace(now))), soon))
}

func (r *rate) ruling(now clock.Instant) Ruling {
	return Ruling{Kind: Rate, Count: 1, Period: max(clock.Seconds(1/r.pace(now)), 1)}
}

// confirmedBy reports whether a new measure agrees with the one that r began from.
func (r *rate) confirmedBy(perSecond float64) bool {
	return math.Abs(caution*perSecond/r.base-1) < 0.2 && r.latest < 2*r.base
}
