// Package health tells whether a store is up or down, and when that changes.
package health

import (
	"sync/atomic"
	"time"
)

// A Status is a store's health. The zero value is up. It is safe for concurrent use.
type Status struct {
	outage atomic.Pointer[outage] // nil while the store is up
}

type outage struct {
	cause error     // the latest
	until time.Time // before which it does not end
}

// Err returns why the store is down, or nil if it is up.
func (s *Status) Err() error {
	if o := s.outage.Load(); o != nil {
		return o.cause
	}
	return nil
}

// Fail takes the store to be down, and reports whether that is news. It stays down for
// at least calm, so that one that fails only some calls is not up and down with each.
func (s *Status) Fail(cause error, calm time.Duration) (changed bool) {
	return s.outage.Swap(&outage{cause, time.Now().Add(calm)}) == nil
}

// Work notes that the store has answered, and reports whether that ended an outage.
func (s *Status) Work() (changed bool) {
	o := s.outage.Load()
	return o != nil && !time.Now().Before(o.until) && s.outage.CompareAndSwap(o, nil)
}
