// Package fleetstore makes the round trips that keep a replica in step with its
// fleet. Package fleet decides what they say. None is made with a scope's lock
// held, and none begins later than a moment after the last call has ended.
package fleetstore

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/fleet"
	"example.com/pacer/internal/health"
)

// A Record is pacer.FleetRecord.
type Record struct {
	Version uint64
	Data    []byte
	TTL     time.Duration
}

// A Swap is the method of a pacer.Fleet. It returns the store's time as an instant.
type Swap func(ctx context.Context, key string, old uint64, next Record) (Record, clock.Instant, error)

// A Store is what all the scopes of a transport share: the store, its health and the fleet's board.
// Once it has failed, no call waits for it until a check in the background has found it well.
type Store struct {
	swap Swap
	now  func() clock.Instant
	rand *rand.Rand

	health   health.Status
	replicas atomic.Int64 // in the record that was written last
	changed  atomic.Bool  // changes is not empty

	mu      sync.Mutex
	checkAt clock.Instant // Never while a check is under way
	changes []error
	board   fleet.Board
	version uint64        // of the board
	polled  chan struct{} // closed when the board's exchanges end; nil if there are none
}

const (
	// patience is the longest that calls wait for one exchange.
	patience = 2 * time.Second

	// A store that is down is checked this often, while there are calls.
	checkInterval = 250 * time.Millisecond

	// The check is a write, since a store that is full or read-only still reads.
	checkKey = "check"
	boardKey = "board.2"

	// maxChanges bounds the changes of health that wait for a call to report them.
	maxChanges = 16
)

// New returns a Store. It makes no round trip until a request needs one.
func New(swap Swap, now func() clock.Instant, rand *rand.Rand) *Store {
	return &Store{swap: swap, now: now, rand: rand}
}

// Changes returns how the store's health has changed since it was last asked: why it went down, or nil where it came back.
func (s *Store) Changes() (changes []error) {
	if s.changed.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		changes, s.changes = s.changes, nil
		s.changed.Store(false)
	}
	return changes
}

// setHealth takes the store to be down for at least calm, or to have answered if err is nil.
func (s *Store) setHealth(err error, calm time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.health.Record(err, calm) {
		s.changes = append(s.changes[max(len(s.changes)+1-maxChanges, 0):], err)
		s.changed.Store(true)
	}
}

// usable reports whether the store is up, and otherwise sees that it is checked.
func (s *Store) usable(now clock.Instant) bool {
	if s.health.Err() == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkAt <= now {
		s.checkAt = clock.Never
		go s.check()
	}
	return false
}

func (s *Store) check() {
	if _, _, err := s.exchange(checkKey, 0, []byte("ok"), checkInterval); err == nil {
		s.setHealth(nil, 0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkAt = s.now().Add(checkInterval)
}

// exchange makes one round trip, which writes data if there is any. It belongs to no one call, since it serves many.
func (s *Store) exchange(key string, old uint64, data []byte, ttl time.Duration) (reply fleet.Reply, version uint64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var next Record
	if len(data) > 0 {
		next = Record{rand.Uint64() | 1, data, ttl} // never 0, and no count that a lost record could repeat
	}
	reply.Began = s.now()
	stored, storeNow, err := s.swap(ctx, key, old, next)
	reply.Back, reply.StoreNow = s.now(), storeNow
	switch {
	case err != nil:
		s.setHealth(err, 0)
	case next.Version != 0 && stored.Version == next.Version:
		reply.Outcome, reply.Data = fleet.Stored, data
	case stored.Version != old:
		reply.Outcome, reply.Data = fleet.Changed, stored.Data
	}
	return reply, stored.Version, err
}

// yield scatters the replicas that contend for a record. The first loss shows only that the copy
// was old. The pauses grow, and then shrink again, so that none goes on losing to newcomers.
func (s *Store) yield(losses int, trip time.Duration) {
	const shortestTrip, mostTrips = 200 * time.Microsecond, 12
	if losses > 1 && losses%2 == 0 { // each pause makes the copy old again
		trips := min(losses, max(2*mostTrips-losses, mostTrips/3))
		time.Sleep(clock.Scale(max(trip, shortestTrip), float64(trips)*s.rand.Float64()))
	}
}

// quiet reports whether the board vouches that a slot has no news, and sees that it stays fresh.
func (s *Store) quiet(slot fleet.Slot, now clock.Instant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	quiet, due := s.board.Quiet(slot, now)
	if due {
		s.pollLocked()
	}
	return quiet
}

// post puts a slot on the board until a time. It returns a channel that is closed when that is done, or nil.
func (s *Store) post(slot fleet.Slot, until clock.Instant) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.board.Post(slot, until) {
		return nil
	}
	s.pollLocked()
	return s.polled
}

func (s *Store) pollLocked() {
	if s.polled == nil {
		s.polled = make(chan struct{})
		go s.poll()
	}
}

// poll reads the board, and goes on until it has stored every post, or given up on them for now.
func (s *Store) poll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for began, losses := s.now(), 0; ; losses++ {
		data, ttl := s.board.Draft(s.now())
		old := s.version
		s.mu.Unlock()
		reply, version, err := s.exchange(boardKey, old, data, ttl)
		if data != nil && reply.Outcome != fleet.Stored && err == nil {
			s.yield(losses, reply.Back.Sub(reply.Began))
		}
		s.mu.Lock()
		if err != nil {
			break
		}
		s.board.Receive(reply)
		if s.version = version; !s.board.Posting() || reply.Back.Sub(began) > patience {
			break
		}
	}
	close(s.polled)
	s.polled = nil
}
