package server

import (
	"context"
	"fmt"
	"time"
)

// An Outcome is what became of a request. Only an admitted one is charged.
type Outcome uint8

// The zero Outcome is none of these, so an empty [Decision] allows nothing.
const (
	Admitted    Outcome = iota + 1 // passed on, perhaps after a delay
	Refused                        // over a limit for now: 429 with Retry-After
	TooCostly                      // costs more than a limit ever allows: 429 without Retry-After
	Shed                           // dropped because the service is overloaded: 503
	Unavailable                    // the store failed and [Config.FailClosed] is set: 503
)

var outcomeNames = [...]string{"undecided", "admitted", "refused", "too_costly", "shed", "unavailable"}

// String returns a name fit for a metric's label, such as "too_costly".
func (o Outcome) String() string {
	if int(o) >= len(outcomeNames) {
		return fmt.Sprintf("Outcome(%d)", o)
	}
	return outcomeNames[o]
}

// A Decision is the limiter's answer to one request.
type Decision struct {
	Outcome Outcome
	// Backstop is set if the store failed and this process decided alone.
	Backstop bool

	// Rule names the tightest rule, which the next three fields describe: the
	// one that refuses for longest, or else the one with the fewest such
	// requests left. It is empty if no rule applies.
	Rule      string
	Limit     int           // the most that can be spent at once: a bucket's burst, a window's count
	Remaining int           // what can still be spent now
	Reset     time.Duration // until Remaining is back at Limit

	RetryAfter time.Duration // when to try again; zero if Admitted or TooCostly
	Delay      time.Duration // how long the rules hold an admitted request
}

// Allowed reports whether the request may go on.
func (d Decision) Allowed() bool { return d.Outcome == Admitted }

// An Observer is told what a [Limiter] does. Any function may be nil. They
// run on the request's goroutine, with its context and with no lock held, so
// they must be quick and safe for concurrent use.
type Observer struct {
	// Decided is called once for each decision, before any delay.
	Decided func(context.Context, Decision)
	// StoreChanged is called with the cause when the store begins to fail, and
	// with nil when it works again.
	StoreChanged func(context.Context, error)
	// WouldRefuse is called with the decision of each rule in a dry run that would
	// not have admitted a request.
	WouldRefuse func(context.Context, Decision)
	// MemoryChanged is called with true when more counters are live in this process
	// than its [MemoryStore] is bound to, and with false once a tenth of that is free.
	MemoryChanged func(ctx context.Context, full bool)
}

// summarize makes one decision of the verdicts of all rules.
func summarize(charges []Charge, verdicts []Verdict) Decision {
	if len(charges) == 0 {
		return Decision{Outcome: Admitted}
	}
	var tightest int
	var delay time.Duration
	for i := range verdicts {
		delay = max(delay, verdicts[i].Delay)
		if i > 0 && tighter(&verdicts[i], &verdicts[tightest], charges[i].Cost, charges[tightest].Cost) {
			tightest = i
		}
	}
	c, v := &charges[tightest], &verdicts[tightest]
	return Decision{
		Outcome: v.Outcome, Rule: c.Rule, Limit: c.Limit.capacity(),
		Remaining: v.Remaining, Reset: v.Reset, RetryAfter: v.RetryAfter, Delay: delay,
	}
}

func tighter(a, b *Verdict, costA, costB int) bool {
	if a.Outcome != b.Outcome {
		return a.Outcome > b.Outcome
	}
	if a.RetryAfter != b.RetryAfter {
		return a.RetryAfter > b.RetryAfter
	}
	if (costA == 0) != (costB == 0) {
		return costB == 0 // a rule that lets the request go free is never in its way
	}
	if leftA, leftB := a.Remaining/max(costA, 1), b.Remaining/max(costB, 1); leftA != leftB {
		return leftA < leftB
	}
	return a.Reset > b.Reset
}
