package pacer

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each rule of the forecast has a course that misses its bar if that rule is
// switched off, or else a test of its own. A rule with neither should go.
var forecastRules = []struct {
	rule, kind string
	seed       uint64
}{
	{"an epoch is put on our clock through Date", "long", 4},
	{"a window is a whole number of seconds", "emptying", 47},
	{"of answers in flight together the later reset stands", "long", 30},
	{"a short reset implies no rate", "llm", 2},
	{"a drip is measured", "emptying", 7},
	{"a drip that is too fast is a lump", "emptying", 57},
	{"a short period gets a narrow margin", "emptying", 69},
	{"a spare that finds nothing is the last", "short", 276},
	{"a drip earns trust", "emptying", 2},
	{"a full quota earns trust in all of it", "batches", 92},
	{"part of a quota earns only a little trust", "emptying", 47},
	{"a stated rate that fails is only slowed", "emptying", 60},
	{"a guessed rate that fails is dropped", "small", 9},
	{"a refusal dates a quota that gives no reset", "small", 2},
	{"only a probe can miss", "tiny", 27},
	{"a refusal ends a trial", "small", 86},
	{"a window that begins empty drips", "long", 44},
	{"a first answer that shows nothing taken means a late debit", "llm", 13},
	{"a rise hides what was spent", "late", 7},
	{"a new window is measured from full", "tokens", 31},
	{"a slow answer is old news", "emptying", 47},
	{"the level follows the lowest of a burst", "emptying", 2},
	{"a stated window implies a rate", "tiny", 20},
	{"a long reset implies a rate", "short", 0},
	{"a reset that brings several implies a rate", "short", 183},
	{"an odd epoch is tried a second shorter", "tiny", 10},
	{"a reset of a second is tried shorter", "tiny", 0},
	{"a trial must pass twice", "tokens", 31},
	{"an estimate leaves a cushion", "llm", 4},
	{"a refusal raises the price", "shared", 89},
	{"a spare is held for a trial", "tiny", 3},
	{"a quota of one risks a trial", "tiny", 0},
	{"only so much goes on trust", "long", 2},
	{"only the first reset gets slack", "emptying", 57},
	{"a reset that recedes gives the rate", "short", 26},
	{"a rise before the reset is a drip", "late", 33},
	{"a reset that brings little is a drip", "tokens", 34},
	{"growth that no lump explains is a drip", "emptying", 2},
	{"growth that a reset explains is no drip", "tiny", 0},
	{"growth that the period explains is no drip", "emptying", 4},
	{"estimates in flight together show no growth", "tokens", 13},
	{"inexact drips are measured by their rises", "tokens", 16},
	{"a long wait belies a drip", "shared", 75},
	{"a lost race does not slow a drip", "leaving", 43},
	{"probes scatter little where there is plenty", "shared", 10},
}

func TestEachRuleEarnsItsPlace(t *testing.T) {
	for _, r := range forecastRules {
		t.Run(r.rule, func(t *testing.T) {
			c := drawCourse(r.kind, r.seed)
			got := c.race(7*r.seed, c.races)
			assert.True(t, got.holds(c.bar), "%v on %s", got, c.name)
		})
	}
}
