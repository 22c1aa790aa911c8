package forecast

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func corrected(c *counting, verdict Verdict, sent, remaining float64) float64 {
	a := Answer{Verdict: verdict, Size: 10, Remaining: remaining, SentNow: sent}
	c.correct(&a)
	return a.Remaining
}

func TestAnAnswerThatLeavesOutItsOwnRequestIsCorrected(t *testing.T) {
	var c counting
	assert.EqualValues(t, 10, corrected(&c, Refused, 1, 10), "a refusal takes nothing")
	assert.EqualValues(t, 9, corrected(&c, Admitted, 2, 9))
	assert.EqualValues(t, 9, corrected(&c, Admitted, 3, 10))
	assert.EqualValues(t, 4, corrected(&c, Admitted, 8, 5))
}

func TestTheCorrectionLapses(t *testing.T) {
	var c counting
	corrected(&c, Admitted, 1, 10)
	assert.EqualValues(t, 4, corrected(&c, Admitted, 600, 5))
	assert.EqualValues(t, 5, corrected(&c, Admitted, 700, 5))
}

func TestOvertakenRequestsShowWhenTheServerCounts(t *testing.T) {
	for name, tc := range map[string]struct{ remaining, votes float64 }{
		"after the work": {49, 1},
		"on arrival":     {55, -1},
		"before a reset": {3, 0},
	} {
		c := counting{previous: 50}
		c.vote(&Answer{Remaining: tc.remaining, Charge: Charge{Weight: 1}}, instant(time.Second))
		assert.Equal(t, tc.votes, c.afterWork, name)
	}
}
