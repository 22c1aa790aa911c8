package conduct

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"example.com/pacer"
)

// A pause that proves to be about the whole API stops the whole API, after a few more refusals.
func TestPauseSpreadsWhenOthersAreRefusedToo(t *testing.T) {
	bubble(t, func(t *testing.T) {
		end := time.Now().Add(30 * time.Second)
		paused := func(req *http.Request) (*http.Response, error) {
			return refuse(fmt.Sprint(int(time.Until(end).Seconds()) + 1))(req)
		}
		var refused refusals
		rt := pacer.NewTransport(slow(50*time.Millisecond, refused.of(until(end, paused, success))))
		calls := []*call{start(rt, get(t.Context()))}
		time.Sleep(time.Second)
		for i := range 60 {
			area := []string{"users", "teams", "files", "notes", "tasks", "tags"}[i%6]
			calls = append(calls, start(rt, request(t.Context(), "GET", fmt.Sprintf("https://api.test/%s/%d", area, i), "")))
		}
		wantAllOK(t, calls)
		refused.wantAtMost(t, 4)
	})
}

// A copy from a CDN says nothing about the quota now, however the hit is marked and however busy the client is.
func TestCachedZeroHoldsNobody(t *testing.T) {
	for _, mark := range [][]string{{"Cache-Status", "edge; hit"}, {"CF-Cache-Status", "HIT"}, {"Age", "5"}} {
		run(t, mark[0], func(t *testing.T) {
			reset := time.Now().Add(time.Hour)
			rt := pacer.NewTransport(script(reply(200, "ok", quota(1000, 999, reset)...), reply(200, "ok", quota(1000, 0, reset, mark...)...)))
			for range 1500 {
				got := do(t, rt, get(t.Context()))
				got.wantOK(t)
				wantAtOnce(t, "a call after a cached answer", got.took)
			}
		})
	}
}

// A registry counts GETs of manifests over six hours. HEADs show the same quota but are free,
// so a sweep that checks 300 tags and pulls one in ten never has to wait.
func TestFreeRouteIsNotHeldBack(t *testing.T) {
	bubble(t, func(t *testing.T) {
		began, left := time.Now(), 35
		rt := pacer.NewTransport(slow(200*time.Millisecond, oneAtATime(func(req *http.Request) (*http.Response, error) {
			if req.Method == "GET" {
				left--
			}
			return reply(200, "ok", "RateLimit-Limit", "100;w=21600", "RateLimit-Remaining", fmt.Sprintf("%d;w=21600", left))(req)
		})))
		for round := range 30 {
			manifest := func(method string, i int) *http.Request {
				return request(t.Context(), method, fmt.Sprintf("https://api.test/v2/team/app/manifests/1.%d.%d", round, i), "")
			}
			mixedJob(t, rt, 10, 10, func(i int) *http.Request { return manifest("HEAD", i) })
			do(t, rt, manifest("GET", 0)).wantOK(t)
		}
		wantBetween(t, "a job that needs 12s", time.Since(began), 0, 30*time.Second)
	})
}
