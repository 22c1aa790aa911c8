package server

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func peek(t *testing.T, c Counter) Decision {
	t.Helper()
	d, err := c.Peek(t.Context(), 0)
	require.NoError(t, err)
	return d
}

func userInQuery(r *http.Request) string { return r.URL.Query().Get("user") }

func TestPeekForetellsAllowAndChangesNothing(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			rules := []Rule{{Name: "each", Algorithm: algorithm, Limit: PerMinute(7)}, {Name: "all", Key: Global, Limit: PerMinute(12)}}
			var decided int
			peeked := newLimiter(t, Config{Rules: rules, Observer: Observer{Decided: func(context.Context, Decision) { decided++ }}})
			random, outcomes := rand.New(rand.NewPCG(1, 2)), map[Outcome]int{}
			for range 500 {
				time.Sleep(time.Duration(random.IntN(10)) * time.Second)
				caller, cost := Caller{ID: strconv.Itoa(random.IntN(2))}, random.IntN(9)
				first, err := peeked.Peek(t.Context(), caller, cost)
				require.NoError(t, err)
				again, _ := peeked.Peek(t.Context(), caller, cost)
				require.Equal(t, first, again)
				d, _ := peeked.AllowN(t.Context(), caller, max(cost, 1))
				require.Equal(t, d.Outcome, first.Outcome)
				require.Equal(t, d.RetryAfter, first.RetryAfter)
				outcomes[d.Outcome]++
			}
			assert.Len(t, outcomes, 3)
			assert.Equal(t, 500, decided)
		})
	}
}

func TestAHandlerChargesTheCounterThatItsRequestSpent(t *testing.T) {
	for name, rule := range map[string]Rule{
		"caller":   {},
		"address":  {Key: ByAddress},
		"endpoint": {Key: ByCaller | ByEndpoint, Match: []string{"/v1/{model}"}},
		"global":   {Key: Global},
		"value":    {KeyFunc: userInQuery, Key: ByAddress},
	} {
		for _, key := range []string{"pro", ""} {
			rule.Name, rule.Limit = "tokens", perDay(100)
			l := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{{Name: "requests", Limit: perDay(5)}, rule}})
			h := l.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				ctx, hangUp := context.WithCancel(r.Context())
				hangUp()
				assert.NoError(t, l.RequestCounter("tokens", r).Charge(ctx, 60))
			}))
			assert.Equal(t, 2, countOK(h, 9, "/v1/large?user=u", "Key", key), name)
			assert.Equal(t, 3, peek(t, l.RequestCounter("requests", request("GET", "/", "Key", key))).Remaining, name)
		}
	}
}

func TestSupportClearsACounter(t *testing.T) {
	l := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{
		{Name: "user", Match: []string{"/login"}, KeyFunc: userInQuery, Limit: perDay(1)},
		{Name: "api", Match: []string{"/api"}, Limit: perDay(1), Tiers: map[string]Limit{"pro": PerHour(1), "staff": Unlimited}},
	}})
	for _, c := range []struct {
		counter Counter
		target  string
		headers []string
	}{
		{l.Counter("user", Caller{ID: "alice"}), "/login?user=alice", nil},
		{l.Counter("api", Caller{ID: "alice"}), "/api", []string{"Key", "pro"}}, // without knowing her tier
		{l.AddressCounter("api", netip.MustParseAddr("2001:db8::1")), "/api", []string{"From", "[2001:db8::2]:9"}},
		{l.AddressCounter("user", netip.MustParseAddr("192.0.2.1")), "/login", nil},
	} {
		assert.Equal(t, 1, countOK(l.Wrap(okHandler), 3, c.target, c.headers...), c.target)
		require.NoError(t, c.counter.Reset(t.Context()))
		assert.Equal(t, 1, countOK(l.Wrap(okHandler), 3, c.target, c.headers...), c.target)
	}
}

func TestACounterSaysWhatIsWrongWithIt(t *testing.T) {
	l := withRules(t, Rule{Limit: perDay(1)}, Rule{Name: "paths", Match: []string{"/a"}, Key: ByCaller | ByEndpoint, Limit: perDay(1)})
	for want, c := range map[string]Counter{
		"must come from a Limiter":    {},
		`no rule is named "typo"`:     l.Counter("typo", Caller{ID: "k"}),
		"the key is empty":            l.Counter("", Caller{}),
		"the address is not valid":    l.AddressCounter("", netip.Addr{}),
		"use RequestCounter":          l.Counter("paths", Caller{ID: "k"}),
		"more of the request":         l.AddressCounter("paths", netip.IPv6Loopback()),
		"does not cover this request": l.RequestCounter("paths", request("GET", "/b")),
	} {
		_, err := c.Peek(t.Context(), 1)
		for _, err := range []error{err, c.Charge(t.Context(), 1), c.Refund(t.Context(), 1), c.Reset(t.Context())} {
			assert.ErrorContains(t, err, want)
		}
	}
	c := l.Counter("default", Caller{ID: "k"})
	assert.ErrorContains(t, c.Charge(t.Context(), -1), "must not be negative")
	require.NoError(t, c.Charge(t.Context(), math.MaxInt))
	assert.InDelta(t, 10*366, peek(t, c).RetryAfter.Hours()/24, 2, "the longest debt")
}

func TestAStoreThatCannotAdjustStillDecides(t *testing.T) {
	l := newLimiter(t, Config{Store: struct{ Store }{NewMemoryStore(0)}, Rules: []Rule{{KeyFunc: userInQuery, Limit: perDay(2)}}})
	assert.Equal(t, 2, countOK(l.Wrap(okHandler), 3, "/?user=a"))
	assert.Equal(t, 2, countOK(l.Wrap(okHandler), 3, "/?user=b"))
	counter := l.Counter("", Caller{ID: "a"})
	assert.Equal(t, Refused, peek(t, counter).Outcome)
	assert.ErrorIs(t, counter.Charge(t.Context(), 1), errors.ErrUnsupported)
}

func TestConcurrentChargesAreAllCounted(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			counter := withRules(t, Rule{Algorithm: algorithm, Limit: PerMinute(100)}).Counter("", Caller{ID: "k"})
			var wg sync.WaitGroup
			for range 200 {
				wg.Go(func() { assert.NoError(t, counter.Charge(t.Context(), 7)) })
			}
			wg.Wait()
			require.NoError(t, counter.Refund(t.Context(), 200*7-1))
			assert.Equal(t, 99, peek(t, counter).Remaining, algorithm)
		})
	}
}

func TestTheBackstopKnowsOfDebtsAndOfTheirEnd(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		synctest.Test(t, func(t *testing.T) {
			store := &flakyStore{MemoryStore: NewMemoryStore(0)}
			c := Config{Rules: []Rule{{Algorithm: algorithm, Limit: PerMinute(10)}}, Store: store}
			this, other := newLimiter(t, c).Counter("", Caller{ID: "k"}), newLimiter(t, c).Counter("", Caller{ID: "k"})
			inAnOutage := func() Decision {
				store.down = true
				defer func() { store.down = false }()
				return peek(t, this)
			}

			require.NoError(t, other.Charge(t.Context(), 100))
			want := peek(t, this).RetryAfter
			peek(t, this)
			assert.Equal(t, want, inAnOutage().RetryAfter, algorithm)

			require.NoError(t, other.Reset(t.Context()))
			peek(t, this)
			assert.Less(t, inAnOutage().RetryAfter, 2*time.Minute, algorithm)
			require.NoError(t, this.Reset(t.Context()))
			assert.Equal(t, 10, inAnOutage().Remaining, algorithm)
		})
	}
}

func TestAdjustingWhileTheStoreIsDown(t *testing.T) {
	c := Config{Rules: []Rule{{Limit: perDay(10)}}, Store: &flakyStore{down: true}}
	counter := newLimiter(t, c).Counter("", Caller{ID: "k"})
	require.NoError(t, counter.Charge(t.Context(), 12))
	require.NoError(t, counter.Refund(t.Context(), 5))
	assert.Equal(t, 3, peek(t, counter).Remaining)
	assert.ErrorIs(t, counter.Reset(t.Context()), errDown)

	c.FailClosed = true
	assert.ErrorIs(t, newLimiter(t, c).Counter("", Caller{ID: "k"}).Charge(t.Context(), 1), errDown)
}
