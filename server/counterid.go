package server

import (
	"hash/maphash"
	"math/bits"
	"time"
)

// A counterID is the hash of all that identifies a counter. Its seeds are
// secret, so nobody can choose a key that collides with another's or that
// crowds its neighbourhood. The top bit marks a global counter and the next is
// always set, so that zero can stand for an empty place.
type counterID uint64

const (
	globalID counterID = 1 << 63
	usedID   counterID = 1 << 62
)

// Each part has its own seed, so that no part can pose as another.
var ruleSeed, callerSeed, addressSeed, endpointSeed = maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed(), maphash.MakeSeed()

func (c *Charge) counterID() counterID {
	return ruleID(c.Rule, c.Algorithm, c.Limit.Period).with(c.Caller, c.Address, c.Endpoint)
}

// ruleID identifies a rule's global counter.
func ruleID(name string, algorithm Algorithm, period time.Duration) counterID {
	shape := uint64(period.Microseconds())<<8 | uint64(algorithm)
	return counterID(maphash.String(ruleSeed, name)^maphash.Comparable(ruleSeed, shape)) | globalID | usedID
}

// with narrows a rule's ID to one key.
func (id counterID) with(caller, address, endpoint string) counterID {
	var key uint64
	if caller != "" {
		key ^= maphash.String(callerSeed, caller)
	}
	if address != "" {
		key ^= maphash.String(addressSeed, address)
	}
	if endpoint != "" {
		key ^= maphash.String(endpointSeed, endpoint)
	}
	if key == 0 {
		return id
	}
	return (id^counterID(key))&^globalID | usedID
}

func (id counterID) shard() uint64 { return uint64(id) % shardCount }

// home is the first of n places to look in. It comes from the bits below the two marks.
func (id counterID) home(n int) int {
	place, _ := bits.Mul64(uint64(id)<<2, uint64(n))
	return int(place)
}
