package pacer

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/request"
)

// A scopeTable finds the scope of a request, and forgets those not in use.
type scopeTable struct {
	callers      request.Callers
	unknownCosts unknownCosts

	mu      sync.Mutex
	byKey   map[uint64]*scope
	sweepAt int // the size at which to sweep
}

const (
	// scopeTurnover new scopes bring a sweep of those that have credit to
	// spare, and have not been used since the last.
	scopeTurnover = 4096

	// Past maxScopes, the others are swept too. Only a scope with calls in
	// progress or a running pause is always kept.
	maxScopes = 32_768
)

// scopeSeed is random, so that nobody can choose two credentials that collide.
var scopeSeed = maphash.MakeSeed()

// identity yields each part of what makes req's scope, in no fixed order.
func (t *Transport) identity(req *http.Request, yield func(request.Part)) {
	if t.scopeOf != nil {
		yield(request.Part{Value: t.scopeOf(req)})
	} else {
		t.scopes.callers.Parts(req, yield)
	}
}

// fleetKey returns a name for req's scope on which every replica agrees.
func (t *Transport) fleetKey(req *http.Request) string {
	var parts []string
	t.identity(req, func(p request.Part) {
		if p.Tenancy != "" {
			p.Value = p.Tenancy + "\n" + p.Value // which no header can hold
		}
		parts = append(parts, p.Value)
	})
	return keyOfParts(parts)
}

// firstFleetKey returns the name under which a version 1 record for req is
// stored. It is the fleetKey, unless req has a JWT or names a tenant.
func (t *Transport) firstFleetKey(req *http.Request) string {
	if t.scopeOf != nil {
		return t.fleetKey(req)
	}
	var parts []string
	request.Credentials(req, func(part string) { parts = append(parts, part) })
	return keyOfParts(parts)
}

// keyOfParts is a stored format.
func keyOfParts(parts []string) string {
	slices.Sort(parts)
	sum := sha256.Sum256(fmt.Appendf(nil, "pacer 1 %q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

// enter returns req's scope, counting the caller among its users.
func (table *scopeTable) enter(t *Transport, req *http.Request) *scope {
	var key uint64
	t.identity(req, func(p request.Part) { key += maphash.Comparable(scopeSeed, p) })
	if s := table.use(key, nil); s != nil {
		return s
	}
	s := &scope{t: t, host: strings.Clone(req.URL.Host)}
	s.queue, s.bidder.Wake = queue.New(gate{s}, t.maxWait), s.serve
	if t.store != nil {
		s.joinFleet(req)
	}
	return table.use(key, s)
}

// use returns the scope under key. If there is none, it adds fresh, unless that is nil.
func (table *scopeTable) use(key uint64, fresh *scope) *scope {
	table.mu.Lock()
	defer table.mu.Unlock()
	s := table.byKey[key]
	if s == nil {
		if s = fresh; s == nil {
			return nil
		}
		if len(table.byKey) >= table.sweepAt {
			table.sweepLocked()
		}
		table.byKey[key] = s
	}
	s.recent = true
	s.users.Add(1)
	return s
}

func (table *scopeTable) sweepLocked() {
	crowded, now := len(table.byKey) > maxScopes, localNow()
	kept := make(map[uint64]*scope)
	for key, s := range table.byKey {
		if s.users.Load() > 0 || s.paused(now) || !crowded && (s.recent || s.spent(now)) {
			kept[key] = s
		}
		s.recent = false
	}
	// Sweeps grow rarer as more is kept, so that each new scope pays a constant share.
	table.byKey, table.sweepAt = kept, len(kept)+max(scopeTurnover, len(kept)/2)
}

func (s *scope) paused(now instant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger.paused(&s.t.limits, now)
}

// spent reports whether a request would have to wait, which a new scope would not know.
func (s *scope) spent(now instant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger.check(&demand{hurried: true, impatient: true}, &s.t.limits, nil, now).Until > now
}

func (table *scopeTable) all() []*scope {
	table.mu.Lock()
	defer table.mu.Unlock()
	return slices.Collect(maps.Values(table.byKey))
}
