package main

import (
	"maps"
	"net/http"
	"strings"
	"time"

	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/headroom"
)

// mergeQuotaHeaders leaves one account of the quota in the upstream's response:
// the gateway's (ours) or the upstream's own, whichever is tighter. A mix would
// pair one's Remaining with the other's Reset.
func mergeQuotaHeaders(response *http.Response, ours http.Header) {
	if response.StatusCode == http.StatusTooManyRequests {
		return // whatever it says, the upstream has less
	}
	theirs := http.Header{}
	for name, values := range response.Header {
		if isQuotaHeader(name) {
			theirs[name] = values
		}
	}
	if len(theirs) > 0 && !headroom.Of(ours).Tighter(tightest(theirs)) {
		return
	}
	for name := range theirs {
		delete(response.Header, name)
	}
	maps.Copy(response.Header, ours)
}

// isQuotaHeader reports whether a client would mix up a canonical name with the
// gateway's. Others, such as X-Ratelimit-Remaining-Tokens, clash with nothing.
func isQuotaHeader(name string) bool {
	name = strings.TrimPrefix(name, "X-")
	field, found := strings.CutPrefix(name, "Ratelimit")
	if !found {
		field, found = strings.CutPrefix(name, "Rate-Limit")
	}
	switch field {
	case "", "-Limit", "-Remaining", "-Reset", "-Reset-After", "-Used", "-Resource", "-Bucket", "-Policy":
		return found
	}
	return false
}

// tightest reads the upstream's quotas, in whatever dialect.
func tightest(header http.Header) headroom.Headroom {
	var room [2]dialect.Quota
	least, now := headroom.Endless, time.Now()
	for _, q := range dialect.Read(room[:0], http.StatusOK, header, nil, now).Quotas {
		if h := (headroom.Headroom{Remaining: q.Remaining, ResetAt: now.Add(q.Reset).Unix()}); q.Remaining != dialect.Unknown && h.Tighter(least) {
			least = h
		}
	}
	return least
}
