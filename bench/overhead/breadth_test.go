package overhead

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"example.com/pacer"
)

// A spread is one way for every request to be new to a transport.
type spread struct {
	name    string
	request func(i int) (path, token, body string)
	status  int
	header  http.Header
}

var (
	// ownCounter is the first answer of a window. No two can come from one counter.
	ownCounter = http.Header{"X-Ratelimit-Limit": {"5"}, "X-Ratelimit-Remaining": {"4"}, "X-Ratelimit-Reset": {"3600"}}
	longPause  = http.Header{"Retry-After": {"3600"}}
)

func byID(i int) (path, token, body string)    { return fmt.Sprintf("/channels/%d/messages", i), "a", "" }
func byRoute(i int) (path, token, body string) { return "/" + word(i) + "/items", "a", "" }
func byToken(i int) (path, token, body string) { return "/items", fmt.Sprintf("%040d", i), "" }

func byModel(i int) (path, token, body string) {
	return "/v1/chat/completions", "a", fmt.Sprintf(`{"model":"tuned-%d","prompt":"hello"}`, i)
}

var spreads = []spread{
	{"ids", byID, http.StatusOK, ownCounter},
	{"models", byModel, http.StatusOK, ownCounter},
	{"routes", byRoute, http.StatusOK, ownCounter},
	{"credentials", byToken, http.StatusOK, ownCounter},
	{"paused-ids", byID, http.StatusTooManyRequests, longPause},
	{"paused-models", byModel, http.StatusTooManyRequests, longPause},
	{"paused-routes", byRoute, http.StatusTooManyRequests, longPause},
	{"paused-credentials", byToken, http.StatusTooManyRequests, longPause},
}

// BenchmarkBreadth shows a transport 300,000 ids, models, routes or credentials,
// with no network. It reports the memory that is then held, and the time of a
// call over that in a transport that has seen 1,000. No call waits: "%-held" is
// the part that failed unsent instead.
func BenchmarkBreadth(b *testing.B) {
	const few, many = 1000, 300_000
	for _, s := range spreads {
		b.Run(s.name, func(b *testing.B) {
			for b.Loop() {
				young, old, before := s.newVisitor(b), s.newVisitor(b), liveHeap()
				filling := newRace(old.visit)
				filling.round(many)
				b.ReportMetric((liveHeap()-before)/(1<<20), "MiB")
				b.ReportMetric(filling.turns[0][0], "ns/call")
				b.ReportMetric(100*float64(old.held)/many, "%-held")

				newRace(young.visit).round(few)
				race := newRace(old.visit, young.visit)
				for range 50 {
					race.round(20)
				}
				b.ReportMetric(race.ratio(0, 1), "x-few")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// A visitor sends a transport of its own a new request each time.
type visitor struct {
	spread
	b          *testing.B
	ctx        context.Context
	transport  http.RoundTripper
	sent, held int
}

func (s spread) newVisitor(b *testing.B) *visitor {
	return &visitor{spread: s, b: b, ctx: pacer.NoWait(b.Context()), transport: pacer.NewTransport(roundTripFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: s.status, Header: s.header, Body: http.NoBody}, nil
	}))}
}

func (v *visitor) visit() {
	v.sent++
	path, token, body := v.request(v.sent)
	req, err := http.NewRequestWithContext(v.ctx, http.MethodPost, "https://api.example.com"+path, strings.NewReader(body))
	if err != nil {
		v.b.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	_, err = v.transport.RoundTrip(req)
	if _, held := errors.AsType[*pacer.WaitError](err); held {
		v.held++
	} else if err != nil {
		v.b.Fatal(err)
	}
}

func liveHeap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only retires what pools hold
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
