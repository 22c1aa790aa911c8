package pacer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"example.com/pacer/internal/queue"
)

// A scope is the requests that share quotas and pauses. It is the shell of
// locks and timers around a ledger, which makes the decisions. This file has
// what calls ask of it, and dispatch.go how it answers those who wait.
type scope struct {
	t      *Transport
	host   string
	budget retryBudget
	habits habits
	bid    bid // guarded by the slots' lock

	users  atomic.Int64 // calls in progress
	recent bool         // guarded by the table's lock

	mu      sync.Mutex
	ledger  ledger
	skew    time.Duration // the ledger's clock less the local one, which only a fleet sets apart
	member  *member       // nil unless there is a fleet
	queue   queue.Queue[*waiter]
	timer   *time.Timer // runs while the queue waits for a time
	timerAt instant
}

// localNow is instantOf(time.Now()), for one reading of a clock instead of two.
func localNow() instant { return instant(clockStart.UnixNano()).Add(time.Since(clockStart)) }

// request asks for w's credit. If it reports that w is queued, w.decided will
// be closed when w.verdict is set. Otherwise the verdict is set already.
func (s *scope) request(ctx context.Context, w *waiter) (h hold, queued bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.verdict, w.held = nil, hold{}
	now, shared := localNow(), s.sharedLocked()
	if w.retry {
		w.MarkWaited()
	} else {
		w.Began = now
	}
	if !w.retry && !shared && s.queue.Len() == 0 && s.queue.Pass(&w.Waiter, now) {
		return hold{}, false
	}

	w.pending, w.decided = true, make(chan struct{})
	w.Overflow = s.t.queued.Add(1) > int64(s.t.maxQueue)
	s.queue.Push(&w.Waiter, now)
	if shared {
		s.member.awaitLocked(ctx, s.member.postLocked(message{arrival: w}))
	} else {
		s.serveLocked()
		w.noteHold()
	}
	return w.held, w.pending
}

// withdraw takes back a request that will not be sent after all.
func (s *scope) withdraw(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case w.Queued():
		s.queue.Remove(&w.Waiter)
		s.t.queued.Add(-1)
		s.advanceLocked() // it may have held others up
	case w.pending:
		w.withdrawn = true
	case w.verdict == nil:
		s.refundLocked(w)
	}
}

// hangUp tells the queue that w's caller has left with no answer, before any deadline.
func (s *scope) hangUp(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.HungUp(&w.Waiter, localNow())
}

// patience returns the longest wait from now that w may begin.
func (s *scope) patience(w *waiter, now instant) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.LongestWait(&w.Waiter, now)
}

// refundLocked returns the credit and the slot of a request that was let go.
func (s *scope) refundLocked(w *waiter) {
	s.t.slots.release()
	s.tellLocked(w, &outcome{back: localNow(), unsent: true})
}

// settle learns from w's outcome, and lets through whom that allows.
// After a refusal, it returns what would hold up a retry.
func (s *scope) settle(ctx context.Context, w *waiter, o *outcome) (next hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case succeeded(o) && !o.cached:
		s.queue.Answered(&w.Waiter, w.left, o.back)
	case o.status == 0 && !o.unsent && ctx.Err() != nil:
		s.queue.CutOff(&w.Waiter, w.left, o.back)
	}
	s.queue.Ended(w)
	if stored := s.tellLocked(w, o); stored != nil {
		s.member.awaitLocked(ctx, stored) // the program may end as soon as the call does
	}
	if !o.report.Refused {
		return hold{}
	}
	retry := w.demand
	retry.retry = true
	return s.checkLocked(&retry, nil, localNow())
}

// tellLocked passes an outcome to the ledger. In a fleet that takes time, and
// it returns a channel that is closed when it is done.
func (s *scope) tellLocked(w *waiter, o *outcome) <-chan struct{} {
	if s.sharedLocked() {
		return s.member.postLocked(message{answer: newAnswer(w, o)})
	}
	s.learnLocked(&w.demand, &w.ticket, w.left, o)
	if s.queue.Len() > 0 {
		s.serveLocked()
	}
	return nil
}

// learnLocked is the ledger's settle, for times on the local clock.
func (s *scope) learnLocked(d *demand, t *ticket, left instant, o *outcome) {
	if s.member != nil {
		ticket, outcome := *t, *o
		if ticket.lineage != s.ledger.Lineage { // another ledger dated it, by another clock
			ticket.left = left.Add(s.skew)
		}
		if outcome.back = outcome.back.Add(s.skew); outcome.pause != 0 {
			outcome.pause = outcome.pause.Add(s.skew)
		}
		t, o = &ticket, &outcome
	}
	s.ledger.settle(d, t, o)
}

// checkLocked is the ledger's check, for times on the local clock. The holds
// ahead are on that clock too.
func (s *scope) checkLocked(d *demand, ahead []hold, now instant) hold {
	if s.skew != 0 {
		ahead = append([]hold(nil), ahead...)
		for i, h := range ahead {
			ahead[i] = shifted(h, s.skew)
		}
	}
	return shifted(s.ledger.check(d, &s.t.limits, ahead, now.Add(s.skew)), -s.skew)
}

func shifted(h hold, d time.Duration) hold {
	if h.Until != never {
		h.Until = h.Until.Add(d)
	}
	return h
}

// sharedLocked reports whether changes to the ledger must go through the fleet.
func (s *scope) sharedLocked() bool { return s.member != nil && s.member.engagedLocked() }
