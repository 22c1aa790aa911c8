package arena

import (
	"cmp"
	"fmt"
	"slices"
)

// A family is a kind of contest, of which each seed draws one.
type family struct {
	name  string
	draw  func(seed uint64) contest
	usual int // seeds, from 0, that run by default
	races int

	hold  float64            // the percentage that must hold their bar
	worst map[string]float64 // what no contest's figure may pass
}

var noneLost = map[string]float64{"lost": 0}

var families = []family{
	{name: "classic", draw: drawClassic, usual: 200, races: 3, hold: 95, worst: noneLost},
	{name: "short", draw: drawShort, usual: 200, races: 3, hold: 85, worst: noneLost},
	{name: "odd", draw: drawOdd, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "costs", draw: drawCosts, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "late", draw: drawLate, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "strict", draw: drawStrict, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "noisy", draw: drawNoisy, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "routes", draw: drawRoutes, usual: 60, races: 1, hold: 90, worst: noneLost},
	{name: "silent", draw: drawSilent, usual: 100, races: 1, hold: 90, worst: map[string]float64{"lost": 0, "time": 2.5}},
	{name: "harmless", draw: drawHarmless, usual: 100, races: 1, hold: 100},
	{name: "services", draw: drawService, usual: 144, races: 1, hold: 95},
}

// An entry is a contest that was drawn, and each entrant's score in it.
type entry struct {
	key string
	contest
	scores []score
}

// report prints the subject's misses, worst first, and a line for each entrant.
// It returns the subject's standing.
func (f family) report(entries []entry) standing {
	standings := make([]standing, len(entrants()))
	for _, e := range entries {
		for i, s := range e.scores {
			standings[i] = append(standings[i], s)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.scores[0].excess(), a.scores[0].excess()) })
	for _, e := range entries {
		if !e.scores[0].holds() || len(entries) == 1 {
			fmt.Printf("  %-14s %v %v\n", e.key, e.scores[0], e.contest)
		}
	}
	for i, e := range entrants() {
		fmt.Printf("%s, %s: %v\n", f.name, e.name, standings[i])
	}
	return standings[0]
}

// judge scores a standing against the family's target.
func (f family) judge(st standing) score {
	s := score{{"missing", percent(len(st)-st.held(), len(st)), 100 - f.hold}}
	for i, each := range st[0] {
		if most, bounded := f.worst[each.name]; bounded {
			_, worst := st.meanAndWorst(i)
			s = append(s, figure{"worst " + each.name, worst, most})
		}
	}
	return s
}
