package dialect

import (
	"net/http"
	"slices"
)

// StatusOverloaded is not standard, but several APIs use it like 503.
const StatusOverloaded = 529

// MayRefuse reports whether an answer with this status can be a refusal.
func MayRefuse(status int) bool {
	switch status {
	case http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable, StatusOverloaded:
		return true
	}
	return false
}

// readError reads an answer whose status is 400 or above.
func (r *Report) readError(status int, header http.Header, body []byte, clock *headerClock) {
	told := parseAdvice(header, clock)
	r.Final, r.Invited = told.retry == retryForbidden, told.retry == retryInvited
	r.RetryAfter, r.WaitStated = max(told.wait, 0), told.wait != Unknown
	if !MayRefuse(status) {
		return
	}
	text := bodyText(header, body, MaxBody)
	penalty := containsPhrase(text, phrasesOfPenalty)
	r.Refused = status != http.StatusForbidden || r.WaitStated || penalty ||
		slices.ContainsFunc(r.Quotas, Quota.Spent) || containsPhrase(text, phrasesOfLimit)
	if !r.Refused {
		return
	}
	if told.retry == retryUnstated {
		r.Final = containsPhrase(text, phrasesOfFinal)
	}
	r.Penalty, r.Concurrent = penalty, containsPhrase(text, phrasesOfConcurrency)
	r.readReasons(header)
}
