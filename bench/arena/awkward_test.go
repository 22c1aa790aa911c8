package arena

import (
	"net/http"
	"strings"
	"time"
)

// awkwardCourses are servers that change their mind, lie, or meter in ways that their headers hide.
var awkwardCourses = []course{
	{name: "awkward/limit-raised", server: changingServer(50, 200), limit: 200, period: minute, lanes: job(2100, 32), bar: barPublished},
	{name: "awkward/limit-lowered", server: changingServer(300, 60), limit: 300, period: minute, lanes: job(2100, 32), bar: barShared},
	{name: "awkward/unnamed-counters", server: endpointServer(100), limit: 100, period: minute, bar: barPublished, lanes: []lane{
		{requests: 1050, workers: 16, call: get("/tweets/%d")},
		{requests: 600, workers: 1, pause: second, call: get("/users/%d")},
	}},
	{name: "awkward/unnamed-counters-busy", server: endpointServer(100), limit: 100, period: minute, bar: barCoarse, lanes: []lane{
		{requests: 1050, workers: 16, call: get("/tweets/%d")},
		{requests: 1050, workers: 16, call: get("/users/%d")},
	}},
	{name: "awkward/one-counter-many-paths", server: ietfServer(100, minute), limit: 100, period: minute, bar: barPublished, lanes: []lane{
		{requests: 1050, workers: 32, call: lettered},
	}},
	{name: "awkward/always-zero", server: lyingServer(0), limit: 20, period: second, lanes: job(20000, 32), bar: barSilent},
	{name: "awkward/never-counts-down", server: lyingServer(999), limit: 20, period: second, lanes: job(4000, 32), bar: barSilent},
	{name: "awkward/points-as-requests", limit: 140, period: minute, lanes: job(1500, 32), bar: barCoarse,
		server: modelServer(plan{1000, minute, 1000}, fixedWindow(false), trio("", epochDown, true), func(*http.Request) int { return 7 }, 0)},
	{name: "awkward/rounded-tokens", limit: 80, period: minute, network: network{rtt: 4 * second}, bar: barCoarse,
		server: modelServer(plan{80_000, minute, 80_000}, tokenBucket(true), roundedTokens, func(r *http.Request) int { return 200 + int(r.ContentLength)/3 }, 0),
		lanes:  []lane{{requests: 1000, workers: 64, call: prompt(100, 5000)}}},
	// With no reset and no count of their own, replicas learn the window from refusals, as from a silent server.
	{name: "awkward/shared-log-no-reset", limit: 400, period: 15 * minute, replicas: 8, lanes: job(4300, 16), bar: barSilent,
		server: modelServer(plan{400, 15 * minute, 400}, slidingLog(false), trio("", nil, true), one, 0)},
	// The bucket is soon empty for good, so Remaining never shows the stranger.
	{name: "awkward/shared-empty-bucket", limit: 200, period: 15 * minute, replicas: 2, network: network{rtt: 2 * second}, lanes: job(4200, 32), bar: barShared,
		server: modelServer(plan{200, 15 * minute, 40}, tokenBucket(false), trio("", relative, true), one, 0)},
}

// changingServer changes its limit a little way into the fourth minute.
func changingServer(before, after int) newServer {
	return perAccount(func() http.HandlerFunc {
		q, changesAt := window{limit: before, period: minute}, time.Now().Add(200*second)
		return func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().After(changesAt) {
				q.limit, q.used = after, min(q.used, after)
			}
			if q.limit > before && time.Now().Before(q.end) && q.end.Before(changesAt.Add(minute)) {
				q.limit = before // a raise takes effect with the next window
			}
			admitted := q.take()
			v := verdict{admitted, q.limit - q.used, time.Until(q.end), time.Until(q.end)}
			trio("", relative, true)(w, plan{burst: q.limit}, v, 0)
		}
	})
}

// endpointServer counts each endpoint apart, with equal limits and no names.
func endpointServer(limit int) newServer {
	return perAccount(func() http.HandlerFunc {
		p, meters := plan{limit, minute, limit}, map[string]meter{}
		return func(w http.ResponseWriter, r *http.Request) {
			endpoint := strings.Split(r.URL.Path, "/")[1]
			if meters[endpoint] == nil {
				meters[endpoint] = fixedWindow(false)(p)
			}
			trio("", epochDown, false)(w, p, meters[endpoint](1), 0)
		}
	})
}

// lyingServer is a bucket of 20 a second whose headers never change.
func lyingServer(remaining int) newServer {
	return modelServer(plan{20, second, 20}, tokenBucket(true), func(w http.ResponseWriter, _ plan, v verdict, _ time.Duration) {
		v.remaining, v.reset = remaining, minute
		trio("", relative, false)(w, plan{burst: 1000}, v, 0)
	}, one, 0)
}

// roundedTokens gives what remains to the nearest thousand, as Anthropic does.
func roundedTokens(w http.ResponseWriter, p plan, v verdict, skew time.Duration) {
	v.remaining = (v.remaining + 500) / 1000 * 1000
	trio("-Tokens", func(_ time.Duration, at time.Time) string { return at.UTC().Format(time.RFC3339) }, true)(w, p, v, skew)
}
