package arena

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
	"example.com/pacer/internal/chance"
)

// Of a burst that cannot all be served by its deadline, no call is turned away
// that would have been on time. One more call, with no deadline and the lowest
// priority, would get that call's turn.
func TestBurstLosesNoCallThatHadTime(t *testing.T) {
	plans := []plan{{10, second, 10}, {20, 5 * second, 20}, {100, 10 * second, 100}, {60, minute, 60}}
	for _, algorithm := range algorithms {
		for _, tell := range publishing {
			for _, p := range plans {
				t.Run(fmt.Sprintf("%s/%s/%d-%v", algorithm.name, tell.name, p.limit, p.period), func(t *testing.T) {
					t.Parallel()
					for seed := range uint64(3) {
						synctest.Test(t, func(t *testing.T) { raceBurst(t, modelServer(p, algorithm.value, tell.value, one, 0), p, seed) })
					}
				})
			}
		}
	}
}

func raceBurst(t *testing.T, server newServer, p plan, seed uint64) {
	const slowestAnswer = 250 * time.Millisecond // with the margin that it is given
	rng := newRand(seed, 5)
	beginRace(rng)
	send := pacer.NewTransport(chance.Seeded{RoundTripper: &wire{handler: server(t)}, Seed: seed}).RoundTrip
	deadline := time.Now().Add(3*p.period + time.Duration(rng.Int64N(int64(4*p.period))))
	ctx, cancel := context.WithDeadline(t.Context(), deadline)
	defer cancel()

	var lost atomic.Int64
	var calls sync.WaitGroup
	for i := range 12 * p.limit {
		c := write(seed, i+1)
		c.sleep(0)
		calls.Go(func() {
			if !c.succeeds(ctx, send) {
				lost.Add(1)
			}
		})
	}
	synctest.Wait()
	assert.True(t, write(seed, 0).succeeds(pacer.Priority(t.Context(), -1), send))
	assert.Less(t, time.Until(deadline), slowestAnswer, "time that was left unused")
	calls.Wait()
	assert.Positive(t, lost.Load())
}
