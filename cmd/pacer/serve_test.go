package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/stretchr/testify/assert"
)

var algorithms = []string{"token-bucket", "leaky-bucket", "fixed-window", "sliding-log", "sliding-counter"}

func TestServeAnswersAnyPathUpToTheBurst(t *testing.T) {
	p := start(t, "serve", "--limit", "100 per day", "--burst", "3")
	for _, path := range []string{"", "/a/b?c", "//a/../b"} {
		assert.Equal(t, 200, send(t, "POST", p.url+path, "body").StatusCode)
	}
	refusal := get(t, p.url, "X-Forwarded-For", "192.0.2.1", "Authorization", "Bearer invented")
	assert.Equal(t, 429, refusal.StatusCode)
	assert.Equal(t, "3", refusal.Header.Get("X-RateLimit-Limit"))
	assert.NotEmpty(t, refusal.Header.Get("Retry-After"))
	assert.Contains(t, refusal.body, "rate_limit_exceeded")
}

func TestServeTakesABurstWithEveryAlgorithm(t *testing.T) {
	for _, algorithm := range algorithms {
		p := start(t, "serve", "--limit", "100/1m", "--burst", "5", "--algorithm", algorithm)
		limit := get(t, p.url).Header.Get("X-RateLimit-Limit")
		if strings.HasSuffix(algorithm, "bucket") {
			assert.Equal(t, "5", limit)
		} else {
			assert.Equal(t, "100", limit)
			p.await("burst applies only to the buckets")
		}
	}
}

func TestServeTakesALargeUploadWhole(t *testing.T) {
	got := send(t, "POST", start(t, "serve", "--limit", "1/s").url, strings.Repeat("x", 8<<20))
	assert.Equal(t, 200, got.StatusCode)
	assert.False(t, got.Close)
}

func TestServeSharesCountersUnderOnePrefix(t *testing.T) {
	redis := miniredis.RunT(t)
	redis.RequireAuth("p@ss/word")
	for _, algorithm := range algorithms {
		t.Run(algorithm, func(t *testing.T) {
			args := []string{"serve", "--limit", "1/365d", "--algorithm", algorithm, "--redis", "redis://:p%40ss%2Fword@" + redis.Addr()}
			assert.Equal(t, 200, get(t, start(t, args...).url).StatusCode)
			assert.Equal(t, 429, get(t, start(t, args...).url).StatusCode)
			assert.Equal(t, 200, get(t, start(t, append(args, "--redis-prefix", "other:")...).url).StatusCode)
		})
	}
}

func TestServeGoesOnWhenRedisRefusesThePassword(t *testing.T) {
	redis := miniredis.RunT(t)
	redis.RequireAuth("right")
	p := start(t, "serve", "--limit", "1/24h", "--redis", "redis://:SECRET@"+redis.Addr())
	assert.Equal(t, 200, get(t, p.url).StatusCode)
	assert.Equal(t, 429, get(t, p.url).StatusCode)
	p.await("store failed.*WRONGPASS")
	assert.NotContains(t, p.output(), "SECRET")
}

func TestServePosesAsEachAPI(t *testing.T) {
	type exchange struct {
		path, body string
		status     int
		says       string
	}
	for line, exchanges := range map[string][]exchange{
		"llm --limit 9/day --tokens 100/day --model-tokens small=1,000/day": {
			{"/v1/chat/completions", `{"model":"large","max_tokens":60,"stream":true}`, 200, "data: [DONE]"},
			{"/v1/chat/completions", `{"model":"large","max_tokens":60}`, 429, "Rate limit reached on tokens"},
			{"/v1/chat/completions", `{"model":"small","max_tokens":600}`, 200, `"completion_tokens":300`},
		},
		"llm --limit 9/day --tokens 100/day --output-tokens 10/day": {
			{"/v1/messages", `{"max_tokens":60}`, 200, `"output_tokens":30`},
			{"/v1/messages", `{"max_tokens":60}`, 429, "rate_limit_error"},
		},
		"by-id --limit 1/365d":     {{"/channels/1", "", 200, ""}, {"/channels/2", "", 200, ""}, {"/channels/1", "", 429, "retry_after"}},
		"by-method --limit 1/365d": {{"/a.list", "", 200, `"ok":true`}, {"/b.list", "", 200, ""}, {"/a.list", "", 429, "ratelimited"}},
		"graphql --limit 1/day --burst 10": {
			{"/", `{"query":"{ a(first: 6) }"}`, 200, `"currentlyAvailable":3`},
			{"/", `{"query":"{ a(first: 6) }"}`, 200, "THROTTLED"},
		},
		"concurrent --concurrency 1 --work 0s": {{"/", "", 200, "{}"}, {"/", "", 200, "{}"}},
	} {
		p := start(t, strings.Fields("serve --as "+line)...)
		for _, e := range exchanges {
			got := send(t, "POST", p.url+e.path, e.body)
			assert.Equal(t, e.status, got.StatusCode, line)
			assert.Contains(t, got.body, e.says, line)
		}
	}
}

func TestServeRefusesOneCallTooManyAtOnce(t *testing.T) {
	p := start(t, "serve", "--as", "concurrent", "--concurrency", "1", "--work", "1h")
	statuses := make(chan int, 2)
	for range 2 {
		go func() {
			req, _ := http.NewRequestWithContext(t.Context(), "GET", p.url, nil)
			if resp, err := http.DefaultClient.Do(req); err == nil {
				resp.Body.Close()
				statuses <- resp.StatusCode
			}
		}()
	}
	assert.Equal(t, 429, <-statuses)
}

func TestServeNamesAFlagThatDoesNotFitItsAPI(t *testing.T) {
	for line, want := range map[string]string{
		"--as soap --limit 1/s":                                "by-method",
		"--as llm --limit 1/s":                                 "missing flags: --tokens",
		"--as llm --limit 1/s --tokens 5/s --model-tokens 5/s": "want a model and a limit",
		"--as graphql":                                         "missing flags: --limit",
		"--as concurrent":                                      "missing flags: --concurrency",
		"--as concurrent --concurrency=-1":                     "at least 1",
		"--as concurrent --concurrency 1 --limit 1/s":          "--limit does not apply to --as concurrent",
		"--limit 1/s --tokens 5/s":                             "--tokens does not apply",
		"--as by-id --limit 5/s --burst 2":                     "--burst does not apply",
		"--as by-id --limit 5/s --algorithm sliding-log":       "--algorithm does not apply",
		"--as by-id --limit 5/s --redis redis://a.test":        "--redis (or PACER_REDIS) does not apply",
		"--as llm --limit 1/s --tokens 5/s --model-tokens a=5": "want a count and a period",
	} {
		output, status := run(t, strings.Fields("serve "+line)...)
		assert.Contains(t, output, want, line)
		assert.NotZero(t, status, line)
	}
}
