package counter

import "example.com/pacer/internal/request"

// Spenders returns the requests that are known to spend c: its group, narrowed to an
// area if other areas have other counters. It reports whether all that is counted there spends c.
func (c *Counter) Spenders() (g request.Group, all bool) {
	if g = c.Group(); c.twinned {
		return g, true
	}
	spends, spares := map[uint32]bool{}, map[uint32]bool{} // by area
	for _, r := range c.book.routes {
		switch k := r.link(c); {
		case k != nil && !k.guessed:
			spends[r.name.Area] = true
		case k == nil && len(r.links) > 0:
			spares[r.name.Area] = true
		}
	}
	if len(spends) == 1 && len(spares) > 0 {
		for area := range spends {
			g[request.Area] = max(area, 1)
			return g, !spares[area]
		}
	}
	return g, len(spares) == 0
}
