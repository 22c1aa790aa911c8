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
