package pacer_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

func TestSlotIsHeldUntilTheBodyIsDone(t *testing.T) {
	for name, done := range map[string]func(io.ReadCloser){
		"read":   func(body io.ReadCloser) { _, _ = io.ReadAll(body) },
		"closed": func(body io.ReadCloser) { body.Close(); body.Close() },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt, ctx := pacer.NewTransport(newWire(replyOK), pacer.WithMaxInFlight(1)), pacer.NoWait(t.Context())
			for range 2 {
				resp, err := rt.RoundTrip(newRequest(ctx, "GET", apiURL, ""))
				require.NoError(t, err)
				assert.Zero(t, requireWaitError(t, get(ctx, rt, "https://other.test/"), pacer.CauseInFlight))
				done(resp.Body)
			}
		})
	}
}

func TestSlotsGoByPriorityAcrossScopes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(after(time.Second, replyOK))
		rt := pacer.NewTransport(w, pacer.WithMaxInFlight(1))
		for _, host := range []string{"a", "b", "c"} {
			requireOK(t, get(t.Context(), rt, "https://"+host+".test/"))
		}
		for _, c := range []struct {
			url      string
			priority int
		}{
			{"https://a.test/1", 0}, {"https://a.test/4", 0}, {"https://b.test/5", 0}, {"https://a.test/6", 0},
			{"https://b.test/7", -1}, {"https://c.test/3", 1}, {"https://b.test/2", 2},
		} {
			start(pacer.Priority(t.Context(), c.priority), rt, c.url)
		}
		time.Sleep(time.Minute)

		var order string
		for _, url := range w.sent()[3:] {
			order += url[len(url)-1:]
		}
		assert.Equal(t, "1234567", order)
	})
}

func TestThoseWhoWaitHoldNoSlot(t *testing.T) {
	for name, first := range map[string]httpmock.Responder{"for a retry": refuse("60"), "for a quota": leaving(0)} {
		inBubble(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(newWire(first, replyOK), pacer.WithMaxInFlight(1))
			a, b := start(t.Context(), rt, apiURL), start(t.Context(), rt, apiURL)
			requireOK(t, get(pacer.NoWait(t.Context()), rt, "https://other.test/"))
			requireOK(t, <-a)
			requireOK(t, <-b)
		})
	}
}

// Callers come and go at the very instants at which they are let through.
// A lost wake-up would deadlock the bubble, and a leak shows at the end.
func TestChurnLeaksNothing(t *testing.T) {
	const slots, hosts = 3, 4
	churn := func(t *testing.T, opts ...pacer.Option) {
		var inFlight atomic.Int64
		answers := []httpmock.Responder{replyOK, replyOK, replyOK, reply(502), httpmock.NewErrorResponder(io.EOF)}
		rt := pacer.NewTransport(newWire(func(req *http.Request) (*http.Response, error) {
			assert.LessOrEqual(t, inFlight.Add(1), int64(slots))
			defer inFlight.Add(-1)
			if req.URL.Path == "/last" {
				return replyOK(req)
			}
			return after(10*time.Millisecond, answers[rand.N(len(answers))])(req)
		}), append(opts, pacer.WithMaxInFlight(slots), pacer.WithMaxQueue(20), pacer.WithLimit(10, 200*time.Millisecond))...)

		var callers sync.WaitGroup
		for seed := range uint64(30) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					ctx, cancel := context.WithCancel(pacer.Priority(t.Context(), random.IntN(3)))
					switch patience := time.Duration(random.IntN(8)) * 10 * time.Millisecond; random.IntN(4) {
					case 0:
						time.AfterFunc(patience, cancel)
					case 1:
						ctx = pacer.NoWait(ctx)
					}
					get(ctx, rt, fmt.Sprintf("https://host%d.test/", random.IntN(hosts)))
					cancel()
				}
			})
		}
		callers.Wait()

		time.Sleep(time.Minute)
		for i, scope := range rt.Snapshot() {
			assert.Zero(t, scope.Waiting)
			if i < slots {
				_, err := rt.RoundTrip(newRequest(within(t, time.Minute), "GET", "https://"+scope.Host+"/last", ""))
				require.NoError(t, err, "slot %d is lost", i)
			}
		}
		requireWaitError(t, get(pacer.NoWait(t.Context()), rt, apiURL), pacer.CauseInFlight)
	}
	inBubble(t, "alone", func(t *testing.T) { churn(t) })
	inFleetBubble(t, "in a fleet", func(t *testing.T) {
		fleet := &memoryFleet{}
		var others sync.WaitGroup
		others.Go(func() { churn(t, pacer.WithFleet(fleet)) })
		others.Go(func() {
			for range 6 {
				time.Sleep(time.Second)
				fleet.broken.Store(!fleet.broken.Load())
			}
		})
		churn(t, pacer.WithFleet(fleet))
		others.Wait()
	})
}
