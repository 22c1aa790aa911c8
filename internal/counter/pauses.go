package counter

import (
	"maps"
	"slices"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A Pause holds some of a scope's requests back.
type Pause struct {
	Group request.Group
	Until clock.Instant
}

// Pauses keeps a pause for each scope of which nothing else is remembered. The zero value has none.
type Pauses struct {
	byScope map[uint64]Pause
	pruneAt int // the size at which to drop those that have ended
}

const (
	fewPauses = 1024

	// maxPauses take about 25 MiB. Past that, the quarter that end soonest are dropped.
	maxPauses = 400_000
)

// Keep stores the pause of a scope.
func (ps *Pauses) Keep(scope uint64, p Pause, now clock.Instant) {
	if len(ps.byScope) >= ps.pruneAt {
		ps.prune(now)
	}
	ps.byScope[scope] = p
}

// Take removes the pause of a scope, and returns it. It may have ended.
func (ps *Pauses) Take(scope uint64) (p Pause, found bool) {
	if p, found = ps.byScope[scope]; found {
		delete(ps.byScope, scope)
	}
	return p, found
}

// prune makes a new map, since one never shrinks.
func (ps *Pauses) prune(now clock.Instant) {
	maps.DeleteFunc(ps.byScope, func(_ uint64, p Pause) bool { return p.Until <= now })
	if extra := len(ps.byScope) - maxPauses*3/4; extra > 0 {
		ps.dropSoonest(extra)
	}
	kept := make(map[uint64]Pause, len(ps.byScope))
	maps.Copy(kept, ps.byScope)
	ps.byScope, ps.pruneAt = kept, min(max(2*len(kept), fewPauses), maxPauses)
}

func (ps *Pauses) dropSoonest(n int) {
	ends := make([]clock.Instant, 0, len(ps.byScope))
	for _, p := range ps.byScope {
		ends = append(ends, p.Until)
	}
	slices.Sort(ends)
	last := ends[n-1]
	for scope, p := range ps.byScope {
		if p.Until <= last && n > 0 { // many may end at once
			delete(ps.byScope, scope)
			n--
		}
	}
}
