package pacer

import (
	"container/list"
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/pacer/internal/counter"
	"example.com/pacer/internal/queue"
	"example.com/pacer/internal/refusal"
	"example.com/pacer/internal/request"
)

// A scopeTable finds the scope of a request, and forgets those not in use.
type scopeTable struct {
	callers      request.Callers
	unknownCosts request.UnknownCosts

	mu     sync.Mutex
	byKey  map[uint64]*scope
	byAge  list.List      // of those keys, by when each was added or last spared
	pauses counter.Pauses // of scopes that have been forgotten
}

const (
	// Past fewScopes, each new scope takes the place of one that is idle. Of a
	// paused one only the pause is kept.
	fewScopes = 8000

	// Up to maxScopes, those that are in use or have a spent quota are spared.
	// Past that, only those with calls in progress are.
	maxScopes = 32_768

	// Each new scope looks at so many old ones, so that the table shrinks as fast as it can grow.
	scopesLookedAt = 4
)

// scopeSeed is random, so that nobody can choose two credentials that collide.
var scopeSeed = maphash.MakeSeed()

// identity yields each part of what makes req's scope, in no fixed order.
func (t *Transport) identity(req *http.Request, yield func(request.Part)) {
	if t.scopeOf != nil {
		yield(request.Part{Value: t.scopeOf(req)})
		return
	}
	t.scopes.callers.Parts(req, func(p request.Part) {
		if p.Tenancy == "" || t.stated.Count == 0 { // a stated limit is for a credential, whatever its tenants
			yield(p)
		}
	})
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
	t.identity(req, func(p request.Part) { key += hashOf(p) })
	if s := table.use(key, nil); s != nil {
		return s
	}
	s := &scope{t: t, host: strings.Clone(req.URL.Host), name: scopeName{id: t.fleetKey(req)[:idLength]}}
	s.queue, s.bidder.Wake = queue.New(gate{s}, t.maxWait), s.serve
	if t.store != nil {
		s.joinFleet(req)
	}
	return table.use(key, s)
}

func hashOf(p request.Part) uint64 {
	if p.Tenancy == "" { // a string alone is much quicker
		return maphash.String(scopeSeed, p.Value)
	}
	return maphash.Comparable(scopeSeed, p)
}

// use returns the scope under key. If there is none, it adds fresh, unless that is nil.
func (table *scopeTable) use(key uint64, fresh *scope) *scope {
	table.mu.Lock()
	defer table.mu.Unlock()
	s := table.byKey[key]
	switch {
	case s != nil:
		s.recent = true
	case fresh == nil:
		return nil
	default:
		s = fresh
		table.addLocked(key, s)
	}
	s.users.Add(1)
	return s
}

func (table *scopeTable) addLocked(key uint64, s *scope) {
	if table.byKey == nil {
		table.byKey = map[uint64]*scope{}
	}
	now := localNow()
	for looked := 0; looked < scopesLookedAt && len(table.byKey) >= fewScopes; looked++ {
		if oldest := table.byAge.Front(); table.forgetLocked(oldest.Value.(uint64), now) {
			table.byAge.Remove(oldest)
		} else {
			table.byAge.MoveToBack(oldest)
		}
	}
	s.ledger.journal.allowed = len(table.byKey) < maxJournals && s.link == nil && s.t.stated.Count == 0
	table.byKey[key] = s
	table.byAge.PushBack(key)
	if p, found := table.pauses.Take(key); found && p.Until > now {
		s.ledger.Adopt(refusal.Ruling{Kind: refusal.Pause, Group: p.Group, Until: p.Until}, now)
	}
}

// forgetLocked drops the scope under key, unless it is to be spared, and reports whether it did.
func (table *scopeTable) forgetLocked(key uint64, now instant) bool {
	s, hasRoom := table.byKey[key], len(table.byKey) < maxScopes
	if s.users.Load() > 0 || s.recent && hasRoom {
		s.recent = false
		return false
	}
	if pause, spent := s.holds(now); pause.Until > now {
		table.pauses.Keep(key, pause, now)
	} else if spent && hasRoom {
		return false
	}
	delete(table.byKey, key)
	return true
}

// holds returns what s knows and a new scope would not: the pause that ends
// last, for as long as it is believed, and whether a request would have to wait.
func (s *scope) holds(now instant) (longest counter.Pause, spent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, own := &s.ledger, &s.t.limits
	l.catchUp(own)
	longest.Group, longest.Until = l.longestPause(own, now)
	for _, r := range l.Rulings(now) {
		if r.Kind == refusal.Pause && r.Until > longest.Until {
			longest = counter.Pause{Group: r.Group, Until: r.Until}
		}
	}
	longest.Until = min(longest.Until, now.Add(own.belief()))
	return longest, l.spent(own, now) || l.check(&demand{hurried: true, impatient: true}, own, nil, now).Until > now
}

func (table *scopeTable) all() []*scope {
	table.mu.Lock()
	defer table.mu.Unlock()
	return slices.Collect(maps.Values(table.byKey))
}
