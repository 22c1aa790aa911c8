package counter

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPausesAreBoundedAndKeepTheLongest(t *testing.T) {
	var ps Pauses
	long := Pause{Until: t0.Add(time.Hour)}
	ps.Keep(0, long, t0)
	for scope := range uint64(maxPauses + 1000) {
		ps.Keep(scope+1, Pause{Until: t0.Add(time.Minute)}, t0)
	}
	assert.Less(t, len(ps.byScope), maxPauses)
	got, _ := ps.Take(0)
	assert.Equal(t, long, got)
	_, found := ps.Take(0)
	assert.False(t, found)
}

func TestPausesThatHaveEndedGo(t *testing.T) {
	var ps Pauses
	for i := range 10 * fewPauses {
		now := t0.Add(time.Duration(i) * time.Second)
		ps.Keep(uint64(i), Pause{Until: now.Add(time.Minute)}, now)
	}
	assert.LessOrEqual(t, len(ps.byScope), fewPauses)
}
