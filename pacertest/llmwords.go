package pacertest

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"example.com/pacer/server"
)

// llmWords are how one provider tells of its quotas, and refuses.
type llmWords struct {
	publish  func(http.Header, []server.Rule, []server.Verdict)
	refusal  func(quota, message string) object
	fineWait bool // it sends Retry-After-Ms too
}

var openAIWords = llmWords{
	publish: func(h http.Header, rules []server.Rule, verdicts []server.Verdict) {
		for i, v := range verdicts {
			h.Set("X-RateLimit-Limit-"+rules[i].Name, strconv.Itoa(capacity(rules[i].Limit)))
			h.Set("X-RateLimit-Remaining-"+rules[i].Name, strconv.Itoa(v.Remaining))
			h.Set("X-RateLimit-Reset-"+rules[i].Name, roundUp(v.Reset, time.Millisecond).String())
		}
	},
	refusal: func(quota, message string) object {
		return object{"error": object{"message": message, "type": quota, "code": "rate_limit_exceeded"}}
	},
	fineWait: true,
}

const (
	anthropicPrefix = "Anthropic-Ratelimit-"
	// Anthropic rounds the tokens that remain to the nearest thousand. That
	// would hide a quota smaller than any of its own, so those stay exact.
	roundTokensTo, roundTokensFrom = 1000, 8000
)

var anthropicWords = llmWords{
	publish: func(h http.Header, rules []server.Rule, verdicts []server.Verdict) {
		set := func(name string, limit, remaining int, reset time.Duration) {
			if name != "requests" && limit >= roundTokensFrom {
				remaining = min((remaining+roundTokensTo/2)/roundTokensTo*roundTokensTo, limit)
			}
			h.Set(anthropicPrefix+name+"-Limit", strconv.Itoa(limit))
			h.Set(anthropicPrefix+name+"-Remaining", strconv.Itoa(remaining))
			h.Set(anthropicPrefix+name+"-Reset", time.Now().Add(reset).UTC().Format(time.RFC3339))
		}
		for i, v := range verdicts {
			set(rules[i].Name, capacity(rules[i].Limit), v.Remaining, v.Reset)
		}
		input, output := verdicts[1], verdicts[2]
		set("tokens", capacity(rules[1].Limit)+capacity(rules[2].Limit), input.Remaining+output.Remaining, max(input.Reset, output.Reset))
	},
	refusal: func(_, message string) object {
		return object{"type": "error", "error": object{"type": "rate_limit_error", "message": message}}
	},
}

// answer sets the quota headers, and refuses the request unless it is admitted.
func (words llmWords) answer(w http.ResponseWriter, rules []server.Rule, verdicts []server.Verdict) (admitted bool) {
	h, worst := w.Header(), 0
	words.publish(h, rules, verdicts)
	for i, v := range verdicts {
		if v.Outcome == server.TooCostly {
			worst = i
			break
		}
		if v.RetryAfter > verdicts[worst].RetryAfter {
			worst = i
		}
	}

	rule, verdict := rules[worst], verdicts[worst]
	size := capacity(rule.Limit)
	var message string
	switch verdict.Outcome {
	case server.Admitted:
		return true
	case server.TooCostly:
		message = fmt.Sprintf("Request too large on %s: Limit %d, Requested %d.", rule.Name, size, rule.Cost)
	default:
		wait := roundUp(verdict.RetryAfter, time.Millisecond)
		if words.fineWait {
			h.Set("Retry-After-Ms", strconv.FormatInt(wait.Milliseconds(), 10))
		}
		setRetryAfter(h, wait)
		message = fmt.Sprintf("Rate limit reached on %s: Limit %d, Used %d, Requested %d. Please try again in %v.",
			rule.Name, size, size-verdict.Remaining, max(rule.Cost, 1), wait)
	}
	writeJSON(w, http.StatusTooManyRequests, words.refusal(rule.Name, message))
	return false
}
