package dialect

import (
	"net/http"
	"strings"
	"time"
)

// advice is what a response's headers say about trying again.
type advice struct {
	wait  time.Duration // or Unknown
	retry retryAdvice
}

// A retryAdvice is a Should-Retry header's value. Of several the greatest
// counts, so a hop that has used up its own attempts overrules the one behind it.
type retryAdvice uint8

const (
	retryUnstated retryAdvice = iota
	retryInvited
	retryForbidden
)

var retryAdvices = map[string]retryAdvice{"true": retryInvited, "false": retryForbidden}

// parseAdvice reads Retry-After and Should-Retry. A wait in milliseconds is
// finer, so it wins unless it is 0. A vendor's own spelling may be about a limit
// that is not enforced yet, as Beta-Retry-After is, so it yields to the standard one.
func parseAdvice(header http.Header, clock *headerClock) advice {
	var fine, standard, vendors time.Duration = Unknown, Unknown, Unknown
	var retry retryAdvice
	for key, lines := range header {
		switch {
		case isHeader(key, "Retry-After"):
			standard = max(standard, longestStatedWait(lines, false, clock))
		case endsInHeader(key, "Retry-After"), endsInHeader(key, "Retry-After-Seconds"):
			vendors = max(vendors, longestStatedWait(lines, false, clock))
		case endsInHeader(key, "Retry-After-Ms"):
			fine = max(fine, longestStatedWait(lines, true, clock))
		case endsInHeader(key, "Should-Retry"):
			for _, line := range lines[:min(len(lines), maxHeaderItems)] {
				retry = max(retry, retryAdvices[strings.ToLower(strings.TrimSpace(line))])
			}
		}
	}
	for _, wait := range []time.Duration{fine, standard, vendors} {
		if wait > 0 {
			return advice{wait, retry}
		}
	}
	return advice{max(fine, standard, vendors), retry}
}

// longestStatedWait satisfies every hop that added a wait, or returns Unknown.
func longestStatedWait(lines []string, millis bool, clock *headerClock) time.Duration {
	longest := time.Duration(Unknown)
	for _, rest := range lines[:min(len(lines), maxHeaderItems)] {
		for i := 0; rest != "" && len(rest) <= maxHeaderLine && i < maxHeaderItems; i++ {
			var text string
			text, rest = cutTime(rest)
			longest = max(longest, clock.read(text, millis).wait)
		}
	}
	return longest
}
