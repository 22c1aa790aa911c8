package pacer

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

func newLocalBucket(id bucketID, q quotaKey, size float64) localBucket {
	b := localBucket{ID: id, Quota: q, Size: size}
	b.Price.Estimated = q.Unit != unitRequests && q.Unit != unitConcurrent
	return b
}

// size returns the limit, or the most ever seen to remain.
func (b *localBucket) size() float64 { return b.Size }

// credit returns what the server is proven to admit now.
func (b *localBucket) credit() float64 { return max(min(b.Edge-b.Sent, b.Size), 0) }

func (b *localBucket) pausedUntil() instant { return b.PausedUntil }
func (b *localBucket) unpause()             { b.PausedUntil = 0 }
func (b *localBucket) lastSent() instant    { return b.History.last() }
func (b *localBucket) lastHeard() instant   { return b.Refill.Latest.Back }

// resetAt returns the latest that the reset can be, or 0 if none was given.
func (b *localBucket) resetAt() instant { return b.Refill.Latest.Due }

// horizon returns the longest reset or window seen, or 0.
func (b *localBucket) horizon() time.Duration { return b.Refill.Longest }

// blames reports whether r shows too little credit for a request that was refused.
// An estimate may be far too low, so a quota of tokens that is nearly dry takes the blame.
func (b *localBucket) blames(r reading, weight float64) bool {
	cost := b.cost(weight)
	return r.remaining < max(cost, weight) || b.Price.Estimated && r.remaining < max(2*cost, b.Size/4)
}

// uncounted notes a request that the server may not have charged for.
func (b *localBucket) uncounted(weight float64, left instant) { b.Refill.uncounted(weight, left) }

// tooMuch reports whether r shows more credit than can have come back since
// the last answer, even if the reset were when a bucket is full again.
func (b *localBucket) tooMuch(r reading, weight float64) bool {
	last := b.Refill.Latest
	if r.left < last.Back || r.back >= last.Earliest.Add(-time.Second) {
		return false
	}
	returned := (b.Size - last.Remaining) * float64(r.back.Sub(last.Left)) / float64(last.Earliest.Sub(last.Left))
	return r.remaining > last.Remaining+2*returned+weight || r.remaining > last.Remaining && 2*returned < 1 && !b.Refill.Drip.On
}

// shared reports whether strangers are believed to spend the quota too.
func (b *localBucket) shared() bool { return b.Price.Strangers }

// shareWith starts from the knowledge that n programs spend the quota alike.
func (b *localBucket) shareWith(n int) { b.Price.shareWith(n) }

// forgetStrangers is for when what looked like strangers was another counter.
func (b *localBucket) forgetStrangers() {
	b.Price = price{Estimated: b.Price.Estimated, Weighed: b.Price.Weighed}
}

// forgetCredit has the quota prove its credit again, with one probe.
func (b *localBucket) forgetCredit(now instant) {
	if b.Edge >= b.Sent+1 {
		b.Edge, b.Refill.Latest.Due = b.Sent, now.Add(-b.Refill.Longest)
	}
	b.doubt()
	b.ProbeAt, b.Refill.Trust = 0, 0
}

// least returns the least that a request may turn out to cost: an estimate may be twice the truth, and strangers may go.
func (b *localBucket) least(weight float64) float64 {
	if b.Price.Estimated {
		return b.cost(weight) / 2
	}
	return min(weight, b.Size)
}

// rate returns the cost per second that is believed to come back in the long run, or 0 if there is no telling.
func (b *localBucket) rate() float64 {
	r := &b.Refill
	switch {
	case r.Drip.rate() > 0:
		return r.Drip.rate()
	case r.Period.Length > 0:
		return b.Size / r.Period.Length.Seconds()
	case r.Longest > 0:
		return b.Size / r.Longest.Seconds()
	}
	return 0
}

// expected returns when so much more cost will most likely have left, or never if there is no telling.
func (b *localBucket) expected(cost float64, now instant) instant {
	short, rate := b.Sent+cost-b.Edge, b.rate()
	switch {
	case short <= 0:
		return max(now, b.PausedUntil)
	case rate == 0:
		return never
	case b.Refill.Drip.On:
		return max(now, b.PausedUntil, b.Refill.Latest.Left.Add(clock.Seconds(short/rate)))
	}
	return max(now, b.PausedUntil, b.resetAt()).Add(clock.Seconds((math.Ceil(short/b.Size) - 1) * b.Size / rate))
}
