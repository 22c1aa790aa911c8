package pacertest

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/pacer/server"
)

// ByID poses as an API that counts each channel or tenant apart, as Discord
// does. A counter is for one method, route and id, which is the first number in
// the path, as in /channels/7/messages. It has fixed windows that are aligned
// to the clock. X-RateLimit-Bucket names the route and leaves the id out, so
// counters of one name may differ. A refusal is a 429 with Retry-After, and a
// finer retry_after in its body.
func ByID(limit server.Limit) API {
	rule := server.Rule{Name: "id", Limit: limit, Algorithm: server.FixedWindow}
	return API{wrap: func(next http.Handler) (http.Handler, error) {
		meter := newMeter()
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			route, id := routeAndID(r)
			now := time.Now()
			verdict := meter.take(r, route+" "+id, rule)[0]
			reset := roundUp(verdict.Reset, time.Millisecond)

			h := w.Header()
			h.Set("X-RateLimit-Bucket", fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(route))))
			h.Set("X-RateLimit-Limit", strconv.Itoa(limit.Count))
			h.Set("X-RateLimit-Remaining", strconv.Itoa(verdict.Remaining))
			h.Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", float64(now.Add(reset).UnixMilli())/1000))
			h.Set("X-RateLimit-Reset-After", fmt.Sprintf("%.3f", reset.Seconds()))
			if verdict.Outcome != server.Admitted {
				h.Set("X-RateLimit-Scope", "user")
				setRetryAfter(h, reset)
				writeJSON(w, http.StatusTooManyRequests, object{"message": "You are being rate limited.", "retry_after": reset.Seconds(), "global": false})
				return
			}
			next.ServeHTTP(w, r)
		}), check(rule)
	}}
}

// routeAndID returns r's method and path without their numbers, and the first of those.
func routeAndID(r *http.Request) (route, id string) {
	segments := strings.Split(r.URL.Path, "/")
	for i, segment := range segments {
		if segment != "" && strings.Trim(segment, "0123456789") == "" {
			if id == "" {
				id = segment
			}
			segments[i] = "{id}"
		}
	}
	return r.Method + " " + strings.Join(segments, "/"), id
}

// ByMethod poses as an API that counts each of its methods apart, as Slack does.
// A method is a path, such as /api/users.list, and has fixed windows that are
// aligned to the clock. Nothing is published, and a refusal is a 429 with
// Retry-After. The default answer is {"ok":true}.
func ByMethod(limit server.Limit) API {
	rule := server.Rule{Name: "method", Limit: limit, Algorithm: server.FixedWindow}
	return API{answer: answerWith(`{"ok":true}`), wrap: func(next http.Handler) (http.Handler, error) {
		meter := newMeter()
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if verdict := meter.take(r, r.URL.Path, rule)[0]; verdict.Outcome != server.Admitted {
				setRetryAfter(w.Header(), verdict.RetryAfter)
				writeJSON(w, http.StatusTooManyRequests, object{"ok": false, "error": "ratelimited"})
				return
			}
			next.ServeHTTP(w, r)
		}), check(rule)
	}}
}
