package arena

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

var services = flag.Uint64("services", 144, "how many services to generate")

// A serviceScore is in percent.
type serviceScore struct {
	succeeded float64 // of what the quota allows
	wasted    float64 // of the admitted writes: their callers gave up
	refused   float64 // of the admitted writes
}

func (s serviceScore) String() string {
	return fmt.Sprintf("succeeded %5.1f%%  wasted %5.2f%%  refused %6.1f%%", s.succeeded, s.wasted, s.refused)
}

func (s serviceScore) holds(bar serviceScore) bool {
	return s.succeeded >= bar.succeeded && s.wasted < bar.wasted
}

func (s service) bar() serviceScore {
	bar := serviceScore{succeeded: 95, wasted: 0.5}
	if s.silent {
		bar.succeeded = 85
	}
	if s.leaves == byHangUp {
		bar.wasted = 1.5
	}
	return bar
}

// score is how c does on each seed, so many times over.
func (s service) score(t *testing.T, c client, allowed, times int) serviceScore {
	got := s.runs(t, c, times)
	percent := func(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
	return serviceScore{percent(got.succeeded, times*allowed), percent(got.admitted-got.succeeded, got.admitted), percent(got.refused, got.admitted)}
}

func (s service) runs(t *testing.T, c client, times int) (sum tally) {
	for run := range *seeds * uint64(times) {
		got := s.run(t, c, run%*seeds)
		sum = tally{sum.succeeded + got.succeeded, sum.admitted + got.admitted, sum.refused + got.refused}
	}
	return sum
}

// pacer's own jitter moves a score by a point or two. So one that is within
// closeCall points of its bar, on either side, is taken again from more runs.
const (
	closeCall = 2
	moreRuns  = 5
)

// shortfalls are the services, of those that run by default, that are known to
// miss their bar. They count as misses, and must not fall below these percentages.
var shortfalls = map[uint64]float64{
	49:  80, // 82 or 91: a window of a second that gives no reset
	50:  70, // 72 to 74: a log of a second, and answers that take 4 s
	74:  88, // 90: the same
	134: 84, // 85: a log of 5 s, and answers that take 4 s
}

func TestServices(t *testing.T) {
	clients := []named[client]{{"pacer", subject}}
	if *withPeers {
		plain := func(wire http.RoundTripper, _ course) http.RoundTripper { return wire }
		clients = append(clients, named[client]{"plain", plain}, named[client]{"retryablehttp", retryable})
	}
	var table standings
	t.Cleanup(table.print) // after the parallel subtests

	for seed := *firstCourse; seed < *firstCourse+*services; seed++ {
		s := generateService(seed)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			least := cmp.Or(shortfalls[seed], s.bar().succeeded)
			allowed, scores, report := s.runs(t, nil, 1).succeeded, make([]serviceScore, len(clients)), ""
			for i, c := range clients {
				scores[i] = s.score(t, c.value, allowed, 1)
				if i == 0 && math.Abs(scores[i].succeeded-least) < closeCall {
					scores[i] = s.score(t, c.value, allowed, moreRuns)
				}
				table.add(s, c.name, scores[i])
				report += fmt.Sprintf("%v  %-13s  %s\n", scores[i], c.name, s.name)
			}
			fmt.Print(report)
			assert.GreaterOrEqual(t, scores[0].succeeded, least, "percent of what the quota allows")
			assert.Less(t, scores[0].wasted, s.bar().wasted, "percent of admitted writes whose callers gave up")
		})
	}
}

// standings sum up each client's scores, on published quotas and on silent ones.
type standings struct {
	mu   sync.Mutex
	rows map[string]standing
}

type standing struct {
	raced, held int
	sum, worst  serviceScore
}

var serviceKinds = map[bool]string{false: "published", true: "silent"}

func (st *standings) add(s service, client string, got serviceScore) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.rows == nil {
		st.rows = map[string]standing{}
	}
	key := serviceKinds[s.silent] + ", " + client
	r := st.rows[key]
	if r.raced++; r.raced == 1 {
		r.worst = got
	}
	if got.holds(s.bar()) {
		r.held++
	}
	r.sum = serviceScore{r.sum.succeeded + got.succeeded, r.sum.wasted + got.wasted, r.sum.refused + got.refused}
	r.worst = serviceScore{min(r.worst.succeeded, got.succeeded), max(r.worst.wasted, got.wasted), max(r.worst.refused, got.refused)}
	st.rows[key] = r
}

func (st *standings) print() {
	for _, key := range slices.Sorted(maps.Keys(st.rows)) {
		r := st.rows[key]
		n := float64(r.raced)
		fmt.Printf("%s: %d of %d hold their bar\n    mean   %v\n    worst  %v\n",
			key, r.held, r.raced, serviceScore{r.sum.succeeded / n, r.sum.wasted / n, r.sum.refused / n}, r.worst)
	}
}
