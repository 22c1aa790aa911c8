package fleet

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// A Board is one small record for a whole fleet. It tells which scopes are paused or low on
// credit, so that a replica with thousands of quiet scopes reads one record and not thousands.
// A scope that shares its slot with a tight one only has its own record read more often.
type Board struct {
	until  map[Slot]clock.Instant // by the store's clock
	posts  map[Slot]clock.Instant // not yet stored, by the replica's
	readAt clock.Instant
	clock  storeClock
}

// A Slot is a scope's place on the board.
type Slot uint16

const (
	boardSlots = 1024

	// postGrace is added to a post, so that a scope that stays tight is posted seldom.
	postGrace = 30 * time.Second
)

// SlotOf returns the slot of the scope with a key.
func SlotOf(key string) Slot { return Slot(crc32.ChecksumIEEE([]byte(key)) % boardSlots) }

// Quiet reports whether the board is fresh and has no news of a slot, and whether it is time to read it again.
func (b *Board) Quiet(s Slot, now clock.Instant) (quiet, due bool) {
	if b.until[s] > b.clock.at(now) {
		return false, false
	}
	age := now.Sub(b.readAt)
	return age < freshFor, age > refreshAfter
}

// Post notes that a slot has news until a time, and reports whether the store has yet to hear that.
func (b *Board) Post(s Slot, until clock.Instant) bool {
	if b.readAt != 0 && b.until[s] >= b.clock.at(until) {
		return false
	}
	if b.posts == nil {
		b.posts = map[Slot]clock.Instant{}
	}
	b.posts[s] = max(b.posts[s], until)
	return true
}

// Posting reports whether the store has yet to hear of a post.
func (b *Board) Posting() bool { return len(b.posts) > 0 }

// Draft returns the board to store and how long to keep it, or nil if the exchange is only to read.
func (b *Board) Draft(now clock.Instant) (data []byte, ttl time.Duration) {
	if b.readAt == 0 || !b.Posting() {
		return nil, 0
	}
	storeNow, until := b.clock.at(now), map[Slot]clock.Instant{}
	maps.Copy(until, b.until)
	for s, t := range b.posts {
		until[s] = max(until[s], b.clock.at(t).Add(postGrace))
	}
	var entries []boardEntry
	for _, s := range slices.Sorted(maps.Keys(until)) {
		if until[s] > storeNow {
			entries, ttl = append(entries, boardEntry{s, until[s]}), max(ttl, until[s].Sub(storeNow))
		}
	}
	c := newEncoder(header{storeNow, storeNow}, 0)
	list(c, &entries, (*boardEntry).code)
	return c.sealed(), min(ttl+recordGrace, maxTTL)
}

// Receive ends an exchange. Unless the board is the same as before, the reply has its data. One that is damaged counts as empty.
func (b *Board) Receive(reply Reply) {
	b.clock.observe(reply)
	b.readAt = reply.Back
	if reply.Outcome != Same {
		var entries []boardEntry
		if c, ok := newDecoder(reply.Data, 0); ok {
			list(c, &entries, (*boardEntry).code)
		}
		b.until = make(map[Slot]clock.Instant, len(entries))
		for _, e := range entries {
			b.until[e.slot] = e.until
		}
	}
	maps.DeleteFunc(b.posts, func(s Slot, t clock.Instant) bool { return t <= reply.Back || b.until[s] >= b.clock.at(t) })
}

type boardEntry struct {
	slot  Slot
	until clock.Instant
}

func (e *boardEntry) code(c *codec) {
	integer(c, &e.slot)
	c.instant(&e.until)
}

// TightUntil returns how long the board should send replicas to the record, or 0. That is while the
// scope is paused, or a quota is low that some of them may still take to have plenty.
func (m *Member) TightUntil(now clock.Instant) (until clock.Instant) {
	if paused := m.view.pausedUntil(); paused > now {
		until = min(paused, now.Add(m.limits.Belief))
	}
	for _, c := range m.view.Counters {
		hadPlenty := c.weigh(c.Size*3/4) >= plentyReplicas
		if hadPlenty && c.Reading.scarce(int64(c.Size)) && c.mattersUntil() > now {
			until = max(until, min(max(c.Reading.Due, now.Add(time.Second)), now.Add(m.limits.Belief)))
		}
	}
	return until
}
