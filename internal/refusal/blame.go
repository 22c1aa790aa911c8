package refusal

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
	"example.com/pacer/internal/request"
)

// A blame is the narrowest group that explains some refusals. It begins as the
// first request that was refused, and widens to what the next have in common
// with it. It does not take in, and it lets go of, requests that have been
// admitted too often for that to be chance.
type blame struct {
	group request.Group
	seen  census // the scope's answers since it began, with only its own refusals
	own   int    // admissions among those that were in its group
	inquiry
}

const (
	// maxBlames bounds the memory, and the time that a call takes. A lane has a bit for each.
	maxBlames = 32

	// beyondChance is the log of the odds at which a coincidence is ruled out: about a thousand to one.
	beyondChance = 7

	// A blame halves its counts at so many refusals, so that it can change its mind.
	longMemory = 64
)

// surprise is the log of the odds against k refusals all falling on so many
// requests, if others were as likely to be refused. The first tells nothing.
func surprise(k, requests, others int) float64 {
	return float64(k-1) * math.Log1p(float64(others)/float64(max(requests, 1)))
}

// charge returns the blame for a refusal, which it widens, narrows or opens to fit.
func (b *Book) charge(t *Ticket, a *Answer) *blame {
	bl := b.holder(t.group)
	if bl == nil {
		if bl = b.nearest(t.group); bl == nil {
			bl = b.open(t.group, t.left)
		}
		b.widen(bl, bl.group.Join(t.group), a.Back)
	}
	bl.note(t.group)
	if a.Global {
		b.regroup(bl, request.Group{})
	} else {
		b.regroup(bl, bl.narrowed(t.group))
	}
	for _, other := range b.blames {
		if other != bl && other.group.Holds(t.group) {
			other.takeBack(t.left)
		}
	}
	return bl
}

// split breaks up a blame whose request t was admitted well inside a wait that was stated
// to others of it. They cannot share one limit, so they are never joined again.
func (b *Book) split(t *Ticket) {
	for i, bl := range b.blames {
		s := &bl.spell
		if !bl.group.Holds(t.group) || !s.endedBy(sending{left: t.left}) || t.left >= s.closed.Add(-time.Second) {
			continue
		}
		otherSort := !sortOf(s.core).Holds(t.group)
		otherID := s.refusals >= 3 && s.core[request.ID] != 0 && s.core[request.ID] != t.group[request.ID]
		if tally := b.recent.find(s.core); tally != nil && (otherSort || otherID) {
			tally.apart, tally.idsApart = true, tally.idsApart || !otherSort
			b.drop(i)
			return
		}
	}
}

// holder returns the narrowest blame that holds g, or nil.
func (b *Book) holder(g request.Group) (best *blame) {
	for _, bl := range b.blames {
		if bl.group.Holds(g) && (best == nil || best.group.Holds(bl.group)) {
			best = bl
		}
	}
	return best
}

// nearest returns the blame that would widen least to take g in, of those that may.
func (b *Book) nearest(g request.Group) (best *blame) {
	for _, bl := range b.blames {
		if wider := bl.group.Join(g); bl.mayWiden(wider) && b.recent.mayJoin(bl.group, g) && (best == nil || traits(wider) >= traits(best.group.Join(g))) {
			best = bl
		}
	}
	return best
}

func traits(g request.Group) (n int) {
	for _, value := range g {
		if value != 0 {
			n++
		}
	}
	return n
}

func (b *Book) open(g request.Group, now clock.Instant) *blame {
	if len(b.blames) == maxBlames {
		oldest := slices.MinFunc(b.blames, func(x, y *blame) int { return cmp.Compare(x.lastRefused, y.lastRefused) })
		b.drop(slices.Index(b.blames, oldest))
	}
	bl := &blame{group: g, inquiry: inquiry{sent: b.sent, noise: noise{origin: b.sent}, inFlight: b.flying.within(g), since: now, lastRefused: now}}
	bl.run.count, bl.run.from = b.recent.run(g, now)
	bl.noise.origin -= bl.run.count
	b.blames = append(b.blames, bl)
	b.layout++
	return bl
}

func (b *Book) drop(i int) {
	b.blames = slices.Delete(b.blames, i, i+1)
	b.layout++
}

// widen counts the newcomers that were admitted since bl's last refusal as its own.
func (b *Book) widen(bl *blame, g request.Group, now clock.Instant) {
	b.regroup(bl, g)
	bl.spell.witnesses = 0
	_, bl.own = bl.count(g)
	if bl.run.ordinal == 0 {
		passed, from := b.recent.run(g, now)
		bl.sent, bl.run.count, bl.run.from = b.sent, max(bl.run.count, passed), min(bl.run.from, from)
		return
	}
	newcomers := 1 // the one that was refused
	for _, t := range bl.seen {
		if t.overlaps(g) {
			newcomers += t.unconfirmed
		}
	}
	bl.sent, bl.run.count = bl.sent+newcomers, bl.run.count+newcomers
}

func (b *Book) regroup(bl *blame, g request.Group) {
	if g != bl.group {
		bl.group, bl.inFlight = g, b.flying.within(g)
		b.layout++
	}
}

// witness notes an admission. That of an outsider speaks for it only if bl's refusals go on.
func (bl *blame) witness(g request.Group, left clock.Instant) {
	switch t := bl.seen.witness(g); {
	case bl.group.Holds(g):
		t.admitted++
		bl.own++
	case bl.spell.begun():
		t.admitted++
		if left > bl.spell.first.left.Add(overtaking) {
			bl.spell.witnesses++
		}
	default:
		t.unconfirmed++
	}
}

// note notes a refusal.
func (bl *blame) note(g request.Group) {
	bl.seen.witness(g).refused++
	refused, _ := bl.count(bl.group)
	for i := range bl.seen {
		t := &bl.seen[i]
		if t.admitted, t.unconfirmed = t.admitted+t.unconfirmed, 0; refused >= longMemory {
			t.refused, t.admitted = t.refused/2, t.admitted/2
		}
	}
	if refused >= longMemory {
		bl.own /= 2
	}
}

// count returns the refusals and the admissions that bl has seen among g's sorts.
func (bl *blame) count(g request.Group) (refused, admitted int) {
	for _, t := range bl.seen {
		if t.overlaps(g) {
			refused, admitted = refused+t.refused, admitted+t.admitted
		}
	}
	return refused, admitted
}

func (bl *blame) mayWiden(wider request.Group) bool {
	refused, admitted := bl.count(wider)
	return surprise(refused, refused+bl.own, max(admitted-bl.own, 0)) < beyondChance
}

// narrowed returns bl's group without those who are never refused, if there are such. It holds latest.
func (bl *blame) narrowed(latest request.Group) request.Group {
	var refused, guilty, innocent int
	common := sortOf(latest)
	for _, t := range bl.seen {
		switch {
		case !t.overlaps(bl.group):
		case t.refused > 0:
			refused, guilty, common = refused+t.refused, guilty+t.refused+t.admitted, common.Join(t.sort)
		default:
			innocent += t.admitted
		}
	}
	if surprise(refused, guilty, innocent) < beyondChance {
		return bl.group
	}
	// Two broken endpoints have little in common that healthy ones have not. Each gets a blame of its own.
	if _, admitted := bl.count(common); admitted-(guilty-refused) > innocent/2 {
		common = sortOf(latest)
	}
	_, bl.own = bl.count(common)
	return common
}

// These are how long a group may be refused, while others are not, before it is taken to be broken.
const (
	longestOverload = 15 * time.Second
	longestLock     = 65 * time.Second // of one id, which may have a window of a minute
)

// isBroken reports whether bl's spell looks like a fault of its route or object, which no wait will mend.
func (bl *blame) isBroken() bool {
	s, untried := &bl.spell, bl.run.ordinal == 0 && bl.run.count <= bl.inFlight
	length := s.last.left.Sub(s.first.left)
	switch {
	case s.witnesses == 0:
		return false
	case s.wait > 0:
		return s.lapses >= 2 || s.lapses == 1 && untried
	case s.overloaded:
		return untried || length > longestOverload
	}
	return untried || length > longestLock && bl.group[request.Object] > 1
}
