package pacer

import (
	"math/rand/v2"
	"time"
)

// A fleetCopy is how a member's ledger stands to the fleet's record.
type fleetCopy struct {
	joined bool
	id     uint32      // names this replica's lease, and changes when it rejoins
	record FleetRecord // the last that was seen, which the ledger was taken from
	leases leases

	// What the fleet has yet to hear of the time that the replica spent alone.
	returning   bool
	pausedUntil instant // on the local clock

	storeSkew time.Duration // the store's clock less the local one
	swapTime  time.Duration // of the latest swap
}

// skewTolerance keeps the ledger's clock from twitching with each exchange.
const skewTolerance = 5 * time.Millisecond

// joinLocked takes up the fleet's ledger, if it has not and the store answers.
func (m *member) joinLocked() {
	s := m.scope
	if !m.stayLocked() || m.joined {
		return
	}
	m.record.Version = 0
	stored, err := m.swapLocked(FleetRecord{})
	if err != nil {
		return
	}
	if stored.Version == 0 { // what was learned alone takes the other replicas for strangers
		stored.Data = m.record.Data
	}
	m.joined, m.id = true, rand.Uint32()
	m.returning = len(s.ledger.Routes) > 0 || s.ledger.PausedUntil != 0
	m.pausedUntil = s.ledger.PausedUntil.Add(-s.skew)
	m.loadLocked(stored)
	s.queue.Resort()
}

// leaveLocked goes on alone, with the other replicas as strangers.
func (m *member) leaveLocked() {
	if !m.joined {
		return
	}
	s := m.scope
	if replicas := len(m.leases); replicas > 1 {
		for _, a := range s.ledger.Accounts {
			a.Price.shareWith(replicas)
		}
	}
	s.ledger.newLineage(localNow().Add(s.skew))
	m.joined, m.returning, m.leases = false, false, nil
	s.queue.SetDelay(0)
}

// catchUpLocked brings the ledger up to date with what no answer tells: that
// other replicas have gone silent, or that this one has been away.
func (m *member) catchUpLocked(now instant) (changed bool) {
	s, l := m.scope, &m.scope.ledger
	if m.returning {
		l.forgetCredit(now.Add(s.skew))
		if until := m.pausedUntil.Add(s.skew); m.pausedUntil > now && until > l.PausedUntil {
			l.PausedAt, l.PausedUntil = now.Add(s.skew), until
		}
	}
	return m.leases.expire(l, now.Add(s.skew)) || m.returning
}

// commitLocked stores the ledger if it has changed, and reports whether it
// stands. If not, it has been replaced by the one that came first.
func (m *member) commitLocked(changed bool) (stands bool) {
	if !m.joined {
		return true
	}
	var next, stored FleetRecord
	var err error
	if changed {
		s, now := m.scope, localNow()
		next, err = fleetState{fleetFormat, now.Add(s.skew), now.Add(m.storeSkew), s.ledger, m.leases}.record()
	}
	if err == nil {
		stored, err = m.swapLocked(next)
	}
	switch {
	case err != nil:
		m.leaveLocked()
	case changed && stored.Version == next.Version:
		m.record, m.returning = next, false
	case changed || stored.Version != m.record.Version:
		m.loadLocked(stored)
		return false
	}
	return true
}

// swapLocked gives up the scope's lock while it waits for the store.
func (m *member) swapLocked(next FleetRecord) (FleetRecord, error) {
	s, old := m.scope, m.record.Version
	s.mu.Unlock()
	began := localNow()
	stored, storeNow, err := s.t.store.swap(m.key, old, next)
	took := localNow().Sub(began)
	s.mu.Lock()

	if err == nil {
		// The store read its clock between the two readings of ours. The
		// estimate moves only as far as that forces it to.
		most := instantOf(storeNow).Sub(began)
		m.storeSkew, m.swapTime = max(min(m.storeSkew, most), most-took), took
		s.queue.SetDelay(took)
	}
	return stored, err
}

// loadLocked replaces the ledger with a stored one, and takes up its clock.
// If the record is lost or damaged, ours is the best that is left.
func (m *member) loadLocked(stored FleetRecord) {
	s, now := m.scope, localNow()
	m.record = stored
	state, ok := decodeFleetState(stored.Data)
	if !ok {
		s.ledger.newLineage(now.Add(s.skew))
		m.leases = nil
		return
	}
	s.ledger, m.leases = state.Ledger, state.Leases
	if skew := state.clock(now.Add(m.storeSkew)).Sub(now); (skew - s.skew).Abs() > skewTolerance {
		s.skew = skew
	}
}
