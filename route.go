package pacer

import (
	"slices"

	"example.com/pacer/internal/request"
)

type path = request.Route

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
		if score := rs[i].Path.Likeness(p); score > bestScore {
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
