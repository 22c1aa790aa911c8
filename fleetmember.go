package pacer

import (
	"context"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/queue"
)

// A member keeps a scope's ledger in step with the fleet's. It applies this
// replica's answers and charges to its copy, and swaps the copy in. If another
// replica came first, it does the same again on theirs. Nobody leaves until
// their charge is stored, and one exchange carries all that has piled up.
//
// The scope's lock guards it. This file runs the exchanges, and fleetcopy.go
// keeps the copy.
type member struct {
	scope *scope
	key   string
	fleetCopy

	inbox   []message
	due     bool // something has happened that no step has seen
	running bool // a goroutine is making exchanges

	aloneUntil instant
}

// A message is a call's business with the fleet: an arrival or an answer.
type message struct {
	arrival *waiter
	answer  *answer
	done    chan struct{} // closed when it has been dealt with
}

// An answer is a copy of how an attempt ended, since its call may move on.
type answer struct {
	demand  demand
	ticket  ticket
	left    instant
	outcome outcome
}

func newAnswer(w *waiter, o *outcome) *answer {
	a := &answer{w.demand, w.ticket, w.left, *o}
	a.ticket.charges = slices.Clone(a.ticket.charges)
	a.outcome.report.Quotas = slices.Clone(a.outcome.report.Quotas)
	return a
}

const (
	// Other replicas' answers wake nobody here, so a queue polls: often if an
	// answer may free it, and otherwise only to hear of news such as a new limit.
	pollOften  = 100 * time.Millisecond
	pollSeldom = 2 * time.Second

	// Lost swaps are followed by a random pause, of up to the time of a swap
	// for each loss. This is the least that a swap is taken to last.
	shortestSwap = 200 * time.Microsecond

	// aloneTerm follows an exchange in which nearer replicas won every race.
	// Trying again at once would only hold up the calls again.
	aloneTerm = 30 * time.Second
)

// pollAtLocked returns when the scope's queue should look at the fleet's ledger again.
func (m *member) pollAtLocked(now instant) instant {
	var interval time.Duration
	switch q := &m.scope.queue; {
	case q.Awaits(queue.Open) || q.Awaits(queue.Contact):
		interval = pollOften
	case q.Awaits(queue.Firm):
		interval = pollSeldom
	default:
		return never
	}
	return now.Add(clock.Scale(interval, (1+m.scope.t.rand.Float64())/2))
}

// engagedLocked reports whether the scope's business goes through exchanges.
func (m *member) engagedLocked() bool { return m.running || m.stayLocked() }

// stayLocked reports whether the fleet is of use now, and otherwise leaves it.
func (m *member) stayLocked() bool {
	if m.scope.t.store.usable() && m.aloneUntil <= localNow() {
		return true
	}
	m.leaveLocked()
	return false
}

func (m *member) postLocked(msg message) (done <-chan struct{}) {
	msg.done = make(chan struct{})
	m.inbox = append(m.inbox, msg)
	m.wakeLocked()
	return msg.done
}

// awaitLocked gives up the scope's lock until done is closed or ctx ends.
func (m *member) awaitLocked(ctx context.Context, done <-chan struct{}) {
	m.scope.mu.Unlock()
	defer m.scope.mu.Lock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// wakeLocked sees to it that an exchange follows.
func (m *member) wakeLocked() {
	if m.due = true; !m.running {
		m.running = true
		go m.run()
	}
}

func (m *member) run() {
	m.scope.mu.Lock()
	defer m.scope.mu.Unlock()
	for m.due {
		m.exchangeLocked()
	}
	m.running = false
}

// exchangeLocked is a dispatch, made atomic across the fleet. It gives up the
// lock while it waits for the store.
func (m *member) exchangeLocked() {
	s, began := m.scope, localNow()
	m.joinLocked()
	for losses := 0; ; losses++ {
		if now := localNow(); losses > 1 && now.Sub(began) > storePatience {
			m.aloneUntil = now.Add(aloneTerm)
			m.leaveLocked()
		}
		messages, layout := m.inbox, s.ledger.layout()
		decided, changed := m.stepLocked()
		rerouted := s.ledger.layout() != layout
		if m.commitLocked(changed) {
			m.inbox = slices.Clone(m.inbox[len(messages):])
			s.releaseLocked(decided, localNow())
			for _, msg := range messages {
				msg.finish()
			}
			return
		}
		if rerouted { // the winner may have given the same number to other routes
			s.queue.Resort()
		}
		m.undoLocked(decided)
		if losses > 0 { // the first loss shows only that the copy was old
			m.yieldLocked(losses)
		}
	}
}

func (msg message) finish() {
	if msg.arrival != nil {
		msg.arrival.noteHold()
	}
	close(msg.done)
}

// stepLocked applies the answers to the ledger, and charges those who can
// leave. It reports whether the fleet needs to know.
func (m *member) stepLocked() (decided []*waiter, changed bool) {
	s, now := m.scope, localNow()
	m.due = false
	changed = m.catchUpLocked(now)
	before := loadOf(&s.ledger)
	for _, msg := range m.inbox {
		if a := msg.answer; a != nil {
			s.learnLocked(&a.demand, &a.ticket, a.left, &a.outcome)
			changed = true
		}
	}
	decided = s.dispatchLocked(now)
	changed = changed || slices.ContainsFunc(decided, func(w *waiter) bool { return w.verdict == nil })
	if changed && m.joined {
		m.leases.renew(m.id, &s.ledger, before, now.Add(s.skew))
	}
	return decided, changed
}

// undoLocked puts back the waiters of a step that did not stand.
func (m *member) undoLocked(decided []*waiter) {
	s := m.scope
	for _, w := range decided {
		if w.verdict == nil {
			s.t.slots.release()
		}
		if w.verdict = nil; w.withdrawn {
			s.t.queued.Add(-1)
		} else {
			s.queue.Push(&w.Waiter, localNow())
		}
	}
}

// yieldLocked scatters the replicas that contend for a record, and then reads
// it afresh, since it will have changed again.
func (m *member) yieldLocked(losses int) {
	pause := clock.Scale(max(m.swapTime, shortestSwap), float64(losses)*m.scope.t.rand.Float64())
	m.scope.mu.Unlock()
	time.Sleep(min(pause, pollOften))
	m.scope.mu.Lock()
	m.commitLocked(false)
}
