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
	{"a window is a whole number of seconds", "emptying", 27},
	{"of answers in flight together the later reset stands", "long", 30},
	{"a short reset implies no rate", "llm", 2},
	{"a drip is measured", "small", 63},
	{"a drip that is too fast is a lump", "emptying", 96},
	{"a short period gets a narrow margin", "emptying", 69},
	{"a spare that finds nothing is the last", "emptying", 47},
	{"a drip earns trust", "emptying", 2},
	{"a lump earns trust", "tiny", 0},
	{"a full quota earns trust in all of it", "emptying", 27},
	{"part of a quota earns only a little trust", "emptying", 47},
	{"a stated rate that fails is only slowed", "emptying", 60},
	{"a guessed rate that fails is dropped", "small", 9},
	{"a refusal dates a quota that gives no reset", "small", 2},
	{"only a probe can miss", "tiny", 27},
	{"a refusal ends a trial", "emptying", 58},
	{"a window that begins empty drips", "long", 44},
	{"the first answers only guess at a price", "queued", 3},
	{"a new window is measured from full", "queued", 85},
	{"a slow answer is old news", "emptying", 47},
	{"the level follows the lowest of a burst", "emptying", 2},
	{"a stated window implies a rate", "tiny", 20},
	{"a long reset implies a rate", "short", 0},
	{"a reset that brings several implies a rate", "short", 183},
	{"an odd epoch is tried a second shorter", "tiny", 10},
	{"a reset of a second is tried shorter", "tiny", 0},
	{"a burst is not forgotten midway", "queued", 1},
	{"a lump hides what was spent", "queued", 61},
	{"a late debit is still owed", "llm", 43},
	{"a trial must pass twice", "tokens", 31},
	{"an estimate leaves a cushion", "llm", 4},
	{"a refusal raises the price", "queued", 65},
	{"a spare is held for a trial", "queued", 14},
	{"a spare is held to test for a drip", "emptying", 27},
	{"a quota of one risks a trial", "tiny", 0},
	{"only so much goes on trust", "long", 2},
	{"only the first reset gets slack", "emptying", 27},
	{"a reset that recedes gives the rate", "short", 26},
	{"a rise before the reset is a drip", "late", 33},
	{"a reset that brings little is a drip", "tokens", 34},
	{"growth that no lump explains is a drip", "emptying", 2},
	{"growth that a reset explains is no drip", "tiny", 0},
	{"growth that the period explains is no drip", "emptying", 4},
	{"estimates in flight together show no growth", "queued", 3},
	{"inexact drips are measured by their rises", "tokens", 42},
	{"a long wait belies a drip", "queued", 84},
	{"a lost race does not slow a drip", "queued", 109},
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
