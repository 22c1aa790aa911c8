package pacer

import (
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"example.com/pacer/internal/clock"
)

const (
	firstBackOff   = time.Second
	longestBackOff = time.Minute

	// The jitter on a stated wait is a tenth of it, within these bounds.
	// A few seconds scatter a crowd as well as minutes would.
	minPauseJitter = 100 * time.Millisecond
	maxPauseJitter = 5 * time.Second
)

// newDefaultBackOff waits 1 s, 2 s, 4 s and so on to a minute, plus up to half.
func newDefaultBackOff(rng *rand.Rand) backoff.BackOff {
	return jittered{rng: rng, BackOff: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstBackOff),
		backoff.WithMaxInterval(longestBackOff),
		backoff.WithRandomizationFactor(0), // the library's jitter cannot be seeded
		backoff.WithMultiplier(2),
		backoff.WithMaxElapsedTime(0), // the attempts end it, not the clock
	)}
}

// jittered adds up to half to each wait of a backoff that never stops.
type jittered struct {
	backoff.BackOff
	rng *rand.Rand
}

func (j jittered) NextBackOff() time.Duration {
	return clock.Scale(j.BackOff.NextBackOff(), 1+j.rng.Float64()/2)
}

// pauseFor adds jitter, by a luck in [0, 1), to a wait that the server stated. If the caller
// has the patience for the wait, the jitter leaves most of the rest for the retry.
func pauseFor(floor, patience time.Duration, luck float64) time.Duration {
	most := min(max(floor/10, minPauseJitter), maxPauseJitter)
	spare := max(patience, floor) - floor
	return floor + clock.Scale(min(most, spare/4), luck)
}
