package pacer

import (
	"slices"
	"time"
)

// A lane holds the waiters that need the same quotas. If its first cannot
// leave, none can, so a dry quota costs one check however many wait.
type lane struct {
	key       uint64
	byTurn    line[*waiter]
	byUrgency line[*waiter] // those with a deadline, the soonest first

	held bool // the latest dispatch could not let its first go
	hold hold // the last that there was, on the local clock

	stallsAt instant // when it will have stood still for the max wait, or 0 if it has just moved
}

// harden returns h, made firm if the lane has stood still for the max wait.
// Until then an answer may end h in time, but a long poll's may never come.
func (l *lane) harden(h hold, now instant, maxWait time.Duration) hold {
	if h.forSlot() { // the slots may be moving for other lanes
		l.stallsAt = 0
		return h
	}
	if l.stallsAt == 0 {
		l.stallsAt = now.Add(maxWait)
	}
	h.firm = h.firm || now >= l.stallsAt
	return h
}

// dueAt returns when a held lane must be looked at again, if no answer comes.
func (l *lane) dueAt() instant {
	if l.hold.firm || l.stallsAt == 0 {
		return l.hold.until
	}
	return min(l.hold.until, l.stallsAt)
}

// A queue holds a scope's waiters.
type queue struct {
	lanes  []*lane // none is empty
	len    int
	layout int     // the ledger's, when the waiters were put in their lanes
	sortAt instant // the earliest that they may be sorted again
}

// Sorting takes time for every waiter, and each of their answers may call for
// it. So a long queue rests between sorts, for many times as long as one takes.
// Meanwhile a waiter in the wrong lane may wait too long, but is charged rightly.
const (
	shortQueue    = 128
	restPerWaiter = 100 * time.Microsecond
)

// unknownLayout is no ledger's, so that the next dispatch arranges the lanes afresh.
const unknownLayout = -1

func (q *queue) push(w *waiter, l *ledger) {
	key := l.lane(&w.path)
	i := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.key == key })
	if i < 0 {
		i, q.lanes = len(q.lanes), append(q.lanes, &lane{key: key})
	}
	w.lane, w.turn.index, w.urgency.index = q.lanes[i], 0, 0
	w.lane.byTurn.join(&w.turn, w, w.place)
	if by := w.patience(); by != never {
		w.lane.byUrgency.join(&w.urgency, w, place{number: int64(by)})
	}
	q.len++
}

func (q *queue) remove(w *waiter) {
	from := w.lane
	from.byTurn.leave(&w.turn)
	from.byUrgency.leave(&w.urgency)
	w.lane = nil
	if q.len--; len(from.byTurn) == 0 {
		q.lanes = slices.DeleteFunc(q.lanes, func(l *lane) bool { return l == from })
	}
}

// open readies the lanes for a dispatch. If the ledger's routes have changed,
// it moves the waiters to the lanes where they now belong.
func (q *queue) open(l *ledger, now instant) {
	if lanes := q.lanes; q.nextSort(l) <= now {
		*q = queue{layout: l.Layout, sortAt: now.Add(time.Duration(q.len) * restPerWaiter)}
		for _, lane := range lanes {
			for _, s := range lane.byTurn {
				q.push(s.holder, l)
			}
		}
	}
	for _, lane := range q.lanes {
		lane.held = false
	}
}

// nextSort returns when the waiters should be put in their lanes afresh.
func (q *queue) nextSort(l *ledger) instant {
	switch {
	case q.layout == l.Layout:
		return never
	case q.len <= shortQueue:
		return 0
	}
	return q.sortAt
}

// next returns the waiter whose turn it is among the lanes not yet held, or nil.
func (q *queue) next() *waiter {
	var next *waiter
	for _, l := range q.lanes {
		if w := l.byTurn.first(); !l.held && (next == nil || w.place.before(next.place)) {
			next = w
		}
	}
	return next
}
