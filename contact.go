package pacer

import (
	"math/bits"
	"time"
)

// A contact paces the requests that leave before anything is known of a
// server. One goes first. So that a slow endpoint or a long poll holds nobody
// up, the number in flight then doubles at every step.
type contact struct {
	Since    instant
	InFlight int
}

const (
	contactStep = 250 * time.Millisecond

	// contactMemory is how long such a request may still be waiting to be counted.
	contactMemory = time.Minute
)

func (c *contact) readyAt(now instant) instant {
	if c.InFlight == 0 {
		return now
	}
	return c.Since.Add(time.Duration(bits.Len(uint(c.InFlight))) * contactStep)
}

func (c *contact) sent(now instant) {
	if c.InFlight == 0 {
		c.Since = now
	}
	c.InFlight++
}

func (c *contact) ended() { c.InFlight = max(c.InFlight-1, 0) }

// uncharged returns how many requests in flight may yet take from any quota.
func (c *contact) uncharged(now instant) int {
	if now.Sub(c.Since) > contactMemory {
		return 0
	}
	return c.InFlight
}
