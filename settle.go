package pacer

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"example.com/pacer/internal/dialect"
)

// maxAccounts bounds a scope's memory, whatever quotas its server makes up.
const maxAccounts = 64

// A hearing is what an answer said of one counter.
type hearing struct {
	account *account
	quota   dialect.Quota
	weight  float64 // of the request
	culprit bool    // this quota is why it was refused
}

// settle learns from the outcome of a request that left with ticket t, and appends what it heard to news.
func (l *counters) settle(d *demand, t *ticket, o *outcome, back instant, news []hearing) []hearing {
	if t.blind {
		l.Contact.ended()
	}
	var heardBuf [4]link
	heard := heardBuf[:0]
	for _, q := range o.report.Quotas {
		if q.Remaining < 0 || slices.ContainsFunc(o.report.Quotas, q.Echoes) {
			continue
		}
		if a, culprit := l.settleQuota(d, t, o, q, newReading(q, t.left, back), heard); a != nil {
			heard = append(heard, link{Bucket: a.ID, Cost: float64(q.Cost)})
			news = append(news, hearing{a, q, d.weight(a.Quota, float64(q.Cost)), culprit && !a.ignored()})
		}
	}

	slices.SortFunc(heard, byBucket)

	// An answer that lists no quotas may come from a proxy in front of the
	// limiter. Only a success shows that the path uses none.
	complete := len(heard) > 0 || o.status != 0 && o.status < http.StatusBadRequest && !o.cached
	for _, c := range t.charges {
		if a := l.account(c.bucket); a != nil && !hasLink(heard, c.bucket) {
			a.forget(c, t.left, complete || o.cached || o.unsent)
			a.ScoutAt = 0
		}
	}
	if complete || o.status != 0 && !o.report.Refused && o.status < http.StatusInternalServerError && !o.cached && len(l.Routes) == 0 {
		l.learnRoute(&d.target.Route, t, heard)
	}
	return news
}

func byBucket(a, b link) int { return cmp.Compare(a.Bucket, b.Bucket) }

func hasLink(links []link, id bucketID) bool {
	return slices.ContainsFunc(links, func(k link) bool { return k.Bucket == id })
}

// settleQuota passes one quota of an answer to its bucket, and reports whether
// that quota is why the request was refused.
func (l *counters) settleQuota(d *demand, t *ticket, o *outcome, q dialect.Quota, r reading, heard []link) (a *account, culprit bool) {
	key := quotaKey{q.Name, cmp.Or(q.Unit, unitRequests), q.Limit, q.Window}
	weight := d.weight(key, float64(q.Cost))
	counted := !o.report.Refused && o.status != http.StatusNotModified // which is often free
	if a = l.identify(key, &d.target.Route, r, weight, counted, heard); a == nil {
		return nil, false
	}
	r.luck = o.luck
	if r.refused = o.report.Refused; r.refused && !o.report.Final {
		// An estimate may be far too low, so a quota that is nearly dry takes the blame.
		cost := a.cost(weight)
		r.culprit = r.remaining < max(cost, weight) || a.Price.Estimated && r.remaining < max(2*cost, a.Size/4)
		if r.pause = o.pause; o.pause != 0 && r.culprit {
			r.retryAt = o.back.Add(min(o.report.RetryAfter, longestSpan))
		}
	}
	a.Wide = a.Wide || t.scout && a.ScoutAt != 0
	a.HeardOn, a.ScoutAt = d.target.Route, 0
	if t.daring {
		a.PausedUntil = 0
	}
	if r.remaining+weight == a.Size {
		a.OpenedOn, a.OpenUntil = d.target.Route, r.earliest
	}
	if o.status == http.StatusNotModified {
		a.Refill.uncounted(weight, t.left)
	}
	if l.Contact.uncharged(o.back) > 0 {
		a.doubt()
	}

	if i := slices.IndexFunc(t.charges, func(c charge) bool { return c.bucket == a.ID }); i >= 0 {
		a.settle(t.charges[i], r)
	} else {
		a.adopt(weight, r)
	}
	return a, r.culprit
}

// identify returns the account that a reading is about, opening one if need
// be. Quotas with the same key are one, unless their answers contradict.
func (l *counters) identify(key quotaKey, p *path, r reading, weight float64, counted bool, heard []link) *account {
	var other *account
	near := l.Routes.nearest(p)
	for _, a := range l.Accounts {
		if a.Quota != key || hasLink(heard, a.ID) {
			continue
		}
		linked := near.link(a.ID) != nil
		switch {
		case counted && a.contradicts(p, r, weight):
			if linked { // what looked like strangers was the other counter
				a.Price = price{Estimated: a.Price.Estimated, Weighed: a.Price.Weighed}
			}
		case linked:
			return a
		case other == nil || a.HeardOn == *p:
			other = a
		}
	}
	if other != nil {
		return other
	}

	if len(l.Accounts) == maxAccounts && !l.closeAccount(r.back, heard) {
		return nil
	}
	l.NextID++
	a := &account{localBucket: localBucket{ID: l.NextID, Quota: key, Size: r.size(weight)}}
	a.Price.Estimated = key.Unit != unitRequests && key.Unit != unitConcurrent
	l.Accounts = append(l.Accounts, a)
	return a
}

// contradicts reports whether an answer to p shows more credit than can have
// come back since another path's answer, even if the reset were when a bucket
// is full again. A quota with a name of its own is never doubted.
func (a *account) contradicts(p *path, r reading, weight float64) bool {
	if a.Quota.named() {
		return false
	}
	if r.remaining+weight == a.Size && a.OpenedOn != *p && r.back < a.OpenUntil.Add(-time.Second) {
		return true // a window opens once
	}
	last := a.Refill.Latest
	if a.HeardOn == *p || r.left < last.Back || r.back >= last.Earliest.Add(-time.Second) {
		return false
	}
	returned := (a.Size - last.Remaining) * float64(r.back.Sub(last.Left)) / float64(last.Earliest.Sub(last.Left))
	return r.remaining > last.Remaining+2*returned+weight || r.remaining > last.Remaining && 2*returned < 1 && !a.Refill.Drip.On
}

// closeAccount drops the account that has been silent longest, if it is not paused.
func (l *counters) closeAccount(now instant, heard []link) bool {
	oldest := slices.MinFunc(l.Accounts, func(a, b *account) int {
		return cmp.Compare(max(a.Refill.Latest.Back, a.PausedUntil), max(b.Refill.Latest.Back, b.PausedUntil))
	})
	if oldest.PausedUntil > now || hasLink(heard, oldest.ID) {
		return false
	}
	l.Accounts = slices.DeleteFunc(l.Accounts, func(a *account) bool { return a == oldest })
	for i := range l.Routes {
		r := &l.Routes[i]
		r.Links = slices.DeleteFunc(r.Links, func(k link) bool { return k.Bucket == oldest.ID })
	}
	l.Layout++
	return true
}

// learnRoute notes which quotas an answer to p reported.
func (l *counters) learnRoute(p *path, t *ticket, heard []link) {
	near := l.Routes.nearest(p)
	if near != nil && near.Path.Area == p.Area && slices.Equal(near.Links, heard) {
		return
	}
	lane := l.lane(p)
	r := l.Routes.own(p)
	links := slices.Clone(heard)
	for _, k := range r.Links {
		if hasLink(heard, k.Bucket) {
			continue
		}
		// A quota is gone if a request got by without its credit, or if
		// another counter has taken its place.
		probed := slices.ContainsFunc(t.charges, func(c charge) bool { return c.bucket == k.Bucket && c.waited })
		replaced := slices.ContainsFunc(heard, func(h link) bool { return l.account(h.Bucket).Quota == l.account(k.Bucket).Quota })
		if k.Unheard++; k.Unheard < maxUnheard && !probed && !replaced && len(links) < dialect.MaxQuotas {
			links = append(links, k)
		}
	}
	slices.SortFunc(links, byBucket)
	r.Links = links
	if near == nil || l.lane(p) != lane {
		l.Layout++
	}
}
