// Package headroom decides which of two quotas a client is told of, when a
// request has passed several limiters and an answer has room for one.
package headroom

import (
	"math"
	"net/http"
	"strconv"
)

// A Headroom is what a limiter says is left.
type Headroom struct {
	Remaining int64
	ResetAt   int64 // in Unix seconds
}

// Endless is the headroom of no quota at all.
var Endless = Headroom{Remaining: math.MaxInt64}

// Of reads what one of pacer's limiters has written in header, if any has.
func Of(header http.Header) Headroom {
	said := header["X-Ratelimit-Remaining"]
	if len(said) == 0 {
		return Endless
	}
	remaining, err := strconv.ParseInt(said[0], 10, 64)
	if err != nil {
		return Endless
	}
	resetAt, _ := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64) // with none, it loses a tie
	return Headroom{remaining, resetAt}
}

// Tighter reports whether h has less remaining than other, or as much for longer.
// Telling of the looser one would promise requests that are then refused.
func (h Headroom) Tighter(other Headroom) bool {
	return h.Remaining < other.Remaining || h.Remaining == other.Remaining && h.ResetAt > other.ResetAt
}
