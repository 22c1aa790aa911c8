package conduct

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

func TestBrokenEndpointHoldsUpNobodyElse(t *testing.T) {
	for name, broken := range map[string]step{"503": reply(503, "down"), "429": reply(429, "no"), "429 with Retry-After": refuse("20")} {
		run(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/reports/", broken, success)))
			wantUnhindered(t, rt, 2000, 100*time.Millisecond, func(i int) *http.Request {
				if i%100 == 50 {
					start(rt, request(deadline(t, 10*time.Minute), "GET", fmt.Sprint("https://api.test/reports/", i), ""))
				}
				return request(t.Context(), "GET", fmt.Sprint(api, "/", i), "")
			})
		})
	}
}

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

// Logging in spends a quota of one a day, which no other path uses.
func TestTightEndpointLendsItsQuotaToNobody(t *testing.T) {
	for name, login := range map[string]func(tomorrow time.Time) step{
		"spent":                func(tomorrow time.Time) step { return reply(200, "ok", quota(1, 0, tomorrow)...) },
		"refused with a quota": func(tomorrow time.Time) step { return reply(429, "no", quota(1, 0, tomorrow)...) },
		"refused with a wait":  refuseUntil,
	} {
		run(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/login", login(time.Now().Add(24*time.Hour)), success)))
			assert.NoError(t, do(t, rt, request(t.Context(), "POST", "https://api.test/login", "{}")).err)
			began := time.Now()
			wantAllOK(t, burst(t.Context(), rt, 100))
			wantBetween(t, "100 calls to another path", time.Since(began), 0, 2*time.Second)
		})
	}
}

// Two paths have counters of their own, and a burst goes to the smaller, as yet unseen.
// Its callers wait, or fail unsent if they cannot, and the other path is not held up.
func TestEachPathKeepsToItsOwnQuota(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const other = "https://api.test/users"
		var refused refusals
		items, users := newWindow(10, 10, time.Minute), newWindow(100, 100, time.Minute)
		rt := pacer.NewTransport(slow(50*time.Millisecond, refused.of(beneath("/users", users.answer, items.answer))))
		do(t, rt, request(t.Context(), "GET", other, "")).wantOK(t)
		calls := burst(t.Context(), rt, 25)
		time.Sleep(5 * time.Second)

		got := do(t, rt, request(t.Context(), "GET", other, ""))
		got.wantOK(t)
		wantAtOnce(t, "the other path", got.took)
		hurried := do(t, rt, get(deadline(t, time.Second)))
		assert.Error(t, hurried.err, "a caller who cannot wait")
		wantBetween(t, "failing", hurried.took, 0, time.Second)
		wantAllOK(t, calls)
		refused.wantAtMost(t, 0)
	})
}

// A third rename meets a hidden limit of ten minutes. The refusal names its bucket and
// says that it is not global, so messages, which have another bucket, go on.
func TestHiddenLimitHoldsOnlyItsRoute(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const channel = "https://api.test/v10/channels/700000000000000001"
		bucket := func(name, after string, more ...string) []string {
			return append([]string{"X-RateLimit-Bucket", name, "X-RateLimit-Limit", "5", "X-RateLimit-Remaining", "4", "X-RateLimit-Reset-After", after}, more...)
		}
		renamed := reply(200, "ok", bucket("a1a1a1a1", "15")...)
		tooOften := reply(429, `{"global":false,"message":"Rate limited.","retry_after":522}`, bucket("a1a1a1a1", "15", "Retry-After", "522")...)
		renames := script(renamed, renamed, until(time.Now().Add(582*time.Second), tooOften, renamed))
		rt := pacer.NewTransport(step(func(req *http.Request) (*http.Response, error) {
			if req.Method == "POST" {
				return reply(200, "ok", bucket("b0b0b0b0", "5")...)(req)
			}
			return renames.RoundTrip(req)
		}))
		say := func() result { return do(t, rt, request(t.Context(), "POST", channel+"/messages", "{}")) }
		rename := func() *call { return start(rt, request(t.Context(), "PATCH", channel, `{"name":"x"}`)) }
		for range 2 {
			say().wantOK(t)
			rename().wait(t, patience).wantOK(t)
			time.Sleep(30 * time.Second)
		}
		third := rename()
		time.Sleep(10 * time.Second)

		got := say()
		got.wantOK(t)
		third.wait(t, patience).wantOK(t)
		wantBetween(t, "a message sent while a rename waits", got.took, 0, 5*time.Second)
	})
}

// One method, channel, tenant or model has a backlog of five minutes. Its idle neighbour has a counter of its own.
func TestBusyCounterHoldsUpNoIdleOne(t *testing.T) {
	post := func(ctx context.Context, path, payload string, header ...string) *http.Request {
		return request(ctx, "POST", "https://api.test"+path, payload, append(header, "Content-Type", "application/json")...)
	}
	for counter, to := range map[string]func(ctx context.Context, which int) *http.Request{
		"method": func(ctx context.Context, which int) *http.Request {
			return post(ctx, []string{"/api/conversations.history", "/api/users.info"}[which], "{}")
		},
		"channel": func(ctx context.Context, which int) *http.Request {
			return post(ctx, fmt.Sprintf("/channels/70000000000000000%d/messages", which), "{}")
		},
		"tenant": func(ctx context.Context, which int) *http.Request {
			return post(ctx, "/invoices", "{}", "X-Tenant-Id", []string{"acme", "zenith"}[which])
		},
		"model": func(ctx context.Context, which int) *http.Request {
			return post(ctx, "/v1/completions", []string{`{"model":"large"}`, `{"model":"small"}`}[which])
		},
	} {
		for kind, newServer := range map[string]func() step{
			"published": func() step { return newWindow(20, 20, time.Minute).answer },
			"hidden":    func() step { return quietWindow(20, time.Minute, refuseUntil) },
		} {
			run(t, counter+", "+kind, func(t *testing.T) {
				rt := pacer.NewTransport(slow(50*time.Millisecond, apart(func(req *http.Request) string {
					payload, _ := io.ReadAll(req.Body)
					return req.URL.Path + req.Header.Get("X-Tenant-Id") + string(payload)
				}, newServer)))
				var backlog []*call
				for range 120 {
					backlog = append(backlog, start(rt, to(t.Context(), 0)))
				}
				time.Sleep(5 * time.Second)

				wantUnhindered(t, rt, 24, 10*time.Second, func(int) *http.Request { return to(t.Context(), 1) })
				wantAllOK(t, backlog)
			})
		}
	}
}

// One object is locked for a minute and a half, while its neighbours on the same route are free.
func TestLockedObjectHoldsUpNoOther(t *testing.T) {
	for name, locked := range map[string]step{
		"bare":             reply(429, `{"error":{"code":"lock_timeout","message":"Another request is using this object."}}`),
		"with Retry-After": refuse("30"),
	} {
		run(t, name, func(t *testing.T) {
			update := func(id int) *http.Request { return request(t.Context(), "POST", fmt.Sprint(api, "/", id), "{}") }
			rt := pacer.NewTransport(slow(50*time.Millisecond, beneath("/items/9999", until(time.Now().Add(90*time.Second), locked, success), success)))
			wantUnhindered(t, rt, 10, 200*time.Millisecond, update)
			stuck := start(rt, update(9999))

			wantUnhindered(t, rt, 600, 200*time.Millisecond, update)
			stuck.wait(t, patience).wantOK(t)
		})
	}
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

// A prompt that is larger than the whole quota is always refused, while small ones use a tenth of it.
func TestHugePromptHoldsUpNoSmallOne(t *testing.T) {
	const tooLarge = `{"error":{"message":"Request too large: Limit 30000, Requested 50000.","type":"tokens","code":"rate_limit_exceeded"}}`
	for name, c := range map[string]struct {
		published bool
		text      string
		header    []string
	}{
		"said to be too large":        {true, tooLarge, nil},
		"published":                   {true, "slow down", nil},
		"published, with Retry-After": {true, "slow down", []string{"Retry-After", "60"}},
		"hidden":                      {false, "slow down", nil},
		"hidden, with Retry-After":    {false, "slow down", []string{"Retry-After", "60"}},
	} {
		run(t, name, func(t *testing.T) {
			tokens := tank{size: 30_000, perSecond: 500}
			rt := pacer.NewTransport(slow(200*time.Millisecond, oneAtATime(func(req *http.Request) (*http.Response, error) {
				status, text, header := 200, "ok", []string(nil)
				if !tokens.take(float64(req.ContentLength / 4)) {
					status, text, header = 429, c.text, c.header
				}
				if c.published {
					header = append(tokens.headers("X-RateLimit-%s-Tokens"), header...)
				}
				return reply(status, text, header...)(req)
			})))
			small := func(int) *http.Request { return prompt(t.Context(), "prompt", strings.Repeat("word ", 32)) }
			wantUnhindered(t, rt, 5, time.Second, small)
			huge := start(rt, prompt(t.Context(), "prompt", strings.Repeat("word ", 40_000)))

			wantUnhindered(t, rt, 300, time.Second, small)
			assert.NotEqual(t, 200, huge.wait(t, time.Hour).status)
		})
	}
}
