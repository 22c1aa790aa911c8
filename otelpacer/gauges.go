package otelpacer

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"go.opentelemetry.io/otel/metric"

	"example.com/pacer"
)

// transports maps each transport to its observer, without keeping it alive.
type transports struct{ set sync.Map }

func (ts *transports) add(t *pacer.Transport, observer *transportObserver) {
	member := weak.Make(t)
	ts.set.Store(member, observer)
	runtime.AddCleanup(t, func(gone weak.Pointer[pacer.Transport]) { ts.set.Delete(gone) }, member)
}

func (ts *transports) snapshot() (scopes []pacer.ScopeState, fleetsDown int64) {
	for member, observer := range ts.set.Range {
		if t := member.(weak.Pointer[pacer.Transport]).Value(); t != nil {
			scopes = append(scopes, t.Snapshot()...)
			fleetsDown += observer.(*transportObserver).fleetDown.Load()
		}
	}
	return scopes, fleetsDown
}

// collect reads the gauges. Credentials cannot be labels, so the scopes of a
// host that the user has not labelled merge.
func (c *clientInstruments) collect(_ context.Context, o metric.Observer) error {
	scopes, fleetsDown := c.transports.snapshot()
	o.ObserveInt64(c.fleetFailing, fleetsDown)

	merged := map[*hostLabel][]pacer.ScopeState{}
	for _, scope := range scopes {
		host := c.hosts.of(scope.Host, scope.Label)
		merged[host] = append(merged[host], scope)
	}
	for host, scopes := range merged {
		c.collectQueues(o, host, scopes)
		c.collectLimits(o, host, scopes)
		c.collectQuotas(o, host, scopes)
	}
	return nil
}

// collectQueues adds the queues up. They are empty when the last is, which may not be known.
func (c *clientInstruments) collectQueues(o metric.Observer, host *hostLabel, scopes []pacer.ScopeState) {
	waiting, retrying, longest, known := 0, 0, time.Duration(0), true
	for _, scope := range scopes {
		waiting, retrying = waiting+scope.Waiting, retrying+scope.Retrying
		longest, known = max(longest, scope.EmptyIn), known && scope.EmptyIn != pacer.Unknown
	}
	attributes := metric.WithAttributes(host.attributes...)
	o.ObserveInt64(c.queueLength, int64(waiting), attributes)
	o.ObserveInt64(c.retrying, int64(retrying), attributes)
	if known {
		o.ObserveFloat64(c.queueEmptyIn, longest.Seconds(), attributes)
	}
}

// collectLimits lets the limit that holds back the most speak for those of its
// kind and unit, or else the slowest. Whom a limit concerns has no bound, so it is no label.
func (c *clientInstruments) collectLimits(o metric.Observer, host *hostLabel, scopes []pacer.ScopeState) {
	type sort struct {
		kind pacer.LimitKind
		unit string
	}
	waiting, worst := map[sort]int{}, map[sort]pacer.LimitState{}
	for _, scope := range scopes {
		for _, l := range scope.Limits {
			key := sort{l.Kind, unitLabel(l.Unit)}
			waiting[key] += l.Waiting
			if w, seen := worst[key]; !seen || l.Waiting > w.Waiting || l.Waiting == w.Waiting && l.Rate < w.Rate {
				worst[key] = l
			}
		}
	}
	for key, l := range worst {
		attributes := metric.WithAttributes(append(slices.Clip(host.attributes), keyLimitKind.String(string(key.kind)), keyQuotaUnit.String(key.unit))...)
		o.ObserveInt64(c.limitWaiting, int64(waiting[key]), attributes)
		if l.Rate > 0 {
			o.ObserveFloat64(c.limitRate, l.Rate, attributes)
		}
		if l.Refusals > 0 {
			o.ObserveInt64(c.limitRefusals, int64(l.Refusals), attributes)
		}
	}
}

// unitLabel keeps the units that pacer knows. A server may name any number of others.
func unitLabel(unit string) string {
	switch unit {
	case "requests", "concurrent-requests", "tokens", "points", "content-bytes":
		return unit
	}
	return other
}

// collectQuotas lets the scope that is closest to waiting speak for a quota.
func (c *clientInstruments) collectQuotas(o metric.Observer, host *hostLabel, scopes []pacer.ScopeState) {
	tightest := map[quotaLabel]pacer.Quota{}
	for _, scope := range scopes {
		for _, q := range scope.Quotas {
			label := host.quota(q)
			if least, seen := tightest[label]; !seen || q.Remaining < least.Remaining {
				tightest[label] = q
			}
		}
	}
	for label, q := range tightest {
		attributes := label.attributes()
		o.ObserveInt64(c.quotaRemaining, q.Remaining, attributes)
		if q.Limit != pacer.Unknown {
			o.ObserveInt64(c.quotaLimit, q.Limit, attributes)
		}
	}
}

// A quotaLabel is a quota as metrics show it.
type quotaLabel struct {
	host       *hostLabel
	name, unit string
	window     time.Duration
}

func (h *hostLabel) quota(q pacer.Quota) quotaLabel {
	label := quotaLabel{h, nameLabel(q.Name), nameLabel(q.Unit), q.Window}
	if _, ok := h.quotas.get(label, maxQuotasPerHost, func() struct{} { return struct{}{} }); ok {
		return label
	}
	return quotaLabel{host: h, name: other, unit: other}
}

func (q quotaLabel) attributes() metric.MeasurementOption {
	attributes := append(slices.Clip(q.host.attributes), keyQuotaUnit.String(q.unit))
	if q.name != "" {
		attributes = append(attributes, keyQuotaName.String(q.name))
	}
	if q.window > 0 {
		attributes = append(attributes, keyQuotaWindow.Float64(q.window.Seconds()))
	}
	return metric.WithAttributes(attributes...)
}
