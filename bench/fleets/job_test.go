package fleets

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const (
	workers = 4 // in each replica

	// The bars for a tight quota.
	mostRefused = 0.002
	slowest     = 1.05
)

var measure = flag.Bool("measure", false, "run the measurements, which take minutes and want a quiet machine")

// meanBody makes a request of about 1,000 tokens.
const meanBody = 2000

var prompt = strings.Repeat("word ", meanBody)

func call(ctx context.Context, rt http.RoundTripper, key, bodySize int) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.test/items", strings.NewReader(prompt[:bodySize]))
	if err != nil {
		return err
	}
	req.Header.Set("X-Api-Key", strconv.Itoa(key))
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d", resp.StatusCode)
	}
	resp.Body.Close()
	return err
}

// A score is how a job went.
type score struct {
	calls, refused int
	slowdown       float64 // over the ideal time
}

func (s score) String() string {
	return fmt.Sprintf("%d of %d refused (%.2f%%), %.3fx the ideal time", s.refused, s.calls, 100*s.refusedPart(), s.slowdown)
}

func (s score) refusedPart() float64 { return float64(s.refused) / float64(s.calls) }
func (s score) holds() bool          { return s.refusedPart() <= mostRefused && s.slowdown <= slowest }

// runJob has the workers of all replicas share a job that is so many times the quota of one key.
func runJob(t *testing.T, a *api, windows int, replicas []http.RoundTripper) score {
	calls := a.limit * windows
	if a.dialect == "tokens" {
		calls = (a.limit*windows - a.limit/4) / (meanBody / 2)
	}
	var left atomic.Int64
	left.Store(int64(calls))
	var all sync.WaitGroup
	for i := range workers * len(replicas) {
		all.Go(func() {
			for left.Add(-1) >= 0 {
				assert.NoError(t, call(t.Context(), replicas[i%len(replicas)], 0, meanBody/2+rand.N(meanBody)))
			}
		})
	}
	all.Wait()
	return a.score(1)
}

func (a *api) score(keys int) score {
	a.mu.Lock()
	defer a.mu.Unlock()
	ideal := a.idealTime(a.spent/float64(keys), a.spent/float64(a.admitted))
	return score{a.admitted, a.refused, float64(a.last) / float64(max(ideal, time.Millisecond))}
}
