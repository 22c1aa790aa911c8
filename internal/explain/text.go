package explain

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
)

// quotation matches a URL, and text in quotes. That is how errors repeat a
// request, or an answer that could not be read.
var quotation = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|\w+://\S+`) })

const blank = "***"

// SafeError returns err with whatever may be a credential blanked from its
// text. The result still matches err in [errors.Is] and [errors.As].
func SafeError(err error, target *url.URL) error {
	if err == nil {
		return nil
	}
	text := quotation().ReplaceAllString(err.Error(), blank)
	for _, part := range []string{target.RawQuery, target.EscapedPath(), target.Path} {
		if len(part) > len("/") {
			text = strings.ReplaceAll(text, part, blank)
		}
	}
	if text == err.Error() {
		return err
	}
	return &blankedError{text, err}
}

type blankedError struct {
	text string
	err  error
}

func (e *blankedError) Error() string { return e.text }
func (e *blankedError) Unwrap() error { return e.err }

// ErrorType has OpenTelemetry record the type of the error itself.
func (e *blankedError) ErrorType() string { return fmt.Sprintf("%T", e.err) }

// maxLabel is in characters.
const maxLabel = 64

// Label returns a copy of text that is short and printable.
func Label(text string) string {
	if text == "" { // as for every request of a scope that has none
		return ""
	}
	return Printable(fmt.Sprintf("%.*s", maxLabel, strings.TrimSpace(text)))
}

// Printable keeps text from breaking a line or steering a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

// maxName is shorter than API keys are, in case a server names a quota after one.
const maxName = 31

// Name returns what may be shown of the name or the unit that a server gave a quota.
func Name(name string) string {
	if len(name) > maxName {
		return tag(crc32.ChecksumIEEE([]byte(name)))
	}
	return Label(name)
}

// Size describes a limit, as in "100 requests per 1h". Its count may be unknown, which is below 0, and its period 0.
func Size(count int64, unit string, period time.Duration) string {
	if count == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	size := fmt.Sprint(count, " ", unit)
	if count < 0 {
		size = "a quota of " + unit
	}
	if period > 0 {
		size += " per " + Duration(period)
	}
	return size
}

// LearnedFrom says what a limit rests on.
func LearnedFrom(refusals int) string { return "learned from " + Size(int64(refusals), "refusals", 0) }

// Round leaves out what is too fine to matter.
func Round(d time.Duration) time.Duration {
	switch {
	case d >= time.Hour:
		return d.Round(time.Minute)
	case d >= 10*time.Second:
		return d.Round(time.Second)
	case d >= time.Second:
		return d.Round(100 * time.Millisecond)
	case d >= time.Millisecond:
		return d.Round(time.Millisecond)
	}
	return d
}

// Duration is d rounded and without zeros, as in "3h2m", "1h" or "250ms".
func Duration(d time.Duration) string {
	return strings.Replace(strings.Replace(Round(d).String(), "m0s", "m", 1), "h0m", "h", 1)
}
