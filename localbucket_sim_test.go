package pacer

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// race returns a course's mean score over some seeds.
func (c course) race(first, seeds uint64) (mean simScore) {
	for seed := first; seed < first+seeds; seed++ {
		got := c.judge(newSimulation(c, seed).run(), c.ideal(seed))
		mean.refused += got.refused / float64(seeds)
		mean.time += got.time / float64(seeds)
		mean.lost += got.lost
	}
	return mean
}

func job(requests, workers int) []simLane { return []simLane{{requests: requests, workers: workers}} }

func TestAFractionOfAnEpochCostsNoExtraSecond(t *testing.T) {
	for _, skew := range []time.Duration{0, 700 * time.Millisecond, -300 * time.Millisecond, time.Hour} {
		c := course{plan: simPlan{20, 3 * time.Second, 20}, algorithm: fixedWindow, dialect: epochFraction, unit: unitRequests, skew: skew, lanes: job(210, 8)}
		got := c.race(0, 3)
		assert.True(t, got.holds(simScore{time: 1.04}), "skew %v: %v", skew, got)
	}
}

func TestABucketOfOneIsDrainedManyTimesASecond(t *testing.T) {
	for _, dialect := range []simDialect{wholeSeconds, epochUp, milliseconds, statedWindow} {
		c := course{plan: simPlan{10, time.Second, 1}, algorithm: fillingBucket, dialect: dialect, unit: unitRequests, lanes: job(600, 8)}
		got := c.race(0, 3)
		assert.True(t, got.holds(simScore{refused: 1, time: 1.75}), got)
	}
}

func TestAShareIsTakenBackWhenStrangersGo(t *testing.T) {
	for _, algorithm := range simAlgorithms {
		c := course{plan: simPlan{200, time.Minute, 200}, algorithm: algorithm.value, dialect: wholeSeconds, unit: unitRequests, lanes: []simLane{
			{requests: 600, workers: 12, firstProgram: 1, programs: 3},
			{requests: 3100, workers: 8},
		}}
		got := c.race(1, 1)
		assert.True(t, got.holds(simScore{refused: 1, time: 1.1}), "%s: %v", algorithm.name, got)
	}
}

// llm is a bucket of 60,000 tokens a minute.
func llm(answersTake time.Duration, lanes ...simLane) course {
	return course{plan: simPlan{60_000, time.Minute, 60_000}, algorithm: fillingBucket, dialect: milliseconds, unit: "tokens", rtt: answersTake, lanes: lanes}
}

func TestSlowAnswersStallNeitherABatchNorAnUrgentCall(t *testing.T) {
	for _, answersTake := range []time.Duration{2 * time.Second, 20 * time.Second, 45 * time.Second} {
		c := llm(answersTake,
			simLane{requests: 300, workers: 40, size: noisyCosts(1500, 1, 0)},
			simLane{requests: 12, workers: 1, after: time.Minute, pause: 7 * time.Second, urgent: true, size: noisyCosts(100, 1, 0)})
		for seed := range uint64(5) {
			result := newSimulation(c, seed).run()
			got := c.judge(result, c.ideal(seed))
			assert.True(t, got.holds(barCoarse), "%v, seed %d: %v", answersTake, seed, got)
			assert.Less(t, result.longestWait, 2*time.Second, "%v, seed %d", answersTake, seed)
		}
	}
}

func TestACachedPromptIsNearlyFree(t *testing.T) {
	c := llm(3*time.Second, simLane{requests: 400, workers: 16, size: func(i int) (weight, cost float64) {
		if i == 1 {
			return 30_000, 30_000
		}
		return 30_000, 150
	}})
	got := c.race(0, 3)
	assert.True(t, got.holds(barCoarse), got)
}

func TestAPriceFollowsCostsUpAndDown(t *testing.T) {
	c := llm(3*time.Second, simLane{requests: 1500, workers: 16, size: func(i int) (weight, cost float64) {
		return 2000, []float64{2000, 200, 2000}[i/501]
	}})
	got := c.race(0, 3)
	assert.True(t, got.holds(barCoarse), got)
}

// Once it has seen credit come back, a bucket can say when the rest of a job will have left.
func TestEstimatesAreUnbiasedAndBoundsAreEarly(t *testing.T) {
	const courses = 150
	var near, judged int
	var bias float64
	for seed := range uint64(courses) {
		c := drawCourse("long", seed)
		if c.lanes[0].workers < 16 || c.rtt > c.plan.period/10 { // the workers would set the pace
			continue
		}
		s, answers := newSimulation(c, seed), 0
		var asked, expected, soonest, lastLeft instant
		s.watch = func(s *simulation, call *simCall, _ simVerdict) {
			lastLeft = max(lastLeft, call.left)
			if answers++; answers == int(2.5*c.plan.limit) {
				b, rest := call.program.bucket, float64(c.lanes[0].requests-answers)
				asked, expected, soonest = s.now, b.expected(rest-b.inFlight(), s.now), b.soonest(rest)
			}
		}
		s.run()
		off := float64(expected-asked)/float64(lastLeft-asked) - 1
		if judged++; math.Abs(off) <= 0.15 {
			near++
		}
		bias += off
		assert.LessOrEqual(t, soonest, lastLeft, c.name)
	}
	t.Logf("%d of %d within 15%%, bias %.3f", near, judged, bias/float64(judged))
	assert.GreaterOrEqual(t, near, judged*95/100)
	assert.InDelta(t, 0, bias/float64(judged), 0.03)
}
