package refusal

import (
	"slices"

	"example.com/pacer/internal/request"
)

// duds finds an object that is always refused, among others of its route that are refused now and then.
type duds []dud

// A dud is an object that has been refused, and not admitted since.
type dud struct {
	group request.Group
	calls int // that were refused, each after another object was admitted
	own   int // the blame's admissions at the last of those
}

const (
	maxDuds = 8

	// dudCalls are more than a limit or noise would pick out.
	dudCalls = 3
)

// refused notes the refusal of a call's first attempt, when its blame had so many admissions.
// It reports whether the object is broken.
func (ds *duds) refused(g request.Group, own int) bool {
	d := dud{group: g, calls: 1, own: own}
	if i := slices.IndexFunc(*ds, func(d dud) bool { return d.group == g }); i >= 0 {
		if d.calls = (*ds)[i].calls; own != (*ds)[i].own {
			d.calls++
		}
		*ds = slices.Delete(*ds, i, i+1)
	} else if len(*ds) == maxDuds {
		*ds = slices.Delete(*ds, 0, 1)
	}
	*ds = append(*ds, d)
	return d.calls >= dudCalls
}

func (ds *duds) admitted(g request.Group) {
	*ds = slices.DeleteFunc(*ds, func(d dud) bool { return d.group == g })
}
