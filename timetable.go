package pacer

// A timetable tells how soon each of a line of requests can leave, at best.
// A forecast errs on the late side, to avoid a refusal. This errs on the early
// side, for a request that would miss its deadline even so is turned away.
type timetable struct {
	now    instant
	quotas []booking
}

// A booking is what the requests in a timetable take from one quota, at least.
type booking struct {
	*account
	booked float64
}

// timetable returns an empty one for requests that need the same quotas as d.
func (l *ledger) timetable(d *demand, own *limits, now instant) *timetable {
	t := &timetable{now: now}
	for _, a := range l.spentBy(d) {
		if a.understood() && own.believes(a.lastSent(), now) {
			t.quotas = append(t.quotas, booking{account: a})
		}
	}
	return t
}

func (t *timetable) soonest(d *demand) instant {
	at := t.now
	for i := range t.quotas {
		q := &t.quotas[i]
		at = max(at, q.soonest(q.booked+q.leastCost(d)))
	}
	return at
}

func (t *timetable) book(d *demand) {
	for i := range t.quotas {
		t.quotas[i].booked += t.quotas[i].leastCost(d)
	}
}

// leastCost returns the least that d may turn out to take from a's counter.
func (a *account) leastCost(d *demand) float64 {
	if d.cost.MayBeFree {
		return 0
	}
	return a.least(d.weight(a.Quota, 0))
}
