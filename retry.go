package pacer

import (
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/neterror"
)

const (
	defaultMaxAttempts = 10
	defaultMaxFailures = 4

	// forbiddenWait follows a 403 that is a rate limit but gives no time.
	// Servers that refuse so, as GitHub does, ban clients that retry sooner.
	forbiddenWait = time.Minute
)

// safeToRetry reports whether another attempt may help, and can do no harm.
func safeToRetry(req *http.Request, err error, o *outcome) bool {
	switch {
	case err != nil:
		return neterror.Passing(err) && (o.unsent || idempotent(req))
	case o.report.Final:
		return false
	case o.status < http.StatusBadRequest:
		return o.report.Refused // a success is not repeated, whatever its headers invite
	case o.report.Invited, o.status == dialect.StatusOverloaded && o.report.WaitStated:
		return true
	case o.report.Refused:
		// A proxy's error page says 503, even with Retry-After, when its
		// upstream has timed out on work that it goes on to do.
		return o.status < http.StatusInternalServerError || idempotent(req)
	}
	switch o.status {
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout:
		return idempotent(req)
	}
	return false
}

// succeeded reports whether the server did its part, even if only to say that the request was wrong.
func succeeded(o *outcome) bool {
	return o.status != 0 && o.status < http.StatusInternalServerError && !o.report.Refused
}

// statedWait returns the least wait that a refusal demands, or 0.
func statedWait(o *outcome) (wait time.Duration) {
	switch r := &o.report; {
	case !r.Refused || r.Final:
		return 0
	case r.RetryAfter > 0:
		return min(r.RetryAfter, longestSpan)
	case o.status >= http.StatusInternalServerError:
		return 0
	case slices.ContainsFunc(r.Quotas, func(q dialect.Quota) bool { return q.Spent() && q.Reset >= 0 }):
		return 0 // the ledger knows when credit returns
	}
	// The ledger cannot keep a quota that has no count, so its reset is taken for the wait.
	for _, q := range o.report.Quotas {
		if q.Remaining < 0 && q.Reset > 0 && (wait == 0 || q.Reset < wait) {
			wait = min(q.Reset, longestSpan)
		}
	}
	if wait == 0 && o.status == http.StatusForbidden && !slices.ContainsFunc(o.report.Quotas, dialect.Quota.Spent) {
		return forbiddenWait
	}
	return wait
}

// idempotent reports whether carrying req out twice is the same as once (RFC 9110, 9.2.2).
func idempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	case "QUERY", "SEARCH", "PROPFIND", "REPORT": // reads that have a body
		return true
	}
	return hasKey(req.Header, "Idempotency-Key") || hasKey(req.Header, "X-Idempotency-Key")
}

// hasKey follows net/http, where a header with no lines marks a request as
// idempotent without being sent. An empty key is more likely a mistake.
func hasKey(header http.Header, name string) bool {
	lines, ok := header[name]
	return ok && (len(lines) == 0 || lines[0] != "")
}

// tries counts one call's attempts.
type tries struct{ made, failed int }

// allow counts an attempt that did not succeed, and reports whether another may follow.
func (t *tries) allow(refused bool, maxAttempts, maxFailures int) bool {
	if !refused {
		t.failed++
	}
	return t.made < maxAttempts && t.failed < maxFailures
}

// A retryBudget keeps a scope's retries of failures from multiplying an
// outage. Successes pay into it, and retries draw on it.
type retryBudget struct{ balance atomic.Int64 }

const (
	successesPerRetry = 4

	// overdraft lets a small pool of workers ride out a blip before anything has succeeded.
	overdraft = 64 * successesPerRetry

	// maxBalance does so for a large pool. Without retries its workers would
	// fail at once, and run through their whole job before the blip had ended.
	maxBalance = 1024 * successesPerRetry
)

func (b *retryBudget) spend() bool {
	if b.balance.Add(-successesPerRetry) < -overdraft {
		b.balance.Add(successesPerRetry)
		return false
	}
	return true
}

func (b *retryBudget) earn() {
	if b.balance.Load() < maxBalance { // a race may pass it by a few
		b.balance.Add(1)
	}
}
