package refusal

import (
	"math"
	"time"

	"example.com/pacer/internal/clock"
)

// A noise tells refusals that a slower pace would end from those that it would
// not. An overloaded server turns away a part of all requests, however few are
// sent, and cutting the pace for each would bring a job to a halt.
type noise struct {
	Odds    float64       // refusals per admission that are put up with, once learned
	Trouble float64       // recent refusals, less what admissions have made up for
	At      clock.Instant // of the last refusal

	Futile             float64 // halvings of the pace that slight refusals brought, and did not end
	Refusals, Admitted float64 // in recent episodes
}

const (
	// Stray refusals are no limit. It takes a few together, or one in ten.
	maxTrouble = 3
	strayOdds  = 0.1

	// Where most is admitted, a true limit is within one halving of the pace.
	maxFutile = 3

	noiseMemory = 5 * time.Minute
)

// excuses notes a refusal at full speed, and reports whether it is no more than noise.
// Until some has been learned, a refusal must be unlikely to be a limit's: a
// 5xx, or one that came although a published quota had credit.
func (n *noise) excuses(left clock.Instant, unlikely bool) bool {
	if left.Sub(n.At) > noiseMemory {
		n.Odds = 0
	}
	if n.At = left; !unlikely && n.Odds == 0 {
		return false
	}
	if n.Trouble++; n.Trouble < maxTrouble+40*n.Odds {
		return true
	}
	n.Trouble, n.Odds = 0, n.Odds/2
	return false
}

func (n *noise) admitted() { n.Trouble = max(n.Trouble-strayOdds-2*n.Odds, 0) }

// futile notes a cut that made the gap slowdown times as long, and reports
// whether the cuts have gone so far to no effect that pace is not the trouble.
func (n *noise) futile(slowdown, admitted, refusals float64) bool {
	n.Refusals, n.Admitted = 0.8*n.Refusals+refusals, 0.8*n.Admitted+admitted
	slight := min(admitted/refusals/2, 1)
	if admitted > 100*refusals {
		slight = 2
	}
	n.Futile = max(n.Futile+slight*math.Log2(slowdown), 0)
	if n.Futile < maxFutile {
		return false
	}
	n.Odds, n.Futile = min(n.Refusals/n.Admitted, 1), 0
	return true
}
