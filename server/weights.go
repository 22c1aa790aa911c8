package server

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
)

// weights give requests a number by pattern, the most specific first.
type weights []weight

type weight struct {
	pattern
	value int
}

func parseWeights(values map[string]int) (_ weights, bad string, _ error) {
	patterns, bad, err := parsePatterns(slices.Sorted(maps.Keys(values)))
	slices.SortStableFunc(patterns, compareSpecificity)
	var ws weights
	for _, p := range patterns {
		ws = append(ws, weight{p, values[p.text]})
	}
	return ws, bad, err
}

// lookup returns the range of values that a router might give t, so that the
// caller can pick the one that leaves nothing to gain by respelling. A pattern that
// only some spellings match widens the range, and the first that all match ends it.
func (ws weights) lookup(t *target, fallback int) (lowest, highest int) {
	host := t.request.Host
	stray := t.stray && !ws.namesHost(t)
	lowest, highest = math.MaxInt, math.MinInt
	for i := range ws {
		w := &ws[i]
		if !stray && !w.isFor(host) || !w.mayMatch(t) {
			continue
		}
		lowest, highest = min(lowest, w.value), max(highest, w.value)
		if w.mustMatch(t, host) {
			return lowest, highest
		}
	}
	return min(lowest, fallback), max(highest, fallback)
}

// namesHost reports whether t has a weight that is meant for its own host.
func (ws weights) namesHost(t *target) bool {
	return slices.ContainsFunc(ws, func(w weight) bool { return w.host != "" && w.mustMatch(t, t.request.Host) })
}

// compareSpecificity sorts the pattern that says more first.
func compareSpecificity(a, b pattern) int {
	if n := cmp.Or(firstIf(a.host != "", b.host != ""), len(b.segments)-len(a.segments)); n != 0 {
		return n
	}
	for i := range a.segments {
		if n := firstIf(a.segments[i] != "", b.segments[i] != ""); n != 0 {
			return n
		}
	}
	return cmp.Or(firstIf(!a.subtree, !b.subtree), firstIf(a.method != "", b.method != ""),
		firstIf(a.method == http.MethodHead, b.method == http.MethodHead))
}

func firstIf(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
