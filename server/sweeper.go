package server

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

// sweepInterval is the least time between timed sweeps, and so about the longest
// that an expired counter keeps its memory.
const sweepInterval = 10 * second

// A sweeper gives back the memory of expired counters, even if no request comes.
// Its timer is set only while there are counters, and does not keep the store
// from being collected.
type sweeper struct {
	store weak.Pointer[MemoryStore]
	due   atomic.Int64 // zero if no sweep is planned

	mu    sync.Mutex
	timer *time.Timer
}

// sweepBy makes sure of a sweep soon after a counter expires.
func (s *sweeper) sweepBy(expiry, now int64) {
	at := max(expiry, now+sweepInterval)
	if s.planned(at) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.planned(at) {
		return
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.due.Store(at)
	store := s.store
	s.timer = time.AfterFunc(duration(at-now), func() {
		if m := store.Value(); m != nil {
			m.sweeper.due.Store(0)
			m.sweep()
		}
	})
}

func (s *sweeper) planned(by int64) bool {
	due := s.due.Load()
	return due != 0 && due <= by
}

// sweep locks one shard at a time.
func (m *MemoryStore) sweep() {
	now, next := m.now(), int64(math.MaxInt64)
	for i := range m.shards {
		s := &m.shards[i]
		if at := s.lock(now); s.size > 0 {
			next = min(next, s.sweep(at))
			s.trimLogs()
		}
		s.mu.Unlock()
	}
	if next != math.MaxInt64 {
		m.sweeper.sweepBy(next, now)
	}
}
