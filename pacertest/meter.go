package pacertest

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"example.com/pacer/server"
)

// maxDebt is how far a bucket may be overdrawn, as the time that it takes to recover.
const maxDebt = 365 * 24 * time.Hour

// A meter counts for an API that words its own answers, and so needs the verdict of every rule.
type meter struct {
	store *server.MemoryStore
}

func newMeter() meter { return meter{server.NewMemoryStore(0)} }

// check tells whether a meter can charge rules.
func check(rules ...server.Rule) error {
	_, err := server.New(server.Config{Rules: rules})
	return err
}

// take charges each rule's Cost to the named counter of r's credential, or nothing if any rule refuses.
func (m meter) take(r *http.Request, counter string, rules ...server.Rule) []server.Verdict {
	charges, verdicts := make([]server.Charge, len(rules)), make([]server.Verdict, len(rules))
	for i, rule := range rules {
		charges[i] = charge(r, counter, rule)
	}
	_ = m.store.Take(r.Context(), charges, verdicts) // memory never fails
	return verdicts
}

// overdraw charges a cost after a delay, whether or not the bucket then holds it.
func (m meter) overdraw(r *http.Request, counter string, rule server.Rule, cost int, delay time.Duration) {
	c := charge(r, counter, rule)
	c.Cost, c.MaxDelay = min(cost, capacity(rule.Limit)), maxDebt
	pay := func() { _ = m.store.Take(context.Background(), []server.Charge{c}, make([]server.Verdict, 1)) }
	if delay == 0 {
		pay()
	} else {
		time.AfterFunc(delay, pay)
	}
}

func charge(r *http.Request, counter string, rule server.Rule) server.Charge {
	return server.Charge{
		Rule: rule.Name, Algorithm: rule.Algorithm, Limit: rule.Limit, Cost: max(rule.Cost, 1),
		Caller: "credential " + anyCredential(r).ID, Endpoint: counter,
	}
}

// capacity is the most that can be spent at once.
func capacity(l server.Limit) int { return cmp.Or(l.Burst, l.Count) }
