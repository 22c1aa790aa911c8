package pacer

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/clock"
)

// t0 is when the tests of the pure model begin.
const t0 = instant(1_800_000_000 * time.Second)

func TestHistoryBlursButNeverErrs(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var h history
	times := []instant{t0}
	for sent := 1; sent <= 5000; sent++ {
		now := times[sent-1].Add(clock.Seconds(rng.ExpFloat64() * rng.Float64() / 10))
		times = append(times, now)
		h.record(now, float64(sent))
		require.LessOrEqual(t, len(h), maxMarks)
	}
	for sent := 1; sent < len(times); sent++ {
		at := times[sent]
		require.LessOrEqual(t, h.sentBy(at), float64(sent))
		require.GreaterOrEqual(t, h.mostSentBy(at), float64(sent))

		late, age := h.reached(float64(sent)).Sub(at), h.last().Sub(at)
		require.GreaterOrEqual(t, late, time.Duration(0))
		require.LessOrEqual(t, late, age/5+markGrain, "spend %d", sent)
	}
	assert.Equal(t, never, h.reached(5001))
}
