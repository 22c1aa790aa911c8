// Package clock has the time that pacing computes with.
package clock

import (
	"math"
	"time"
)

// An Instant is a time in nanoseconds since the Unix epoch. Unlike a
// time.Time it can be ordered with <, min and max, which is most of what
// pacing does with time. Zero stands for "not set".
type Instant int64

// Never is after every other instant.
const Never Instant = math.MaxInt64

// Add returns t+d.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// Sub returns t-u.
func (t Instant) Sub(u Instant) time.Duration { return time.Duration(t - u) }

// LongestSpan caps every duration that comes from a server or from a
// division, so that adding a few of them to an instant cannot overflow.
const LongestSpan = 400 * 24 * time.Hour

// Seconds converts s, which may be infinite, to a duration from 0 to LongestSpan.
func Seconds(s float64) time.Duration {
	return time.Duration(max(min(s, LongestSpan.Seconds()), 0) * float64(time.Second))
}

// Scale returns d times f.
func Scale(d time.Duration, f float64) time.Duration { return Seconds(d.Seconds() * f) }
