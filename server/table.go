package server

import (
	"iter"
	"maps"
	"math"
)

const (
	minPlaces = 8
	// neighbourCount is how many counters are compared to find one to evict.
	neighbourCount = 32
)

// A table is a hash table of counters, with linear probing. Unlike a map, it
// finds a counter in one read from memory, shrinks, and can list a key's neighbours.
//
// A pointer to a counter is good until one is removed, or the table is resized.
type table struct {
	places []counter
	size   int
	extras map[counterID]*extra // apart, so that places hold no pointers for the collector to scan
}

type counter struct {
	id counterID // zero if the place is empty
	state
	full     int64  // from this time on it has expired: nothing is lost by forgetting it
	refused  uint32 // it is being refused until this Unix second
	credit   uint16 // the share of its capacity that its last payment left
	hasExtra bool
}

// placesFor is the length of a table that is crowded at size counters. At four
// in five places taken, a search reads three counters on average.
func placesFor(size int) int { return size + size/4 }

func (t *table) crowded() bool { return placesFor(t.size) >= len(t.places) }

func (t *table) after(place int) int {
	if place+1 == len(t.places) {
		return 0
	}
	return place + 1
}

// find returns nil if the table has no such counter.
func (t *table) find(id counterID) *counter {
	if t.size == 0 {
		return nil
	}
	for i := id.home(len(t.places)); ; i = t.after(i) {
		switch c := &t.places[i]; c.id {
		case id:
			return c
		case 0:
			return nil
		}
	}
}

// insert needs a table that is not crowded, and does not have id.
func (t *table) insert(id counterID) *counter {
	i := id.home(len(t.places))
	for t.places[i].id != 0 {
		i = t.after(i)
	}
	t.size++
	t.places[i].id = id
	return &t.places[i]
}

// remove empties a place. An empty place ends a search, so counters that had
// been pushed past it move back.
func (t *table) remove(gap int) {
	t.setExtra(&t.places[gap], extra{})
	for i := t.after(gap); t.places[i].id != 0; i = t.after(i) {
		home := t.places[i].id.home(len(t.places))
		if uint(i-home) >= uint(i-gap) { // unsigned, so that it holds around the table's end too
			t.places[gap], gap = t.places[i], i
		}
	}
	t.places[gap] = counter{}
	t.size--
}

// removeExpired returns when the first of the others expires.
func (t *table) removeExpired(now int64) (next int64) {
	next = math.MaxInt64
	for i := range t.places {
		c := &t.places[i]
		for c.id != 0 && c.full <= now {
			t.remove(i)
		}
		if c.id != 0 {
			next = min(next, c.full)
		}
	}
	return next
}

// trimLogs gives back the room that a burst left in logs that are still in use.
func (t *table) trimLogs() {
	for _, x := range t.extras {
		if cap(x.log) > 4*len(x.log)+minPlaces {
			x.log = append(make([]logEntry, 0, 2*len(x.log)), x.log...)
		}
	}
}

// fit resizes a table that is nearly crowded or mostly empty, within most places.
func (t *table) fit(most int) {
	length := len(t.places)
	switch {
	case t.size >= length*3/5:
		length *= 2
	case t.size < length/8:
		length = 3 * t.size
	}
	if length = min(max(length, minPlaces), most); length == len(t.places) {
		return
	}
	old := *t
	*t = table{places: make([]counter, length), extras: maps.Collect(maps.All(old.extras))} // a map never shrinks
	for _, c := range old.places {
		if c.id != 0 {
			*t.insert(c.id) = c
		}
	}
}

// neighbours yields the counters nearest to id's home, with their places.
func (t *table) neighbours(id counterID) iter.Seq2[int, *counter] {
	return func(yield func(int, *counter) bool) {
		for i, left := id.home(len(t.places)), min(neighbourCount, t.size); left > 0; i = t.after(i) {
			if c := &t.places[i]; c.id != 0 {
				if left--; !yield(i, c) {
					return
				}
			}
		}
	}
}

// read fills in an empty account from c, which may be nil.
func (t *table) read(c *counter, a *account) {
	if c == nil {
		return
	}
	if a.state = c.state; c.hasExtra {
		a.extra = *t.extras[c.id]
	}
}

func (t *table) setExtra(c *counter, x extra) {
	had := c.hasExtra
	c.hasExtra = len(x.log) > 0 || x.debt > 0
	switch {
	case had && c.hasExtra:
		*t.extras[c.id] = x
	case c.hasExtra:
		t.extras[c.id] = new(x)
	case had:
		delete(t.extras, c.id)
	}
}
