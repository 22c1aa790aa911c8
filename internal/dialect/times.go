package dialect

import (
	"strings"
	"sync/atomic"
	"time"
)

// implausiblyFar is a wait so long that the Date it is measured from is suspect.
const implausiblyFar = 400 * 24 * time.Hour

// A headerClock tells the time on the server when it answered.
type headerClock struct {
	local  time.Time
	date   string // the Date header, parsed only if an absolute time needs it
	parsed bool
	server time.Time // or zero, if there is no Date
}

func (c *headerClock) now() time.Time {
	if !c.parsed {
		c.server, c.parsed = parseDateHeader(c.date), true
	}
	if c.server.IsZero() {
		return c.local
	}
	return c.server
}

// latestDate spares most answers the parsing of a Date, which changes only once a second.
var latestDate atomic.Pointer[parsedDate]

type parsedDate struct {
	text string
	time time.Time
}

// parseDateHeader returns the zero time for junk.
func parseDateHeader(text string) time.Time {
	if latest := latestDate.Load(); latest != nil && latest.text == text {
		return latest.time
	}
	t, ok := parseHeaderDate(strings.TrimSpace(text))
	if ok {
		latestDate.Store(&parsedDate{strings.Clone(text), t})
	}
	return t
}

// A moment is a time that an answer names.
type moment struct {
	wait     time.Duration // until then, or Unknown; the past is 0
	at, date time.Time     // if it was absolute: itself, and the Date that wait counts from
	exact    bool          // it was written finer than in whole seconds
}

// read reads a time given in any form.
func (c *headerClock) read(s string, millis bool) moment {
	at, ok := c.parseEpoch(s, millis)
	if !ok {
		if span, ok := parseSpan(s, millis); ok {
			return moment{wait: span, exact: span%time.Second != 0}
		}
		if at, ok = parseHeaderDate(s); !ok {
			return moment{wait: Unknown}
		}
	}
	m := moment{wait: at.Sub(c.now()), at: at, exact: at.Nanosecond() != 0}
	m.date = c.server
	if m.wait > implausiblyFar && at.Sub(c.local) < m.wait { // a clock that was never set
		m.wait, m.date = at.Sub(c.local), time.Time{}
	}
	m.wait = min(max(m.wait, 0), maxHeaderWait)
	return m
}

// parseEpoch reads a Unix time in seconds or milliseconds, told apart from
// each other and from a span by their size.
func (c *headerClock) parseEpoch(s string, millis bool) (time.Time, bool) {
	const year = 365 * 24 * 60 * 60
	n, ok := parseDecimal(s)
	if !ok || n.negative || n.whole < year {
		return time.Time{}, false
	}
	// A clock may read earlier than minEpochSeconds: synctest's starts in 2000.
	floor := min(max(c.now().Unix()-year, year), minEpochSeconds)
	if millis || n.whole >= floor*1000 {
		n = n.perThousand()
	}
	return time.Unix(n.whole, n.nanos).UTC(), n.whole >= floor
}

// The layouts of dates, most common first. Zones are literal or numeric,
// because time.Parse takes an abbreviation that it does not know for UTC.
var (
	layoutsWithWeekday = []string{
		"Mon, 2 Jan 2006 15:04:05 GMT",
		"Mon, 2 Jan 2006 15:04:05 UTC",
		"Mon, 2 Jan 2006 15:04:05 -0700",
		"Mon, 2 Jan 2006 15:04:05 Z07:00",
		"Mon, 02-Jan-2006 15:04:05 GMT", // a cookie's
		"Monday, 02-Jan-06 15:04:05 GMT",
		"Monday, 02-Jan-06 15:04:05 UTC",
		time.ANSIC,
		"Mon Jan 2 2006 15:04:05 GMT-0700", // JavaScript's
		"Mon Jan 2 15:04:05 UTC 2006",      // Java's
		"Mon Jan 2 15:04:05 GMT 2006",
	}
	layoutsDigitFirst = []string{
		time.RFC3339,
		"2006-01-02T15:04Z07:00",
		"2006-01-02T15:04:05Z0700",
		"2006-01-02T15:04:05",
		"2006-01-02 15:04:05Z07:00",
		"2006-01-02 15:04:05 -0700",
		"2006-01-02 15:04:05 -0700 MST", // Go's
		"2006-01-02 15:04:05 UTC",
		time.DateTime,
		"2 Jan 2006 15:04:05 GMT",
	}
)

func parseHeaderDate(s string) (time.Time, bool) {
	if len(s) < len("2006-01-02T15:04Z") {
		return time.Time{}, false
	}
	if i := strings.IndexAny(s, "(["); i >= 0 { // the name of the zone follows its offset
		s = strings.TrimSpace(s[:i])
	}
	layouts := layoutsWithWeekday
	if s != "" && s[0] <= '9' {
		layouts = layoutsDigitFirst
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
