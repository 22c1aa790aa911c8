package counter

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func randomLine(rng *rand.Rand, variety int) string {
	line := fmt.Sprintf("%s /%s/%s", []string{"GET", "POST", "HEAD"}[rng.IntN(3)], spell(rng.IntN(variety)), spell(rng.IntN(2)))
	switch rng.IntN(3) {
	case 0:
		return fmt.Sprint(line, "/", rng.IntN(10*variety))
	case 1:
		return line + " " + spell(rng.IntN(10*variety))
	}
	return line
}

func (r *rig) randomAnswer(rng *rand.Rand, variety int) *Answer {
	a := &Answer{Verdict: Verdict(rng.IntN(int(Refused) + 1)), Scouted: rng.IntN(4) == 0}
	for range rng.IntN(3) {
		r.quota = Quota{Name: spell(rng.IntN(variety)), Unit: []string{"requests", "tokens"}[rng.IntN(2)], Limit: int64(rng.IntN(3)*4 - 1)}
		a.Readings = append(a.Readings, r.says(float64(rng.IntN(8)), time.Duration(rng.IntN(100))*time.Second))
	}
	return a
}

// Whatever the answers say, a plan names only counters that its owner has been told of and still has.
func TestRandomAnswersKeepTheTableWhole(t *testing.T) {
	type flight struct {
		line   string
		ticket Ticket
	}
	for seed, variety := range []int{1, 2, 5, 40, 400} {
		rng, r := rand.New(rand.NewPCG(uint64(seed), 0)), newRig(tenAMinute)
		known, flights := map[ID]bool{}, []flight{}
		for step := 0; step < 8000 || len(flights) > 0; step++ {
			if step < 8000 && len(flights) <= rng.IntN(8) {
				line := randomLine(rng, variety)
				r.waits(line)
				for _, use := range r.uses(line) {
					require.True(t, known[use.Counter.ID()], "variety %d", variety)
				}
				flights = append(flights, flight{line, r.send(line)})
			} else {
				i := rng.IntN(len(flights))
				for _, reading := range r.end(flights[i].line, flights[i].ticket, r.randomAnswer(rng, variety)) {
					if reading.Counter != nil && !reading.Free {
						known[reading.Counter.ID()] = true
					}
				}
				flights[i], flights = flights[len(flights)-1], flights[:len(flights)-1]
			}
			for _, id := range r.Dropped() {
				delete(known, id)
			}
		}
		assert.Zero(t, r.scope.inFlight+r.scope.contact.inFlight+r.scope.blind.inFlight+r.scope.tests)
		assert.LessOrEqual(t, len(r.scope.counters), maxCounters)
	}
}
