package arena

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// A wire carries requests to a server. Each leg takes its own random time, so
// requests and answers overtake one another. A request that has left reaches
// the server even if its caller gives up.
type wire struct {
	network
	handler http.Handler

	// oracle, if not 0, is how often a refused request is offered again at the
	// server's door, where that costs nothing and is not counted.
	oracle time.Duration

	mu                sync.Mutex
	admitted, refused int
	turns             map[string]chan struct{} // one request at a time waits at each counter's door
	second            int64
	date              []string // of that second
}

// A network is what lies between a client and the server's limiter.
type network struct {
	rtt  time.Duration // mean round trip; 0 means 80ms
	skew time.Duration // how far the server's Date is ahead of the client's clock
	late bool          // most of the round trip passes before a request is counted, not after
}

// An answer is the ResponseWriter that the wire gives its server.
type answer struct {
	*call
	header http.Header
	status int
	body   []byte
	err    error // in place of a response

	oracle  bool          // it is for the oracle, which reads no headers and earns no penalty
	polling bool          // the oracle is at the door already
	noise   bool          // it failed by chance, which the oracle too must sit out
	work    time.Duration // what the server spends on it
	retry   time.Duration // nothing like it can be admitted sooner
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }

func (a *answer) Write(p []byte) (int, error) {
	a.body = append(a.body, p...)
	return len(p), nil
}

// ok knows that GraphQL refuses inside a 200.
func (a *answer) ok() bool {
	return a.status == http.StatusOK && a.err == nil && !bytes.Contains(a.body, []byte(`"errors"`))
}

// behind shows a model of a server what the arena knows.
func behind(w http.ResponseWriter) *answer { return w.(*answer) }

func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, left := req.Context(), time.Now()
	if req.Body != nil {
		req.Body.Close()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	c, slow := callOf(ctx), max(w.rtt, 80*time.Millisecond)-25*time.Millisecond
	there, back := c.leg(), c.between(slow/4, slow*7/4)
	if w.late {
		there, back = back, there
	}
	c.sleep(there)
	a := w.arrive(c, req)
	switch c.admitted = a.ok(); {
	case !c.admitted:
		back = c.leg()
	case c.latency > 0:
		back = max(c.latency-time.Since(left), 0)
	}
	if err := cmp.Or(sleep(ctx, c.after(a.work+back)), a.err); err != nil {
		return nil, err
	}
	resp := &http.Response{StatusCode: a.status, Header: a.header, Body: http.NoBody, Request: req}
	if len(a.body) > 0 {
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(a.body)), int64(len(a.body))
	}
	return resp, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if ctx.Done() == nil {
		time.Sleep(d)
		return nil
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// arrive returns the answer to an attempt. The oracle's is always an admission.
func (w *wire) arrive(c *call, req *http.Request) *answer {
	a := w.serve(c, req, false)
	for w.oracle > 0 && a.noise {
		c.sleep(time.Second) // as any client that retries
		a = w.serve(c, req, false)
	}
	if w.oracle == 0 || a.ok() {
		return a
	}
	turn := w.turn(c)
	turn <- struct{}{}
	defer func() { <-turn }()
	for a = w.serve(c, req, true); !a.ok(); a = w.serve(c, req, true) {
		c.sleep(w.untilNextPoll(a))
	}
	return a
}

// untilNextPoll skips the polls that are sure to fail.
func (w *wire) untilNextPoll(a *answer) time.Duration {
	return max(a.retry.Truncate(w.oracle), w.oracle)
}

func (w *wire) turn(c *call) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := c.payer() + " " + c.counter
	if w.turns == nil {
		w.turns = map[string]chan struct{}{}
	}
	if w.turns[key] == nil {
		w.turns[key] = make(chan struct{}, 1)
	}
	return w.turns[key]
}

func (w *wire) serve(c *call, req *http.Request, polling bool) *answer {
	a := &answer{call: c, header: http.Header{}, status: http.StatusOK, oracle: w.oracle > 0, polling: polling}
	if !a.oracle {
		a.header["Date"] = w.dateNow()
	}
	w.handler.ServeHTTP(a, req)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case a.ok():
		w.admitted++
	case !c.doomed && (!a.oracle || a.noise):
		w.refused++
	}
	if a.err != nil || a.status == http.StatusBadGateway || a.status == http.StatusGatewayTimeout {
		c.failures++
	}
	if *trace && !a.oracle {
		tracef("%d %s %v", a.status, c.path, limitHeaders(a.header))
	}
	return a
}

func (w *wire) dateNow() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now := time.Now().Add(w.skew); now.Unix() != w.second {
		w.second, w.date = now.Unix(), []string{now.UTC().Format(http.TimeFormat)}
	}
	return w.date
}

func tracef(format string, args ...any) {
	if *trace {
		fmt.Println(time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
	}
}

func limitHeaders(h http.Header) (values []string) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		if name == "Retry-After" || strings.Contains(strings.ToLower(name), "limit") {
			values = append(values, name[strings.LastIndex(name, "-")+1:]+"="+h.Get(name))
		}
	}
	return values
}
