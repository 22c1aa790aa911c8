package pacer

import (
	"cmp"
	"slices"
	"time"

	"example.com/pacer/internal/refusal"
)

// A ScopeState is what a [Transport] knows of one scope.
type ScopeState struct {
	// Host is that of the scope's first request. There is a scope for each
	// credential, so several may have the same host.
	Host string

	Waiting int           // requests in the queue, which a retry joins once its own wait is over
	Paused  time.Duration // what is left of the longest pause that no quota explains

	// Quotas are as the server last gave them, with Remaining less what has
	// been sent since, and Reset counted from now. Past its reset, a quota is full.
	Quotas []Quota
}

// Snapshot returns the state of every scope, ordered by host.
func (t *Transport) Snapshot() []ScopeState {
	var states []ScopeState
	for _, s := range t.scopes.all() {
		states = append(states, s.state())
	}
	slices.SortStableFunc(states, func(a, b ScopeState) int { return cmp.Compare(a.Host, b.Host) })
	return states
}

func (s *scope) state() ScopeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := localNow()
	state := ScopeState{Host: s.host, Waiting: s.queue.Len()}
	for _, r := range s.ledger.Rulings(now) {
		if r.Kind == refusal.Pause {
			state.Paused = max(state.Paused, r.Until.Sub(now))
		}
	}
	for _, a := range s.ledger.allAccounts() {
		q := Quota{Name: a.Quota.Name, Unit: a.Quota.Unit, Limit: a.Quota.Limit, Window: a.Quota.Window, Reset: Unknown}
		q.Remaining = int64(min(a.credit(), 1<<62))
		if due := a.resetAt(); due != 0 {
			q.Reset = max(due.Sub(now), 0).Round(time.Millisecond)
		}
		if q.Reset == 0 && s.queue.Len() == 0 { // no answer will tell an idle scope that its quota is back
			q.Remaining = max(q.Remaining, q.Limit)
		}
		state.Quotas = append(state.Quotas, q)
	}
	return state
}
