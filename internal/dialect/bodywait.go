package dialect

import (
	"regexp"
	"strings"
	"sync"
	"time"
)

// A bodyWait gathers what the members of a body say about how long to wait.
type bodyWait struct {
	longest   time.Duration
	stated    bool
	bare      bool          // it is a number that names no unit, taken for seconds
	truncated bool          // it is rounded down to whole seconds
	quoted    time.Duration // in a message; never trusted alone, as many quote the whole window
}

// waitMembers are the members that hold a wait.
var waitMembers = map[string]struct{ millis, bare, truncated bool }{
	"retryafter": {bare: true}, "retryin": {bare: true},
	"retryafterseconds": {}, "retryinseconds": {},
	"retryafterms": {millis: true},
	"retrydelay":   {bare: true, truncated: true},
}

var quotedWait = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:retry|again) in (\d+(?:\.\d+)?m?s)\b`)
})

func (w *bodyWait) read(key, name, text string) {
	if name == "message" {
		if match := quotedWait().FindStringSubmatch(text); match != nil {
			w.quoted, _ = parseSpan(match[1], false)
		}
		return
	}
	member, known := waitMembers[name]
	if !known {
		return
	}
	// JavaScript, which spells names in camel case, counts in milliseconds as often as in seconds.
	millis := member.millis || member.bare && !strings.Contains(key, "_") && parseCount(text) >= 1000
	if wait, ok := parseSpan(text, millis); ok && wait >= w.longest {
		_, isNumber := parseDecimal(text)
		w.longest, w.stated = wait, true
		w.bare, w.truncated = member.bare && isNumber, member.truncated && wait%time.Second == 0
	}
}

// beside returns the wait of an answer whose headers state this one. Either may be Unknown.
func (w *bodyWait) beside(inHeader time.Duration) time.Duration {
	wait := w.longest
	switch {
	case !w.stated:
		return inHeader
	case w.truncated && w.quoted > wait && w.quoted < wait+time.Second:
		wait = w.quoted
	case w.truncated && inHeader < wait:
		wait += time.Second
	case w.bare && inHeader > 0 && wait > inHeader+time.Second:
		return inHeader // the number may be milliseconds
	}
	return refine(inHeader, wait)
}
