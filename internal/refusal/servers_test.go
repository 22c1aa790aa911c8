package refusal

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A server admits a request, or says how long it is until it would.
type server func(g request.Group, now clock.Instant) (admitted bool, wait time.Duration)

func unlimited(request.Group, clock.Instant) (bool, time.Duration) { return true, 0 }

// fixedWindow is opened by its first request, or else aligned to the clock.
func fixedWindow(limit int, period time.Duration, aligned bool) server {
	var used int
	var end clock.Instant
	return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
		if now >= end {
			if used, end = 0, now.Add(period); aligned {
				end -= end % clock.Instant(period)
			}
		}
		used++
		return used <= limit, end.Sub(now)
	}
}

// slidingLog counts refused requests too, if it is strict.
func slidingLog(limit int, period time.Duration, strict bool) server {
	var expiries []clock.Instant
	return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
		for len(expiries) > 0 && expiries[0] <= now {
			expiries = expiries[1:]
		}
		admitted := len(expiries) < limit
		if admitted || strict {
			expiries = append(expiries, now.Add(period))
		}
		return admitted, expiries[max(len(expiries)-limit, 0)].Sub(now)
	}
}

// slidingCounter weighs in the previous window. If strict, it counts refused requests too.
func slidingCounter(limit int, period time.Duration, strict bool) server {
	var previous, current float64
	var number clock.Instant
	return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
		switch n := now / clock.Instant(period); n - number {
		case 0:
		case 1:
			previous, current, number = current, 0, n
		default:
			previous, current, number = 0, 0, n
		}
		left, room := period-time.Duration(now%clock.Instant(period)), float64(limit)-current-1
		weighed := math.Ceil(previous * float64(left) / float64(period))
		if strict { // as HAProxy rounds
			weighed = math.Floor(previous * float64(left) / float64(period))
		}
		admitted := weighed <= room
		if admitted || strict {
			current++
		}
		if room < 0 {
			return admitted, left + clock.Scale(period, -room/current)
		}
		return admitted, left - clock.Scale(period, room/max(previous, 1))
	}
}

func bucket(limit int, period time.Duration, size int) server {
	tokens, rate := float64(size), float64(limit)/period.Seconds()
	var last clock.Instant
	return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
		if tokens, last = min(tokens+rate*now.Sub(last).Seconds(), float64(size)), now; tokens < 1 {
			return false, clock.Seconds((1 - tokens) / rate)
		}
		tokens--
		return true, 0
	}
}

// capped works on so many requests at once, each for the given time.
func capped(places int, work time.Duration) server {
	var ends []clock.Instant
	return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
		if ends = slices.DeleteFunc(ends, func(end clock.Instant) bool { return end <= now }); len(ends) == places {
			return false, ends[0].Sub(now)
		}
		ends = append(ends, now.Add(work))
		return true, 0
	}
}

// banning shuts out a caller whom inner refuses.
func banning(ban time.Duration, inner server) server {
	var until clock.Instant
	return func(g request.Group, now clock.Instant) (bool, time.Duration) {
		if now >= until {
			if admitted, _ := inner(g, now); admitted {
				return true, 0
			}
			until = now.Add(ban)
		}
		return false, until.Sub(now)
	}
}

// noisy refuses a share of the requests at random.
func noisy(share float64, inner server) server {
	rng := rand.New(rand.NewPCG(uint64(share*1000), 1))
	return func(g request.Group, now clock.Instant) (bool, time.Duration) {
		if rng.Float64() < share {
			return false, time.Second
		}
		return inner(g, now)
	}
}

// between is inside from one time to another, and else outside.
func between(from, to time.Duration, inside, outside server) server {
	return func(g request.Group, now clock.Instant) (bool, time.Duration) {
		if t0.Add(from) <= now && now < t0.Add(to) {
			return inside(g, now)
		}
		return outside(g, now)
	}
}

// within is inside for the requests of a group, and else outside.
func within(group request.Group, inside, outside server) server {
	return func(g request.Group, now clock.Instant) (bool, time.Duration) {
		if group.Holds(g) {
			return inside(g, now)
		}
		return outside(g, now)
	}
}

func down(request.Group, clock.Instant) (bool, time.Duration) { return false, 20 * time.Second }

// anchored starts inner's clock at the first request.
func anchored(inner server) server {
	var first clock.Instant
	return func(g request.Group, now clock.Instant) (bool, time.Duration) {
		first = cmp.Or(first, now)
		return inner(g, t0+now-first)
	}
}
