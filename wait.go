package pacer

import (
	"cmp"
	"context"
	"time"

	"example.com/pacer/internal/body"
	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/queue"
)

// waitForCredit returns nil once the next attempt has been charged and may leave.
func (c *call) waitForCredit() error {
	ctx := c.req.Context()
	if c.tries.made > 0 {
		c.sleepUntilRetry(ctx)
	}
	var verdict error
	if ctx.Err() == nil {
		verdict = c.askScope(ctx)
	}
	c.endWait()
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	return verdict
}

func (c *call) sleepUntilRetry(ctx context.Context) {
	h := hold{Until: c.retryAt, Cause: string(CauseBackoff)}
	if c.outcome.pause != 0 {
		h.Cause = string(CausePause)
	}
	c.beginWait(h)
	timer := time.NewTimer(h.Remaining(localNow()))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// askScope returns the scope's verdict, or nil as soon as ctx ends.
func (c *call) askScope(ctx context.Context) error {
	w := &c.waiter
	c.stage = stageAsking
	h, queued := c.scope.request(ctx, w)
	if !queued {
		return w.verdict
	}
	c.beginWait(h)
	select {
	case <-w.decided:
		if c.stay.cause != "" {
			c.stay.cause = cmp.Or(Cause(w.held.Cause), c.stay.cause)
		}
		return w.verdict
	case <-ctx.Done():
		return nil
	}
}

// placeKeptFor is how many attempts a request makes from its first place in the
// queue. The first in a queue is the one that probes, so after that it lets
// others take their turn at the risk, rather than use up all its own attempts.
const placeKeptFor = 3

// planRetry reports whether there will be another attempt, and sets its time.
func (c *call) planRetry() bool {
	if !c.wantsRetry() {
		return false
	}
	o := &c.outcome
	wait, allowed := c.retryWait()
	c.retryAt = o.back.Add(wait)
	earliest := c.retryAt
	if c.next.Kind == queue.Firm {
		earliest = max(earliest, c.next.Until)
	}
	allowed = allowed && earliest.Sub(o.back) <= c.longestWait()
	if !allowed || !o.report.Refused && !c.scope.budget.spend() {
		c.emit(Event{Kind: EventGiveUp})
		c.forbidRetry()
		return false
	}

	body.Peek(c.resp, dialect.MaxBody, nil) // frees the connection, and keeps the response whole
	c.releaseSlot()
	if c.waiter.retry = true; c.tries.made >= placeKeptFor {
		c.waiter.Number = c.t.arrivals.Add(1)
	}
	c.emit(Event{Kind: EventRetry, Wait: earliest.Sub(o.back)})
	return true
}

func (c *call) wantsRetry() bool {
	retry := safeToRetry(c.req, c.resp, c.err, &c.outcome)
	if c.t.retryRule != nil {
		retry = c.t.retryRule(c.req, c.resp, c.err, retry)
	}
	if !retry && succeeded(&c.outcome) {
		c.scope.habits.successes.Add(1)
		c.scope.budget.earn()
	}
	return retry && c.req.Context().Err() == nil
}

// longestWait returns the longest wait that may follow the latest attempt.
func (c *call) longestWait() time.Duration {
	return c.scope.longestWait(&c.waiter, c.outcome.back)
}
