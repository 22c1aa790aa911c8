package queue

import (
	"cmp"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// Answered learns from a call that the server admitted, and that left at the given time.
func (q *Queue[C]) Answered(w *Waiter[C], left, now clock.Instant) {
	q.latencies.add(w.Route, now.Sub(left), now)
	q.patience.stayed(now.Sub(w.Began))
}

// CutOff learns from a call that was given up in flight. Its answer would have
// taken longer still. Without this, a server that has slowed would have every
// call cut off, and none would bring the news.
func (q *Queue[C]) CutOff(w *Waiter[C], left, now clock.Instant) {
	if l, _ := q.latencies.of(w.Route); now.Sub(left) > l.mean {
		q.latencies.add(w.Route, now.Sub(left), now)
	}
}

// A latency is how long answers take. Its mean and spread are kept as TCP keeps
// them (RFC 6298), but a route's first answer brings no spread: a guess at one
// would turn calls away that have time enough.
type latency struct {
	mean, spread time.Duration
	peak         time.Duration // the most by which a recent answer passed the mean
	doubted      bool          // see [latencies.missed]
}

const (
	// Each is about how many answers are remembered.
	meanMemory   = 8
	spreadMemory = 8
	peakMemory   = 512

	// leastSlack allows for a goroutine that is woken late.
	leastSlack = 10 * time.Millisecond
)

func (l *latency) add(took time.Duration) {
	if l.mean == 0 || l.doubted {
		*l = latency{mean: took, peak: l.peak}
	}
	over := took - l.mean
	l.mean += over / meanMemory
	l.spread += (over.Abs() - l.spread) / spreadMemory
	l.peak = max(l.peak-l.peak/peakMemory, over)
}

// usual is the time in which most answers come.
func (l latency) usual() time.Duration { return l.mean + max(2*l.spread, l.mean/10, leastSlack) }

// slowest is the time in which nearly all do.
func (l latency) slowest() time.Duration { return l.mean + 2*l.peak }

// latencies keeps a slow route from being judged by quick ones, and the reverse.
type latencies struct {
	all    latency // stands in for a route that is not known
	routes []routeLatency
}

type routeLatency struct {
	latency
	route  uint64
	heard  clock.Instant
	misses int // calls that were too late since then
}

const (
	// maxRoutes bounds the memory. The one that has been silent longest makes room.
	maxRoutes = 32

	// So many misses, in so long a silence, put a route's latency in doubt.
	doubtMisses  = 8
	doubtSilence = time.Minute
)

func (ls *latencies) index(route uint64) int {
	for i := range ls.routes {
		if ls.routes[i].route == route {
			return i
		}
	}
	return -1
}

func (ls *latencies) of(route uint64) (l latency, known bool) {
	if i := ls.index(route); i >= 0 {
		return ls.routes[i].latency, true
	}
	return ls.all, false
}

// missed notes a call that was turned away. A route that was slow once could
// otherwise be shut out for good, with no answer to show that it is quick again.
func (ls *latencies) missed(route uint64, now clock.Instant) {
	if i := ls.index(route); i >= 0 {
		r := &ls.routes[i]
		r.misses++
		r.doubted = r.misses >= doubtMisses && now.Sub(r.heard) >= doubtSilence
	}
}

func (ls *latencies) add(route uint64, took time.Duration, now clock.Instant) {
	ls.all.add(took)
	i := ls.index(route)
	if i < 0 {
		if len(ls.routes) == maxRoutes {
			oldest := slices.MinFunc(ls.routes, func(a, b routeLatency) int { return cmp.Compare(a.heard, b.heard) })
			ls.routes = slices.DeleteFunc(ls.routes, func(r routeLatency) bool { return r.route == oldest.route })
		}
		i, ls.routes = len(ls.routes), append(ls.routes, routeLatency{route: route})
	}
	r := &ls.routes[i]
	r.add(took)
	r.heard, r.misses = now, 0
}
