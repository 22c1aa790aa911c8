package queue_test

import (
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/queue"
)

const (
	t0      clock.Instant = 1e18
	second                = time.Second
	maxWait               = time.Hour
)

// A call is named, and waits in the lane of its quota.
type call struct {
	queue.Waiter[*call]
	name  string
	quota uint64
}

// A gate lets one call through for each gap, in each quota.
type gate struct {
	gap    time.Duration
	kind   queue.Kind
	next   map[uint64]clock.Instant
	layout int
	blind  bool // its timetable knows nothing
	turns  []queue.Turn
}

func (g *gate) Lane(c *call) uint64 { return c.quota }
func (g *gate) Layout() int         { return g.layout }

func (g *gate) Try(c *call, turn queue.Turn) (queue.Hold, bool) {
	if next := g.next[c.quota]; turn.Now < next && (g.kind != queue.Contact || !turn.Hurried) {
		return queue.Hold{Until: next, Kind: g.kind, Cause: "quota"}, false
	}
	g.next[c.quota], g.turns = max(g.next[c.quota], turn.Now.Add(g.gap)), append(g.turns, turn)
	return queue.Hold{}, true
}

func (g *gate) Timetable(c *call, _ clock.Instant) queue.Timetable[*call] {
	if g.blind {
		return &timetable{}
	}
	return &timetable{g.next[c.quota], g.gap}
}

type timetable struct {
	next clock.Instant
	gap  time.Duration
}

func (t *timetable) Soonest(*call) clock.Instant { return t.next }
func (t *timetable) Book(*call)                  { t.next = t.next.Add(t.gap) }

// An end is how and when a call left the queue.
type end struct {
	verdict queue.Verdict
	at      time.Duration
}

// A rig owns a queue as a scope does, on a clock of its own.
type rig struct {
	gate
	q     queue.Queue[*call]
	now   clock.Instant
	calls int64

	served []string
	ends   map[string]end
	holds  map[string]queue.Hold
}

// newRig returns one whose first turn in quota 0 comes after one gap.
func newRig(gap time.Duration) *rig {
	r := &rig{now: t0, ends: map[string]end{}, holds: map[string]queue.Hold{}}
	r.gate = gate{gap: gap, kind: queue.Firm, next: map[uint64]clock.Instant{0: t0.Add(gap)}}
	r.q = queue.New(&r.gate, maxWait)
	return r
}

// A wish changes a call before it arrives.
type wish func(*call)

func within(d time.Duration) wish { return func(c *call) { c.Deadline = c.Began.Add(d) } }
func priority(p int) wish         { return func(c *call) { c.Priority = p } }
func quota(id uint64) wish        { return func(c *call) { c.quota = id } }
func route(id uint64) wish        { return func(c *call) { c.Route = id } }

func (r *rig) newCall(name string, wishes ...wish) *call {
	r.calls++
	c := &call{name: name}
	c.Call, c.Number, c.Began, c.Deadline = c, r.calls, r.now, clock.Never
	for _, w := range wishes {
		w(c)
	}
	return c
}

func (r *rig) arrive(name string, wishes ...wish) *call {
	c := r.newCall(name, wishes...)
	r.q.Push(&c.Waiter, r.now)
	if r.dispatch(); c.Queued() {
		c.MarkWaited()
	}
	return c
}

func (r *rig) hangUp(c *call) {
	r.q.HungUp(&c.Waiter, r.now)
	r.q.Remove(&c.Waiter)
	r.dispatch()
}

// hangUpThree has had enough callers hang up at this age, in the last second, to make it common.
func (r *rig) hangUpThree(age time.Duration) {
	for _, ago := range []time.Duration{second, second / 2, 0} {
		c := r.newCall("gone")
		c.Began = r.now.Add(-ago - age)
		c.MarkWaited()
		r.q.HungUp(&c.Waiter, r.now.Add(-ago))
	}
	r.dispatch()
}

// answer teaches the queue that answers have taken so long.
func (r *rig) answer(id uint64, took ...time.Duration) {
	for _, d := range took {
		r.q.Answered(&r.newCall("", route(id)).Waiter, r.now.Add(-d), r.now)
	}
}

// margin returns how much of its time a new call keeps for the answer.
func (r *rig) margin(wishes ...wish) time.Duration {
	c := r.newCall("", wishes...)
	r.q.Push(&c.Waiter, r.now)
	defer r.q.Remove(&c.Waiter)
	return c.Deadline.Sub(r.now) - r.q.LongestWait(&c.Waiter, r.now)
}

func (r *rig) dispatch() {
	for _, d := range r.q.Dispatch(r.now) {
		r.ends[d.Call.name], r.holds[d.Call.name] = end{d.Verdict, r.now.Sub(t0)}, d.Hold
		if d.Verdict == queue.Taken {
			r.served = append(r.served, d.Call.name)
		}
	}
}

// pass lets time go by, and dispatches only when the queue asks for it.
func (r *rig) pass(d time.Duration) {
	until := r.now.Add(d)
	for due := r.q.DueAt(r.now); due <= until; due = r.q.DueAt(r.now) {
		if due <= r.now {
			panic("the timer would spin")
		}
		r.now = due
		r.dispatch()
	}
	r.now = until
}
