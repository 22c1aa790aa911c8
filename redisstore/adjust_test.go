package redisstore

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/redistest"
	"example.com/pacer/server"
)

const (
	billerEnv                  = "PACER_TEST_BILLER" // the addresses of a Redis, or of a Cluster's nodes
	billers, bills, billedCost = 5, 200, 7           // processes, the charges of each to each rule, and their cost
	billedLimit                = 1000
)

// billing has a rule for each algorithm. Its tokens take hours to come back, and
// its windows are unlikely to end during a test. It fails closed, so that no
// charge can go to a backstop unseen.
func billing(t *testing.T, addrs string) *server.Limiter {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: strings.Fields(addrs)})
	t.Cleanup(func() { _ = client.Close() })
	c := server.Config{Store: New(client, WithTimeout(10*time.Second)), FailClosed: true}
	for _, algorithm := range allAlgorithms {
		c.Rules = append(c.Rules, server.Rule{Name: algorithm.String(), Algorithm: algorithm, Limit: server.Limit{Count: billedLimit, Period: 365 * 24 * time.Hour}})
	}
	l, err := server.New(c)
	require.NoError(t, err)
	return l
}

// TestBillerProcess is one process that charges. It starts when its input ends.
func TestBillerProcess(t *testing.T) {
	if os.Getenv(billerEnv) == "" {
		t.Skip("another test starts this one")
	}
	l := billing(t, os.Getenv(billerEnv))
	_, _ = io.Copy(io.Discard, os.Stdin)
	hungUp, cancel := context.WithCancel(t.Context())
	cancel()
	var wg sync.WaitGroup
	for range bills {
		wg.Go(func() {
			for _, algorithm := range allAlgorithms {
				assert.NoError(t, l.Counter(algorithm.String(), server.Caller{ID: "k"}).Charge(hungUp, billedCost))
			}
		})
	}
	wg.Wait()
}

func TestFiveProcessesLoseNoCharge(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return redistest.Start(t).Addr },
		"cluster": func(t *testing.T) string {
			return strings.Join(redistest.StartCluster(t).Client().Options().Addrs, " ")
		},
	} {
		t.Run(name, func(t *testing.T) {
			addrs := start(t)
			input, begin, err := os.Pipe()
			require.NoError(t, err)
			defer input.Close() //nolint:errcheck // it is only read
			var wg sync.WaitGroup
			for range billers {
				cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestBillerProcess$", "-test.timeout=3m")
				var output strings.Builder
				cmd.Env, cmd.Stdin, cmd.Stdout = append(os.Environ(), billerEnv+"="+addrs), input, &output
				require.NoError(t, cmd.Start())
				wg.Go(func() { assert.NoError(t, cmd.Wait(), &output) })
			}
			require.NoError(t, begin.Close())
			wg.Wait()

			// Refunding all but one unit leaves one only if every charge was counted.
			l := billing(t, addrs)
			for _, algorithm := range allAlgorithms {
				counter := l.Counter(algorithm.String(), server.Caller{ID: "k"})
				require.NoError(t, counter.Refund(t.Context(), billers*bills*billedCost-1))
				d, err := counter.Peek(t.Context(), billedLimit)
				require.NoError(t, err)
				assert.Equal(t, server.Refused, d.Outcome, algorithm)
				require.NoError(t, counter.Refund(t.Context(), 1))
				d, err = counter.Peek(t.Context(), billedLimit)
				require.NoError(t, err)
				assert.Equal(t, server.Admitted, d.Outcome, algorithm)
			}
		})
	}
}

// tryAllOfIt plays one story through a limiter, and returns what was seen.
func tryAllOfIt(t *testing.T, store server.Store, algorithm server.Algorithm) (seen []string) {
	year := func(count int) server.Limit { return server.Limit{Count: count, Period: 365 * 24 * time.Hour} }
	plans := map[string]server.Limit{"big": year(40), "staff": server.Unlimited}
	tenant := func(r *http.Request) string { return r.Header.Get("Tenant") }
	l, err := server.New(server.Config{
		Store: store, FailClosed: true,
		Observer: server.Observer{WouldRefuse: func(_ context.Context, d server.Decision) { seen = append(seen, "would refuse") }},
		Rules: []server.Rule{
			{
				Name: "tokens", Algorithm: algorithm, KeyFunc: tenant, Limit: year(10),
				LimitFunc: func(_ context.Context, c server.Caller) server.Limit { return plans[c.ID] },
			},
			{Name: "tried", Algorithm: algorithm, KeyFunc: tenant, Limit: year(2), DryRun: true},
			{Name: "address " + algorithm.String(), Key: server.ByAddress, Limit: year(1000)},
		},
	})
	require.NoError(t, err)
	for _, name := range []string{"", "small", "big", "staff"} {
		r := httptest.NewRequest("GET", "/", nil)
		r.Header.Set("Tenant", name)
		counter := l.RequestCounter("tokens", r)
		send := func() {
			w := httptest.NewRecorder()
			l.Wrap(http.NotFoundHandler()).ServeHTTP(w, r)
			d, err := counter.Peek(t.Context(), 1)
			require.NoError(t, err)
			seen = append(seen, fmt.Sprint(name, w.Code, w.Header()["X-Ratelimit-Remaining"], d.Outcome, d.Remaining))
		}
		send()
		require.NoError(t, counter.Charge(t.Context(), 25))
		send()
		require.NoError(t, counter.Refund(t.Context(), 26))
		send()
		require.NoError(t, counter.Reset(t.Context()))
		send()
	}
	return seen
}

func TestALimiterAnswersAsItDoesInMemory(t *testing.T) {
	onEveryRedis(t, func(t *testing.T, connect func() redis.UniversalClient) {
		store := New(connect())
		for _, algorithm := range allAlgorithms {
			want := tryAllOfIt(t, server.NewMemoryStore(0), algorithm)
			require.Contains(t, want, "would refuse")
			assert.Equal(t, want, tryAllOfIt(t, store, algorithm), algorithm)
		}
	})
}

func TestADebtIsAFourthNumberAndKeepsItsKeyAlive(t *testing.T) {
	mini := miniredis.RunT(t)
	store := New(dial(t, mini.Addr()))
	mini.SetTime(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, algorithm := range []server.Algorithm{server.TokenBucket, server.SlidingLog} {
		_, err := store.Adjust(t.Context(), server.AdjustCharge, server.Charge{Rule: "r", Algorithm: algorithm, Limit: server.PerMinute(4), Cost: 12})
		require.NoError(t, err)
	}
	const bucket, log = "pacer:v1:{all}:r:token-bucket:60000000", "pacer:v1:{all}:r:sliding-log:60000000"
	mini.CheckGet(t, bucket, "1893456000000000 4 0 8")
	mini.CheckList(t, log, "1893456000000000 0 4 8")
	assert.Equal(t, []time.Duration{181 * time.Second, 181 * time.Second}, []time.Duration{mini.TTL(bucket), mini.TTL(log)})
}

func TestUndoingAPaymentKeepsAChargeThatCameSince(t *testing.T) {
	store := New(dial(t, redistest.Addr(t)))
	setClock(t, store).Store(time.Now().UnixMicro())
	for _, algorithm := range allAlgorithms {
		c := server.Charge{Rule: "r", Algorithm: algorithm, Limit: server.PerMinute(3), Caller: "undone", Cost: 2}
		payment := store.turns([]server.Charge{c}, make([]server.Verdict, 1))[0]
		require.NoError(t, store.run(t.Context(), store.decide, "take", payment))
		c.Cost = 10
		_, err := store.Adjust(t.Context(), server.AdjustCharge, c)
		require.NoError(t, err)
		require.NoError(t, store.run(t.Context(), store.undo, "undo", payment))

		c.Caller = "control"
		want, err := store.Adjust(t.Context(), server.AdjustCharge, c)
		require.NoError(t, err)
		assert.Equal(t, want, *payment[0].verdict, algorithm)
	}
}
