package fleet

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A storeClock relates a replica's clock to a store's.
type storeClock struct {
	least, most time.Duration // bounds on the store's clock less the replica's
	set         bool
}

// observe narrows the bounds, since the store read its clock during the exchange. If they
// have nothing in common with the old ones, a clock has drifted or been set.
func (c *storeClock) observe(r Reply) {
	least, most := r.StoreNow.Sub(r.Back), r.StoreNow.Sub(r.Began)
	if c.set && least <= c.most && c.least <= most {
		least, most = max(least, c.least), min(most, c.most)
	}
	*c = storeClock{least, most, true}
}

// at returns the store's time at a time of the replica's.
func (c *storeClock) at(now clock.Instant) clock.Instant {
	return now.Add(c.least + (c.most-c.least)/2)
}

// A fleetClock is the one that a record's times are on. It began as that of the replica that first
// wrote the record, and runs as the store's does, except that it never runs backwards.
type fleetClock struct {
	storeClock
	skew      time.Duration // the fleet's clock less the replica's
	offset    time.Duration // the fleet's clock less the store's
	following bool
}

// A header tells when a record was written, by the fleet's clock and by the store's.
type header struct {
	At, StoreAt clock.Instant
}

func (c *fleetClock) header(now clock.Instant) header {
	if !c.following {
		c.offset, c.following = now.Add(c.skew).Sub(c.at(now)), true
	}
	return header{now.Add(c.skew), now.Add(c.skew - c.offset)}
}

// follow sets the clock by a record, and reports whether that moved it. If the store's clock
// has been set back, the replica keeps its own, and must write the record to tell the others.
func (c *fleetClock) follow(h header, now clock.Instant) (moved, steppedBack bool) {
	const tolerance = 2 * time.Millisecond // keeps it from twitching with each exchange
	storeNow := c.at(now)
	c.offset = h.At.Sub(h.StoreAt)
	if steppedBack = storeNow.Sub(h.StoreAt) < -time.Second; steppedBack {
		if c.offset = h.At.Sub(storeNow); c.following {
			c.offset = now.Add(c.skew).Sub(storeNow)
		}
	}
	skew := storeNow.Add(c.offset).Sub(now)
	if moved = !c.following || (skew-c.skew).Abs() > tolerance; moved {
		c.skew, c.following = skew, true
	}
	return moved, steppedBack
}
