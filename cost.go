package pacer

import (
	"net/http"
	"strings"
)

// A statedCost is what the caller says that a request takes from some quotas.
type statedCost struct {
	unit string
	cost int64
}

const (
	// bytesPerToken is the usual rule of thumb. A price corrects it.
	bytesPerToken = 4

	// streamBytes stands in for the length of a body that does not state it.
	streamBytes = 4 << 10
)

// stated returns the cost that the caller gave for q, if any. The last one
// given for its name wins, and then the last for its unit.
func (d *demand) stated(q quotaKey) (cost int64, ok bool) {
	named := false
	for _, c := range d.costs {
		if strings.EqualFold(c.unit, q.Name) {
			cost, ok, named = c.cost, true, true
		} else if strings.EqualFold(c.unit, q.Unit) && !named {
			cost, ok = c.cost, true
		}
	}
	return cost, ok
}

// weight estimates what d takes from q, given what the server last said that
// its route costs, if anything.
func (d *demand) weight(q quotaKey, routeCost float64) float64 {
	if cost, ok := d.stated(q); ok {
		return float64(cost)
	}
	bytes := float64(d.target.Bytes)
	if d.target.Bytes < 0 {
		bytes = streamBytes
	}
	switch q.Unit {
	case unitTokens:
		return max(bytes/bytesPerToken, 1)
	case unitBytes:
		return max(bytes, 1)
	}
	return max(routeCost, 1)
}

// mayBeFree reports whether req is of a kind that some quotas do not count: a HEAD, or one that may get a 304.
func mayBeFree(req *http.Request) bool {
	return req.Method == http.MethodHead || req.Header["If-None-Match"] != nil || req.Header["If-Modified-Since"] != nil
}
