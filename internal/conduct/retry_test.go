package conduct

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

// A rate-limited POST did no work, so it is sent again with its whole body.
func TestRateLimitedPostIsRetriedWithItsBody(t *testing.T) {
	const payload = `{"name":"widget"}`
	for name, refusal := range map[string]func() step{
		"429":                  func() step { return reply(429, "slow down") },
		"403 with Retry-After": func() step { return reply(403, "wait", "Retry-After", "3") },
		"403 with none remaining": func() step {
			return reply(403, "wait", quota(5000, 0, time.Now().Add(40*time.Minute))...)
		},
	} {
		run(t, name, func(t *testing.T) {
			w := script(refusal(), success)
			do(t, pacer.NewTransport(w), request(t.Context(), "POST", api, payload)).wantOK(t)
			for i, a := range w.wantAttempts(t, 2) {
				assert.Equal(t, payload, a.body, "attempt %d", i+1)
				assert.EqualValues(t, len(payload), a.length, "attempt %d", i+1)
				assert.Empty(t, a.header.Get("Idempotency-Key"), "attempt %d carried a made-up key", i+1)
			}
		})
	}
}

// A POST that the server may have carried out is never sent twice.
func TestPostIsNotRepeatedAfterAnUnknownOutcome(t *testing.T) {
	for _, status := range []int{408, 502, 503, 504, 529} {
		run(t, fmt.Sprint(status), func(t *testing.T) {
			w := script(reply(status, "trouble"), success)
			got := do(t, pacer.NewTransport(w), request(t.Context(), "POST", api, "charge the card"))
			w.wantAttempts(t, 1)
			got.want(t, status, "trouble")
		})
	}
	run(t, "503 with Retry-After", func(t *testing.T) { // a proxy's error page says this after a timeout too
		w := script(reply(503, "trouble", "Retry-After", "20"), success)
		rt := pacer.NewTransport(w)
		got := do(t, rt, request(t.Context(), "POST", api, "charge the card"))
		w.wantAttempts(t, 1)
		got.want(t, 503, "trouble")
		next := do(t, rt, request(t.Context(), "POST", api, "another"))
		wantBetween(t, "the next call", next.took, 20*time.Second, withJitter(20*time.Second))
	})
	run(t, "connection reset", func(t *testing.T) {
		w := script(fail(errReset), success)
		got := do(t, pacer.NewTransport(w), request(t.Context(), "POST", api, "charge the card"))
		w.wantAttempts(t, 1)
		assert.ErrorIs(t, got.err, errReset)
	})
}

// A passing fault is ridden out whenever repeating the request can do no harm.
func TestHarmlessRepeatsAreMade(t *testing.T) {
	for _, c := range []struct {
		name, method, payload, key string
		fault                      step
	}{
		{"GET after 503", "GET", "", "", reply(503, "")},
		{"GET after 529", "GET", "", "", reply(529, "")},
		{"GET after 408", "GET", "", "", reply(408, "")},
		{"GET after a reset", "GET", "", "", fail(errReset)},
		{"PUT after 502", "PUT", "data", "", reply(502, "")},
		{"DELETE after 504", "DELETE", "", "", reply(504, "")},
		{"keyed POST after 502", "POST", "data", "order-17", reply(502, "")},
		{"keyed POST after a reset", "POST", "data", "order-17", fail(errReset)},
		{"POST after a failed dial", "POST", "data", "", fail(errDial)},
		{"keyed POST after 503 with Retry-After", "POST", "data", "order-17", reply(503, "", "Retry-After", "2")},
		{"POST after a 503 that asks for it", "POST", "data", "", reply(503, "", "X-Should-Retry", "true")},
	} {
		run(t, c.name, func(t *testing.T) {
			w := script(c.fault, success)
			req := request(t.Context(), c.method, api, c.payload)
			if c.key != "" {
				req.Header.Set("Idempotency-Key", c.key)
			}
			do(t, pacer.NewTransport(w), req).wantOK(t)
			retry := w.wantAttempts(t, 2)[1]
			assert.Equal(t, c.payload, retry.body)
			assert.Equal(t, c.key, retry.header.Get("Idempotency-Key"))
		})
	}
}

// An error that waiting cannot cure reaches the caller at once, with its explanation.
func TestPermanentErrorsAreReturnedAtOnce(t *testing.T) {
	for _, c := range []struct {
		name   string
		status int
		body   string
	}{
		{"bad request", 400, "name is missing"},
		{"bad token", 401, "who are you?"},
		{"no permission", 403, forbidden},
		{"not found", 404, "no such item"},
		{"out of credit", 429, outOfCredit},
		{"server bug", 500, "null pointer"},
	} {
		run(t, c.name, func(t *testing.T) {
			header := quota(5000, 4000, time.Now().Add(time.Hour), "Content-Type", "application/json")
			w := script(reply(c.status, c.body, header...), success)
			got := do(t, pacer.NewTransport(w), get(t.Context()))
			w.wantAttempts(t, 1)
			got.want(t, c.status, c.body)
			wantAtOnce(t, "returning the error", got.took)
		})
	}
}

// An untrusted certificate is reported after one handshake, with its type kept.
func TestCertificateErrorIsNotRetried(t *testing.T) {
	srv := httptest.NewUnstartedServer(http.NotFoundHandler())
	srv.Config.ErrorLog = log.New(io.Discard, "", 0)
	srv.StartTLS()
	defer srv.Close()

	var attempts atomic.Int32
	distrustful := &http.Transport{}
	rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
		attempts.Add(1)
		return distrustful.RoundTrip(req)
	}))
	got := start(rt, request(t.Context(), "GET", srv.URL, "")).wait(t, realLimit)
	assert.EqualValues(t, 1, attempts.Load(), "attempts")
	assert.ErrorAs(t, got.err, new(*tls.CertificateVerificationError))
}

// When the attempts run out, the caller gets the server's last word, whole, and no error.
func TestGivingUpReturnsTheLastResponse(t *testing.T) {
	for status, limit := range map[int]int{429: 10, 502: 4} {
		run(t, fmt.Sprint(status), func(t *testing.T) {
			last := strings.Repeat("the last word ", 20_000)
			var steps []step
			for range limit - 1 {
				steps = append(steps, reply(status, "an earlier answer"))
			}
			w := script(append(steps, reply(status, last))...)
			got := do(t, pacer.NewTransport(w), get(t.Context()))
			ended := time.Now()
			seen := w.wantAttempts(t, limit)
			got.want(t, status, last)
			wantAtOnce(t, "giving up after the last attempt", ended.Sub(seen[limit-1].at))
		})
	}
}

// GitHub's secondary limit costs about a minute, not the rest of the hourly window.
func TestSecondaryLimitWaitsAMinuteNotAnHour(t *testing.T) {
	bubble(t, func(t *testing.T) {
		header := quota(5000, 4400, time.Now().Add(50*time.Minute), "Content-Type", "application/json")
		w := script(reply(403, secondaryLimit, header...), success)
		got := do(t, pacer.NewTransport(w), request(t.Context(), "POST", api, "a comment"))
		got.wantOK(t)
		w.wantAttempts(t, 2)
		wantBetween(t, "the wait", got.took, time.Minute, 90*time.Second+instant)
	})
}
