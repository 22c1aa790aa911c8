package server

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABadRuleIsNamedWithItsCause(t *testing.T) {
	limit := PerMinute(5)
	for _, c := range []struct {
		rule                Rule
		field, entry, cause string
	}{
		{Rule{}, "Limit", "", "a limit is required"},
		{Rule{Limit: Limit{Count: 5}}, "Limit", "", "the period must be"},
		{Rule{Limit: Limit{Count: 5, Period: time.Second, Burst: -1}}, "Limit", "", "the burst must be"},
		{Rule{Limit: Limit{Count: 5, Period: time.Second, Burst: 2}, Algorithm: FixedWindow}, "Limit", "", "fixed-window has no burst"},
		{Rule{Limit: PerHour(2e6), Algorithm: SlidingLog}, "Limit", "", "use sliding-counter"},
		{Rule{Limit: limit, Algorithm: 9}, "Algorithm", "", "unknown algorithm 9"},
		{Rule{Limit: limit, Key: Global | ByAddress}, "Key", "", "only endpoint"},
		{Rule{Limit: limit, Match: []string{"/a", "login"}}, "Match", "login", "begin the path with /"},
		{Rule{Limit: limit, Match: []string{"api/login"}}, "Match", "api/login", "begin the path with /"},
		{Rule{Limit: limit, Except: []string{"//"}}, "Except", "//", `no scheme, "//"`},
		{Rule{Limit: limit, Match: []string{"/api/*"}}, "Match", "/api/*", "for all below a path"},
		{Rule{Limit: limit, Match: []string{"/users/:id"}}, "Match", "/users/:id", "/users/{id}"},
		{Rule{Limit: limit, Except: []string{"/a/rest...}"}}, "Except", "/a/rest...}", "/users/{id}"},
		{Rule{Limit: limit, Except: []string{"/{a"}}, "Except", "/{a", "bad wildcard"},
		{Rule{Limit: limit, Tiers: map[string]Limit{"pro": PerHour(0)}}, "Tiers", "pro", `tier "pro": the count`},
		{Rule{Limit: limit, Key: Global, Tiers: map[string]Limit{"pro": limit}}, "Tiers", "", "tiers need the key caller"},
		{Rule{Limit: limit, Key: Global, KeyFunc: userInQuery}, "Key", "", "a global rule cannot"},
		{Rule{Limit: limit, Key: ByAddress, LimitFunc: func(context.Context, Caller) Limit { return limit }}, "LimitFunc", "", "needs the key caller"},
		{Rule{Limit: Unlimited}, "Limit", "", "would limit nobody"},
		{Rule{Limit: limit, Cost: 6}, "Cost", "", "can never fit"},
		{Rule{Limit: limit, Costs: map[string]int{"/a": -1}}, "Costs", "/a", "negative"},
		{Rule{Limit: limit, Cost: 2, CostFunc: func(*http.Request) int { return 1 }}, "CostFunc", "", "cannot be combined"},
		{Rule{Limit: limit, MaxDelay: -1}, "MaxDelay", "", "the max delay must be"},
		{Rule{Limit: limit, Name: "first"}, "Name", "", `another rule is named "first"`},
	} {
		_, err := New(Config{Rules: []Rule{{Name: "first", Limit: limit}, c.rule}})
		var ruleErr *RuleError
		require.ErrorAs(t, err, &ruleErr, c.cause)
		assert.Equal(t, RuleError{Index: 1, Name: c.rule.Name, Field: c.field, Entry: c.entry, Err: ruleErr.Err}, *ruleErr)
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestABadConfigIsRefused(t *testing.T) {
	rules := []Rule{{Limit: PerMinute(5)}}
	for want, c := range map[string]Config{
		"nothing would be limited":    {},
		`trusted proxy "lb.internal"`: {Rules: rules, TrustedProxies: []string{"lb.internal"}},
		"needs trusted proxies":       {Rules: rules, AddressHeader: "X-Real-IP"},
		"a MemoryStore must":          {Rules: rules, Store: (*MemoryStore)(nil)},
		"come from NewMemoryStore":    {Rules: rules, Store: &MemoryStore{}},
		"must not be negative":        {Shedding: Shedding{MaxInFlight: -1}},
		"in flight is required":       {Rules: rules, Shedding: Shedding{MaxQueue: 1}},
		"need a queue":                {Shedding: Shedding{MaxInFlight: 1, Priorities: map[string]int{"/": 1}}},
		`shedding: pattern "x"`:       {Shedding: Shedding{MaxInFlight: 1, MaxQueue: 1, Priorities: map[string]int{"x": 1}}},
	} {
		_, err := New(c)
		assert.ErrorContains(t, err, want)
	}
	assert.PanicsWithValue(t, "server: Wrap: rule 1: a limit is required", func() { Wrap(okHandler, Limit{}) })
}

func identifyByKey(r *http.Request) Caller {
	return map[string]Caller{
		"pro": {ID: "alice", Tier: "pro"}, "basic": {ID: "bob", Tier: "basic"},
		"poser": {ID: "192.0.2.1"}, "tier-only": {Tier: "pro"},
	}[r.Header.Get("Key")]
}

func TestKnownCallersCountByKeyAndOthersByAddress(t *testing.T) {
	h := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{{Limit: perDay(3), Tiers: map[string]Limit{"pro": perDay(10)}}}}).Wrap(okHandler)

	var invented int
	for i := range 20 {
		invented += countOK(h, 1, "/", "Key", fmt.Sprint("invented", i))
	}
	assert.Equal(t, 3, invented, "invented keys share their address's limit")
	assert.Zero(t, countOK(h, 1, "/", "Key", "tier-only"))
	assert.Equal(t, 3, countOK(h, 20, "/", "Key", "poser"), "an ID is not the address that it looks like")
	assert.Equal(t, 3, countOK(h, 20, "/", "Key", "basic"))
	assert.Equal(t, 10, countOK(h, 20, "/", "Key", "pro"))
	assert.Zero(t, countOK(h, 1, "/", "Key", "pro", "From", "198.51.100.7:1"), "a key is the same from anywhere")
	assert.Equal(t, 3, countOK(h, 20, "/", "From", "198.51.100.7:1"))
}

func TestEachKeyPicksItsCounter(t *testing.T) {
	// Two callers, at each of three addresses, ask for five endpoints.
	for key, counters := range map[Key]int{Global: 1, ByCaller: 2, ByAddress: 3, ByEndpoint: 5, ByCaller | ByEndpoint: 10, ByAddress | ByEndpoint: 15} {
		h := newLimiter(t, Config{Identify: identifyByKey, Rules: []Rule{{Key: key, Limit: perDay(1)}}}).Wrap(okHandler)
		var admitted int
		for i := range 30 {
			admitted += countOK(h, 2, fmt.Sprint("/", i%5), "Key", []string{"pro", "basic"}[i%2], "From", fmt.Sprintf("192.0.2.%d:1", i%3))
		}
		assert.Equal(t, counters, admitted, key)
	}

	h := withRules(t, Rule{Key: ByEndpoint, Match: []string{"/users/{id}", "/posts/"}, Limit: perDay(1)}).Wrap(okHandler)
	assert.Equal(t, []int{1, 0, 1}, []int{countOK(h, 2, "/users/1"), countOK(h, 2, "/users/2"), countOK(h, 2, "/posts/1")})
}

func TestRulesAreChargedAllOrNothing(t *testing.T) {
	for _, algorithm := range []Algorithm{TokenBucket, FixedWindow, SlidingLog, SlidingCounter} {
		synctest.Test(t, func(t *testing.T) {
			h := withRules(t,
				Rule{Name: "total", Algorithm: algorithm, Key: Global, Match: []string{"/scarce"}, Limit: perDay(7)},
				Rule{Name: "each", Algorithm: algorithm, Limit: perDay(5)},
			).Wrap(okHandler)
			assert.Equal(t, 5, countOK(h, 50, "/scarce"))
			assert.Equal(t, 2, countOK(h, 50, "/scarce", "From", "198.51.100.7:1"))
			assert.Equal(t, 3, countOK(h, 50, "/", "From", "198.51.100.7:1"))
		})
	}
}

func TestCosts(t *testing.T) {
	rule := Rule{Limit: perDay(60), Cost: 2, Costs: map[string]int{
		"/reports/": 10, "/reports/{id}": 20, "/reports/cheap": 3, "POST /reports/{id}": 30, "/free/": 0,
	}}
	for target, want := range map[string]int{
		"/": 30, "/reports/a/b": 6, "/reports/a": 3, "/reports/cheap": 20, "/free/a": 100,
		"/free/../reports/a": 3, "/reports/..%2Ffree": 3,
	} {
		assert.Equal(t, want, countOK(withRules(t, rule).Wrap(okHandler), 100, target), target)
	}
	w := serve(withRules(t, rule).Wrap(okHandler), request("POST", "/reports/a"))
	assert.Equal(t, "30", w.Header().Get("X-RateLimit-Remaining"))
}

func TestACostThatCanNeverFitIsToldSo(t *testing.T) {
	h := withRules(t, Rule{Limit: perDay(100), CostFunc: func(r *http.Request) int { return int(r.ContentLength) }}).Wrap(okHandler)
	for _, length := range []int64{101, -1} {
		r := request("POST", "/")
		r.ContentLength = length
		w := serve(h, r)
		assert.Equal(t, 429, w.Code)
		assert.NotContains(t, w.Header(), "Retry-After")
		assert.Equal(t, "false", w.Header().Get("X-Should-Retry"))
		assert.Equal(t, "100", w.Header().Get("X-RateLimit-Remaining"))
		assert.JSONEq(t, `{"error":"cost_exceeds_limit","message":"This request costs more than the limit ever allows."}`, w.Body.String())
	}
}
