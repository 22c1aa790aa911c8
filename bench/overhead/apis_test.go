package overhead

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// An api is a provider's kind of request, and the headers that it answers with.
// Its quotas count down, but are too large to run out.
type api struct {
	name         string
	method, path string
	body         string
	sent, fixed  http.Header
	quotas       func(h http.Header, used int64)
}

const plenty = 1_000_000_000

// document is the 2 KB of JSON in each answer.
var document = `{"id":42,"object":"item","text":"` + strings.Repeat("some plain words ", 119) + `"}`

var nextHour = strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)

var apis = []api{
	{
		name: "one-quota", method: http.MethodGet, path: "/repos/acme/site/issues/42", // as GitHub
		sent: http.Header{
			"Accept":               {"application/vnd.github+json"},
			"Authorization":        {"Bearer " + strings.Repeat("0123456789", 4)},
			"User-Agent":           {"bench/1.0"},
			"X-Github-Api-Version": {"2022-11-28"},
		},
		fixed: http.Header{
			"Access-Control-Allow-Origin":   {"*"},
			"Access-Control-Expose-Headers": {"ETag, Link, Location, Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Used, X-RateLimit-Resource, X-RateLimit-Reset"},
			"Cache-Control":                 {"private, max-age=60, s-maxage=60"},
			"Content-Security-Policy":       {"default-src 'none'"},
			"Content-Type":                  {"application/json; charset=utf-8"},
			"Etag":                          {`W/"` + strings.Repeat("5f3a", 16) + `"`},
			"Last-Modified":                 {"Mon, 04 Jan 2027 09:00:00 GMT"},
			"Referrer-Policy":               {"origin-when-cross-origin, strict-origin-when-cross-origin"},
			"Server":                        {"github.com"},
			"Strict-Transport-Security":     {"max-age=31536000; includeSubdomains; preload"},
			"Vary":                          {"Accept, Authorization, Cookie, Accept-Encoding"},
			"X-Content-Type-Options":        {"nosniff"},
			"X-Frame-Options":               {"deny"},
			"X-Github-Api-Version-Selected": {"2022-11-28"},
			"X-Github-Media-Type":           {"github.v3; format=json"},
			"X-Github-Request-Id":           {"C0DE:1A2B:3C4D5E:6F7A8B:9C0D1E2F"},
			"X-Oauth-Scopes":                {"repo"},
			"X-Ratelimit-Limit":             {strconv.Itoa(plenty)},
			"X-Ratelimit-Reset":             {nextHour},
			"X-Ratelimit-Resource":          {"core"},
			"X-Xss-Protection":              {"0"},
		},
		quotas: func(h http.Header, used int64) {
			h.Set("X-Ratelimit-Remaining", strconv.FormatInt(plenty-used, 10))
			h.Set("X-Ratelimit-Used", strconv.FormatInt(used, 10))
		},
	},
	{
		name: "two-quotas", method: http.MethodPost, path: "/v1/chat/completions", // as OpenAI
		body: fmt.Sprintf(`{"messages":[{"role":"system","content":"Answer briefly."},{"role":"user","content":%q}],"model":"large","max_tokens":300}`,
			strings.Repeat("some plain words ", 110)),
		sent: http.Header{
			"Accept":        {"application/json"},
			"Authorization": {"Bearer " + strings.Repeat("0123456789", 16)},
			"Content-Type":  {"application/json"},
			"User-Agent":    {"bench/1.0"},
		},
		fixed: http.Header{
			"Access-Control-Expose-Headers": {"X-Request-ID"},
			"Alt-Svc":                       {`h3=":443"; ma=86400`},
			"Cf-Cache-Status":               {"DYNAMIC"},
			"Cf-Ray":                        {"8f1e2d3c4b5a6978-AMS"},
			"Content-Type":                  {"application/json"},
			"Openai-Organization":           {"acme"},
			"Openai-Processing-Ms":          {"412"},
			"Openai-Version":                {"2020-10-01"},
			"Server":                        {"cloudflare"},
			"Strict-Transport-Security":     {"max-age=31536000; includeSubDomains; preload"},
			"X-Content-Type-Options":        {"nosniff"},
			"X-Ratelimit-Limit-Requests":    {strconv.Itoa(plenty)},
			"X-Ratelimit-Limit-Tokens":      {strconv.FormatInt(500*plenty, 10)},
			"X-Ratelimit-Reset-Requests":    {"6m0s"},
			"X-Ratelimit-Reset-Tokens":      {"4m12.172s"},
			"X-Request-Id":                  {"req_" + strings.Repeat("7c1e", 8)},
		},
		quotas: func(h http.Header, used int64) {
			h.Set("X-Ratelimit-Remaining-Requests", strconv.FormatInt(plenty-used, 10))
			h.Set("X-Ratelimit-Remaining-Tokens", strconv.FormatInt(500*(plenty-used), 10))
		},
	},
}

// handler counts each caller's requests apart, so that none is a stranger to the others.
func (a api) handler() http.Handler {
	used := make([]atomic.Int64, len(clients))
	length := []string{strconv.Itoa(len(document))}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the caller hears of any error
		maps.Copy(w.Header(), a.fixed)
		w.Header()["Content-Length"] = length
		caller, _ := strconv.Atoi(r.Header.Get("X-Caller"))
		a.quotas(w.Header(), used[caller].Add(1))
		_, _ = io.WriteString(w, document)
	})
}

func (a api) request(url string, caller int) (*http.Request, error) {
	req, err := http.NewRequest(a.method, url+a.path, strings.NewReader(a.body))
	if err == nil {
		maps.Copy(req.Header, a.sent)
		req.Header.Set("X-Caller", strconv.Itoa(caller))
	}
	return req, err
}
