package pacer

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// learnPrice feeds p requests of weight 100, a second apart, that each take cost from a window.
func learnPrice(p *price, requests int, cost, rounding float64) {
	const size = 1e6
	for i := 1; i <= requests; i++ {
		p.Weighed += 100
		left := t0.Add(time.Duration(i) * time.Second)
		remaining := math.Round((size-float64(i)*cost)/rounding) * rounding
		p.learn(&sighting{
			reading: reading{left: left, back: left + 1, remaining: remaining},
			charge:  charge{weight: 100, weighed: p.Weighed}, size: size,
		}, &refill{})
	}
}

func TestPriceCorrectsAnEstimateFromRoundedAnswers(t *testing.T) {
	p := price{Estimated: true}
	learnPrice(&p, 100, 730, 1000)
	assert.InEpsilon(t, 7.3, p.factor(1e6, false), 0.05)
}

func TestPriceIsOneUntilStrangersShow(t *testing.T) {
	var p price
	learnPrice(&p, 100, 400, 1)
	assert.InDelta(t, 1, p.factor(1e6, false), 0)

	p.suspectStrangers()
	assert.InDelta(t, 4, p.factor(1e6, false), 0.01, "the inverse of our share")
	assert.InDelta(t, 2, p.factor(16, false), 0.01, "greedy strangers cannot price us out")
}

func TestARoundOfRefusalsRaisesThePriceOnce(t *testing.T) {
	p := price{Estimated: true, Spent: 2, Weight: 2}
	p.refused(t0, t0+10)
	p.refused(t0+1, t0+11)
	assert.InDelta(t, 1.5, p.factor(100, false), 0)
}

func TestAQuotaThatIsAlwaysNearlyFullCorrectsAHighEstimate(t *testing.T) {
	p := price{Estimated: true, Spent: 700, Weight: 100}
	for range 20 {
		p.limitBy(&sighting{reading: reading{remaining: 49_000}, charge: charge{weight: 1000}, size: 50_000})
	}
	assert.InDelta(t, 1, p.factor(50_000, false), 0.05)
}
