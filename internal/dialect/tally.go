package dialect

import (
	"cmp"
	"strings"
)

// A roleSet has one bit for each headerRole.
type roleSet uint16

func (s roleSet) has(role headerRole) bool { return s&(1<<role) != 0 }

// A tally gathers the facts about one quota, as text, from however many
// headers they are spread over.
type tally struct {
	name   string
	facts  [rolePolicy]string
	stated roleSet // junk included, so that it keeps its place in a list
	millis roleSet // the facts that are in milliseconds
	policy bool    // a named policy describes it
}

func (t *tally) set(role headerRole, text string) {
	t.facts[role] = text
	t.stated |= 1 << role
}

// fill takes from item the facts that t lacks.
func (t *tally) fill(item *tally) {
	missing := item.stated &^ t.stated
	for role := range rolePolicy {
		if missing.has(role) {
			t.set(role, item.facts[role])
		}
	}
	t.millis |= item.millis & missing
	t.policy = t.policy || item.policy
}

// interpret turns the facts into q. It reports false if they say nothing to pace by.
func (t *tally) interpret(q *Quota, group *headerName, clock *headerClock) (ok bool) {
	q.Name = cmp.Or(t.name, t.facts[roleLabel], group.group)
	q.Unit = cmp.Or(t.facts[roleUnit], group.unit)
	q.Window, q.Cost = group.window, max(parseCount(t.facts[roleCost]), 0)
	if q.Unit == "request" { // the IETF drafts spell it both ways
		q.Unit = "requests"
	}
	if window, ok := parseSpan(t.facts[roleWindow], t.millis.has(roleWindow)); ok && window > 0 {
		q.Window = window
	}
	reset := t.reset(clock)
	q.Reset, q.ResetAt, q.Date, q.Exact = reset.wait, reset.at, reset.date, reset.exact

	q.Limit, q.Remaining, ok = t.counts()
	q.Unenforced = group.unenforced || q.Limit == 0
	return ok && (q.Remaining != Unknown || q.Reset != Unknown || t.policy && q.Limit != Unknown)
}

// counts returns the limit and what remains, deriving either from the other
// and what is used. It reports false for a negative limit, which means "none".
func (t *tally) counts() (limit, remaining int64, ok bool) {
	limit, remaining = Unknown, Unknown
	if n, ok := parseDecimal(t.facts[roleLimit]); ok {
		if n.negative {
			return Unknown, Unknown, false
		}
		limit = n.whole
	}
	if n, ok := parseDecimal(t.facts[roleRemaining]); ok {
		remaining = n.whole
		if n.negative { // overdrawn
			remaining = 0
		}
	}
	if limit != Unknown && remaining != Unknown {
		return limit, remaining, true
	}
	switch used := parseCount(t.facts[roleUsed]); {
	case used == Unknown:
	case limit != Unknown:
		remaining = max(limit-used, 0)
	case remaining != Unknown:
		limit = used + remaining
	}
	return limit, remaining, true
}

func (t *tally) reset(clock *headerClock) moment {
	for role := roleResetAfter; role <= roleResetTime; role++ {
		if !t.stated.has(role) {
			continue
		}
		if m := clock.read(t.facts[role], t.millis.has(role)); m.wait != Unknown {
			return m
		}
	}
	return moment{wait: Unknown}
}

// A tallySheet joins the items of one group of headers into quotas.
type tallySheet struct {
	first [3]tally // nearly every group fits, and a larger array is costly to clear
	more  []tally
	n     int
}

// row returns the ith row. The one after the last that is read takes the overflow.
func (s *tallySheet) row(i int) *tally {
	if i < len(s.first) {
		return &s.first[i]
	}
	if s.more == nil {
		s.more = make([]tally, MaxQuotas+1-len(s.first))
	}
	return &s.more[i-len(s.first)]
}

// rowLacking returns the first row of the given name that has none of the
// given facts, adding one if need be. Thus named items pair by name, and the
// others by position.
func (s *tallySheet) rowLacking(name string, facts roleSet) *tally {
	for i := range s.n {
		if row := s.row(i); row.stated&facts == 0 && row.name == name {
			return row
		}
	}
	row := s.row(s.n)
	*row = tally{name: name}
	s.n = min(s.n+1, MaxQuotas)
	return row
}

// join adds an item's facts to the row that they belong in.
func (s *tallySheet) join(item *tally) {
	facts := item.stated
	if facts != 1<<roleWindow {
		facts &^= 1 << roleWindow // Limit and Remaining may both give it
	}
	if facts != 0 {
		s.rowLacking(item.name, facts).fill(item)
	}
}

// joinPolicy adds a policy to the rows of its name or, if it has none, to the
// first row that has its limit and no window yet.
func (s *tallySheet) joinPolicy(item *tally) {
	item.policy = item.name != ""
	joined := false
	for i := range s.n {
		switch row := s.row(i); {
		case item.policy && row.name == item.name:
			row.fill(item)
			joined = true
		case !item.policy && !row.stated.has(roleWindow) && row.facts[roleLimit] == item.facts[roleLimit]:
			row.fill(item)
			return
		}
	}
	if item.policy && !joined {
		s.join(item)
	}
}

// detachName returns a name, cut from line, that is fit to keep for long: it
// is short, it is valid UTF-8, and it holds no long line in memory.
func detachName(name, line string) string {
	const maxPinned = 512 // fits a line of several policies, which then costs no copy
	name = strings.ToValidUTF8(name[:min(len(name), maxHeaderName)], "")
	if len(line) > maxPinned {
		return strings.Clone(name)
	}
	return name
}
