package pacer

import (
	"math/rand/v2"
	"time"
)

// leases record what each replica has in flight, so that one that dies leaves
// no credit locked up. They also tell how many replicas there are.
type leases map[uint32]lease

type lease struct {
	Seen instant
	load
}

// A load is what is in flight.
type load struct {
	Costs map[bucketID]float64 `json:",omitempty"`
	Blind int                  `json:",omitempty"` // requests that left before anything was known
}

const (
	// leaseTerm is how long a replica may be silent before what it has in
	// flight is written off. By then the server has counted it, or never will.
	leaseTerm = 5 * time.Second

	// A silent replica may only be waiting, so it is counted for longer,
	// unless so many come and go that the record would swell.
	rosterTerm = 2 * time.Minute
	maxRoster  = 128
)

func loadOf(l *ledger) load {
	costs := make(map[bucketID]float64, len(l.Accounts))
	for _, a := range l.Accounts {
		costs[a.ID] = a.inFlight()
	}
	return load{costs, l.Contact.InFlight}
}

// renew books to one replica the change in what is in flight.
func (ls *leases) renew(id uint32, l *ledger, before load, now instant) {
	old, own := (*ls)[id], lease{now, load{Costs: map[bucketID]float64{}}}
	own.Blind = max(old.Blind+l.Contact.InFlight-before.Blind, 0)
	for _, a := range l.Accounts {
		if cost := old.Costs[a.ID] + a.inFlight() - before.Costs[a.ID]; cost > 0 {
			own.Costs[a.ID] = cost
		} else {
			a.Answered += cost // a slow answer, which had been written off
		}
	}
	if *ls == nil {
		*ls = leases{}
	}
	(*ls)[id] = own
}

// expire writes off what silent replicas had in flight, and reports whether there was any.
func (ls leases) expire(l *ledger, now instant) (found bool) {
	for id, old := range ls {
		silence := now.Sub(old.Seen)
		if silence < leaseTerm {
			continue
		}
		found = found || len(old.Costs) > 0 || old.Blind > 0
		l.writeOff(old)
		if ls[id] = (lease{Seen: old.Seen}); silence > rosterTerm || len(ls) > maxRoster {
			delete(ls, id)
		}
	}
	return found
}

// writeOff takes a lease's requests to have been counted, and never answered.
func (l *ledger) writeOff(old lease) {
	l.Contact.InFlight = max(l.Contact.InFlight-old.Blind, 0)
	for bucket, cost := range old.Costs {
		if a := l.account(bucket); a != nil {
			a.forget(charge{cost: cost}, old.Seen, false)
		}
	}
}

// newLineage writes off all that is in flight, when nobody can say whose it is.
func (l *ledger) newLineage(now instant) {
	l.Lineage, l.Contact = rand.Uint64(), contact{}
	for _, a := range l.Accounts {
		a.Answered = a.Sent
	}
	l.forgetCredit(now)
}

// forgetCredit has each quota prove its credit again, with one probe.
func (l *ledger) forgetCredit(now instant) {
	for _, a := range l.Accounts {
		if a.Edge >= a.Sent+1 {
			a.Edge, a.Refill.Latest.Due = a.Sent, now.Add(-a.Refill.Longest)
		}
		a.doubt()
		a.ProbeAt, a.Refill.Trust = 0, 0
	}
}
