package pacertest

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// An Option changes how a [Server] runs.
type Option func(*config)

type config struct {
	inMemory              bool
	handler               http.Handler
	latency, jitter, skew time.Duration
}

// InMemory serves over an in-process network instead of a loopback socket, as a
// test under testing/synctest needs. Clients must use [Server.Transport].
func InMemory() Option { return func(c *config) { c.inMemory = true } }

// WithHandler answers the admitted requests with h. The default answers 200
// with an empty JSON object on any path, unless the [API] says otherwise.
func WithHandler(h http.Handler) Option { return func(c *config) { c.handler = h } }

// WithLatency adds d to each round trip: half before the server sees the
// request, and half after it has answered. The default is none.
func WithLatency(d time.Duration) Option { return func(c *config) { c.latency = d } }

// WithJitter adds a random time of up to d to each round trip, so that requests
// and answers overtake each other. The default is none.
func WithJitter(d time.Duration) Option { return func(c *config) { c.jitter = d } }

// WithSkew sets the server's clock ahead by d, or behind if d is negative, as
// seen in Date and the times of resets. Like Date, d must be in whole seconds.
func WithSkew(d time.Duration) Option { return func(c *config) { c.skew = d } }

func (c *config) validate() error {
	switch {
	case c.handler == nil:
		return errors.New("the handler is nil")
	case c.latency < 0:
		return fmt.Errorf("latency %v is negative", c.latency)
	case c.jitter < 0:
		return fmt.Errorf("jitter %v is negative", c.jitter)
	case c.skew%time.Second != 0:
		return fmt.Errorf("skew %v is not a whole number of seconds", c.skew)
	}
	return nil
}
