package forecast

import (
	"math"
	"time"
)

// A level is how much of the quota remained at some moment, and how much of our
// weight the server had counted by then. Requests in flight together are
// counted in no known order, so it follows the answer that shows the least.
type level struct {
	left, back         instant
	remaining, counted float64
}

// overtaking is the most by which a request is taken to be overtaken on its way.
const overtaking = 250 * time.Millisecond

// Remaining returns the least that recent answers said remains.
func (f *Forecast) Remaining() float64 { return f.level.remaining }

// Edge returns the likeliest edge by recent answers. It proves nothing.
func (f *Forecast) Edge() float64 {
	return f.level.counted + f.Remaining()/f.Price()/f.price.caution()
}

// Observe learns the level and the price from an answer, whose Size and Remaining it may correct.
// [Forecast.Learn] must follow.
func (f *Forecast) Observe(a *Answer) {
	f.size = max(f.size, a.Size)
	a.Size = f.size
	f.counting.correct(a)
	if f.price.costs < Estimated { // unequal costs would vote at random
		f.counting.vote(a, f.latest.Left)
	}
	f.most = max(f.most, min(a.Remaining+a.Weight*min(f.Price(), 1), f.size))

	spent, weight, telling := f.follow(a)
	switch {
	case a.Basis == Uncharged && f.price.samples == 0:
		f.price.guess(a, f.size-f.level.remaining)
	case !telling, f.returning(a):
	case a.Verdict != Admitted:
		f.price.add(a, spent, weight-a.Weight)
	default:
		f.price.add(a, spent, weight-a.Padding)
	}
}

// returning reports whether a log is giving old spends back right now, which hides what the new ones take.
func (f *Forecast) returning(a *Answer) bool {
	imminent := a.Reset >= 0 && a.Reset+a.Rounding < overtaking && 4*a.Remaining < 3*a.Size // a bucket so near its reset is nearly full
	return imminent && f.shape > still && f.shape != fills && f.longest > shortPeriod
}

// follow moves the level by an answer. It returns how much was spent since the
// last, on how much weight, and whether nothing can have come back unseen meanwhile.
func (f *Forecast) follow(a *Answer) (spent, weight float64, telling bool) {
	was, price := f.level, f.Price()
	at, least, most := f.counted(a)
	gone, wasGone, since := a.Size-a.Remaining, a.Size-was.remaining, at.Sub(was.left)

	// No more can drip back than was gone before this request came.
	dripped := min(f.dripRate()*max(since.Seconds(), 0), wasGone+price*max(least-was.counted-a.Weight, 0))
	spent, telling = was.remaining-a.Remaining+dripped, true
	if since < -overtaking || spent <= 0 && at < was.back { // old news
		spent, most = 0, math.Inf(1)
	} else {
		f.level = level{left: at, back: a.Back, remaining: a.Remaining}
		telling = spent >= -min(a.Size/4, f.dripRate()*f.period.length.Seconds()) // or else a lump came back
	}
	if !telling && gone < wasGone/2 { // a new window
		spent, telling = gone, true
	}
	f.level.counted = max(min(was.counted+spent/price, most), least, was.counted)
	return spent, f.level.counted - was.counted, telling
}

// counted returns when the server wrote a, and bounds on how much of our weight it had counted by then.
func (f *Forecast) counted(a *Answer) (at instant, least, most float64) {
	switch {
	case f.price.costs == Late:
		return a.Left, a.Answered, a.Answered
	case f.counting.afterWork > 0:
		return max(a.Left, a.Back.Add(-jitter)), a.AnsweredNow, a.AnsweredNow
	}
	return a.Left, max(a.AnsweredNow, f.sent.sentBy(a.Left.Add(-jitter))+a.Weight), f.sent.mostSentBy(a.Left)
}
