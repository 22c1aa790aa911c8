package refusal

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

func at(method, format string) func(int) request.Target {
	return func(i int) request.Target { return request.NewTarget(method, fmt.Sprintf(format, i), 0) }
}

func area(path string) request.Group {
	return request.Group{request.Area: groupOf("GET", path)[request.Area]}
}

func one(requests, workers int) []job { return []job{{requests: requests, workers: workers}} }

// wantWithin races c on several seeds.
func (c course) wantWithin(t *testing.T, yardstick style, refused, time float64) {
	t.Helper()
	for seed := range uint64(5) {
		s := c.score(yardstick, seed)
		assert.Zero(t, s.lost, "lost")
		assert.LessOrEqual(t, s.refused, refused, "refused")
		assert.LessOrEqual(t, s.time, time, "time")
	}
}

func TestEachLimitGetsItsOwnExplanation(t *testing.T) {
	for name, c := range map[string]struct {
		course
		want Ruling
	}{
		"window": {course{server: func() server { return fixedWindow(50, time.Minute, false) }}, Ruling{Kind: Window, Count: 50, Period: time.Minute}},
		"second": {course{server: func() server { return slidingLog(10, time.Second, false) }, states: true}, Ruling{Kind: Window, Count: 10, Period: time.Second}},
		"ban": {
			course{server: func() server { return banning(5*time.Minute, fixedWindow(50, time.Minute, false)) }, states: true},
			Ruling{Kind: Window, Count: 50, Period: time.Minute},
		},
		"concurrency": {course{server: func() server { return capped(5, 800*time.Millisecond) }, latency: 1100 * time.Millisecond}, Ruling{Kind: Concurrency, Count: 6}},
		"rate":        {course{server: func() server { return bucket(5, time.Second, 20) }}, Ruling{Kind: Rate, Count: 1, Period: 200 * time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			c.jobs = one(1000, 16)
			r := c.race(paced, 1)
			rulings := r.book.Rulings(r.now)
			require.Len(t, rulings, 1)
			assert.Equal(t, c.want.Kind, rulings[0].Kind)
			assert.InDelta(t, c.want.Count, rulings[0].Count, 1)
			assert.InDelta(t, c.want.Period, rulings[0].Period, 0.15*float64(c.want.Period))
			assert.Positive(t, rulings[0].Refusals)
		})
	}
}

func TestNoiseHoldsNobodyBack(t *testing.T) {
	course{server: func() server { return noisy(0.1, unlimited) }, jobs: one(5000, 32)}.wantWithin(t, retrying, 13, 1.35)
}

func TestALimitThatIsPassedByALittleIsNotTakenForNoise(t *testing.T) {
	course{server: func() server { return bucket(5, time.Second, 20) }, latency: 80 * time.Millisecond, jobs: one(2000, 1)}.wantWithin(t, knowing, 3, 1.1)
}

func TestAnOutageSetsNoPace(t *testing.T) {
	outage := func() server { return between(time.Second, time.Minute, down, unlimited) }
	for seed := range uint64(5) {
		r := course{server: outage, status: Overloaded, latency: 80 * time.Millisecond, jobs: one(2000, 16)}.race(paced, seed)
		assert.Less(t, r.took[0], 90*time.Second)
		assert.Less(t, r.refused, 45, "one probe at a time")
		assert.Empty(t, r.book.Rulings(r.now))
	}
}

func TestOutagesThatComeAndGoAreNoRate(t *testing.T) {
	flapping := func() server {
		return func(_ request.Group, now clock.Instant) (bool, time.Duration) {
			return now.Sub(t0)%(30*time.Second) < 20*time.Second, 0
		}
	}
	course{server: flapping, status: Overloaded, latency: 200 * time.Millisecond, jobs: one(8000, 8)}.wantWithin(t, retrying, 3, 1.5)
}

func TestALimitThatIsLiftedIsOutgrownSoonerThanItLasted(t *testing.T) {
	const lasts = 10 * time.Minute
	for name, limited := range map[string]func() server{
		"bucket": func() server { return bucket(1, time.Second, 10) },
		"window": func() server { return fixedWindow(60, time.Minute, false) },
	} {
		lifted := func() server { return between(0, lasts, limited(), unlimited) }
		assert.Less(t, course{server: lifted, jobs: one(20_000, 16)}.race(paced, 1).took[0], 2*lasts+time.Minute, name)
	}
}

func TestACounterThatCountsRefusalsIsStillUsed(t *testing.T) {
	for _, period := range []time.Duration{time.Second, 2 * time.Second, 5 * time.Second} {
		strict := func() server { return anchored(slidingCounter(20, period, true)) }
		for seed := range uint64(20) {
			r := course{server: strict, latency: loopback, jobs: one(260, 16)}.race(paced, seed)
			assert.LessOrEqual(t, r.refused, 52, period)
			assert.LessOrEqual(t, r.took[0], 18*period, "half as long again as the job needs")
		}
	}
}

func TestALimitedRouteHoldsUpNoOther(t *testing.T) {
	for _, states := range []bool{false, true} {
		c := course{
			server: func() server { return within(area("/search"), fixedWindow(30, time.Minute, false), unlimited) }, states: states,
			jobs: []job{{requests: 600, workers: 8, target: at("GET", "/search/%d")}, {requests: 1000, workers: 1, pause: time.Second}},
		}
		c.wantWithin(t, knowing, 3, 1.1)
	}
}

func TestRoutesThatAreRefusedTogetherArePartedWhenOneIsAdmitted(t *testing.T) {
	two := func() server {
		return within(area("/mail"), fixedWindow(20, 30*time.Second, false), fixedWindow(60, 30*time.Second, false))
	}
	jobs := []job{{requests: 610, workers: 8, target: at("GET", "/mail/%d")}, {requests: 610, workers: 8, target: at("GET", "/files/%d")}}
	course{server: two, states: true, jobs: jobs}.wantWithin(t, knowing, 5, 1.25)
}

func TestALimitOfTheWholeScopeIsLearnedAcrossRoutes(t *testing.T) {
	names := func(i int) request.Target {
		return request.NewTarget("GET", fmt.Sprintf("/%c%c", 'a'+i%26, 'a'+i/26%26), 0)
	}
	c := course{server: func() server { return bucket(10, time.Second, 20) }, jobs: []job{{requests: 2000, workers: 16, target: names}}}
	c.wantWithin(t, knowing, 5, 1.1)
}

func TestCallsToABrokenRouteFailSideBySide(t *testing.T) {
	for _, states := range []bool{false, true} {
		mixed := func(i int) request.Target {
			if i%20 == 0 {
				return at("GET", "/reports/%d")(i)
			}
			return items(i)
		}
		c := course{server: func() server { return within(area("/reports"), down, unlimited) }, states: states, jobs: []job{{requests: 600, workers: 32, target: mixed}}}
		got, plain := c.race(paced, 1), c.race(retrying, 1)
		assert.Equal(t, 30, got.lost)
		assert.Less(t, got.took[0], plain.took[0]*3/2)
	}
}

func TestAWindowStandsThoughOneScoutSlipsPastIt(t *testing.T) {
	w := &window{size: 10, period: time.Minute, state: gone}
	assert.False(t, w.resume(&run{count: 50}, t0), "far more got through")
	assert.True(t, w.resume(&run{count: 18}, t0))
	assert.Equal(t, settled, w.state)
	assert.False(t, w.resume(&run{count: 18}, t0), "twice in a row")
}

func TestACapThatGoesOnBeingRefusedIsNoExplanation(t *testing.T) {
	c, now := newConcurrency(16, t0), t0
	for i := range maxMisses + 1 {
		now = now.Add(time.Second)
		r := refusal{sending: sending{left: now}, Answer: &Answer{Back: now}, beside: 15}
		assert.Equal(t, i < maxMisses, c.explains(r))
	}
}

func TestOnlyTheTrialOfAGuessYieldsToACallThatCannotWait(t *testing.T) {
	for proof, holds := range map[int]bool{0: false, enoughProof: true} {
		q := inquiry{limit: &trial{share: 0.2, perSecond: 1, last: t0}, proof: proof}
		assert.Equal(t, holds, q.hold(&Request{Hurried: true}, t0).Until > t0, proof)
	}
}

func TestARetryThatEndsASpellOfNewCallsShowsThatRetriesAreNotFutile(t *testing.T) {
	for newcomers, futile := range map[int]bool{1: true, 2: false} {
		q := inquiry{futility: futility{admitted: 100, refused: 4, vain: 20}, spell: spell{refusals: newcomers, newcomers: newcomers}}
		q.admitted(sending{left: t0}, true)
		assert.Equal(t, futile, q.retriesAreFutile(), newcomers)
	}
}
