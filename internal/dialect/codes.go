package dialect

import (
	"bytes"
	"net/http"
	"strings"
)

// throttlingCodes are the error codes that mean "too fast", as [normalCode]
// spells them. Only a whole code counts: "invalid_rate_limit" is none.
var throttlingCodes = setOf(
	"ratelimit", "ratelimited", "ratelimiterror", "ratelimitexceeded", "ratelimitreached", "userratelimitexceeded",
	"toomanyrequests", "toomanyrequestsexception", "requestlimitexceeded", "slowdown",
	"throttled", "throttledexception", "throttling", "throttlingexception", "requestthrottled", "requestthrottledexception",
	"ec2throttledexception", "provisionedthroughputexceededexception", "bandwidthlimitexceeded", "limitexceededexception",
	"priorrequestnotcomplete", "transactioninprogressexception", "complexitybudgetexhausted",
)

// lockCodes mean that one object is busy.
var lockCodes = setOf("locktimeout", "retryableerrorduetoanotheroperation", "priorrequestnotcomplete", "transactioninprogressexception")

// codeHeaders end the names of the headers that hold an error's code.
var codeHeaders = []string{"-ErrorType", "-Error-Type", "-ErrorCode", "-Error-Code", "-Query-Error"}

func setOf[T comparable](members ...T) map[T]bool {
	set := make(map[T]bool, len(members))
	for _, m := range members {
		set[m] = true
	}
	return set
}

// normalName spells "retry_after" and "Retry-After" alike.
func normalName(s string) string {
	return strings.Map(func(c rune) rune {
		if c == '_' || c == '-' {
			return -1
		}
		return c
	}, strings.ToLower(s))
}

// normalCode strips what surrounds a code, as in "com.acme#Throttling:http://…".
// It returns "" for a sentence.
func normalCode(s string) string {
	if len(s) > 2*maxHeaderName || strings.Contains(strings.TrimSpace(s), " ") {
		return ""
	}
	s = s[strings.IndexByte(s, '#')+1:]
	if end := strings.IndexAny(s, ":;"); end >= 0 {
		s = s[:end]
	}
	return normalName(strings.TrimSpace(s))
}

// addCode notes what an error's code means.
func (e *envelope) addCode(text string) {
	code := normalCode(text)
	e.coded = e.coded || code != ""
	// Spelled so, it belongs to OAuth's device flow (RFC 8628), whose caller must see it.
	e.throttled = e.throttled || throttlingCodes[code] && text != "slow_down"
	e.locked = e.locked || lockCodes[code]
	e.addQuotaName(code)
}

// addQuotaName notes the name of a quota that was exceeded, such as "RequestsPerDayPerProject".
func (e *envelope) addQuotaName(name string) {
	e.daily = e.daily || strings.Contains(name, "perday") || strings.HasPrefix(name, "daily")
}

func (e *envelope) readCodeHeaders(header http.Header) {
	for key, lines := range header {
		for _, name := range codeHeaders {
			if len(lines) > 0 && endsInHeader(key, name) {
				e.addCode(lines[0])
			}
		}
	}
}

// readXML finds the code of an error in XML, where the first Code element holds it.
func (e *envelope) readXML(text []byte) {
	_, rest, _ := bytes.Cut(text, []byte("<Code>"))
	if code, _, ok := bytes.Cut(rest, []byte("</Code>")); ok {
		e.addCode(string(code))
	}
}
