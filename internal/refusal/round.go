package refusal

import (
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// roundPeriods are the lengths that windows usually have.
var roundPeriods = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 24 * time.Hour,
}

// roundAbove returns the shortest round period that is longer than d.
func roundAbove(d time.Duration) time.Duration {
	if i, _ := slices.BinarySearch(roundPeriods, d+1); i < len(roundPeriods) {
		return roundPeriods[i]
	}
	return clock.LongestSpan
}

// roundBelow returns the longest round period that is shorter than d, or 0.
func roundBelow(d time.Duration) time.Duration {
	if i, _ := slices.BinarySearch(roundPeriods, d); i > 0 {
		return roundPeriods[i-1]
	}
	return 0
}

// roundest returns the likeliest length of a window from least to most: 60 s before 45 s, and that before 47 s.
func roundest(least, most time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Hour, 5 * time.Minute, time.Minute, 30 * time.Second, 10 * time.Second, 5 * time.Second, time.Second} {
		if d := most.Truncate(unit); d >= least && d > 0 {
			return d
		}
	}
	return most
}
