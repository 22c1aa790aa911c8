package refusal

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	first = flag.Uint64("first", 0, "the seed of the first generated course")
	count = flag.Uint64("count", 200, "how many courses of each kind to generate")
)

var latencies = []time.Duration{80 * time.Millisecond, 80 * time.Millisecond, 200 * time.Millisecond, 600 * time.Millisecond, 2 * time.Second}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

// silentCourse draws a limit that is not published, and a job of ten windows or more.
func silentCourse(rng *rand.Rand) (c course, name string) {
	limit := pick(rng, 12, 20, 50, 100, 100, 200, 400)
	period := pick(rng, time.Second, 3*time.Second, 7*time.Second, 10*time.Second, 30*time.Second, 45*time.Second, time.Minute, time.Minute, 15*time.Minute, time.Hour)
	if c.states = rng.IntN(3) == 0; !c.states {
		c.status, period = pick(rng, Refused, Overloaded), min(period, time.Minute)
	}
	kind, size := pick(rng, "fixed", "aligned", "log", "counter", "bucket", "bucket"), limit/pick(rng, 1, 1, 2, 5)
	if slow := period/time.Duration(limit) > 100*time.Millisecond; slow && rng.IntN(4) == 0 {
		size = pick(rng, 1, 2)
	}
	if c.states && period <= time.Minute && rng.IntN(2) == 0 {
		c.always = period
	}
	strict := limit >= 100 && c.always == 0 && rng.IntN(2) == 0
	meter := func(strict bool) server {
		return map[string]server{
			"fixed": fixedWindow(limit, period, false), "aligned": fixedWindow(limit, period, true),
			"log": slidingLog(limit, period, strict), "counter": slidingCounter(limit, period, strict), "bucket": bucket(limit, period, size),
		}[kind]
	}
	c.server, c.lenient = func() server { return meter(strict) }, func() server { return meter(false) }
	c.latency = pick(rng, latencies...)
	workers := pick(rng, 1, 4, 16, 32, 64)
	c.jobs = []job{{requests: max(10*limit+rng.IntN(4*limit), 1000+rng.IntN(limit), 50*workers), workers: workers}}
	return c, fmt.Sprintf("%s %d/%v size %d, strict %v, states %v (%v), status %d, latency %v, %d requests, %d workers",
		kind, limit, period, size, strict, c.states, c.always, c.status, c.latency, c.jobs[0].requests, workers)
}

func TestGeneratedLimitsAreLearned(t *testing.T) {
	var held int
	var mean score
	for seed := *first; seed < *first+*count; seed++ {
		c, name := silentCourse(rand.New(rand.NewPCG(seed, 2)))
		s := c.score(knowing, seed)
		mean.refused, mean.time = mean.refused+s.refused/float64(*count), mean.time+s.time/float64(*count)
		if s.refused <= 5 && s.time <= 1.25 && s.lost == 0 {
			held++
		} else {
			t.Logf("%d: %s: %.2f", seed, name, []float64{s.refused, s.time, float64(s.lost)})
		}
		assert.Zero(t, s.lost, seed)
		assert.Less(t, s.time, 2.5, seed)
	}
	t.Logf("%d of %d hold; mean %.2f%% refused, %.3fx", held, *count, mean.refused, mean.time)
	assert.GreaterOrEqual(t, float64(held), 0.88*float64(*count), "harder than the arena's draw: some count refusals, or always state one wait")
}

// noisyCourse draws a server that has no limit, but refuses at random and may have an outage.
func noisyCourse(rng *rand.Rand) (c course, name string) {
	share, outage := pick(rng, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3), pick(rng, 0, 0, 2*time.Second, 10*time.Second, time.Minute)
	c.states, c.status, c.latency = rng.IntN(3) == 0, pick(rng, Refused, Overloaded), pick(rng, latencies...)
	if c.states {
		outage = min(outage, 5*time.Second) // the stated waits of a second would use up the attempts
	}
	c.server = func() server {
		return between(5*time.Second, 5*time.Second+outage, noisy(1, nil), noisy(share, unlimited))
	}
	workers := pick(rng, 1, 4, 16, 32, 64)
	c.jobs = []job{{requests: 200 * workers, workers: workers}}
	return c, fmt.Sprintf("%v refused, outage %v, states %v, status %d, latency %v, %d workers", share, outage, c.states, c.status, c.latency, workers)
}

func TestGeneratedNoiseCostsLittle(t *testing.T) {
	var mean float64
	var slow int
	for seed := *first; seed < *first+*count; seed++ {
		c, name := noisyCourse(rand.New(rand.NewPCG(seed, 3)))
		s := c.score(retrying, seed)
		if mean += s.time / float64(*count); s.time > 1.5 {
			slow++
			t.Logf("%d: %s: %.2fx", seed, name, s.time)
		}
	}
	t.Logf("mean %.3fx", mean)
	assert.Less(t, mean, 1.1)
	assert.LessOrEqual(t, slow, int(*count)/16, "the last request's luck can cost that much")
}

func TestGeneratedLimitsAreLearnedInNoise(t *testing.T) {
	var held int
	var mean score
	for seed := *first; seed < *first+(*count+1)/2; seed++ {
		rng := rand.New(rand.NewPCG(seed, 4))
		c, name := silentCourse(rng)
		share, limited := pick(rng, 0.01, 0.03, 0.1), c.server
		c.server, c.always = func() server { return noisy(share, limited()) }, 0
		lenient := c.lenient
		c.lenient = func() server { return noisy(share, lenient()) }
		s := c.score(knowing, seed)
		s.refused -= 100 * share / (1 - share)
		mean.refused, mean.time = mean.refused+2*s.refused/float64(*count), mean.time+2*s.time/float64(*count)
		if s.refused <= 10 && s.time <= 1.35 && s.lost == 0 {
			held++
		} else {
			t.Logf("%d: %s, noise %v: %.2f", seed, name, share, []float64{s.refused, s.time, float64(s.lost)})
		}
	}
	t.Logf("%d of %d hold; mean %.2f%% refused, %.3fx", held, *count/2, mean.refused, mean.time)
	assert.GreaterOrEqual(t, float64(held), 0.75*float64(*count/2))
}
