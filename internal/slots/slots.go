// Package slots caps the requests in flight across scopes.
package slots

import (
	"sync"

	"example.com/pacer/internal/queue"
)

// A Pool is the slots of one transport, and nil has no cap. A request takes a
// slot only once it has credit, so a dry quota ties none up. Its methods may be
// called with a scope's lock held.
type Pool struct {
	mu      sync.Mutex
	free    int
	bidders queue.Line[*Bidder] // each at the place of its first request that lacks only a slot
}

// New returns a pool of n slots.
func New(n int) *Pool { return &Pool{free: n} }

// A Bidder is a scope's standing with a pool.
type Bidder struct {
	// Wake is called on a goroutine of its own when a slot is free. It must lead to Take or Withdraw.
	Wake func()

	spot  queue.Spot[*Bidder]
	woken bool // it has yet to respond to Wake
}

// Take takes a slot for a request of b, unless there is none or another bids
// from a better place. Then b is woken when its turn comes.
func (p *Pool) Take(b *Bidder, at queue.Place) (taken bool) {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b.woken = false
	p.bidders.Join(&b.spot, b, at)
	if taken = p.free > 0 && p.bidders.First() == b; taken {
		p.free--
		p.bidders.Leave(&b.spot)
	}
	p.offerLocked()
	return taken
}

// Withdraw notes that no request of b lacks only a slot.
func (p *Pool) Withdraw(b *Bidder) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	b.woken = false
	p.bidders.Leave(&b.spot)
	p.offerLocked()
}

// Release gives a slot back.
func (p *Pool) Release() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free++
	p.offerLocked()
}

// offerLocked wakes the best bidder if a slot is free. Its response passes the offer on.
func (p *Pool) offerLocked() {
	if p.free == 0 || p.bidders.Len() == 0 {
		return
	}
	if b := p.bidders.First(); !b.woken {
		b.woken = true
		go b.Wake()
	}
}
