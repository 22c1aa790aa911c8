package fleets

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
	"example.com/pacer/internal/redistest"
	"example.com/pacer/redisstore"
)

// A farConn is a connection whose every request takes a round trip longer.
type farConn struct {
	net.Conn
	leg   time.Duration
	asked bool
}

func (c *farConn) Write(p []byte) (int, error) {
	if !c.asked {
		c.asked = true
		time.Sleep(c.leg)
	}
	return c.Conn.Write(p)
}

func (c *farConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.asked {
		c.asked = false
		time.Sleep(c.leg)
	}
	return n, err
}

// A farRedis is a real Redis at a distance, to which each replica has its own client.
type farRedis struct {
	*redistest.Server
	t     *testing.T
	rtt   time.Duration
	downs atomic.Int64 // events that said so
}

func (r *farRedis) options() []pacer.Option {
	client := redis.NewClient(&redis.Options{Addr: r.Addr, Dialer: func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &farConn{Conn: conn, leg: r.rtt / 2}, err
	}})
	r.t.Cleanup(func() { _ = client.Close() })
	return []pacer.Option{redisstore.Fleet(client), pacer.WithObserver(func(_ context.Context, e pacer.Event) {
		if e.Kind == pacer.EventFleetDown && r.downs.Add(1) == 1 {
			r.t.Log(e.Err)
		}
	})}
}

// commands returns how many Redis has run, those within scripts too.
func (r *farRedis) commands() int {
	info, err := r.Client().Info(r.t.Context(), "stats").Result()
	require.NoError(r.t, err)
	n, err := strconv.Atoi(regexp.MustCompile(`total_commands_processed:(\d+)`).FindStringSubmatch(info)[1])
	require.NoError(r.t, err)
	return n
}

func onRedis(t *testing.T, test func(t *testing.T, size fleetSize, scopes int, store *farRedis)) {
	if !*measure {
		t.Skip("give -measure to run it")
	}
	for _, scopes := range []int{1, 2000} {
		for _, replicas := range []int{8, 64} {
			for _, rtt := range []time.Duration{5 * time.Millisecond, 20 * time.Millisecond} {
				size := fleetSize{replicas, rtt}
				t.Run(fmt.Sprint(scopes, "-scopes/", size), func(t *testing.T) {
					store := &farRedis{Server: redistest.Start(t), t: t, rtt: rtt}
					t.Cleanup(func() { assert.Zero(t, store.downs.Load(), "replicas went on alone") })
					test(t, size, scopes, store)
				})
			}
		}
	}
}

// eachWorker runs work in each worker of each replica, and waits for them.
func eachWorker(replicas []http.RoundTripper, work func(rt http.RoundTripper, worker int)) {
	var all sync.WaitGroup
	for i := range workers * len(replicas) {
		all.Go(func() { work(replicas[i/workers], i) })
	}
	all.Wait()
}

// seeAll has every replica call each scope once, starting at different ones.
func seeAll(t *testing.T, replicas []http.RoundTripper, scopes int) {
	const hands = 4 // in each worker, since this is not timed
	eachWorker(replicas, func(rt http.RoundTripper, worker int) {
		var all sync.WaitGroup
		for hand := range hands {
			all.Go(func() {
				for key := worker%workers*hands + hand; key < scopes; key += workers * hands {
					assert.NoError(t, call(t.Context(), rt, (key+worker/workers*scopes/len(replicas))%scopes, 0))
				}
			})
		}
		all.Wait()
	})
}

// callFor returns how many calls to scopes at random the replicas make in a time.
func callFor(t *testing.T, replicas []http.RoundTripper, scopes int, d time.Duration) int {
	var calls atomic.Int64
	end := time.Now().Add(d)
	eachWorker(replicas, func(rt http.RoundTripper, _ int) {
		for ; time.Now().Before(end); calls.Add(1) {
			assert.NoError(t, call(t.Context(), rt, rand.N(scopes), 0))
		}
	})
	return int(calls.Load())
}

// TestRedisWithPlentyOfCredit has replicas with a fleet and without take turns.
func TestRedisWithPlentyOfCredit(t *testing.T) {
	const turns, turn = 3, 2 * time.Second
	onRedis(t, func(t *testing.T, size fleetSize, scopes int, store *farRedis) {
		plenty := quota{"window", "full", 1e8, time.Hour}
		alone := size.transports(newAPI(plenty, 20*time.Millisecond), func() []pacer.Option { return nil })
		together := size.transports(newAPI(plenty, 20*time.Millisecond), store.options)
		seeAll(t, alone, scopes)
		seeAll(t, together, scopes)
		runtime.GC() // or seconds of collecting both sides' scopes fall into one side's turn

		var without, with int
		before := store.commands()
		for range turns {
			without += callFor(t, alone, scopes, turn)
			with += callFor(t, together, scopes, turn)
		}
		ratio, load := float64(with)/float64(without), float64(store.commands()-before)/float64(with)
		t.Logf("%.0f calls a second, %.2fx those with no fleet; %.3f commands for each", float64(with)/(turns*turn).Seconds(), ratio, load)
		assert.GreaterOrEqual(t, ratio, 0.9)
		assert.LessOrEqual(t, load, 0.1)
	})
}

// TestRedisWithATightQuota runs a job of several windows.
func TestRedisWithATightQuota(t *testing.T) {
	onRedis(t, func(t *testing.T, size fleetSize, scopes int, store *farRedis) {
		algorithms := []string{"window", "bucket"}
		if scopes == 1 {
			algorithms = append(algorithms, "log")
		}
		for _, algorithm := range algorithms {
			t.Run(algorithm, func(t *testing.T) {
				t.Parallel()
				options := func() []pacer.Option { // each algorithm has scopes of its own
					return append(store.options(), pacer.WithScope(func(r *http.Request) string { return algorithm + r.Header.Get("X-Api-Key") }))
				}
				var got score
				if scopes == 1 {
					a := newAPI(quota{algorithm, "full", 600, 10 * time.Second}, 40*time.Millisecond)
					got = runJob(t, a, 10, size.transports(a, options))
				} else {
					a := newAPI(quota{algorithm, "full", 3, 40 * time.Second}, 40*time.Millisecond)
					got = runJobs(t, a, scopes, 3, size.transports(a, options))
				}
				t.Log(got)
				assert.True(t, got.holds())
			})
		}
	})
}

// runJobs gives each key a job of so many times its quota, which replicas that are drawn at random share.
// The jobs begin over one period, and each is timed from its first call.
func runJobs(t *testing.T, a *api, keys, windows int, replicas []http.RoundTripper) score {
	var all sync.WaitGroup
	took := make([]time.Duration, keys)
	for key := range keys {
		all.Go(func() {
			time.Sleep(a.period * time.Duration(key) / time.Duration(keys))
			began := time.Now()
			var job sync.WaitGroup
			for range windows * a.limit {
				job.Go(func() { assert.NoError(t, call(t.Context(), replicas[rand.N(len(replicas))], key, 0)) })
			}
			job.Wait()
			took[key] = time.Since(began)
		})
	}
	all.Wait()
	var sum time.Duration
	for _, d := range took {
		sum += d
	}
	a.last = sum / time.Duration(keys)
	return a.score(keys)
}
