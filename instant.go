package pacer

import (
	"time"

	"example.com/pacer/internal/clock"
)

type instant = clock.Instant

const (
	never = clock.Never

	// longestSpan caps every duration that comes from a server or from a
	// division, so that adding a few of them to an instant cannot overflow.
	longestSpan = 400 * 24 * time.Hour
)

// clockStart anchors instants to the monotonic clock.
var clockStart = time.Now()

func instantOf(t time.Time) instant {
	return instant(clockStart.UnixNano()).Add(min(t.Sub(clockStart), 100*longestSpan))
}

// seconds converts s, which may be infinite, to a duration.
func seconds(s float64) time.Duration {
	return time.Duration(max(min(s, longestSpan.Seconds()), 0) * float64(time.Second))
}

// scale returns d times f.
func scale(d time.Duration, f float64) time.Duration { return seconds(d.Seconds() * f) }
