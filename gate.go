package pacer

import (
	"slices"

	"example.com/pacer/internal/queue"
)

// A gate is a scope's ledger and the slots, as its queue sees them.
// The scope's lock is held for all its methods.
type gate struct{ *scope }

func (g gate) Lane(w *waiter) uint64 { return g.ledger.lane(&w.demand) }
func (g gate) Layout() int           { return g.ledger.layout() }

// Try charges w if it can leave now, and fails it if it never can.
// Otherwise it returns what holds it up.
func (g gate) Try(w *waiter, turn queue.Turn) (h hold, decided bool) {
	if quota, cost, found := g.ledger.tooLarge(&w.demand); found {
		w.verdict = tooLargeError(quota, cost)
		return hold{}, true
	}
	w.waited, w.backlog, w.hurried, w.lost = turn.Waited, turn.Backlog, turn.Hurried, turn.Lost
	if h = g.checkLocked(&w.demand, turn.Ahead, turn.Now); h.Until > turn.Now {
		return h, false
	}
	behindOthers := slices.ContainsFunc(turn.Ahead, func(h hold) bool { return h.Kind == queue.Slot })
	if behindOthers || !g.t.slots.take(g.scope, turn.Place) {
		return hold{Until: never, Kind: queue.Slot, Cause: string(CauseInFlight)}, false
	}
	g.ledger.take(&w.demand, &w.ticket, &g.t.limits, turn.Now.Add(g.skew))
	w.left = turn.Now
	return hold{}, true
}

func (g gate) Timetable(w *waiter, now instant) queue.Timetable[*waiter] {
	return localTimetable{g.ledger.timetable(&w.demand, &g.t.limits, now.Add(g.skew)), g.scope}
}

// A localTimetable is a ledger's timetable on the local clock.
type localTimetable struct {
	*timetable
	scope *scope
}

func (t localTimetable) Soonest(w *waiter) instant { return t.soonest(&w.demand).Add(-t.scope.skew) }
func (t localTimetable) Book(w *waiter)            { t.book(&w.demand) }
