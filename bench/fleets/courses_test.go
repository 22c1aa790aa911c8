package fleets

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/pacer"
)

// A store is a pacer.Fleet in memory, at a round trip's distance.
type store struct {
	rtt time.Duration

	mu            sync.Mutex
	records       map[string]pacer.FleetRecord
	swaps, writes int
}

func (s *store) Swap(_ context.Context, key string, old uint64, next pacer.FleetRecord) (pacer.FleetRecord, time.Time, error) {
	travel := func() { time.Sleep(s.rtt/2 + rand.N(s.rtt/20)) }
	travel()
	defer travel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.swaps++; len(next.Data) > 0 && s.records[key].Version == old {
		s.records[key] = next
		s.writes++
	}
	return s.records[key], time.Now(), nil
}

// A fleetSize is how many replicas there are, and how far they are from their store.
type fleetSize struct {
	replicas int
	rtt      time.Duration
}

func (f fleetSize) String() string { return fmt.Sprintf("%d-at-%v", f.replicas, f.rtt) }

func (f fleetSize) transports(base http.RoundTripper, options func() []pacer.Option) (replicas []http.RoundTripper) {
	for range f.replicas {
		replicas = append(replicas, pacer.NewTransport(base, options()...))
	}
	return replicas
}

func courses() (quotas []quota) {
	for _, kind := range [][2]string{
		{"window", "ietf"}, {"window", "full"}, {"window", "epoch"},
		{"log", "ietf"}, {"log", "full"}, {"log", "next"},
		{"bucket", "ietf"}, {"bucket", "full"}, {"bucket", "next"},
		{"counter", "ietf"}, {"counter", "next"},
	} {
		quotas = append(quotas, quota{kind[0], kind[1], 100, 3 * time.Second}, quota{kind[0], kind[1], 600, 10 * time.Second}, quota{kind[0], kind[1], 120, time.Minute})
	}
	return append(quotas, quota{"bucket", "tokens", 200_000, time.Minute}, quota{"window", "tokens", 200_000, time.Minute})
}

// TestCourses runs jobs of ten windows on every kind of quota.
func TestCourses(t *testing.T) {
	if !*measure {
		t.Skip("give -measure to run it")
	}
	for _, size := range []fleetSize{{8, 5 * time.Millisecond}, {64, 20 * time.Millisecond}} {
		for _, q := range courses() {
			t.Run(fmt.Sprint(size, "/", q), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					a, s := newAPI(q, 40*time.Millisecond), &store{rtt: size.rtt, records: map[string]pacer.FleetRecord{}}
					got := runJob(t, a, 10, size.transports(a, func() []pacer.Option { return []pacer.Option{pacer.WithFleet(s)} }))
					time.Sleep(10 * time.Second) // for what the replicas still owe the store
					t.Logf("%v; %d swaps, %d writes", got, s.swaps, s.writes)
					if !got.holds() {
						t.Errorf("want at most %.1f%% refused, in %.2fx the ideal time", 100*mostRefused, slowest)
					}
				})
			})
		}
	}
}

// TestManyScopes gives each of many keys a small job, which no one replica sees much of.
func TestManyScopes(t *testing.T) {
	for _, size := range []fleetSize{{8, 20 * time.Millisecond}, {64, 20 * time.Millisecond}} {
		for _, algorithm := range []string{"window", "bucket"} {
			t.Run(fmt.Sprint(size, "/", algorithm), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					a := newAPI(quota{algorithm, "full", 3, 40 * time.Second}, 40*time.Millisecond)
					s := &store{rtt: size.rtt, records: map[string]pacer.FleetRecord{}}
					got := runJobs(t, a, 20, 3, size.transports(a, func() []pacer.Option { return []pacer.Option{pacer.WithFleet(s)} }))
					time.Sleep(10 * time.Second)
					t.Logf("%v; %d swaps, %d writes", got, s.swaps, s.writes)
					if !got.holds() {
						t.Fail()
					}
				})
			})
		}
	}
}
