package queue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/internal/queue"
)

// lateCalls fills the turns of 10 s, and has more calls with that timeout
// arrive, 3 ms apart. A worker stops at the first that is not turned away.
func lateCalls(n int, worker bool) (r *rig, made int) {
	r = newRig(second)
	for range 10 {
		r.arrive("batch")
	}
	for made < n {
		r.pass(time.Millisecond)
		made++
		c := r.arrive(fmt.Sprint(made), within(10*second))
		if r.pass(2 * time.Millisecond); worker && c.Queued() {
			break
		}
	}
	return r, made
}

func TestWorkerThatGoesStraightOnIsMadeToWait(t *testing.T) {
	_, made := lateCalls(100, true)
	assert.Equal(t, 11, made)
}

func TestCallsThatKeepComingAreNoWorkers(t *testing.T) {
	r, _ := lateCalls(100, false)
	assert.LessOrEqual(t, r.q.Len(), 11)
	assert.Equal(t, queue.TooLate, r.ends["11"].verdict, "it was spared only until the next came")
	assert.Less(t, r.ends["11"].at, 100*time.Millisecond)
}
