package conduct

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/pacer"
)

// These are refusals that look as if they concerned more requests than they do.

func path(ctx context.Context, method, format string, id int) *http.Request {
	return request(ctx, method, "https://api.test"+fmt.Sprintf(format, id), "")
}

// wantHealthy makes n calls in turn, each of which must succeed within two seconds.
func wantHealthy(t *testing.T, rt http.RoundTripper, method, format string, n int) {
	t.Helper()
	for i := range n {
		got := do(t, rt, path(deadline(t, 30*time.Second), method, format, 1000+i))
		got.wantOK(t)
		wantBetween(t, "a healthy call", got.took, 0, 2*time.Second)
	}
}

// doom starts calls that will never succeed, and cancels them when the test ends.
func doom(t *testing.T, rt http.RoundTripper, requests ...*http.Request) {
	for _, req := range requests {
		ctx, cancel := context.WithCancel(req.Context())
		c := start(rt, req.WithContext(ctx))
		t.Cleanup(func() { cancel(); <-c.done })
	}
}

func TestBadObjectsDoNotShutTheirRoute(t *testing.T) {
	for name, bad := range map[string]step{"503": reply(503, "no"), "429": reply(429, "no"), "429 for an hour": refuse("3600")} {
		for _, n := range []int{3, 20, 50} {
			run(t, fmt.Sprint(name, ", ", n), func(t *testing.T) {
				rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/items/9", bad, success)))
				wantHealthy(t, rt, "GET", "/items/%d", 200)
				for i := range n {
					doom(t, rt, path(t.Context(), "GET", "/items/%d", 9000+i))
				}
				time.Sleep(5 * time.Second)
				wantHealthy(t, rt, "GET", "/items/%d", 1)
			})
		}
	}
}

func TestAStrayRefusalInheritsNoLimitFromAnotherRoute(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var stray atomic.Bool
		reads := func(req *http.Request) (*http.Response, error) {
			if stray.Swap(false) {
				return reply(503, "blip")(req)
			}
			return success(req)
		}
		rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/emails", quietWindow(20, 10*time.Minute, refuseUntil), reads)))
		wantHealthy(t, rt, "GET", "/users/%d", 200)
		job(t, rt, request(t.Context(), "POST", "https://api.test/emails", ""), 80, 1)
		stray.Store(true)
		wantHealthy(t, rt, "GET", "/users/%d", 100)
	})
}

func TestATestThatShowsNothingDoesNotConfirmAPause(t *testing.T) {
	for name, odd := range map[string]step{"500": reply(500, "oops"), "reset": fail(errReset)} {
		run(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/users/7", odd, beneath("/users", success, refuse("3600")))))
			wantHealthy(t, rt, "GET", "/users/%d", 200)
			for _, format := range []string{"/search/%d", "/reports/%d", "/exports/%d"} {
				doom(t, rt, path(t.Context(), "GET", format, 1))
				time.Sleep(time.Second)
			}
			do(t, rt, path(pacer.NoWait(t.Context()), "GET", "/users/%d", 7))
			wantHealthy(t, rt, "GET", "/users/%d", 10)
		})
	}
}

func TestARequestWithNoModelDoesNotJoinTwoModels(t *testing.T) {
	bubble(t, func(t *testing.T) {
		rt := pacer.NewTransport(slow(50*time.Millisecond, func(req *http.Request) (*http.Response, error) {
			if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "small") {
				return success(req)
			}
			return refuse("600")(req)
		}))
		post := func(path, body string) *http.Request {
			return request(t.Context(), "POST", "https://api.test/v1/"+path, body, "Content-Type", "application/json")
		}
		for _, req := range []*http.Request{post("chat", `{"model":"big"}`), post("files", "{}"), post("responses", `{"model":"big"}`)} {
			doom(t, rt, req)
			time.Sleep(time.Second)
		}
		wantBetween(t, "a call to another model", do(t, rt, post("chat", `{"model":"small"}`)).took, 0, time.Second)
	})
}
