package pacertest

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/pacer/server"
)

// GitHub poses as GitHub's REST API. Paths under /search/ spend the search
// quota and all others the core quota, each in fixed windows that are aligned to
// the clock. X-RateLimit-Resource names the quota, and a refusal is a 403 with no
// Retry-After. GitHub's own limits are 5,000 an hour and 30 a minute.
func GitHub(core, search server.Limit) API {
	coreRule := server.Rule{Name: "core", Limit: core, Algorithm: server.FixedWindow}
	searchRule := server.Rule{Name: "search", Limit: search, Algorithm: server.FixedWindow}
	return API{wrap: func(next http.Handler) (http.Handler, error) {
		meter := newMeter()
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			rule := coreRule
			// Clients of GitHub Enterprise Server put /api/v3 before each path.
			if strings.HasPrefix(strings.TrimPrefix(r.URL.Path, "/api/v3"), "/search/") {
				rule = searchRule
			}
			now := time.Now() // read first, so that a window's end is not rounded up a second
			verdict := meter.take(r, "", rule)[0]

			h := w.Header()
			h.Set("X-RateLimit-Resource", rule.Name)
			h.Set("X-RateLimit-Limit", strconv.Itoa(rule.Limit.Count))
			h.Set("X-RateLimit-Remaining", strconv.Itoa(verdict.Remaining))
			h.Set("X-RateLimit-Used", strconv.Itoa(rule.Limit.Count-verdict.Remaining))
			h.Set("X-RateLimit-Reset", strconv.FormatInt(now.Add(verdict.Reset+time.Second-time.Microsecond).Unix(), 10))
			if verdict.Outcome != server.Admitted {
				writeJSON(w, http.StatusForbidden, object{
					"message":           "API rate limit exceeded for user ID 1.",
					"documentation_url": "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api",
				})
				return
			}
			next.ServeHTTP(w, r)
		}), check(coreRule, searchRule)
	}}
}
