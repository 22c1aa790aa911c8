package forecast

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/clock"
)

// t0 is when the tests begin.
const t0 = instant(1_800_000_000 * time.Second)

func TestHistoryBlursButNeverErrs(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var h history
	times := []instant{t0}
	for sent := 1; sent <= 5000; sent++ {
		now := times[sent-1].Add(clock.Seconds(rng.ExpFloat64() * rng.Float64() / 10))
		times = append(times, now)
		h.record(now, 1)
		require.LessOrEqual(t, len(h.marks), maxMarks)
	}
	for sent := 1; sent < len(times); sent++ {
		at := times[sent]
		require.LessOrEqual(t, h.sentBy(at), float64(sent))
		require.GreaterOrEqual(t, h.mostSentBy(at), float64(sent))

		late, age := h.reaching(float64(sent)).at.Sub(at), h.last().Sub(at)
		require.GreaterOrEqual(t, late, time.Duration(0))
		require.LessOrEqual(t, late, age/5+time.Duration(markGrain), "spend %d", sent)
	}
}

func TestHistoryDatesASpendThatIsRecordedLate(t *testing.T) {
	var h history
	h.record(t0.Add(2*time.Second), 1)
	h.record(t0, 5)
	assert.InDelta(t, 5, h.sentBy(t0.Add(time.Second)), 0)
	assert.InDelta(t, 6, h.total(), 0)
	assert.Equal(t, t0.Add(2*time.Second), h.last())
}
