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

// Record notes how a call to the store ended, and reports whether that changed its health. After a failure
// it stays down for at least calm, so that a store that fails only some calls is not up and down with each.
func (s *Status) Record(err error, calm time.Duration) (changed bool) {
	if err != nil {
		return s.outage.Swap(&outage{err, time.Now().Add(calm)}) == nil
	}
	for o := s.outage.Load(); o != nil && !time.Now().Before(o.until); o = s.outage.Load() {
		if s.outage.CompareAndSwap(o, nil) {
			return true
		}
	}
	return false
}
