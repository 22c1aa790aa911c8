package pacer

import (
	"sync"

	"example.com/pacer/internal/queue"
)

// slots caps the requests in flight across scopes, and nil has no cap. A
// request takes one only once it has credit, so a dry quota ties none up.
// Its methods may be called with a scope's lock held.
type slots struct {
	mu      sync.Mutex
	free    int
	bidders queue.Line[*scope] // each at the place of its first request that lacks only a slot
}

// A bid is a scope's standing with the slots.
type bid struct {
	spot  queue.Spot[*scope]
	woken bool // the scope has been told of a free slot, and has yet to respond
}

// take takes a slot for a request of s, unless there is none or another scope
// bids from a better place. Then s is advanced when its turn comes.
func (p *slots) take(s *scope, at queue.Place) (taken bool) {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.bid.woken = false
	p.bidders.Join(&s.bid.spot, s, at)
	if taken = p.free > 0 && p.bidders.First() == s; taken {
		p.free--
		p.bidders.Leave(&s.bid.spot)
	}
	p.offerLocked()
	return taken
}

// withdraw notes that no request of s lacks only a slot.
func (p *slots) withdraw(s *scope) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.bid.woken = false
	p.bidders.Leave(&s.bid.spot)
	p.offerLocked()
}

func (p *slots) release() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free++
	p.offerLocked()
}

// offerLocked wakes the best bidder if a slot is free. Every dispatch ends in
// a take or a withdrawal, which passes the offer on.
func (p *slots) offerLocked() {
	if p.free == 0 || p.bidders.Len() == 0 {
		return
	}
	if s := p.bidders.First(); !s.bid.woken {
		s.bid.woken = true
		go s.advance()
	}
}
