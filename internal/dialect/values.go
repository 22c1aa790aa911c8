package dialect

import (
	"strings"
	"time"
)

const (
	// maxHeaderNumber is the first number that is junk, as in structured
	// fields. Thousands of smaller ones can be added without overflow.
	maxHeaderNumber = 1e15

	// minEpochSeconds, in 2001, is where a number stops being a span of time.
	minEpochSeconds = 1e9

	// maxHeaderWait caps a wait at a century, so that sums cannot overflow.
	maxHeaderWait = 100 * 365 * 24 * time.Hour
)

// A headerDecimal is a number, kept exact: a float64 would blur an epoch's fraction.
type headerDecimal struct {
	negative     bool
	whole, nanos int64
}

// parseDecimal reads digits with an optional sign and fraction. Unlike
// strconv, it rejects NaN, Inf and exponents, and does not allocate to do so.
func parseDecimal(s string) (n headerDecimal, ok bool) {
	if s == "" || s[len(s)-1] > '9' { // absent, or it has a unit
		return headerDecimal{}, false
	}
	if s[0] == '-' || s[0] == '+' {
		n.negative, s = s[0] == '-', s[1:]
	}
	inFraction, place := false, int64(1e9)
	for i := range len(s) {
		switch digit := int64(s[i] - '0'); {
		case s[i] == '.' && !inFraction:
			inFraction = true
			continue
		case digit > 9:
			return headerDecimal{}, false
		case inFraction:
			place /= 10
			n.nanos += digit * place
		default:
			if n.whole = n.whole*10 + digit; n.whole >= maxHeaderNumber {
				return headerDecimal{}, false
			}
		}
		ok = true
	}
	n.negative = n.negative && n.whole+n.nanos > 0
	return n, ok
}

// parseCount returns a number rounded down, or Unknown if it is junk or negative.
func parseCount(s string) int64 {
	if n, ok := parseDecimal(s); ok && !n.negative {
		return n.whole
	}
	return Unknown
}

// perThousand turns milliseconds into seconds.
func (n headerDecimal) perThousand() headerDecimal {
	return headerDecimal{n.negative, n.whole / 1000, n.whole%1000*1e6 + n.nanos/1000}
}

// parseSpan reads a length of time: a number of seconds or of milliseconds, a
// Go duration such as "6m0s", or a named period such as "2 minutes".
func parseSpan(s string, millis bool) (time.Duration, bool) {
	if n, ok := parseDecimal(s); ok {
		if millis {
			n = n.perThousand()
		}
		if n.negative || n.whole >= minEpochSeconds {
			return 0, false
		}
		return time.Duration(n.whole)*time.Second + time.Duration(n.nanos), true
	}
	if s == "" {
		return 0, false
	}
	if !isGoDuration(s) {
		return parsePeriod(s)
	}
	if d, err := time.ParseDuration(s); err == nil {
		return min(d, maxHeaderWait), d >= 0
	}
	return parsePeriod(s) // it overflows, or is junk
}

// isGoDuration reports whether s ends as "6m0s" and "12ms" do. It spares the error of ParseDuration, which allocates.
func isGoDuration(s string) bool {
	number := strings.TrimSuffix(strings.TrimRight(s, "hmsnu"), "µ")
	return number != s && number != "" && isDigits(number[len(number)-1:])
}

// namedPeriods has no month or year, because their length varies.
var namedPeriods = []struct {
	length time.Duration
	words  []string
}{
	{time.Second, []string{"second", "seconds", "secondly", "sec", "secs", "s"}},
	{time.Minute, []string{"minute", "minutes", "minutely", "min", "mins", "m"}},
	{time.Hour, []string{"hour", "hours", "hourly", "hr", "h"}},
	{24 * time.Hour, []string{"day", "days", "daily", "d"}},
	{7 * 24 * time.Hour, []string{"week", "weeks", "weekly"}},
}

// parsePeriod reads a named period, or a whole number of them: "hour", "7d", "30 seconds".
func parsePeriod(s string) (time.Duration, bool) {
	word := strings.TrimLeft(s, "0123456789")
	n := int64(1)
	if len(word) < len(s) {
		n = parseCount(s[:len(s)-len(word)])
	}
	for _, period := range namedPeriods {
		if n != Unknown && containsFold(period.words, strings.TrimSpace(word)) {
			return time.Duration(min(n, int64(maxHeaderWait/period.length))) * period.length, true
		}
	}
	return 0, false
}
