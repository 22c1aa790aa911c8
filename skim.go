package pacer

import (
	"net/http"
	"strconv"
	"time"
)

// Skimming is TCP's header prediction. While a route's one quota is at least
// half full and was read moments ago, the next request is waved through, and its
// answer is expected to say only that a little less remains. One header confirms
// that, and the rest goes unread. Anything else, and an answer every so often,
// is read in full.

// skimFor is how long a full reading lasts. Only a busy scope ever skims.
const skimFor = 10 * time.Millisecond

// predictable reports whether the answer to a request for p may be skimmed.
func (a *account) predictable(p *path, now instant) bool {
	return now.Sub(a.Refill.Latest.Back) < skimFor && a.Edge-a.Sent > a.Size/2 && a.HeardOn == *p && !a.Price.inexact()
}

// wave is check and take in one step, for a request that plainly has credit.
// It reports false, and changes nothing, if anything else may hold d up.
func (l *ledger) wave(d *demand, t *ticket, own *limits, now instant) bool {
	if own.count > 0 || own.reserve > 0 || len(d.costs) > 0 || l.PausedUntil > now || l.Pace.running() || l.Contact.InFlight > 0 {
		return false
	}
	r := l.Routes.nearest(&d.path)
	if r == nil || len(r.Links) != 1 {
		return false
	}
	a, weight := l.account(r.Links[0].Bucket), max(r.Links[0].Cost, 1)
	if !a.predictable(&d.path, now) || a.PausedUntil > now || a.Quota.Unit != unitRequests || 8*weight > a.Size {
		return false
	}
	now = l.tick(now)
	l.Pace.sent(now, d.retry)
	*t = ticket{left: now, charges: t.charges[:0], predictable: true, lineage: l.Lineage}
	t.charges = append(t.charges, a.spend(claim{weight: weight}, now))
	return true
}

// skim settles a success that says so much remains, if that is as predicted.
func (l *ledger) skim(t *ticket, remaining float64) bool {
	a := l.account(t.charges[0].bucket)
	if a == nil || remaining > a.Size || a.Sent+remaining < a.Edge {
		return false
	}
	back := l.tick(l.Clock)
	a.answered(t.charges[0], t.left)
	a.noteRemaining(reading{left: t.left, back: back, remaining: remaining})
	l.Pace.admitted(t.left, back)
	return true
}

// skim settles w's attempt, and reports true, if its response is as predicted.
func (s *scope) skim(w *waiter, resp *http.Response) bool {
	if !w.ticket.predictable || resp.StatusCode != http.StatusOK || s.t.parser != nil || s.t.retryRule != nil || s.t.store != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.remainingIn == nil {
		s.remainingIn = new(remainingHeader(resp.Header))
	}
	lines := resp.Header[*s.remainingIn]
	if len(lines) != 1 || s.queue.Len() > 0 {
		return false
	}
	remaining, err := strconv.Atoi(lines[0])
	return err == nil && s.ledger.skim(&w.ticket, float64(remaining))
}

// remainingHeader returns the header that says what remains, if just one does.
func remainingHeader(header http.Header) (name string) {
	for key := range header {
		if len(key) <= maxHeaderName && mentionsLimit(key) && lookUpHeaderName(key).role == roleRemaining {
			if name != "" {
				return ""
			}
			name = key
		}
	}
	return name
}
