package explain

import (
	"math"

	"example.com/pacer/internal/clock"
)

// A Supply is the credit that a published quota has, and will give.
type Supply struct {
	Size, Credit float64
	Rate         float64                          // in a second, or 0 if there is no telling
	Expected     func(cost float64) clock.Instant // when so much more cost will have left
}

// Less returns what there is to spend if a part of the quota is kept in reserve.
// A bucket that drips gives that part up once. A window gives it up each time.
func (s Supply) Less(reserve float64) Supply {
	reserved := math.Floor(reserve * s.Size)
	if reserved <= 0 {
		return s
	}
	less := Supply{Size: s.Size - reserved, Credit: max(s.Credit-reserved, 0), Rate: s.Rate}
	if !s.returnsAtOnce() {
		less.Expected = func(cost float64) clock.Instant { return s.Expected(cost + reserved) }
		return less
	}
	less.Rate *= less.Size / s.Size
	less.Expected = func(cost float64) clock.Instant {
		windows := math.Ceil((cost - less.Credit) / less.Size)
		if windows <= 0 {
			return s.Expected(cost)
		}
		return s.Expected(s.Credit + (windows-0.5)*s.Size) // the middle of a window is safe from rounding
	}
	return less
}

func (s Supply) returnsAtOnce() bool {
	return s.Expected(s.Credit+s.Size/4) == s.Expected(s.Credit+s.Size*3/4)
}
