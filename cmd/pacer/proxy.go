package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/pacer"
	"example.com/pacer/otelpacer"
	"example.com/pacer/server"
)

type proxyCommand struct {
	listenFlags
	Upstream        upstreamURL   `required:"" placeholder:"URL" help:"The API to call, such as https://api.github.com."`
	Limit           server.Limit  `placeholder:"100/1m" help:"A limit to keep to, for an API that publishes none."`
	MaxWait         time.Duration `default:"75m" help:"The longest wait to begin. A request that needs more gets a 429 at once."`
	MaxBody         byteSize      `default:"16MiB" help:"The largest request body to keep for retries. A larger one is sent once."`
	MaxMemory       byteSize      `default:"512MiB" help:"What the requests in progress may hold together. One more gets a 503."`
	UpstreamTimeout time.Duration `default:"10m" help:"How long the upstream may take to begin each answer; 0 for no limit."`
	redisFlags
	metricsFlags
}

func (c *proxyCommand) Validate() error {
	switch {
	case c.Limit.Burst != 0:
		return errors.New("--limit takes no burst: its count may leave at once, so write 1/100ms for an even 10 a second")
	case c.MaxWait <= 0:
		return errors.New("--max-wait must be positive")
	case c.MaxMemory < c.MaxBody+largestHead:
		return fmt.Errorf("--max-memory must exceed --max-body (%v) by %v or more", c.MaxBody, byteSize(largestHead))
	case c.UpstreamTimeout < 0:
		return errors.New("--upstream-timeout cannot be negative")
	}
	return nil
}

func (c *proxyCommand) Run(ctx context.Context, console console) error {
	if err := c.Upstream.checkApartFrom(c.Listen); err != nil {
		return err
	}
	meters, stopMetrics, err := c.serveMetrics(ctx, console)
	if err != nil {
		return err
	}
	defer stopMetrics()
	memory, err := newBudget(int64(c.MaxMemory), meters)
	if err != nil {
		return err
	}

	opts, closeFleet := c.openFleet()
	defer closeFleet()
	opts = append(opts, pacer.WithMaxWait(c.MaxWait), pacer.WithLogger(console.log))
	if c.Limit.Count > 0 {
		opts = append(opts, pacer.WithLimit(c.Limit.Count, c.Limit.Period))
	}
	transport := otelpacer.New(meters).NewTransport(upstreamTransport(c.UpstreamTimeout), opts...)
	return console.listenAndServe(ctx, c.Listen, &proxy{
		upstream: c.Upstream.forwarder(transport, console.log),
		maxBody:  int64(c.MaxBody),
		memory:   memory,
	})
}

// A proxy readies requests for a pacing transport, and answers those that it cannot send.
type proxy struct {
	upstream *forwarder
	maxBody  int64
	memory   *budget
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	share := share{budget: p.memory}
	defer share.release()
	kept, err := share.keep(r, p.maxBody)
	if errors.Is(err, errNoMemory) {
		refuse(w, http.StatusServiceUnavailable, "overloaded", time.Second, err)
		return
	}
	if err != nil {
		p.upstream.ErrorHandler(w, r, errBrokenBody)
		return
	}

	var sent atomic.Bool
	f := *p.upstream
	f.ErrorHandler = func(w http.ResponseWriter, out *http.Request, err error) {
		switch wait, tooLong := errors.AsType[*pacer.WaitError](err); {
		case tooLong:
			refuse(w, http.StatusTooManyRequests, "rate_limit_exceeded", wait.RetryAfter, err)
		case r.Context().Err() != nil && !sent.Load():
			refuse(w, http.StatusServiceUnavailable, "unavailable", time.Second, errCut)
		default:
			p.upstream.ErrorHandler(w, out, err)
		}
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	f.ServeHTTP(w, kept.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
}

var errCut = errors.New("pacer: request not sent: the proxy is shutting down, or the client hung up")

// refuse answers a request that the upstream never saw, and that is therefore safe to repeat.
func refuse(w http.ResponseWriter, status int, code string, retryAfter time.Duration, why error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(retryAfter.Seconds())))))
	if status == http.StatusServiceUnavailable {
		w.Header().Set("X-Should-Retry", "true") // a 503 alone does not tell a client that no work was done
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": code, "message": why.Error()}) // a client that has left needs no answer
}
