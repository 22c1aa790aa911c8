package interop

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

func TestNodeLimiters(t *testing.T) {
	skipUnlessAsked(t)
	const limit, window, windows = 40, 3 * time.Second, 5
	// The first request opens the first window, and the last is not waited out.
	j := job{requests: windows * limit, ideal: (windows - 1) * window}

	for _, style := range []string{"legacy", "draft-6", "draft-7", "draft-8", "fastify"} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			j.run(t, startNode(t, style, limit, window), withPacer).assertWithin(t, 1, 1.25)
		})
	}
}

// koa-ratelimit gives its reset as a Unix time with a fraction. A second more in each window would take 1.33x.
func TestKoa(t *testing.T) {
	skipUnlessAsked(t)
	t.Parallel()
	const limit, window, windows = 40, 3 * time.Second, 5
	j := job{requests: windows * limit, ideal: (windows - 1) * window}
	j.run(t, startNode(t, "koa", limit, window), withPacer).assertWithin(t, 1, 1.1)
}

// HAProxy publishes nothing, and counts the requests that it refuses.
func TestHAProxy(t *testing.T) {
	skipUnlessAsked(t)
	t.Parallel()
	const limit, windows = 20, 13
	for _, window := range []time.Duration{time.Second, 2 * time.Second} {
		t.Run(window.String(), func(t *testing.T) {
			t.Parallel()
			j := job{requests: windows * limit, ideal: (windows - 1) * window}
			j.run(t, startHAProxy(t, limit, window), withPacer).assertWithin(t, 20, 1.5)
		})
	}
}

// nginx publishes nothing, and refuses with a bare 503.
func TestNginx(t *testing.T) {
	skipUnlessAsked(t)
	const perSecond, burst, requests = 10, 20, 260
	const interval = time.Second / perSecond
	queued := job{requests, (requests - 1) * interval}
	atOnce := job{requests, (requests - 1 - burst) * interval}

	t.Run("burst queued", func(t *testing.T) {
		t.Parallel()
		queued.run(t, startLimitReq(t, perSecond, burst, ""), withPacer).assertWithin(t, 20, 1.5)
	})
	t.Run("nodelay", func(t *testing.T) {
		t.Parallel()
		atOnce.run(t, startLimitReq(t, perSecond, burst, "nodelay"), withPacer).assertWithin(t, 20, 1.5)
	})
	t.Run("nodelay under retryablehttp", func(t *testing.T) {
		t.Parallel()
		peer := atOnce.run(t, startLimitReq(t, perSecond, burst, "nodelay"), withRetryablehttp)
		assert.Greater(t, peer.refused, 20.0, "backoff alone meets the bar, so it proves nothing")
	})
}

func (s score) assertWithin(t *testing.T, refused, slowdown float64) {
	t.Helper()
	assert.Zero(t, s.lost, "requests lost")
	assert.LessOrEqual(t, s.refused, refused, "refusals per 100 requests")
	assert.LessOrEqual(t, s.slowdown, slowdown, "time over the ideal")
	assert.Greater(t, s.slowdown, 0.99, "faster than the limit allows: is the server limiting?")
}

func withPacer(base http.RoundTripper) http.RoundTripper {
	return pacer.NewTransport(base)
}

func withRetryablehttp(base http.RoundTripper) http.RoundTripper {
	client := retryablehttp.NewClient()
	client.HTTPClient.Transport, client.Logger = base, nil
	return &retryablehttp.RoundTripper{Client: client}
}

func skipUnlessAsked(t *testing.T) {
	if os.Getenv("PACER_TEST_INTEROP") != "1" {
		t.Skip("needs Node, nginx and HAProxy: set PACER_TEST_INTEROP=1")
	}
}
