package pacer

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/request"
)

// twins are a ledger that keeps a journal and one that does not, which are told the same.
type twins struct {
	*testing.T
	lazy, eager ledger
	own         limits
	now         instant
	putOff      int // requests that left on the journal's word
}

// A twinCall is a request that is in flight in both.
type twinCall struct {
	demand      demand
	lazy, eager ticket
}

func newTwins(t *testing.T) *twins {
	return &twins{T: t, lazy: ledger{journal: journal{allowed: true}}, now: instant(time.Hour)}
}

// send returns nil if the request is held back. The twins must agree on that.
func (tw *twins) send(path string, tokens float64) *twinCall {
	tw.now = tw.now.Add(time.Millisecond)
	c := &twinCall{demand: demand{target: request.NewTarget(http.MethodGet, path, 0), cost: request.Cost{Input: tokens}}}
	c.demand.group = c.demand.target.Group()
	held := tw.eager.check(&c.demand, &tw.own, nil, tw.now)
	require.Equal(tw, held, tw.lazy.check(&c.demand, &tw.own, nil, tw.now))
	if held.Until > tw.now {
		return nil
	}
	if tw.lazy.journal.open {
		tw.putOff++
	}
	tw.eager.take(&c.demand, &c.eager, &tw.own, tw.now)
	tw.lazy.take(&c.demand, &c.lazy, &tw.own, tw.now)
	return c
}

func (tw *twins) answer(c *twinCall, o outcome) {
	tw.now = tw.now.Add(time.Millisecond)
	o.back = tw.now
	tw.eager.settle(&c.demand, &c.eager, &o, &tw.own)
	tw.lazy.settle(&c.demand, &c.lazy, &o, &tw.own)
	tw.lazy.relax(&tw.own, tw.now)
	*c = twinCall{} // as calls are reused
	clear(o.report.Quotas)
}

func (tw *twins) requireAlike() {
	tw.lazy.catchUp(&tw.own)
	require.Equal(tw, &tw.eager.counters, &tw.lazy.counters)
	require.Equal(tw, &tw.eager.Book, &tw.lazy.Book)
}

func hourly(unit string, limit, remaining int64) dialect.Quota {
	return dialect.Quota{Name: unit, Unit: unit, Limit: limit, Remaining: remaining, Reset: time.Hour}
}

func showing(quotas ...dialect.Quota) outcome {
	return outcome{status: http.StatusOK, report: dialect.Report{Quotas: quotas}}
}

func TestAJournalChangesNothingOnTheWayToADryQuota(t *testing.T) {
	for seed := range uint64(20) {
		tw, r := newTwins(t), rand.New(rand.NewPCG(seed, 0))
		tw.own.reserve = 0.1 * float64(seed%2)
		const mostRequests, mostTokens = 2000, 2_000_000
		requests, tokens, workers := int64(mostRequests), int64(mostTokens), 1+r.IntN(40)
		var flying []*twinCall
		outcomes := map[*twinCall]outcome{}
		for {
			cost := 1 + r.Int64N(500*(1+int64(seed%5)))
			c := tw.send([]string{"/items", "/items/7", "/users"}[r.IntN(3)], float64(cost))
			if c != nil {
				requests, tokens = requests-1, tokens-cost
				flying, outcomes[c] = append(flying, c), showing(hourly("requests", mostRequests, requests), hourly("tokens", mostTokens, tokens))
			}
			if len(flying) == 0 {
				break
			}
			if i := r.IntN(len(flying)); c == nil || len(flying) >= workers {
				tw.answer(flying[i], outcomes[flying[i]])
				flying = slices.Delete(flying, i, i+1)
			}
		}
		tw.requireAlike()
		assert.Greater(t, tw.putOff, 500)
	}
}

func TestAJournalPutsOffNoNews(t *testing.T) {
	const limit = 10_000
	plenty := hourly("requests", limit, 9000)
	for name, news := range map[string]outcome{
		"a second quota":     showing(plenty, hourly("searches", 30, 0)),
		"a lower limit":      showing(hourly("requests", 100, 0)),
		"strangers took all": showing(hourly("requests", limit, 0)),
		"a refusal":          {status: http.StatusTooManyRequests, pause: instant(2 * time.Hour), report: dialect.Report{Refused: true, RetryAfter: time.Hour}},
	} {
		t.Run(name, func(t *testing.T) {
			tw := newTwins(t)
			for i := range int64(journalCalls + 3) {
				tw.answer(tw.send("/items", 0), showing(hourly("requests", limit, limit-1-i)))
			}
			require.True(t, tw.lazy.journal.open)
			tw.answer(tw.send("/items", 0), news)
			assert.Nil(t, tw.send("/items", 0))
			tw.requireAlike()
		})
	}
}

func TestAJournalLeavesFirstContactAlone(t *testing.T) {
	tw := newTwins(t)
	for range journalCalls {
		tw.answer(tw.send("/items", 0), showing())
	}
	require.True(t, tw.lazy.journal.open)
	assert.NotNil(t, tw.send("/search", 0))
	assert.Nil(t, tw.send("/search", 0))
}

func TestAJournalTrustsNoCreditThatStrangersMayHaveSpent(t *testing.T) {
	const limit = 1_000_000
	tw := newTwins(t)
	for i := range int64(2*journalCalls + 3) {
		tw.answer(tw.send("/items", 0), showing(hourly("requests", limit, limit-1-3*i)))
	}
	require.True(t, tw.lazy.allAccounts()[0].shared())
	require.True(t, tw.lazy.journal.open)
	tw.now = tw.now.Add(time.Minute)
	assert.NotNil(t, tw.send("/items", 0))
	assert.Nil(t, tw.send("/items", 0))
}
