package refusal

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

var trace = flag.Bool("trace", false, "print each refusal, and each change of a ruling")

const loopback = time.Millisecond

const t0 = clock.Instant(1_800_000_000 * time.Second)

// A course is a server and the jobs that are run against it. It is raced in a plain event loop, so thousands take a second.
type course struct {
	server  func() server
	lenient func() server // the same without its penalties, for a client that knows it; by default, server
	status  Verdict       // of a refusal; Refused by default
	states  bool          // a refusal states its wait
	always  time.Duration // is the wait that it states, if not 0
	latency time.Duration
	jobs    []job
}

// A job is a pool of workers with a list of requests.
type job struct {
	requests, workers int
	after, pause      time.Duration
	target            func(i int) request.Target // by default, items by their ids
}

func items(i int) request.Target { return request.NewTarget("GET", fmt.Sprint("/items/", i), 0) }

// A style is how a client behaves.
type style int

const (
	paced    style = iota // through a Book
	retrying              // each request only backs off
	knowing               // each request leaves when the server would admit it
)

type call struct {
	job int
	Request
}

type event struct {
	at clock.Instant
	do func()
}

type race struct {
	course
	style
	serve  server
	rng    *rand.Rand
	now    clock.Instant
	events []event // the soonest last
	book   Book
	queue  []*call
	wakeAt clock.Instant
	begun  []int
	told   string

	refused, lost int
	took          []time.Duration // by each job
}

func (c course) race(s style, seed uint64) *race {
	r := &race{course: c, style: s, serve: c.server(), rng: rand.New(rand.NewPCG(seed, 1))}
	if s == knowing && c.lenient != nil {
		r.serve = c.lenient()
	}
	r.begun, r.took = make([]int, len(c.jobs)), make([]time.Duration, len(c.jobs))
	r.now = t0.Add(r.between(0, time.Second))
	start := r.now
	for j, job := range c.jobs {
		for range job.workers {
			r.after(job.after, func() { r.next(j) })
		}
	}
	for len(r.events) > 0 {
		e := r.events[len(r.events)-1]
		r.events, r.now = r.events[:len(r.events)-1], e.at
		e.do()
	}
	for j := range r.took {
		r.took[j] -= start.Sub(t0) + c.jobs[j].after
	}
	return r
}

func (r *race) between(least, most time.Duration) time.Duration {
	return least + time.Duration(r.rng.Int64N(int64(most-least)))
}

// leg returns the time that a request or an answer spends on its way.
func (r *race) leg() time.Duration {
	if r.latency == loopback {
		return r.between(loopback/4, loopback)
	}
	return r.between(10*time.Millisecond, 40*time.Millisecond)
}

func (r *race) after(d time.Duration, do func()) {
	at := r.now.Add(d)
	i, _ := slices.BinarySearchFunc(r.events, at, func(e event, at clock.Instant) int { return cmp.Compare(at, e.at) })
	r.events = slices.Insert(r.events, i, event{at, do})
}

// next has a worker of job j begin its next request.
func (r *race) next(j int) {
	job := r.jobs[j]
	if r.took[j] = r.now.Sub(t0); r.begun[j] < job.requests {
		r.begun[j]++
		if job.target == nil {
			job.target = items
		}
		r.ask(&call{job: j, Request: Request{Group: new(job.target(r.begun[j])).Group(), Belief: 75 * time.Minute}})
	}
}

func (r *race) ask(c *call) {
	if r.style != paced {
		r.send(c, Ticket{})
		return
	}
	if r.queue = append(r.queue, c); c.Attempts > 0 && c.Attempts < 3 {
		r.queue = append([]*call{c}, r.queue[:len(r.queue)-1]...)
	}
	r.dispatch()
}

// dispatch sends all that the book lets go, first come, first served in each lane.
func (r *race) dispatch() {
	wake, held := clock.Never, []uint64{}
	r.queue = slices.DeleteFunc(r.queue, func(c *call) bool {
		if len(held) > 1 && len(r.jobs) == 1 && r.jobs[0].target == nil { // it has only retries and first attempts
			c.Waited = true
			return false
		}
		if lane := r.book.Lane(c.Group, c.Attempts > 0); !slices.Contains(held, lane) {
			h := r.book.Check(&c.Request, r.now)
			if h.Until <= r.now {
				r.now++
				r.send(c, r.book.Send(&c.Request, r.now))
				return true
			}
			wake, held = min(wake, h.Until), append(held, lane)
		}
		c.Waited = true
		return false
	})
	if wake != clock.Never && (wake < r.wakeAt || r.wakeAt <= r.now) {
		r.wakeAt = wake
		r.after(max(wake.Sub(r.now), 0), r.dispatch)
	}
}

func (r *race) send(c *call, t Ticket) {
	c.Attempts++
	r.after(r.leg(), func() { r.arrive(c, t) })
}

func (r *race) arrive(c *call, t Ticket) {
	switch admitted, wait := r.serve(c.Group, r.now); {
	case admitted:
		work := max(r.latency-50*time.Millisecond, 4)
		r.after(r.leg()+r.between(work*3/4, work*5/4), func() {
			r.settle(t, Answer{Verdict: Admitted})
			r.after(r.jobs[c.job].pause, func() { r.next(c.job) })
		})
	case r.style == knowing:
		r.after(wait+time.Microsecond, func() { r.arrive(c, t) })
	default:
		r.after(r.leg(), func() { r.refuse(c, t, wait) })
	}
}

func (r *race) refuse(c *call, t Ticket, wait time.Duration) {
	r.refused++
	a := Answer{Verdict: cmp.Or(r.status, Refused)}
	sleep := min(time.Second<<min(c.Attempts-1, 6), time.Minute)
	if sleep += r.between(0, sleep/2); r.states {
		a.Wait = max((wait + time.Second - 1).Truncate(time.Second), time.Second)
		a.Wait = cmp.Or(r.always, a.Wait)
		sleep = a.Wait + r.between(0, min(a.Wait/10, 5*time.Second))
		a.Pause = r.now.Add(sleep)
	}
	r.settle(t, a)
	if c.Attempts == 10 {
		r.lost++
		r.next(c.job)
		return
	}
	r.after(sleep, func() { r.ask(c) })
}

func (r *race) settle(t Ticket, a Answer) {
	if r.style != paced {
		return
	}
	a.Back = r.now
	r.book.Settle(t, a)
	if *trace {
		r.print(t, a)
	}
	r.dispatch()
}

func (r *race) print(t Ticket, a Answer) {
	var state, detail string
	for _, bl := range r.book.blames {
		state += fmt.Sprintf(" [%d %s %v]", traits(bl.group), strings.TrimPrefix(fmt.Sprintf("%T", bl.limit), "*refusal."), bl.spell.blocks)
		if bl.limit != nil {
			ruling := bl.limit.ruling(r.now)
			detail += fmt.Sprintf(" %d/%v, run %d", ruling.Count, ruling.Period.Round(time.Millisecond), bl.past.count)
		}
	}
	if state != r.told || a.Verdict != Admitted {
		fmt.Printf("%.2f #%d %c %v%s%s\n", t.left.Sub(t0).Seconds(), t.number, "?.RO"[a.Verdict], a.Wait, state, detail)
	}
	r.told = state
}

// A score is the refusals for each 100 requests, and the slowest job's time over a yardstick's.
type score struct {
	refused, time float64
	lost          int
}

func (c course) score(yardstick style, seed uint64) (s score) {
	got, best := c.race(paced, seed), c.race(yardstick, seed)
	requests := 0
	for j, job := range c.jobs {
		requests, s.time = requests+job.requests, max(s.time, float64(got.took[j])/float64(best.took[j]))
	}
	s.refused, s.lost = 100*float64(got.refused)/float64(requests), got.lost
	return s
}
