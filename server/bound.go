package server

import (
	"context"
	"log/slog"
	"math"
	"time"
)

// recountInterval spaces the sweeps that tell whether a store is past its bound,
// or only holds counters that have expired. One takes milliseconds.
const recountInterval = time.Second

// A bound is how many live counters a MemoryStore keeps exactly, and what that
// asks of each shard.
type bound struct {
	total int64
	// perShard is a shard's share and seven standard deviations. Keys are spread
	// by a secret hash, so a shard has more only if the store is past its bound.
	perShard int
	// spare is the room beyond that, and so the least number of newcomers
	// between two sweeps of a full shard.
	spare  int
	places int
}

func newBound(maxKeys int) bound {
	share := maxKeys/shardCount + 1
	b := bound{total: int64(maxKeys), perShard: share + 7*int(math.Sqrt(float64(share))) + 16, spare: share/32 + 4}
	b.places = placesFor(b.perShard + b.spare)
	return b
}

// pastBound reports whether the store has passed its bound. It stays so until a
// tenth of the bound is free, so that a store at the edge is not reported again and again.
func (m *MemoryStore) pastBound() bool {
	held, passed := m.held.Load(), m.passed.Load()
	switch {
	case passed && held <= m.bound.total-m.bound.total/10:
		m.passed.Store(false)
	case !passed && held > m.bound.total && m.recounts.allow(recountInterval):
		if m.sweep(); m.held.Load() > m.bound.total {
			m.passed.Store(true)
		}
	}
	return m.passed.Load()
}

// reportMemory tells the observer and the logger if the store has crossed its
// bound since they were last told.
func (l *Limiter) reportMemory(ctx context.Context, s *settings) {
	full := s.memory.pastBound()
	if l.toldFull.Load() == full || l.toldFull.Swap(full) == full {
		return
	}
	if s.observer.MemoryChanged != nil {
		s.observer.MemoryChanged(ctx, full)
	}
	switch bound := slog.Int64("bound", s.memory.bound.total); {
	case s.logger == nil:
	case full:
		s.logger.WarnContext(ctx, "more rate limit counters are live than memory is bound to; some may be forgotten", bound)
	default:
		s.logger.InfoContext(ctx, "rate limit counters are within their bound again", bound)
	}
}
