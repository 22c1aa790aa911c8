package pacer_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

func TestMemoryIsBounded(t *testing.T) {
	// Paths with digits are folded together, so these are spelled in letters.
	word := func(i int) string { return strings.Map(func(r rune) rune { return r - '0' + 'a' }, strconv.Itoa(i)) }
	for name, vary := range map[string]func(i int) (url, key string){
		"hosts":                  func(i int) (string, string) { return "https://" + word(i) + ".test/", "" },
		"keys":                   func(i int) (string, string) { return apiURL, word(i) },
		"paths and their quotas": func(i int) (string, string) { return "https://api.test/" + word(i), "" },
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(responderTransport(func(req *http.Request) (*http.Response, error) {
				return leaving(99, "X-RateLimit-Resource", req.URL.Path)(req)
			}))
			const half = 12_000 // more than any table holds
			heapAfter := func(from int) int64 {
				for i := range half {
					url, key := vary(from + i)
					requireOK(t, get(t.Context(), rt, url, "X-Api-Key", key))
				}
				runtime.GC()
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				return int64(stats.HeapAlloc)
			}
			before := heapAfter(0)
			assert.Less(t, heapAfter(half)-before, int64(1<<20))
			assert.LessOrEqual(t, len(rt.Snapshot()), 2*4096)
		})
	}
}

func TestFloodOfScopesKeepsThoseThatMatter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := pacer.NewTransport(newWire(refuse("600"), leaving(0), after(time.Second, leaving(7)), replyOK))
		ctx := pacer.NoWait(t.Context())
		get(ctx, rt, "https://paused.test/")
		get(ctx, rt, "https://spent.test/")
		busy := start(ctx, rt, "https://busy.test/")
		for i := range 3 * 4096 {
			requireOK(t, get(ctx, rt, fmt.Sprintf("https://host%d.test/", i)))
		}

		requireWaitError(t, get(ctx, rt, "https://paused.test/"), pacer.CausePause)
		requireWaitError(t, get(ctx, rt, "https://spent.test/"), pacer.CauseQuota)
		requireOK(t, <-busy)
		assert.Equal(t, "busy.test", rt.Snapshot()[0].Host)
	})
}

func TestOnlyThePauseIsKeptOfAnIdleScope(t *testing.T) {
	for name, refusal := range map[string]httpmock.Responder{
		"of a scope": refuse("3600"),
		"of a quota": reply(429, "Retry-After", "3600", "X-RateLimit-Limit", "10", "X-RateLimit-Remaining", "0"),
	} {
		inBubble(t, name, func(t *testing.T) {
			rt := pacer.NewTransport(responderTransport(refusal))
			call := func(key int) result {
				return get(pacer.NoWait(t.Context()), rt, apiURL, "X-Api-Key", strconv.Itoa(key))
			}
			const keys = 12_000
			for key := range keys {
				require.Equal(t, 429, call(key).status)
			}
			assert.LessOrEqual(t, len(rt.Snapshot()), 8000)
			for key := range keys {
				require.GreaterOrEqual(t, requireWaitError(t, call(key), pacer.CausePause), time.Hour)
			}
			time.Sleep(2 * time.Hour)
			assert.Equal(t, 429, call(0).status, "the pause has ended")
		})
	}
}
