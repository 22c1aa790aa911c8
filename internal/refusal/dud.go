package refusal

import (
	"slices"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// duds finds an object that is always refused, among others of its route that are refused now and then.
type duds struct {
	list         []dud
	lastAdmitted clock.Instant // when that request left
}

// A dud is an object that has been refused, and not admitted since.
type dud struct {
	group request.Group
	calls int           // that were refused, each after another object was admitted
	back  clock.Instant // when its last refusal came
}

const (
	maxDuds = 8

	// dudCalls are more than a limit or noise would pick out.
	dudCalls = 3
)

// refused notes the refusal of a call's first attempt, and reports whether the object is broken.
// Only an admission that left after its last refusal came is sure not to have overtaken that.
func (ds *duds) refused(g request.Group, back clock.Instant) bool {
	d := dud{group: g, calls: 1, back: back}
	if i := slices.IndexFunc(ds.list, func(d dud) bool { return d.group == g }); i >= 0 {
		if d.calls = ds.list[i].calls; ds.lastAdmitted >= ds.list[i].back {
			d.calls++
		}
		ds.list = slices.Delete(ds.list, i, i+1)
	} else if len(ds.list) == maxDuds {
		ds.list = slices.Delete(ds.list, 0, 1)
	}
	ds.list = append(ds.list, d)
	return d.calls >= dudCalls
}

func (ds *duds) admitted(g request.Group, left clock.Instant) {
	ds.lastAdmitted = max(ds.lastAdmitted, left)
	ds.list = slices.DeleteFunc(ds.list, func(d dud) bool { return d.group == g })
}

// mayHaveDud reports whether a refusal counts against one of bl's objects.
func (bl *blame) mayHaveDud(t *Ticket, a *Answer) bool {
	return t.attempts == 0 && !a.Global && bl.group[request.Object] == 0 && t.group[request.Object] > none
}
