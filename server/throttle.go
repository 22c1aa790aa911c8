package server

import (
	"sync/atomic"
	"time"
)

// A throttle spaces what any request may set off, such as a line in the log.
type throttle struct {
	last atomic.Pointer[time.Time]
}

func (t *throttle) allow(interval time.Duration) bool {
	last := t.last.Load()
	return (last == nil || time.Since(*last) >= interval) && t.last.CompareAndSwap(last, new(time.Now()))
}
