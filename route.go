package pacer

import (
	"slices"
	"strings"
)

// A path is a request's method and URL path, with ids folded away. It holds
// only hashes, because some APIs put a credential in the path.
type path struct {
	Method   uint32
	Area     uint32 // the first segment that says what the request is about
	Segments [6]uint32
}

// FNV-1a, because every replica in a fleet must hash a path alike.
const (
	fnvOffset = 2166136261
	fnvPrime  = 16777619
)

func fnv(hash uint32, s string) uint32 {
	for i := range len(s) {
		hash = (hash ^ uint32(s[i])) * fnvPrime
	}
	return hash
}

func newPath(method, urlPath string) path {
	p := path{Method: fnv(fnvOffset, method)}
	i := 0
	for segment := range strings.SplitSeq(urlPath, "/") {
		if segment == "" {
			continue
		}
		generic := segment == "api" || segment == "rest" || isVersion(segment)
		if !generic && hasDigit(segment) {
			segment = "#"
		}
		p.Segments[i] = fnv(p.Segments[i]^fnvOffset, segment)
		if p.Area == 0 && !generic {
			p.Area = p.Segments[i]
		}
		i = min(i+1, len(p.Segments)-1) // the last takes all the rest
	}
	return p
}

// hash folds p into one number.
func (p *path) hash() uint64 {
	sum := uint64(p.Method)
	for _, segment := range p.Segments {
		sum = sum*fnvPrime + uint64(segment)
	}
	return sum
}

func isVersion(s string) bool { return 1 < len(s) && len(s) < 10 && s[0] == 'v' && hasDigit(s[1:2]) }

func hasDigit(s string) bool {
	for i := range len(s) {
		if '0' <= s[i] && s[i] <= '9' {
			return true
		}
	}
	return false
}

// likeness ranks how alike two paths are: by the segments that they begin
// with, then by those that they share further on, then by method.
func (p *path) likeness(q *path) int {
	score, worth := 0, 1<<len(p.Segments)
	for i, segment := range p.Segments {
		if segment == q.Segments[i] {
			score += worth
		}
		worth /= 2
	}
	if p.Method == q.Method {
		score++
	}
	return score
}

// A route remembers which quotas the answers to one path reported.
type route struct {
	Path  path
	Links []link
}

// A link ties a route to one of its quotas.
type link struct {
	Bucket  bucketID
	Cost    float64 // as the server last stated it, or 0
	Unheard int     // answers in a row that did not mention the quota
}

const (
	// maxRoutes bounds a scope's memory. A path that behaves like its nearest
	// neighbour needs no route, so few APIs come close.
	maxRoutes = 128

	// maxUnheard answers show that a quota is gone. Fewer may only mean that
	// the server reports the tightest of several, or one model's of several.
	maxUnheard = 16
)

type routes []route

// nearest returns the route that p is paced by, or nil if there is none.
func (rs routes) nearest(p *path) *route {
	var best *route
	bestScore := -1
	for i := range rs {
		if rs[i].Path == *p {
			return &rs[i]
		}
		if score := rs[i].Path.likeness(p); score > bestScore {
			best, bestScore = &rs[i], score
		}
	}
	return best
}

// own returns p's own route, which begins as a copy of the nearest.
func (rs *routes) own(p *path) *route {
	r := route{Path: *p}
	if near := rs.nearest(p); near != nil {
		if near.Path == *p {
			return near
		}
		r.Links = slices.Clone(near.Links)
		for i := range r.Links {
			r.Links[i].Unheard = maxUnheard // borrowed: it must be confirmed at once
		}
	}
	if len(*rs) == maxRoutes {
		*rs = slices.Delete(*rs, 0, 1)
	}
	*rs = append(*rs, r)
	return &(*rs)[len(*rs)-1]
}

// link returns the route's link to a bucket, or nil.
func (r *route) link(id bucketID) *link {
	if r != nil {
		for i := range r.Links {
			if r.Links[i].Bucket == id {
				return &r.Links[i]
			}
		}
	}
	return nil
}
