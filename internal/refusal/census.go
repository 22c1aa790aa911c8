package refusal

import (
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A census counts requests by their sort: route, model and size, whatever their ids.
type census []tally

type tally struct {
	sort              request.Group
	admitted, refused int

	// In a book's census.
	passed      int // sent since its last silence and not refused, so with those in flight
	first, last clock.Instant
	apart       bool // it has been seen to have a limit of its own
	idsApart    bool // or one for each id

	// In a blame's.
	unconfirmed int // admissions since the blame's last refusal
}

const (
	// maxSorts bounds a census. Past it, sorts of one area are counted together.
	maxSorts = 32

	// silence begins a new count: most windows have opened again by then.
	silence = time.Minute
)

// none is the value of a trait, such as an id, in a request that does not have it.
const none = 1

func sortOf(g request.Group) request.Group {
	g[request.ID], g[request.Object] = 0, 0
	return g
}

// find returns the tally that counts g, or nil.
func (c census) find(g request.Group) *tally {
	for i := range c {
		if c[i].sort.Holds(g) {
			return &c[i]
		}
	}
	return nil
}

// witness returns the tally that counts g, and makes one if there is none.
func (c *census) witness(g request.Group) *tally {
	if t := c.find(g); t != nil {
		return t
	}
	if len(*c) < maxSorts {
		*c = append(*c, tally{sort: sortOf(g)})
		return &(*c)[len(*c)-1]
	}
	t := &(*c)[maxSorts-1]
	for i := range *c {
		if (*c)[i].sort[request.Area] == g[request.Area] {
			t = &(*c)[i]
		}
	}
	t.sort = t.sort.Join(g)
	return t
}

func (c *census) sent(g request.Group, now clock.Instant) {
	t := c.witness(g)
	if now.Sub(t.last) > silence {
		t.passed, t.first = 0, now
	}
	t.passed, t.last = t.passed+1, now
}

func (c *census) admitted(g request.Group) { c.witness(g).admitted++ }

func (c *census) refused(g request.Group) {
	t := c.witness(g)
	t.passed, t.refused = max(t.passed-1, 0), t.refused+1
}

// healthy reports whether requests of g's sort have been getting through.
func (c census) healthy(g request.Group) bool {
	t := c.find(g)
	return t != nil && t.admitted > t.refused
}

// mayJoin reports whether nothing has shown the groups to have limits of their own, as models always do.
func (c census) mayJoin(g, h request.Group) bool {
	if max(g[request.Model], h[request.Model]) > none && g[request.Model] != h[request.Model] {
		return false
	}
	for _, t := range c {
		if t.apart && t.overlaps(g.Join(h)) && (!t.sort.Holds(g) || !t.sort.Holds(h)) || t.idsApart && t.overlaps(h) && g[request.ID] != h[request.ID] {
			return false
		}
	}
	return true
}

// run returns how many requests of g's sorts have passed since their last silence, and when the first left.
func (c census) run(g request.Group, now clock.Instant) (passed int, from clock.Instant) {
	from = now
	for _, t := range c {
		if t.overlaps(g) && now.Sub(t.last) <= silence {
			passed, from = passed+t.passed, min(from, t.first)
		}
	}
	return passed, from
}

func (t *tally) overlaps(g request.Group) bool {
	for i, value := range g {
		if value != 0 && t.sort[i] != 0 && value != t.sort[i] {
			return false
		}
	}
	return true
}

// flights counts the requests in flight, so that a new blame knows its own.
type flights struct {
	total  int
	first  request.Group // most scopes have one group in flight, and need no map
	firsts int
	others map[request.Group]int
}

func (f *flights) add(g request.Group) {
	switch f.total++; {
	case f.firsts == 0 || g == f.first:
		f.first, f.firsts = g, f.firsts+1
	case f.others == nil:
		f.others = map[request.Group]int{g: 1}
	default:
		f.others[g]++
	}
}

func (f *flights) remove(g request.Group) {
	switch f.total--; {
	case f.firsts > 0 && g == f.first:
		f.firsts--
	case f.others[g] > 1:
		f.others[g]--
	default:
		delete(f.others, g)
	}
}

func (f *flights) within(g request.Group) (n int) {
	if g.Holds(f.first) {
		n = f.firsts
	}
	for part, count := range f.others {
		if g.Holds(part) {
			n += count
		}
	}
	return n
}
